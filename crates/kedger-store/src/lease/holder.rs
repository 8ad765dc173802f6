//! Who holds a lease, and whether that process still runs.

use std::{fmt, fs};

use nix::errno::Errno;
use nix::unistd::{Pid, User, gethostname, getuid};
use serde::{Deserialize, Serialize};

/// The command that holds a lease.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Holder {
    pub user: String,
    pub host: String,
    pub pid: u32,
    pub command: String,
    /// Absent where the system does not tell.
    pub(super) process: Option<Process>,
}

/// What it takes to tell a process from any other with the same pid.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Process {
    pub(super) scope: Scope,
    pub(super) start_ticks: u64,
}

/// Pids and start times compare only within one boot and one set of namespaces.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(super) struct Scope {
    pub(super) boot_id: String,
    pub(super) pid_namespace: String,
    pub(super) time_namespace: Option<String>,
}

/// What this host says about a pid.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Sighting {
    Running {
        start_ticks: u64,
    },
    /// No such process, or a zombie.
    Gone,
    Unknown,
}

impl Holder {
    pub(super) fn this_process(command: &str) -> Self {
        let (uid, pid) = (getuid(), std::process::id());
        Self {
            user: User::from_uid(uid).ok().flatten().map_or_else(|| format!("uid {uid}"), |user| user.name),
            host: gethostname().map_or_else(|_| "an unknown host".into(), |name| name.to_string_lossy().into_owned()),
            pid,
            command: command.to_owned(),
            process: Process::own(pid),
        }
    }
}

impl fmt::Display for Holder {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}` ({} on {}, pid {})", self.command, self.user, self.host, self.pid)
    }
}

impl Process {
    fn own(pid: u32) -> Option<Self> {
        let link = |path| fs::read_link(path).ok()?.into_os_string().into_string().ok();
        // A /proc mounted for another pid namespace would describe other processes.
        if link("/proc/self")? != pid.to_string() {
            return None;
        }
        let Sighting::Running { start_ticks } = look_for(pid) else {
            return None;
        };
        let scope = Scope {
            boot_id: fs::read_to_string("/proc/sys/kernel/random/boot_id").ok()?.trim().to_owned(),
            pid_namespace: link("/proc/self/ns/pid")?,
            time_namespace: link("/proc/self/ns/time"),
        };
        Some(Self { scope, start_ticks })
    }
}

pub(super) fn look_for(pid: u32) -> Sighting {
    if let Ok(stat) = fs::read(format!("/proc/{pid}/stat")) {
        return read_stat(&String::from_utf8_lossy(&stat)).unwrap_or(Sighting::Unknown);
    }
    // /proc may hide other users' processes; the null signal does not.
    match i32::try_from(pid).map(|pid| nix::sys::signal::kill(Pid::from_raw(pid), None)) {
        Ok(Err(Errno::ESRCH)) => Sighting::Gone,
        _ => Sighting::Unknown,
    }
}

/// The state is the 3rd field and the start time the 22nd; the 2nd, the name, may hold anything.
fn read_stat(stat: &str) -> Option<Sighting> {
    let mut fields = stat.rsplit_once(')')?.1.split_whitespace();
    match fields.next()? {
        "Z" | "X" => Some(Sighting::Gone),
        _ => Some(Sighting::Running { start_ticks: fields.nth(18)?.parse().ok()? }),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stat_is_read_whatever_the_name() {
        let stat = |state| format!("7 (a) Z (b) {state} 4 5 6 7 8 9 10 11 12 13 14 15 16 17 18 19 20 21 22 23");
        assert_eq!(read_stat(&stat("T")), Some(Sighting::Running { start_ticks: 22 }));
        assert_eq!(read_stat(&stat("Z")), Some(Sighting::Gone));
        assert_eq!(read_stat("7 (a) S 4"), None);
    }
}
