//! The container runtime.

use kedger_spec::{ConfigFormat, Containerd};
use serde_json::{Value, json};

use super::{File, Machine, RenderError, Rendering, Unit, slot};
use crate::Revision;
use crate::layout::{CNI_BIN_DIR, CNI_CONFIG_DIR, unit};

const CONFIG: &str = "/etc/containerd/config.toml";
const HOSTS_DIR: &str = "/etc/containerd/certs.d";
const RUNC_TYPE: [&str; 4] = ["containerd", "runtimes", "runc", "runtime_type"];
const RUNC_CGROUPS: [&str; 5] = ["containerd", "runtimes", "runc", "options", "SystemdCgroup"];
/// A guest of another kernel may neither lower its OOM score nor load profiles.
const AS_A_GUEST: [&str; 2] = ["restrict_oom_score_adj", "disable_apparmor"];

pub(super) fn render(revision: &Revision, machine: &Machine, out: &mut Rendering) -> Result<(), RenderError> {
    let settings = &revision.settings.containerd;
    tools(settings, out)?;
    if settings.skip_install {
        out.hooks.push(format!("{}.service", unit::CONTAINERD));
        return Ok(());
    }
    out.files.push(File::config(CONFIG, config(settings, machine.shares_kernel)?));
    for (registry, mirrors) in &settings.mirrors {
        out.files.push(File::config(format!("{HOSTS_DIR}/{registry}/hosts.toml"), hosts(mirrors)?));
    }
    let flags = [
        ("address", &settings.address),
        ("log-level", &settings.log_level),
        ("root", &settings.root),
        ("state", &settings.state),
    ];
    let service = Unit::binary(unit::CONTAINERD, "containerd")
        .flag("config", CONFIG)
        .directive("Type=notify")
        .directive("Delegate=yes")
        // Pods outlive a restart of the runtime.
        .directive("KillMode=process")
        .directive("TasksMax=infinity")
        .directive("OOMScoreAdjust=-999");
    let set = flags.into_iter().filter_map(|(name, value)| Some((name, value.as_ref()?)));
    out.add(&set.fold(service, |service, (name, value)| service.flag(name, value)));
    Ok(())
}

/// Tells crictl and nerdctl where containerd listens.
fn tools(settings: &Containerd, out: &mut Rendering) -> Result<(), RenderError> {
    let endpoint = format!("unix://{}", settings.socket());
    if settings.crictl {
        out.files.push(File::config("/etc/crictl.yaml", format!("runtime-endpoint: {}\n", json!(endpoint))));
    }
    if settings.nerdctl {
        out.files.push(File::config("/etc/nerdctl/nerdctl.toml", to_toml(&json!({ "address": endpoint }))?));
    }
    Ok(())
}

fn config(settings: &Containerd, shares_kernel: bool) -> Result<String, RenderError> {
    let format = settings.format();
    let written = match &settings.config_override {
        Some(text) => toml::from_str(text).map_err(|error| RenderError::Containerd(error.to_string()))?,
        None => generated(settings, format, shares_kernel),
    };
    let mut config = written.clone();
    if shares_kernel {
        for setting in AS_A_GUEST {
            *slot(&mut config, format.runtime(&[setting])) = json!(true);
        }
        // The kubelet's driver is systemd, and only the loaded pause image needs no registry.
        *slot(&mut config, format.runtime(&RUNC_CGROUPS)) = json!(true);
        *slot(&mut config, format.sandbox_image()) = json!(settings.sandbox_image);
        // A distribution's build of containerd looks for the plugins in a folder of its own.
        let cni = slot(&mut config, format.runtime(&["cni"]));
        if cni["bin_dir"].is_null() && cni["bin_dirs"].is_null() {
            *slot(cni, ["bin_dir"]) = json!(CNI_BIN_DIR);
        }
        let runtime = slot(&mut config, format.runtime(&RUNC_TYPE));
        if runtime.is_null() {
            *runtime = json!("io.containerd.runc.v2");
        }
    }
    match &settings.config_override {
        Some(text) if config == written => Ok(text.clone()),
        _ => to_toml(&config),
    }
}

fn generated(settings: &Containerd, format: ConfigFormat, shares_kernel: bool) -> Value {
    let mut config = json!({ "version": format.0 });
    let mut set = |key: Vec<&str>, value: Value| *slot(&mut config, key) = value;
    set(format.sandbox_image(), json!(settings.sandbox_image));
    AS_A_GUEST.into_iter().for_each(|setting| set(format.runtime(&[setting]), json!(shares_kernel)));
    // In later formats these are the defaults, and `bin_dir` would clash with a user's `bin_dirs`.
    if !format.needs_containerd_2() {
        set(format.runtime(&["cni"]), json!({ "bin_dir": CNI_BIN_DIR, "conf_dir": CNI_CONFIG_DIR }));
    }
    set(format.runtime(&["containerd", "default_runtime_name"]), json!("runc"));
    set(format.runtime(&RUNC_TYPE), json!("io.containerd.runc.v2"));
    set(format.runtime(&RUNC_CGROUPS), json!(true));
    if settings.selinux {
        set(format.runtime(&["enable_selinux"]), json!(true));
    }
    if !settings.mirrors.is_empty() {
        set(format.images(&["registry", "config_path"]), json!(HOSTS_DIR));
    }
    if let Some(nri) = &settings.nri {
        let key = |setting| vec!["plugins", "io.containerd.nri.v1.nri", setting];
        set(key("disable"), json!(!nri.enabled));
        nri.registration_timeout.iter().for_each(|timeout| set(key("plugin_registration_timeout"), json!(timeout)));
        nri.request_timeout.iter().for_each(|timeout| set(key("plugin_request_timeout"), json!(timeout)));
    }
    for addition in &settings.config_additions {
        set(addition.key.iter().map(String::as_str).collect(), addition.value.clone());
    }
    config
}

/// One registry's mirrors. containerd tries them in the order of the file, and the registry itself last.
fn hosts(mirrors: &[String]) -> Result<String, RenderError> {
    let host = |url: &String| {
        let mut host = json!({ "capabilities": ["pull", "resolve"] });
        // A mirror with a path names the API's root, so `/v2` must not be added.
        if url.splitn(4, '/').nth(3).is_some() {
            host["override_path"] = json!(true);
        }
        to_toml(&json!({ "host": { url: host } }))
    };
    Ok(mirrors.iter().map(host).collect::<Result<Vec<_>, _>>()?.join("\n"))
}

fn to_toml(config: &Value) -> Result<String, RenderError> {
    toml::to_string(config).map_err(|error| RenderError::Containerd(error.to_string()))
}
