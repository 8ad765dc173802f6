//! `containerd`: a group's section merged over the cluster's.

use std::collections::BTreeMap;

use serde_json::Value;

use super::component::last;
use super::containerd_config::{additions, config_override};
use super::urls::Url;
use crate::cursor::Cursor;
use crate::names::clean_path;
use crate::units::format_duration;
use crate::{Containerd, CustomRelease, Diagnostics, Nri, Severity, Version, parse_duration};

const DEFAULT_STATE: &str = "/run/containerd";
const DEFAULT_LOG_LEVEL: &str = "info";
/// A socket's path holds 107 bytes, and containerd opens a second one with `.ttrpc` added.
const LONGEST_ADDRESS: usize = 101;
/// The fields that go into the configuration file that kedger writes.
const IN_THE_FILE: [&str; 4] = ["configAdditions", "nri", "registryMirrors", "selinuxEnabled"];
/// The other fields that act on the containerd that kedger installs.
const IN_THE_UNIT: [&str; 7] = ["configOverride", "logLevel", "packages", "root", "runc", "state", "version"];

/// `layers` are the cluster's section and the group's.
pub(super) fn resolve(layers: &[Cursor; 2], sandbox_image: String, found: &mut Diagnostics) -> Containerd {
    let is = |name| last(layers, name).and_then(|field| field.bool()) == Some(true);
    let base = Containerd {
        sandbox_image,
        address: last(layers, "address").and_then(|field| address(&field, found)),
        crictl: is("installCriCtl"),
        nerdctl: is("installNerdCtl"),
        ..Containerd::default()
    };
    let mut path = |name| last(layers, name).and_then(|field| folder(&field, found));
    let installed = Containerd {
        root: path("root"),
        state: path("state").filter(|state| state != DEFAULT_STATE),
        log_level: last(layers, "logLevel").and_then(|it| it.scalar()).filter(|level| level != DEFAULT_LOG_LEVEL),
        ..base.clone()
    };
    let mirrors = mirrors(layers, found);
    let generated = Containerd {
        config_additions: additions(layers, !mirrors.is_empty(), found),
        mirrors,
        nri: nri(layers, found),
        selinux: is("selinuxEnabled"),
        ..installed.clone()
    };
    let overriding = last(layers, "configOverride").and_then(|field| config_override(&field, found));

    let mut settings = if is("skipInstall") {
        let reason = "skipInstall leaves containerd as the image has it";
        warn_of_unused(layers, &[&IN_THE_FILE[..], &IN_THE_UNIT].concat(), reason, found);
        Containerd { skip_install: true, ..base }
    } else if overriding.is_some() {
        warn_of_unused(layers, &IN_THE_FILE, "configOverride replaces the whole configuration", found);
        Containerd { config_override: overriding, ..installed }
    } else {
        generated
    };
    follow_the_file(&mut settings);
    check_version(layers, &settings, found);
    settings
}

/// The kubelet and the agent must know what the user's own configuration says of the socket, folder and pause image.
fn follow_the_file(settings: &mut Containerd) {
    let whole: Value = toml::from_str(settings.config_override.as_deref().unwrap_or_default()).unwrap_or_default();
    let written = |key: &[&str]| {
        let added = settings.config_additions.iter().find(|addition| addition.key == key);
        let value = added.map_or_else(|| key.iter().fold(&whole, |table, part| &table[part]), |it| &it.value);
        value.as_str().filter(|text| !text.is_empty()).map(str::to_owned)
    };
    let (address, root) = (written(&["grpc", "address"]), written(&["root"]));
    if let Some(image) = written(&settings.format().sandbox_image()) {
        settings.sandbox_image = image;
    }
    let choose = |field: Option<String>, in_file: Option<String>, default| {
        let in_file = in_file.as_deref().and_then(clean_path).filter(|path| path != default);
        field.filter(|path| path != default || in_file.is_some()).or(in_file)
    };
    settings.address = choose(settings.address.take(), address, Containerd::DEFAULT_ADDRESS);
    settings.root = choose(settings.root.take(), root, Containerd::DEFAULT_ROOT);
}

fn check_version(layers: &[Cursor], settings: &Containerd, found: &mut Diagnostics) {
    let Some(field) = last(layers, "version").filter(|_| settings.format().needs_containerd_2()) else { return };
    if let Some(version) = field.text().and_then(|text| text.parse::<Version>().ok()).filter(|it| it.major < 2) {
        let predicate = format!("is {version}, but configOverride or configAdditions is written for containerd 2");
        found.push(field.error("conflict", predicate, "name a 2.x release, or use version 2 of the configuration"));
    }
}

fn warn_of_unused(layers: &[Cursor], names: &[&str], reason: &str, found: &mut Diagnostics) {
    let asks_for_something =
        |field: &Cursor| field.bool().unwrap_or_else(|| field.scalar().is_some() || !field.entries().is_empty());
    for field in names.iter().filter_map(|name| last(layers, name)).filter(asks_for_something) {
        let warning = field.about_key(Severity::Warning, "no-effect", format!("has no effect: {reason}"));
        found.push(warning.with_help("remove one of the two"));
    }
}

fn folder(field: &Cursor, found: &mut Diagnostics) -> Option<String> {
    let path = clean_path(field.text()?.trim_end_matches('/'));
    if path.is_none() {
        found.push(field.invalid("a safe path", "write a folder's whole path, from `/` and without `..`"));
    }
    path
}

fn address(field: &Cursor, found: &mut Diagnostics) -> Option<String> {
    let text = field.text()?;
    // The kubelet takes it as a URL.
    let path = clean_path(text.strip_prefix("unix://").unwrap_or(text))
        .filter(|path| path.len() <= LONGEST_ADDRESS && !path.contains(['%', '?', '#']));
    if path.is_none() {
        let help = format!("write a whole path of at most {LONGEST_ADDRESS} bytes, without `..`, `%`, `?` or `#`");
        found.push(field.invalid("a socket's path", help));
    }
    path
}

fn mirrors(layers: &[Cursor], found: &mut Diagnostics) -> BTreeMap<String, Vec<String>> {
    let mut mirrors = BTreeMap::new();
    for (registry, list) in layers.iter().flat_map(|layer| layer.get("registryMirrors").entries()) {
        let is_any = matches!(registry, "*" | "_default");
        if !is_any && !Url::is_authority(registry) {
            let help = "write a host, with a port if it has one, or `*` for every registry";
            found.push(list.about_key(Severity::Error, "invalid-value", "does not name a registry").with_help(help));
        }
        let mut urls: Vec<String> = Vec::new();
        for item in list.items() {
            match Url::parse(item.text().unwrap_or_default(), Some("https")).filter(|url| url.user.is_none()) {
                Some(url) if urls.contains(&url.to_string()) => {}
                Some(url) => urls.push(url.to_string()),
                // kOps passes a placeholder such as `http://HOST:PORT` on, and pulls then go to the registry itself.
                None if item.text().is_some_and(|text| text.starts_with("http") && !text.contains('@')) => {
                    let warning = item.about(Severity::Warning, "no-effect", "is no address, so it is left out");
                    found.push(warning.with_help("write one such as https://mirror.example.com:5000"));
                }
                None => {
                    let help = "write one such as https://mirror.example.com, without a user or password";
                    found.push(item.invalid("a mirror's address", help));
                }
            }
        }
        mirrors.insert(if is_any { "_default" } else { registry }.to_owned(), urls);
    }
    // A group's empty list takes the cluster's mirrors away.
    mirrors.retain(|_, urls| !urls.is_empty());
    mirrors
}

fn nri(layers: &[Cursor], found: &mut Diagnostics) -> Option<Nri> {
    let sections: Vec<Cursor> = layers.iter().filter_map(|layer| layer.find("nri")).collect();
    let enabled = last(&sections, "enabled").and_then(|field| field.bool()).unwrap_or(true);
    let mut timeout = |name| {
        let field = last(&sections, name)?;
        let duration = parse_duration(field.text()?).ok();
        if duration.is_none() {
            found.push(field.invalid("a duration", "write a number with a unit, such as 5s"));
        }
        duration.map(format_duration)
    };
    (!sections.is_empty()).then(|| Nri {
        enabled,
        registration_timeout: timeout("pluginRegistrationTimeout"),
        request_timeout: timeout("pluginRequestTimeout"),
    })
}

/// The files that `packages` and `runc.packages` name. With a file repository, they are fetched from there.
pub(super) fn custom_releases(cluster: &Cursor, group: &Cursor, found: &mut Diagnostics) -> Vec<CustomRelease> {
    let repository = cluster.get("assets").get("fileRepository").text();
    let containerd = [cluster, group].map(|spec| spec.get("containerd"));
    let runc = containerd.each_ref().map(|layer| layer.get("runc"));
    let mut releases = Vec::new();
    for (component, layers) in [("containerd", containerd), ("runc", runc)] {
        for (architecture, names) in [("amd64", ["urlAmd64", "hashAmd64"]), ("arm64", ["urlArm64", "hashArm64"])] {
            // A hash belongs to its URL, so both come from one layer.
            let mut pairs = layers.iter().rev().map(|layer| names.map(|name| layer.get("packages").get(name)));
            let Some([url, hash]) = pairs.find(|pair| pair.iter().any(Cursor::is_set)) else { continue };
            let parsed = url.text().and_then(|text| Url::parse(text, None));
            if parsed.is_none() {
                found.push(url.invalid("an HTTP or HTTPS address", "give the file's URL beside its hash"));
            }
            let digits = hash.text().map(|text| text.strip_prefix("sha256:").unwrap_or(text));
            let sha256 = digits.filter(|text| text.len() == 64 && text.chars().all(|c| c.is_ascii_hexdigit()));
            if sha256.is_none() {
                found.push(hash.invalid("a SHA-256", "give the 64 digits that `sha256sum FILE` prints"));
            }
            releases.extend(parsed.zip(sha256).map(|(url, sha256)| CustomRelease {
                component,
                architecture,
                url: match repository {
                    Some(base) if !url.to_string().starts_with(base) => [base.trim_end_matches('/'), url.path].concat(),
                    _ => url.to_string(),
                },
                sha256: sha256.to_ascii_lowercase(),
            }));
        }
    }
    releases
}
