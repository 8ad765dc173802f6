//! Waiting for a condition that the kernel offers no event for.

use std::time::{Duration, Instant};

use kedger_cloud::CloudError;

use crate::error::Result;

/// Outlasts a dying machine that still has dirty pages to write on a busy disk.
pub(crate) const PATIENCE: Duration = Duration::from_secs(90);
const POLL: Duration = Duration::from_millis(10);

/// Repeats `probe` until it has a value.
pub(crate) fn value<T>(awaited: &str, patience: Duration, mut probe: impl FnMut() -> Result<Option<T>>) -> Result<T> {
    let deadline = Instant::now() + patience;
    loop {
        if let Some(value) = probe()? {
            return Ok(value);
        }
        if Instant::now() >= deadline {
            let message = format!("waited {} s in vain for {awaited}", patience.as_secs());
            return Err(CloudError::permanent(message).with_help("run the command again"));
        }
        std::thread::sleep(POLL);
    }
}

/// Repeats `probe` until it holds.
pub(crate) fn until(awaited: &str, mut probe: impl FnMut() -> Result<bool>) -> Result<()> {
    value(awaited, PATIENCE, || Ok(probe()?.then_some(())))
}
