//! The processes that the provider starts from its own executable.

use std::ffi::OsString;
use std::os::fd::RawFd;
use std::path::Path;
use std::process::{Child, Stdio};
use std::time::Duration;

use kedger_cloud::CloudError;

use crate::error::{Context, Result};
use crate::layout::Layout;
use crate::process::Process;
use crate::{daemon, files, program};

const KEEPER_POLL: Duration = Duration::from_millis(200);

pub(crate) enum Helper {
    Daemon,
    /// Keeps the network namespace that is its standard input alive while the daemon is away.
    KeepNetwork,
    /// Keeps the loop device that is its standard input open while this machine runs.
    KeepVolume(Process),
}

impl Helper {
    pub(crate) fn spawn(&self, layout: &Layout, stdin: Stdio) -> Result<Child> {
        let mut command = program::command(layout.executable());
        command.arg("local-helper");
        match self {
            Self::Daemon => command.arg("daemon").arg(&layout.data).arg(&layout.cluster_id),
            Self::KeepNetwork => command.arg("keep-network").arg(&layout.cluster_id),
            Self::KeepVolume(init) => {
                command.arg("keep-volume").arg(serde_json::to_string(init).cannot("name a machine")?)
            }
        };
        let log = || files::open_for_append(&layout.daemon_log());
        command.current_dir("/").stdin(stdin).stdout(log()?).stderr(log()?);
        program::spawn(&mut command)
    }

    /// Starts a helper that outlives the caller, unless `record` fails: then the next try would
    /// start another beside it.
    pub(crate) fn start(
        &self,
        layout: &Layout,
        stdin: Stdio,
        record: impl FnOnce(Process) -> Result<()>,
    ) -> Result<()> {
        let mut child = self.spawn(layout, stdin)?;
        let found = Process::find(child.id()).and_then(|it| it.ok_or("it ended at once").cannot("start a helper"));
        let outcome = found.and_then(record);
        if outcome.is_err() {
            child.kill().cannot("stop a helper")?;
        }
        program::reap_later(child).and(outcome)
    }
}

/// Runs the hidden `kedger local-helper ARGS…`. Call it on the main thread, before any other exists.
pub fn run_helper(args: &[OsString]) -> Result<(), CloudError> {
    match args {
        [verb, data, id] if verb == "daemon" => {
            detach()?;
            let data = Path::new(data);
            daemon::run(&Layout::new(&data.canonicalize().at("open", data)?, &id.to_string_lossy()))
        }
        [verb, _cluster] if verb == "keep-network" => {
            detach()?;
            loop {
                std::thread::park();
            }
        }
        [verb, init] if verb == "keep-volume" => {
            detach()?;
            let init: Process = serde_json::from_slice(init.as_encoded_bytes()).cannot("read the machine's process")?;
            while init.is_running().unwrap_or(true) {
                std::thread::sleep(KEEPER_POLL);
            }
            Ok(())
        }
        _ => Err(CloudError::permanent("local-helper is for kedger's own use")
            .with_help("to start a cluster's daemon, run `kedger update cluster --yes`")),
    }
}

/// Leaves the caller's session, and closes what it leaked: an open pipe would keep its reader waiting.
fn detach() -> Result<()> {
    nix::unistd::setsid().cannot("start a session")?;
    let open = files::names_in(Path::new("/proc/self/fd"))?;
    for descriptor in open.iter().filter_map(|name| name.parse::<RawFd>().ok()).filter(|fd| *fd > 2) {
        // The listing's own descriptor is already closed.
        let _ = nix::unistd::close(descriptor);
    }
    Ok(())
}
