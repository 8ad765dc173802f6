//! The container runtime.

use serde_json::json;

use super::{File, Machine, RenderError, Rendering, Unit};
use crate::Revision;
use crate::layout::{CNI_BIN_DIR, CNI_CONFIG_DIR, unit};

const CONFIG: &str = "/etc/containerd/config.toml";

pub(super) fn render(revision: &Revision, machine: &Machine, out: &mut Rendering) -> Result<(), RenderError> {
    // Version 2 of the format is the one that both containerd 1.7 and 2.x read.
    let config = json!({
        "version": 2,
        "plugins": {
            "io.containerd.grpc.v1.cri": {
                "sandbox_image": revision.settings.containerd.sandbox_image,
                // A guest of another kernel may neither lower its OOM score nor load profiles.
                "restrict_oom_score_adj": machine.shares_kernel,
                "disable_apparmor": machine.shares_kernel,
                "cni": { "bin_dir": CNI_BIN_DIR, "conf_dir": CNI_CONFIG_DIR },
                "containerd": {
                    "default_runtime_name": "runc",
                    "runtimes": {
                        "runc": { "runtime_type": "io.containerd.runc.v2", "options": { "SystemdCgroup": true } },
                    },
                },
            },
        },
    });
    let text = toml::to_string(&config).map_err(|error| RenderError::Containerd(error.to_string()))?;
    out.files.push(File::config(CONFIG, text));
    out.add(
        &Unit::binary(unit::CONTAINERD, "containerd")
            .flag("config", CONFIG)
            .directive("Type=notify")
            .directive("Delegate=yes")
            // Pods outlive a restart of the runtime.
            .directive("KillMode=process")
            .directive("TasksMax=infinity")
            .directive("OOMScoreAdjust=-999"),
    );
    Ok(())
}
