//! The container images that a cluster without a registry needs.

use std::fs::{self, File};
use std::path::Path;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use kedger_assets::Arch;
use serde_json::{Value, json};

use super::Supplier;
use super::oci::{self, Files};

const CAP_NET_BIND_SERVICE: u32 = 10;

/// PID 1 gets only the signals that it handles, and a shell runs a trap at once only while in `wait`.
const PAUSE: &str = "trap 'exit 0' TERM INT; while :; do sleep 2147483647 & wait; done";

/// An image that is built here.
#[derive(Clone, Copy)]
pub enum Image {
    Pause,
    Coredns,
    Busybox,
}

impl Image {
    pub const ALL: [Self; 3] = [Self::Pause, Self::Coredns, Self::Busybox];

    /// Its name in the folder.
    pub fn name(self) -> &'static str {
        match self {
            Self::Pause => "pause",
            Self::Coredns => "coredns",
            Self::Busybox => "busybox",
        }
    }

    /// Writes it to `dest` as `kedger.local/NAME:latest`.
    pub(super) fn build(self, supplier: &dyn Supplier, arch: Arch, dest: &Path) -> Result<()> {
        let (layer, process) = match self {
            Self::Pause => pause(&supplier.busybox()?)?,
            Self::Coredns => coredns(&supplier.coredns()?)?,
            Self::Busybox => busybox(&supplier.busybox()?)?,
        };
        let name = format!("kedger.local/{}:latest", self.name());
        Ok(oci::write(&mut File::create(dest)?, &name, arch, layer, process)?)
    }
}

fn pause(busybox: &Path) -> Result<(Files, Value)> {
    let layer = with_applets(busybox, ["sh", "sleep"])?;
    Ok((layer, json!({"User": "65535:65535", "Env": ["PATH=/bin"], "Entrypoint": ["/bin/sh", "-c", PAUSE]})))
}

fn coredns(coredns: &Path) -> Result<(Files, Value)> {
    let mut layer = Files::new();
    // Without this, a user other than root cannot listen on port 53, whatever the pod is granted.
    layer.capability_of_next(CAP_NET_BIND_SERVICE)?;
    layer.file("coredns", 0o755, &read(coredns)?)?;
    Ok((layer, json!({"User": "65532:65532", "WorkingDir": "/", "Entrypoint": ["/coredns"]})))
}

fn busybox(busybox: &Path) -> Result<(Files, Value)> {
    let list =
        Command::new(busybox).arg("--list").output().with_context(|| format!("cannot run {}", busybox.display()))?;
    ensure!(list.status.success(), "`{} --list` failed ({})", busybox.display(), list.status);
    let applets = String::from_utf8(list.stdout)?;
    let mut layer = with_applets(busybox, applets.lines().filter(|applet| *applet != "busybox"))?;
    for (dir, mode) in [("etc", 0o755), ("root", 0o700), ("tmp", 0o1777), ("var", 0o755), ("var/www", 0o755)] {
        layer.dir(dir, mode)?;
    }
    layer.file("etc/passwd", 0o644, b"root:x:0:0:root:/root:/bin/sh\nnobody:x:65534:65534:nobody:/:/bin/false\n")?;
    layer.file("etc/group", 0o644, b"root:x:0:\nnogroup:x:65534:\n")?;
    Ok((layer, json!({"Env": ["PATH=/bin"], "Cmd": ["sh"]})))
}

fn with_applets<'a>(busybox: &Path, applets: impl IntoIterator<Item = &'a str>) -> Result<Files> {
    let mut layer = Files::new();
    layer.dir("bin", 0o755)?;
    layer.file("bin/busybox", 0o755, &read(busybox)?)?;
    for applet in applets {
        layer.symlink(&format!("bin/{applet}"), "busybox")?;
    }
    Ok(layer)
}

fn read(program: &Path) -> Result<Vec<u8>> {
    fs::read(program).with_context(|| format!("cannot read {}", program.display()))
}
