//! A provider's failures.

/// A failed call to a provider.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct CloudError {
    /// What failed, and why.
    pub message: String,
    /// What the operator can do about it.
    pub help: Option<String>,
    /// Whether the same call may succeed later. Only such errors are retried.
    pub transient: bool,
}

impl CloudError {
    /// An error that will not go away by itself.
    pub fn permanent(message: impl Into<String>) -> Self {
        Self { message: message.into(), help: None, transient: false }
    }

    /// An error that is worth another try.
    pub fn transient(message: impl Into<String>) -> Self {
        Self { transient: true, ..Self::permanent(message) }
    }

    /// Adds the remedy.
    #[must_use]
    pub fn with_help(mut self, help: impl Into<String>) -> Self {
        self.help = Some(help.into());
        self
    }
}
