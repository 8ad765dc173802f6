//! Why an operation stopped.

use kedger_assets::AssetError;
use kedger_cloud::{CloudError, PlanError, StepFailure};
use kedger_cluster::ApiError;
use kedger_pki::PkiError;
use kedger_spec::Diagnostics;
use kedger_store::{LeaseError, StoreError};

/// Why an operation stopped.
#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// The manifest is wrong, or cannot run.
    #[error(transparent)]
    Manifest(#[from] Diagnostics),
    /// kedger will not, or cannot, do what was asked.
    #[error("{message}")]
    Refused { message: String, help: String },
    #[error(transparent)]
    Store(#[from] StoreError),
    #[error(transparent)]
    Lease(#[from] LeaseError),
    #[error(transparent)]
    Asset(#[from] AssetError),
    #[error(transparent)]
    Cloud(#[from] CloudError),
    #[error(transparent)]
    Plan(#[from] PlanError),
    #[error(transparent)]
    Step(#[from] StepFailure),
    #[error(transparent)]
    Pki(#[from] PkiError),
    #[error(transparent)]
    Api(#[from] ApiError),
}

impl Error {
    /// A refusal, with what to do about it.
    pub fn refused(message: impl Into<String>, help: impl Into<String>) -> Self {
        Self::Refused { message: message.into(), help: help.into() }
    }

    /// The remedy, where the message does not hold it.
    pub fn help(&self) -> Option<&str> {
        match self {
            Self::Refused { help, .. } => Some(help),
            Self::Cloud(error) | Self::Step(StepFailure { error, .. }) => error.help.as_deref(),
            Self::Plan(PlanError::Fixed { .. }) => Some("put the old value back in the manifest"),
            _ => None,
        }
    }
}
