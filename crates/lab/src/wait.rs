//! Waiting for a condition.

use std::time::{Duration, Instant};

/// The deadline of waits and commands. It only ends what hangs, so it suits a busy two-core host.
pub const PATIENCE: Duration = Duration::from_secs(180);
const POLL: Duration = Duration::from_millis(250);

/// Looks until `look` has a value. Its error says what it saw instead, and the last one is shown.
#[track_caller]
pub fn wait_for<T>(what: &str, mut look: impl FnMut() -> Result<T, String>) -> T {
    let deadline = Instant::now() + PATIENCE;
    loop {
        match look() {
            Ok(value) => return value,
            Err(seen) if Instant::now() >= deadline => panic!("waited {PATIENCE:?} for {what}; last seen: {seen}"),
            Err(_) => std::thread::sleep(POLL),
        }
    }
}

/// A condition for [`wait_for`], with what to show if it never holds.
pub fn require(holds: bool, seen: impl std::fmt::Debug) -> Result<(), String> {
    if holds { Ok(()) } else { Err(format!("{seen:#?}")) }
}
