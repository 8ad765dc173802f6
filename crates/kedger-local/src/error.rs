//! Turns the system's errors into ones that name the step that failed.

use std::fmt::Display;
use std::path::Path;

use kedger_cloud::CloudError;

pub(crate) type Result<T, E = CloudError> = std::result::Result<T, E>;

pub(crate) trait Context<T>: Sized {
    /// `cannot STEP: CAUSE`.
    fn cannot(self, step: impl Display) -> Result<T>;

    /// `cannot VERB PATH: CAUSE`.
    fn at(self, verb: &str, path: &Path) -> Result<T> {
        self.cannot(format_args!("{verb} {}", path.display()))
    }
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn cannot(self, step: impl Display) -> Result<T> {
        self.map_err(|cause| CloudError::permanent(format!("cannot {step}: {cause}")))
    }
}

/// Runs work that blocks without holding up the runtime.
pub(crate) async fn blocking<T: Send + 'static>(work: impl FnOnce() -> Result<T> + Send + 'static) -> Result<T> {
    tokio::task::spawn_blocking(work).await.cannot("finish a task")?
}
