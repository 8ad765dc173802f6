//! What a sandbox's commands have left on the host.
//!
//! Mounts, links, processes and network sysctls are the sandbox's own, so all of them count. Loop
//! devices and cgroups are shared with whatever else runs here, so only those traced to it do.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use crate::sandbox::names_in;
use crate::{Sandbox, files_under};

/// Settings that the kernel changes by itself. Its plain counters are read-only, and left out as such.
const VOLATILE: [&str; 4] = [
    "/proc/sys/kernel/ns_last_pid",
    "/proc/sys/kernel/perf_event_max_sample_rate",
    "/proc/sys/kernel/tainted",
    "/proc/sys/net/netfilter/nf_log",
];

/// A kind of thing that a host has.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Mount,
    LoopDevice,
    Link,
    Cgroup,
    Process,
    Sysctl,
}

/// One difference between two snapshots.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    pub kind: Kind,
    pub name: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// The host at one moment.
pub struct Snapshot<'a> {
    sandbox: &'a Sandbox,
    things: BTreeMap<(Kind, String), String>,
}

impl Sandbox {
    /// Records the host as it is now.
    pub fn snapshot(&self) -> Snapshot<'_> {
        let things = self.inside(|| {
            let all = [
                (Kind::Mount, mounts()),
                (Kind::LoopDevice, loop_devices(self.folder())),
                (Kind::Link, links()),
                (Kind::Cgroup, cgroups(Path::new("/sys/fs/cgroup"))),
                (Kind::Process, processes(&mut self.cgroups.lock().expect("a snapshot failed"))),
                (Kind::Sysctl, sysctls()),
            ];
            let label =
                |(kind, things): (Kind, Things)| things.into_iter().map(move |(name, value)| ((kind, name), value));
            all.into_iter().flat_map(label).collect()
        });
        Snapshot { sandbox: self, things }
    }
}

impl Snapshot<'_> {
    /// How the host differs now.
    pub fn changes(&self) -> Vec<Change> {
        let now = self.sandbox.snapshot();
        let keys: BTreeSet<_> = self.things.keys().chain(now.things.keys()).collect();
        let changes = keys.into_iter().map(|key| Change {
            kind: key.0,
            name: key.1.clone(),
            before: self.things.get(key).cloned(),
            after: now.things.get(key).cloned(),
        });
        let mut changes: Vec<_> = changes.filter(|it| it.before != it.after && self.is_ours(it)).collect();
        // A tree of cgroups is told by its top.
        let trees: Vec<_> =
            changes.iter().filter(|it| it.kind == Kind::Cgroup).map(|it| format!("{}/", it.name)).collect();
        changes.retain(|change| !trees.iter().any(|tree| change.name.starts_with(tree)));
        changes
    }

    /// Waits until the host is as it was. The kernel frees some things just after their last user.
    #[track_caller]
    pub fn await_restored(&self) {
        crate::wait_for("the host to be as it was", || {
            let changes = self.changes();
            crate::require(changes.is_empty(), changes)
        });
    }

    fn is_ours(&self, change: &Change) -> bool {
        match change.kind {
            // Whoever removes a folder takes its mounts from every namespace.
            Kind::Mount => {
                change.after.is_some() || change.before.as_ref().is_some_and(|point| Path::new(point).exists())
            }
            // Whoever loads a kernel module adds its settings.
            Kind::Sysctl => change.before.is_some() && change.after.is_some(),
            Kind::Cgroup => {
                let ids = self.sandbox.ids.lock().expect("a snapshot failed");
                let used = self.sandbox.cgroups.lock().expect("a snapshot failed");
                ids.iter().any(|id| change.name.contains(id))
                    || used.iter().any(|cgroup| Path::new(&change.name).ends_with(cgroup))
            }
            Kind::LoopDevice | Kind::Link | Kind::Process => true,
        }
    }
}

/// Names, each with its value or a description.
type Things = Vec<(String, String)>;

fn read(path: &str) -> String {
    fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {path}: {error}"))
}

fn mounts() -> Things {
    let mount = |line: &str| Some((line.to_owned(), line.split(' ').nth(4)?.to_owned()));
    read("/proc/1/mountinfo").lines().filter_map(mount).collect()
}

fn links() -> Things {
    let link = |line: &str| Some((line.split_once(':')?.0.trim().to_owned(), String::new()));
    read("/proc/1/net/dev").lines().filter_map(link).collect()
}

fn loop_devices(sandbox: &Path) -> Things {
    // Once a file's mount namespace is gone, its path lacks the mount point.
    let mark = sandbox.file_name().unwrap_or_default().to_string_lossy();
    let device = |name: String| {
        let file = fs::read_to_string(format!("/sys/block/{name}/loop/backing_file")).ok()?;
        file.contains(&*mark).then_some((name, file))
    };
    names_in(Path::new("/sys/block")).into_iter().filter_map(device).collect()
}

fn cgroups(folder: &Path) -> Things {
    let entries = fs::read_dir(folder).into_iter().flatten().flatten();
    let mut found = vec![(folder.display().to_string(), String::new())];
    for entry in entries.filter(|entry| entry.file_type().is_ok_and(|kind| kind.is_dir())) {
        found.extend(cgroups(&entry.path()));
    }
    found
}

/// Also adds the cgroups that they are in to `used`.
fn processes(used: &mut BTreeSet<PathBuf>) -> Things {
    let process = |pid: String| {
        pid.parse::<u32>().ok()?;
        let memberships = fs::read_to_string(format!("/proc/{pid}/cgroup")).ok()?;
        let paths = memberships.lines().filter_map(|line| line.split_once(":/"));
        used.extend(paths.filter(|(_, path)| !path.is_empty()).map(|(_, path)| PathBuf::from(path)));
        let command = fs::read(format!("/proc/{pid}/cmdline")).ok()?;
        Some((pid, String::from_utf8_lossy(&command).replace('\0', " ")))
    };
    names_in(Path::new("/proc")).into_iter().filter_map(process).collect()
}

fn sysctls() -> Things {
    let setting = |path: PathBuf| {
        let is_writable = path.metadata().ok()?.permissions().mode() & 0o200 != 0;
        if !is_writable || VOLATILE.iter().any(|volatile| path.starts_with(volatile)) {
            return None;
        }
        Some((path.display().to_string(), fs::read_to_string(&path).ok()?))
    };
    files_under(Path::new("/proc/sys")).into_iter().filter_map(setting).collect()
}
