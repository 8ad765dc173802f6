//! Finds out what the host has. Changes nothing, and needs no privileges.

use std::fs::{self, File};
use std::io::read_to_string;
use std::path::Path;

use flate2::read::GzDecoder;
use nix::sys::statfs::{CGROUP2_SUPER_MAGIC, statfs};
use nix::sys::statvfs::{FsFlags, statvfs};

use super::{Cgroups, Facts, MODULES, PROGRAMS};
use crate::error::{Context, Result};
use crate::{cgroup, files, machine, program};

const CGROUP_ROOT: &str = "/sys/fs/cgroup";

pub(crate) fn gather(data: &Path) -> Result<Facts> {
    let existing = data.ancestors().find(|folder| folder.exists()).unwrap_or(Path::new("/"));
    let disk = statvfs(existing).at("measure", existing)?;
    let search_path = program::search_path();
    let is_installed = |name: &&str| std::env::split_paths(&search_path).any(|folder| folder.join(name).is_file());
    let memory = text("/proc/meminfo");
    let available_kib = memory
        .lines()
        .find_map(|line| line.strip_prefix("MemAvailable:")?.split_whitespace().next()?.parse::<u64>().ok());
    let inotify = |setting: &str| text(format!("/proc/sys/fs/inotify/{setting}")).trim().parse().unwrap_or(0);
    Ok(Facts {
        is_root: nix::unistd::geteuid().is_root(),
        capabilities: machine::own_capabilities()?,
        namespaces: files::names_in(Path::new("/proc/self/ns"))?,
        missing_modules: missing_modules()?,
        has_loop_control: Path::new("/dev/loop-control").exists(),
        has_bridge_netfilter: Path::new("/proc/sys/net/bridge/bridge-nf-call-iptables").exists(),
        cgroups: cgroups()?,
        programs: PROGRAMS.iter().map(|(name, _)| *name).filter(is_installed).collect(),
        data: data.to_owned(),
        data_fault: data_fault(data, existing, disk.flags())?,
        free_disk: disk.blocks_available().saturating_mul(disk.fragment_size()),
        free_memory: available_kib.ok_or("it has no MemAvailable").cannot("read /proc/meminfo")? * 1024,
        inotify_instances: inotify("max_user_instances"),
        inotify_watches: inotify("max_user_watches"),
    })
}

/// A file that is not there says nothing.
fn text(path: impl AsRef<Path>) -> String {
    fs::read_to_string(path).unwrap_or_default()
}

fn missing_modules() -> Result<Vec<&'static str>> {
    let mut unloaded = MODULES.to_vec();
    unloaded.retain(|(module, _)| !Path::new("/sys/module").join(module).exists());
    let system = nix::sys::utsname::uname().cannot("read the kernel's version")?;
    let release = system.release().to_string_lossy();
    let lists = ["modules.builtin", "modules.dep"].map(|list| text(format!("/lib/modules/{release}/{list}"))).concat();
    let config = File::open("/proc/config.gz").and_then(|file| read_to_string(GzDecoder::new(file)));
    let config = config.unwrap_or_else(|_| text(format!("/boot/config-{release}")));
    Ok(unloaded
        .into_iter()
        .filter(|(module, option)| is_missing(module, option, &lists, &config))
        .map(|(module, _)| module)
        .collect())
}

/// A container sees no list of its host's modules, and what is unknown is not held against the host.
fn is_missing(module: &str, option: &str, module_lists: &str, config: &str) -> bool {
    let built = |how: char| config.lines().any(|line| line == format!("CONFIG_{option}={how}"));
    if module_lists.is_empty() {
        return !config.is_empty() && !built('y') && !built('m');
    }
    !module_lists.contains(&format!("/{module}.ko")) && !built('y')
}

fn cgroups() -> Result<Cgroups> {
    let hierarchies = cgroup::hierarchies()?;
    let is_writable = |path: &Path| statvfs(path).is_ok_and(|it| !it.flags().contains(FsFlags::ST_RDONLY));
    let is_writable = !hierarchies.is_empty() && hierarchies.iter().all(|it| is_writable(&it.base));
    let is_v2 = statfs(CGROUP_ROOT).is_ok_and(|it| it.filesystem_type() == CGROUP2_SUPER_MAGIC);
    let controllers = if is_v2 {
        // A container's top cgroup cannot hand down further controllers while it holds processes.
        let root = Path::new(CGROUP_ROOT);
        let is_stuck = root.join("cgroup.type").exists() && !text(root.join("cgroup.procs")).is_empty();
        let list = text(root.join(if is_stuck { "cgroup.subtree_control" } else { "cgroup.controllers" }));
        list.split_whitespace().map(str::to_owned).collect()
    } else {
        hierarchies.into_iter().flat_map(|it| it.controllers).collect()
    };
    Ok(Cgroups { is_v2, is_writable, controllers })
}

fn data_fault(data: &Path, existing: &Path, flags: FsFlags) -> Result<Option<&'static str>> {
    // The magic numbers are those of statfs(2).
    let kind = statfs(existing).at("look at", existing)?.filesystem_type().0 as u32;
    Ok(Some(match kind {
        _ if data.to_str().is_none() => "is not valid UTF-8, which runc needs",
        _ if !existing.is_dir() => "is not a folder",
        _ if flags.contains(FsFlags::ST_RDONLY) => "is on a read-only file system",
        _ if flags.contains(FsFlags::ST_NOEXEC) => "is on a file system mounted with noexec",
        0x794c_7630 => "is on an overlay, which cannot be another overlay's upper layer",
        0x6969 | 0xff53_4d42 | 0xfe53_4d42 | 0x0102_1997 => {
            "is on a network file system, which cannot be an overlay's upper layer"
        }
        0x6573_5546 | 0xf15f | 0x4d44 | 0x2011_bab0 => {
            "is on FUSE, eCryptfs or FAT, which cannot be an overlay's upper layer"
        }
        _ => return Ok(None),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_module_is_missing_only_on_evidence() {
        let missing = |lists, config| is_missing("veth", "VETH", lists, config);
        assert!(!missing("", ""));
        assert!(!missing("kernel/drivers/net/veth.ko.zst:\n", ""));
        assert!(!missing("", "CONFIG_VETH=m\n"));
        assert!(!missing("kernel/other.ko:\n", "CONFIG_VETH=y\n"));
        assert!(missing("kernel/ibmveth.ko:\n", "CONFIG_VETH=m\n"));
        assert!(missing("", "# CONFIG_VETH is not set\n"));
    }
}
