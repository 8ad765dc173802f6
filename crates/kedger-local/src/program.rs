//! Runs the few host programs that the provider needs.

use std::ffi::{OsStr, OsString};
use std::io::Write;
use std::process::{Child, Command, Stdio};

use kedger_cloud::CloudError;

use crate::error::{Context, Result};

/// The caller's `PATH` and the system's folders, which `su` and cron leave out.
pub(crate) fn search_path() -> OsString {
    let mut path = std::env::var_os("PATH").filter(|path| !path.is_empty()).unwrap_or_else(|| "/usr/bin".into());
    path.push(":/usr/sbin:/usr/bin:/sbin:/bin");
    path
}

/// A command that inherits no variable: `TAR_OPTIONS` or `NOTIFY_SOCKET` would change what it does.
pub(crate) fn command(program: impl AsRef<OsStr>) -> Command {
    let mut command = Command::new(program);
    command.env_clear().env("PATH", search_path()).stdin(Stdio::null());
    command
}

pub(crate) fn spawn(command: &mut Command) -> Result<Child> {
    command.spawn().map_err(|cause| CloudError {
        // Another thread's child may hold a fresh copy open for writing, until it executes.
        transient: cause.kind() == std::io::ErrorKind::ExecutableFileBusy,
        ..CloudError::permanent(format!("cannot run {}: {cause}", command.get_program().display()))
    })
}

/// Runs a command, and returns what it printed.
pub(crate) fn run(command: &mut Command) -> Result<String> {
    run_with_input(command, None)
}

/// Runs a command that reads a short script, which must fit a pipe's buffer.
pub(crate) fn run_script(command: &mut Command, script: &str) -> Result<()> {
    run_with_input(command.stdin(Stdio::piped()), Some(script)).map(drop)
}

fn run_with_input(command: &mut Command, input: Option<&str>) -> Result<String> {
    let step = format!("run {}", command.get_program().display());
    let mut child = spawn(command.stdout(Stdio::piped()).stderr(Stdio::piped()))?;
    let written = match (child.stdin.take(), input) {
        (Some(mut stdin), Some(input)) => stdin.write_all(input.as_bytes()),
        _ => Ok(()),
    };
    let output = child.wait_with_output().cannot(&step)?;
    if !output.status.success() {
        let complaint = String::from_utf8_lossy(&output.stderr);
        let complaint: Vec<&str> = complaint.lines().take(5).collect();
        let program = command.get_program().display();
        return Err(CloudError::permanent(format!("{program} failed ({}): {}", output.status, complaint.join("; "))));
    }
    written.cannot(&step)?;
    Ok(String::from_utf8_lossy(&output.stdout).into_owned())
}

/// Lets a child run on, and leaves no zombie when it ends.
pub(crate) fn reap_later(mut child: Child) -> Result<()> {
    std::thread::Builder::new().spawn(move || child.wait()).map(drop).cannot("start a thread")
}
