//! The OCI configuration that runc boots a machine from.

use std::fs;
use std::path::{Path, PathBuf};

use kedger_cloud::Instance;
use nix::sys::stat::{major, minor};
use serde_json::{Value, json, to_value};

use super::{ON_DISK, seed};
use crate::error::{Context, Result};
use crate::layout::MachinePaths;
use crate::protocol::HOST_FOLDER;
use crate::volume::OwnVolume;

/// In the order of their bits.
const CAPABILITIES: &str = "CHOWN DAC_OVERRIDE DAC_READ_SEARCH FOWNER FSETID KILL SETGID SETUID SETPCAP \
    LINUX_IMMUTABLE NET_BIND_SERVICE NET_BROADCAST NET_ADMIN NET_RAW IPC_LOCK IPC_OWNER SYS_MODULE SYS_RAWIO \
    SYS_CHROOT SYS_PTRACE SYS_PACCT SYS_ADMIN SYS_BOOT SYS_NICE SYS_RESOURCE SYS_TIME SYS_TTY_CONFIG MKNOD LEASE \
    AUDIT_WRITE AUDIT_CONTROL SETFCAP MAC_OVERRIDE MAC_ADMIN SYSLOG WAKE_ALARM BLOCK_SUSPEND AUDIT_READ PERFMON \
    BPF CHECKPOINT_RESTORE";

/// These act on the host's clock, kernel, audit settings and security profiles.
const WITHHELD: [&str; 6] = ["SYS_TIME", "WAKE_ALARM", "SYS_MODULE", "SYS_BOOT", "AUDIT_CONTROL", "MAC_ADMIN"];

/// A host path that a machine sees.
pub(super) struct Bind {
    pub source: PathBuf,
    pub destination: PathBuf,
    pub writable: bool,
}

/// The capabilities that this process has, without their `CAP_` prefix.
pub(crate) fn own_capabilities() -> Result<Vec<&'static str>> {
    let status = fs::read_to_string("/proc/self/status").cannot("read this process's capabilities")?;
    let mask = status.lines().find_map(|line| line.strip_prefix("CapEff:")).unwrap_or_default();
    Ok(capabilities_in(u64::from_str_radix(mask.trim(), 16).cannot("read this process's capabilities")?))
}

fn capabilities_in(mask: u64) -> Vec<&'static str> {
    CAPABILITIES.split(' ').enumerate().filter(|(bit, _)| mask >> bit & 1 == 1).map(|(_, name)| name).collect()
}

/// `held` are the caller's capabilities: runc refuses to start when asked for any other.
pub(super) fn config(
    paths: &MachinePaths,
    instance: &Instance,
    network_namespace: &str,
    store: &[Bind],
    volumes: &[OwnVolume],
    held: Vec<&str>,
) -> serde_json::Result<Value> {
    let granted: Vec<String> =
        held.iter().filter(|name| !WITHHELD.contains(name)).map(|name| format!("CAP_{name}")).collect();
    let virtual_mount = |kind: &str, destination: &str, options: &str| {
        let options: Vec<&str> = options.split(',').collect();
        json!({ "type": kind, "source": kind, "destination": destination, "options": options })
    };
    let mut mounts = vec![
        virtual_mount("proc", "/proc", "nosuid,noexec,nodev"),
        virtual_mount("tmpfs", "/dev", "nosuid,mode=755,size=65536k"),
        virtual_mount("devpts", "/dev/pts", "nosuid,noexec,newinstance,ptmxmode=0666,mode=0620,gid=5"),
        virtual_mount("tmpfs", "/dev/shm", "nosuid,nodev,mode=1777"),
        virtual_mount("mqueue", "/dev/mqueue", "nosuid,noexec,nodev"),
        // Read-only, which also tells systemd to leave udev off.
        virtual_mount("sysfs", "/sys", "nosuid,noexec,nodev,ro"),
        virtual_mount("cgroup", "/sys/fs/cgroup", "nosuid,noexec,nodev,rw"),
        virtual_mount("tmpfs", "/run", "nosuid,nodev,mode=755"),
    ];
    let mut binds = vec![
        Bind { source: paths.console(), destination: "/dev/console".into(), writable: true },
        Bind { source: paths.host(), destination: HOST_FOLDER.into(), writable: false },
    ];
    binds.extend(ON_DISK.map(|folder| Bind {
        source: paths.disk().join(folder),
        destination: Path::new("/").join(folder),
        writable: true,
    }));
    for bind in binds.iter().chain(store) {
        mounts.push(json!({
            "type": "bind",
            "source": to_value(&bind.source)?,
            "destination": to_value(&bind.destination)?,
            "options": ["bind", if bind.writable { "rw" } else { "ro" }],
        }));
    }
    let device = |volume: &OwnVolume| {
        let OwnVolume { device, number, .. } = volume;
        json!({ "type": "b", "path": device, "major": major(*number), "minor": minor(*number), "fileMode": 0o600 })
    };
    Ok(json!({
        "ociVersion": "1.0.2",
        "hostname": seed::hostname(instance),
        "root": { "path": "rootfs" },
        "process": {
            "user": { "uid": 0, "gid": 0 },
            "cwd": "/",
            "args": ["/bin/sh", format!("{HOST_FOLDER}/{}", seed::BOOT_SCRIPT)],
            "env": ["PATH=/usr/local/sbin:/usr/local/bin:/usr/sbin:/usr/bin:/sbin:/bin", "container=oci"],
            "capabilities": { "bounding": granted, "effective": granted, "permitted": granted },
        },
        "mounts": mounts,
        "linux": {
            "cgroupsPath": instance.id,
            "devices": volumes.iter().map(device).collect::<Vec<_>>(),
            "resources": { "devices": [{ "allow": true, "access": "rwm" }] },
            "readonlyPaths": ["/proc/sysrq-trigger", "/proc/irq", "/proc/bus"],
            "namespaces": [
                { "type": "pid" }, { "type": "ipc" }, { "type": "uts" }, { "type": "mount" }, { "type": "cgroup" },
                { "type": "network", "path": network_namespace },
            ],
        },
    }))
}

#[cfg(test)]
mod tests {
    use kedger_spec::Role;

    use super::*;
    use crate::provider::fixtures::instance;

    fn config_with(capabilities: u64) -> Value {
        let paths = MachinePaths { folder: "/da ta,a:b/i-1".into() };
        let store = [Bind { source: "/store/c".into(), destination: "/run/kedger-store/c".into(), writable: false }];
        config(&paths, &instance("i-1", Role::Node), "/proc/9/fd/7", &store, &[], capabilities_in(capabilities))
            .unwrap()
    }

    #[test]
    fn asks_only_for_capabilities_that_are_held_and_harmless() {
        // The bits of SYS_MODULE, SYS_ADMIN, SYS_TIME and CHECKPOINT_RESTORE, and one that is unknown.
        let config = config_with(1 << 16 | 1 << 21 | 1 << 25 | 1 << 40 | 1 << 50);
        assert_eq!(config["process"]["capabilities"]["bounding"], json!(["CAP_SYS_ADMIN", "CAP_CHECKPOINT_RESTORE"]));
    }

    #[test]
    fn a_machine_writes_only_its_own_files_on_the_host() {
        let config = config_with(0);
        let mounts = config["mounts"].as_array().unwrap();
        let writable = mounts.iter().filter(|mount| mount["options"] == json!(["bind", "rw"]));
        let sources: Vec<&str> = writable.map(|mount| mount["source"].as_str().unwrap()).collect();
        assert_eq!(
            sources,
            ["console.log", "disk/var/lib", "disk/var/log", "disk/opt"].map(|it| format!("/da ta,a:b/i-1/{it}"))
        );
        assert_eq!(config["linux"]["cgroupsPath"], "i-1");
        assert_eq!(config["hostname"], "ip-172-20-0-2");
    }
}
