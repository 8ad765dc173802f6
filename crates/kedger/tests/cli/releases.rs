//! The field table and the lists of names, against the real binaries of each release at hand.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use kedger_assets::{Arch, Sources};
use kedger_spec::lifecycle::{Standing, Topic};
use kedger_spec::table::{self, Encoding, Field, Status, Target, Type};
use kedger_spec::{Kind, Version};
use lab::{Output, Sandbox};

use crate::sandbox;

const COMPONENTS: [(&str, &str); 5] = [
    ("kubeAPIServer", "kube-apiserver"),
    ("kubeControllerManager", "kube-controller-manager"),
    ("kubeScheduler", "kube-scheduler"),
    ("kubelet", "kubelet"),
    ("kubeProxy", "kube-proxy"),
];

struct Release {
    version: Version,
    folder: PathBuf,
    sandbox: Sandbox,
}

fn releases() -> impl Iterator<Item = Release> {
    let (assets, arch) = (lab::assets_folder(), Arch::host().unwrap());
    let versions = Sources::new(Some(assets.clone()), None).unwrap().kubernetes_versions(arch).unwrap();
    assert!(versions.len() >= 3, "only {versions:?} are at hand: run `cargo xtask assets`");
    versions.into_iter().map(move |version| Release {
        version,
        folder: assets.join(format!("kubernetes/{version}/{arch}")),
        sandbox: sandbox(),
    })
}

impl Release {
    fn run(&self, program: &str, arguments: &str) -> Output {
        self.sandbox.program(self.folder.join(program)).args(arguments).run()
    }

    /// The names of a topic whose standing is `wanted`.
    fn names(&self, topic: Topic, wanted: impl Fn(Standing) -> bool) -> BTreeSet<&'static str> {
        topic.names().iter().filter(|(_, life)| wanted(life.standing(self.version))).map(|(name, _)| *name).collect()
    }

    /// The names that this release refuses and another supported one takes. Older ones are too many to try singly.
    fn refused_here(&self, topic: Topic) -> BTreeSet<&'static str> {
        let mut names = self.names(topic, |standing| !is_taken(standing));
        let near = [self.version.minor - 1, self.version.minor + 1].map(|minor| Version::new(1, minor.max(32), 0));
        names.retain(|name| near.iter().any(|version| is_taken(topic.names()[name].standing(*version))));
        names
    }
}

fn is_taken(standing: Standing) -> bool {
    !matches!(standing, Standing::Gone | Standing::Ahead(_))
}

fn switches<'a>(names: impl IntoIterator<Item = &'a str>, on: bool) -> String {
    names.into_iter().map(|name| format!("{name}={on}")).collect::<Vec<_>>().join(",")
}

/// Each flag of `--help`, with its type. A switch has none.
fn listed_flags(help: &str) -> BTreeMap<&str, &str> {
    let heads = help.lines().filter_map(|line| line.strip_prefix("      --").or(line.strip_prefix("  -v, --")));
    heads.filter_map(|head| head.split("  ").next()).map(|head| head.split_once(' ').unwrap_or((head, ""))).collect()
}

/// The types in `--help` that take what kedger writes for `field`.
fn fitting_types(field: &Field) -> &'static [&'static str] {
    match (&field.shape, field.encoding) {
        (_, Encoding::Switches) => &["mapStringBool", "mapStringString", "colonSeparatedMultimapStringString"],
        (_, Encoding::Amounts | Encoding::Thresholds | Encoding::Periods) => &["mapStringString"],
        (Type::List(_), Encoding::Repeat) => &["stringArray", "mapStringString"],
        (Type::List(_), _) => &["strings"],
        // --seccomp-default quotes a word in its help, which is then shown in place of a type.
        (Type::Bool, _) => &["", "RuntimeDefault"],
        (Type::Int, _) => &["int", "int32", "int64", "Level"],
        (Type::Number, _) => &["float", "float32"],
        (Type::Duration, _) => &["duration"],
        (Type::Quantity, _) => &["string"],
        _ => &["string", "strings", "stringArray", "float", "ip", "ipport", "portRange", "ProxyMode"],
    }
}

#[test]
fn each_flag_is_in_just_the_releases_that_the_table_says() {
    let (mut faults, mut checked) = (Vec::new(), 0);
    for release in releases() {
        for (section, program) in COMPONENTS {
            let help = release.run(program, "--help").stdout;
            let listed = listed_flags(&help);
            let fields = &table::find(&Kind::Cluster, &format!("spec.{section}")).unwrap().children;
            for field in fields.iter().flat_map(|field| field.children.iter().chain([field])) {
                assert!(!matches!(field.status, Status::NotSupported(_)), "{section}.{}", field.name);
                let Some(Target::Flag(flag)) = field.target else { continue };
                let expected = !field.is_ahead_of(release.version) && !field.is_gone_from(release.version);
                let value = if field.shape == Type::Duration { "7s" } else { "1" };
                let fault = match listed.get(flag) {
                    Some(kind) if field.status == Status::Honoured && !fitting_types(field).contains(kind) => {
                        Some(format!("takes a {kind:?}"))
                    }
                    Some(_) => (!expected).then(|| "is there".to_owned()),
                    // Deprecated flags are hidden.
                    None => {
                        let probe = release.run(program, &format!("--{flag}={value} --version"));
                        let agrees =
                            if expected { probe.code == Some(0) } else { probe.stderr.contains("unknown flag") };
                        (!agrees).then(|| probe.stderr.lines().next().unwrap_or("is there").to_owned())
                    }
                };
                faults.extend(fault.map(|fault| format!("{program} {} --{flag}: {fault}", release.version)));
                checked += 1;
            }
        }
    }
    assert_eq!(faults, [""; 0]);
    assert!(checked > 700, "{checked}");
}

#[test]
fn the_feature_gates_are_each_releases() {
    for release in releases() {
        let (version, taken) = (release.version, release.names(Topic::FeatureGate, is_taken));
        let set = |gates: &str| release.run("kube-scheduler", &format!("--version --feature-gates={gates}")).stderr;
        for on in [true, false] {
            let complaints = set(&switches(taken.iter().copied(), on));
            assert!(!complaints.contains("unrecognized"), "{version}: {complaints}");
            let named = complaints.split("cannot set feature gate ").skip(1);
            let locked: BTreeSet<&str> = named.filter_map(|rest| rest.split(' ').next()).collect();
            assert_eq!(locked, release.names(Topic::FeatureGate, |it| it == Standing::Locked(!on)), "{version}");
        }
        for name in release.refused_here(Topic::FeatureGate) {
            assert!(set(&switches([name], true)).contains("unrecognized feature gate"), "{version} has {name}");
        }
        let help = release.run("kubelet", "--help").stdout;
        let listed: Vec<&str> =
            help.lines().filter_map(|line| Some(line.split_once("=true|false (")?.0.trim())).collect();
        assert!(listed.len() > 50, "{help}");
        listed.iter().for_each(|name| assert!(taken.contains(name), "{version} has {name}"));
    }
}

#[test]
fn the_admission_plugins_are_each_releases() {
    for release in releases() {
        let help = release.run("kube-apiserver", "--help").stdout;
        let (list, _) = help.split_once("list of admission plugins: ").unwrap().1.split_once('.').unwrap();
        let listed: BTreeSet<&str> = list.split(", ").collect();
        assert_eq!(listed, release.names(Topic::AdmissionPlugin, is_taken), "{}", release.version);
    }
}

#[test]
fn the_api_versions_are_each_releases() {
    for release in releases() {
        // The server signs with the key that it makes for itself. It reads its API versions, then fails
        // on the missing file, before it looks for etcd.
        let keys = release.sandbox.path("keys").display().to_string();
        let flags = format!(
            "--cert-dir={keys} --service-account-signing-key-file={keys}/apiserver.key \
             --service-account-key-file={keys}/apiserver.crt --service-account-issuer=https://issuer.test \
             --advertise-address=192.0.2.1 --etcd-servers=http://127.0.0.1:1 --encryption-provider-config={keys}/none"
        );
        let enable = |apis: String| release.run("kube-apiserver", &format!("{flags} --runtime-config={apis}"));
        enable(switches(release.names(Topic::ApiVersion, is_taken), true)).says("error reading encryption provider");
        for name in release.refused_here(Topic::ApiVersion) {
            enable(switches([name], true)).says(&format!("{name} that has not been registered"));
        }
    }
}
