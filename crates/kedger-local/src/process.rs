//! Names a process in a way that outlasts the reuse of its pid, and a reboot.

use std::fs;
use std::sync::OnceLock;

use nix::errno::Errno;
use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};

/// The kernel's `PF_EXITING`. A machine's init has it for as long as its children take to die.
const EXITING: u64 = 0x4;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Process {
    pub pid: u32,
    started: u64,
    boot: String,
}

impl Process {
    /// The process that has this pid now, unless it is ending.
    pub(crate) fn find(pid: u32) -> Result<Option<Self>> {
        let Some(stat) = stat(pid)?.filter(|stat| !stat.ending) else {
            return Ok(None);
        };
        Ok(Some(Self { pid, started: stat.started, boot: boot_id()?.to_owned() }))
    }

    pub(crate) fn current() -> Result<Self> {
        Self::find(std::process::id())?.ok_or("/proc does not list it").cannot("identify this process")
    }

    /// An error is not a death: a machine must not be replaced because `/proc` could not be read.
    pub(crate) fn is_running(&self) -> Result<bool> {
        Ok(Self::find(self.pid)?.as_ref() == Some(self))
    }

    pub(crate) fn kill(&self) -> Result<()> {
        if self.is_running()? { kill_pid(self.pid) } else { Ok(()) }
    }
}

pub(crate) fn kill_pid(pid: u32) -> Result<()> {
    // A cgroup lists a process of another pid namespace as 0, which to `kill` means our own group.
    let Some(target) = i32::try_from(pid).ok().filter(|pid| *pid > 1) else {
        return Ok(());
    };
    match kill(Pid::from_raw(target), Signal::SIGKILL) {
        Err(Errno::ESRCH) => Ok(()),
        outcome => outcome.cannot(format_args!("stop process {pid}")),
    }
}

fn boot_id() -> Result<&'static str> {
    static BOOT: OnceLock<String> = OnceLock::new();
    if let Some(boot) = BOOT.get() {
        return Ok(boot);
    }
    let boot = fs::read_to_string("/proc/sys/kernel/random/boot_id").cannot("read the boot id")?;
    Ok(BOOT.get_or_init(|| boot.trim().to_owned()))
}

#[derive(Debug, PartialEq)]
struct Stat {
    started: u64,
    ending: bool,
}

fn stat(pid: u32) -> Result<Option<Stat>> {
    match fs::read(format!("/proc/{pid}/stat")) {
        Ok(line) => Ok(parse_stat(&String::from_utf8_lossy(&line))),
        Err(error) if matches!(error.raw_os_error().map(Errno::from_raw), Some(Errno::ENOENT | Errno::ESRCH)) => {
            Ok(None)
        }
        Err(error) => Err(error).cannot(format_args!("look at process {pid}")),
    }
}

fn parse_stat(line: &str) -> Option<Stat> {
    // The name before these fields may hold anything, brackets included.
    let fields: Vec<&str> = line.rsplit_once(')')?.1.split_whitespace().collect();
    let number = |position: usize| fields.get(position)?.parse::<u64>().ok();
    let ending = matches!(*fields.first()?, "Z" | "X") || number(6)? & EXITING != 0;
    Some(Stat { started: number(19)?, ending })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_past_any_name() {
        let line = |state, flags| format!("7 (a) Z (b) {state} 1 7 7 0 -1 {flags} 1 0 0 0 0 0 0 0 20 0 1 0 4242 9 9");
        assert_eq!(parse_stat(&line("S", 256)), Some(Stat { started: 4242, ending: false }));
        assert_eq!(parse_stat(&line("S", 260)), Some(Stat { started: 4242, ending: true }));
        assert_eq!(parse_stat(&line("Z", 256)), Some(Stat { started: 4242, ending: true }));
    }

    #[test]
    fn a_reused_pid_is_another_process() {
        let current = Process::current().unwrap();
        assert!(current.is_running().unwrap());
        assert!(!Process { started: current.started + 1, ..current.clone() }.is_running().unwrap());
        assert!(!Process { boot: "earlier".into(), ..current }.is_running().unwrap());
    }
}
