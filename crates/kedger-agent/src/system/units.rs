//! Puts a rendered revision in place, and prepares the kernel for it.

use std::path::Path;

use anyhow::Context;
use kedger_revision::{Rendering, layout};

use super::{files, run, systemctl};

/// Exists from the first start of the units until the next boot.
const STARTED: &str = "/run/kedger/units-started";

/// Writes the files and starts the units, once a boot: a restarted agent must not run hooks again.
pub async fn start(rendering: &Rendering, shares_kernel: bool) -> anyhow::Result<()> {
    if Path::new(STARTED).exists() {
        return Ok(());
    }
    prepare_kernel(shares_kernel).await?;
    files::make_dir(layout::STATIC_POD_DIR)?;
    files::make_dir(layout::CNI_CONFIG_DIR)?;
    for file in &rendering.files {
        files::write(&file.path, &file.content, file.mode)?;
    }
    if !rendering.masked.is_empty() {
        act_on(&["mask", "--now", "--force", "--no-reload"], &rendering.masked).await?;
    }
    systemctl(["daemon-reload"]).await?;
    // Hooks first, so that their jobs are queued before any unit that they must precede.
    if !rendering.hooks.is_empty() {
        act_on(&["start", "--no-block"], &rendering.hooks).await.context("cannot start the manifest's hooks")?;
    }
    act_on(&["start", "--no-block"], &rendering.services).await?;
    files::write(STARTED, "", 0o644)
}

async fn act_on(verb: &[&str], units: &[String]) -> anyhow::Result<String> {
    systemctl(verb.iter().copied().chain(["--"]).chain(units.iter().map(String::as_str))).await
}

async fn prepare_kernel(shares_kernel: bool) -> anyhow::Result<()> {
    if !shares_kernel {
        run("modprobe", ["--all", "overlay", "br_netfilter"]).await?;
    }
    // Both belong to the machine's own network namespace.
    for setting in ["ipv4/ip_forward", "bridge/bridge-nf-call-iptables"] {
        let path = format!("/proc/sys/net/{setting}");
        std::fs::write(&path, "1").with_context(|| format!("cannot set {path}"))?;
    }
    Ok(())
}
