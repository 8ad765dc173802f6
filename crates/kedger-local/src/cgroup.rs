//! A cluster's cgroups. Every process of the cluster is in them, so they find what no record names.
//!
//! The daemon sits in `kedger-ID/daemon`, and gives runc the relative path `INSTANCE`. On cgroup v2,
//! runc resolves that beside the daemon's cgroup; on v1, below it. On a hybrid host, runc 1.1 puts
//! the machine's v2 cgroup at the top of that tree, where only its random id tells whose it is.

use std::collections::BTreeSet;
use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use crate::error::{Context, Result};
use crate::layout::Layout;
use crate::{files, process, wait};

const DAEMON: &str = "daemon";

/// One mounted cgroup hierarchy.
#[derive(Debug, PartialEq)]
pub(crate) struct Hierarchy {
    /// Empty for v2.
    pub controllers: Vec<String>,
    /// Where the cluster's cgroup goes.
    pub base: PathBuf,
}

pub(crate) fn hierarchies() -> Result<Vec<Hierarchy>> {
    let read = |path: &str| fs::read(path).at("read", Path::new(path));
    let (mounts, own) = (read("/proc/self/mountinfo")?, read("/proc/self/cgroup")?);
    Ok(parse_hierarchies(&String::from_utf8_lossy(&mounts), &String::from_utf8_lossy(&own)))
}

/// systemd ends a login session by its v2 or `name=systemd` cgroup, so there the cluster goes to the
/// top. Under a v1 controller it stays below the caller, whose limits then hold for it too.
fn parse_hierarchies(mountinfo: &str, own_cgroups: &str) -> Vec<Hierarchy> {
    let hierarchy = |line: &str| {
        let (controllers, own) = line.split_once(':')?.1.split_once(':')?;
        let (root, point) = mountinfo.lines().rev().find_map(|mount| mount_of(mount, controllers))?;
        let mut base = PathBuf::from(point);
        if !matches!(controllers, "" | "name=systemd") {
            base.extend(Path::new(own).strip_prefix(root).ok()?);
        }
        Some(Hierarchy { controllers: controllers.split_terminator(',').map(str::to_owned).collect(), base })
    };
    own_cgroups.lines().filter_map(hierarchy).collect()
}

/// The root and mount point in a line of mountinfo, if it is the hierarchy of these controllers.
fn mount_of<'a>(line: &'a str, controllers: &str) -> Option<(&'a str, &'a str)> {
    let (mount, filesystem) = line.split_once(" - ")?;
    let mut mount = mount.split(' ').skip(3);
    let (root, point) = (mount.next()?, mount.next()?);
    let (kind, options) = (filesystem.split(' ').next()?, filesystem.rsplit(' ').next()?);
    let matches = match controllers.split_terminator(',').next() {
        None => kind == "cgroup2",
        Some(first) => kind == "cgroup" && options.split(',').any(|option| option == first),
    };
    (matches && Path::new(point).starts_with("/sys/fs/cgroup")).then_some((root, point))
}

/// Makes the cluster's cgroups, having recorded them first, and moves this process into them.
pub(crate) fn enter(layout: &Layout) -> Result<()> {
    let own: Vec<PathBuf> = hierarchies()?.iter().map(|it| it.base.join(cluster_name(layout))).collect();
    let mut all = recorded(layout)?;
    all.extend(own.iter().cloned());
    files::write(&layout.cgroups(), &all)?;
    for cluster in own {
        let leaf = cluster.join(DAEMON);
        fs::create_dir_all(&leaf).at("create the cgroup", &leaf)?;
        inherit_cpuset(&cluster)?;
        inherit_cpuset(&leaf)?;
        fs::write(leaf.join("cgroup.procs"), std::process::id().to_string()).at("enter the cgroup", &leaf)?;
    }
    Ok(())
}

/// A new v1 cpuset has no processors, and takes no process until it has.
fn inherit_cpuset(cgroup: &Path) -> Result<()> {
    if !files::exists(&cgroup.join("tasks"))? {
        return Ok(());
    }
    for setting in ["cpuset.cpus", "cpuset.mems"] {
        let path = cgroup.join(setting);
        if fs::read_to_string(&path).is_ok_and(|value| value.trim().is_empty()) {
            fs::read(cgroup.with_file_name(setting)).and_then(|value| fs::write(&path, value)).at("set", &path)?;
        }
    }
    Ok(())
}

fn cluster_name(layout: &Layout) -> String {
    format!("kedger-{}", layout.cluster_id)
}

/// Everything in these is killed one day, so a path without the cluster's id is never believed.
fn recorded(layout: &Layout) -> Result<BTreeSet<PathBuf>> {
    let mut cgroups: BTreeSet<PathBuf> = files::read(&layout.cgroups())?.unwrap_or_default();
    cgroups.retain(|path| path.starts_with("/sys/fs/cgroup") && path.ends_with(cluster_name(layout)));
    Ok(cgroups)
}

/// Kills a machine's processes and removes its cgroups.
pub(crate) fn remove_machine(layout: &Layout, id: &str) -> Result<()> {
    let places = |cluster: PathBuf| [cluster.join(id), cluster.join(DAEMON).join(id), cluster.with_file_name(id)];
    remove(&recorded(layout)?.into_iter().flat_map(places).collect(), id)
}

/// Kills all of the cluster's processes and removes its cgroups.
pub(crate) fn remove_cluster(layout: &Layout) -> Result<()> {
    remove(&recorded(layout)?, &cluster_name(layout))
}

fn remove(cgroups: &BTreeSet<PathBuf>, name: &str) -> Result<()> {
    wait::until(&format!("the processes of {name} to end"), || {
        cgroups.iter().try_fold(true, |gone, cgroup| Ok(sweep(cgroup)? && gone))
    })
}

/// One pass over a tree. Says whether it is gone.
fn sweep(cgroup: &Path) -> Result<bool> {
    let Some(entries) = files::if_found(fs::read_dir(cgroup)).at("list", cgroup)? else {
        return Ok(true);
    };
    // These fail once the cgroup is going, or in hierarchies that lack the file. The removal is the check.
    let pids = fs::read_to_string(cgroup.join("cgroup.procs")).unwrap_or_default();
    if !pids.is_empty() {
        pids.lines().filter_map(|pid| pid.parse().ok()).try_for_each(process::kill_pid)?;
        // Under v1, a frozen process does not die.
        let _ = fs::write(cgroup.join("freezer.state"), "THAWED");
    }
    for entry in entries.flatten().filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        sweep(&entry.path())?;
    }
    match files::if_found(fs::remove_dir(cgroup)) {
        Err(error) if error.kind() == ErrorKind::ResourceBusy => Ok(false),
        Err(error) if error.raw_os_error() == Some(nix::libc::ENODEV) => Ok(false),
        outcome => outcome.map(|_| true).at("remove the cgroup", cgroup),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn bases(mountinfo: &str, own: &str) -> Vec<PathBuf> {
        parse_hierarchies(mountinfo, own).into_iter().map(|it| it.base).collect()
    }

    #[test]
    fn on_v2_a_cluster_leaves_the_login_session() {
        let mounts = "30 24 0:26 / /sys/fs/cgroup rw shared:4 - cgroup2 cgroup2 rw,nsdelegate\n\
                      90 24 0:26 / /run/cni/cgroup rw - cgroup2 none rw";
        assert_eq!(bases(mounts, "0::/user.slice/session-3.scope"), [Path::new("/sys/fs/cgroup")]);
    }

    #[test]
    fn on_v1_a_cluster_keeps_the_callers_limits_and_leaves_its_session() {
        let mounts = "1 0 0:1 / /sys/fs/cgroup/cpuset rw - cgroup cgroup rw,cpuset\n\
                      2 0 0:2 / /sys/fs/cgroup/cpu,cpuacct rw - cgroup cgroup rw,cpu,cpuacct\n\
                      3 0 0:3 /box /sys/fs/cgroup/memory rw - cgroup cgroup rw,memory\n\
                      4 0 0:4 / /sys/fs/cgroup/systemd rw - cgroup cgroup rw,xattr,name=systemd\n\
                      5 0 0:5 / /sys/fs/cgroup/unified rw - cgroup2 cgroup2 rw";
        let own = "5:rdma:/\n4:cpuset:/\n3:cpu,cpuacct:/a:b\n2:memory:/box/job\n1:name=systemd:/s.scope\n0::/s.scope";
        let expected = ["cpuset", "cpu,cpuacct/a:b", "memory/job", "systemd", "unified"];
        assert_eq!(bases(mounts, own), expected.map(|it| Path::new("/sys/fs/cgroup").join(it)));
    }

    #[test]
    fn only_the_clusters_own_cgroups_are_believed() {
        let data = tempfile::tempdir().unwrap();
        let layout = Layout::new(data.path(), "ab");
        files::create_private(&layout.folder).unwrap();
        let paths = ["/sys/fs/cgroup/kedger-ab", "/sys/fs/cgroup", "/sys/fs/cgroup/kedger-cd", "/tmp/kedger-ab"];
        files::write(&layout.cgroups(), &paths).unwrap();
        assert_eq!(recorded(&layout).unwrap(), BTreeSet::from([paths[0].into()]));
    }
}
