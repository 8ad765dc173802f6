//! Gates hold units back until the agent has made what they need.
//!
//! All units and hooks are queued together, so systemd alone settles their order.

use std::path::Path;
use std::time::Duration;

use kedger_revision::layout::gate;

const POLL: Duration = Duration::from_millis(50);

/// Lets units start.
pub fn open(units: &[&str]) -> anyhow::Result<()> {
    units.iter().try_for_each(|unit| super::files::write(gate(unit), "", 0o644))
}

/// Returns once a unit may start. The deadline is the agent's, which reports why a gate is shut.
pub fn await_gate(unit: &str) {
    while !Path::new(&gate(unit)).exists() {
        std::thread::sleep(POLL);
    }
}
