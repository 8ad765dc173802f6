//! States of the API server that outlast a restart of the agent, and that other units see. A reboot clears them.

use std::path::Path;

use anyhow::Context;

/// A file whose existence says yes.
pub struct Flag(&'static str);

/// It runs on other machines' etcd, for this machine alone.
pub const PROBATION: Flag = Flag("/run/kedger/probation");
/// It answers, but balancers are told that it does not.
pub const WITHDRAWN: Flag = Flag("/run/kedger/withdrawn");
/// It was stopped by an order, and starts again if that is taken back.
pub const STOPPED: Flag = Flag("/run/kedger/stopped");

impl Flag {
    pub fn is_set(&self) -> bool {
        Path::new(self.0).exists()
    }

    pub fn set(&self, is_on: bool) -> anyhow::Result<()> {
        match is_on {
            true => super::files::write(self.0, "", 0o644),
            false if self.is_set() => std::fs::remove_file(self.0).with_context(|| format!("cannot remove {}", self.0)),
            false => Ok(()),
        }
    }
}
