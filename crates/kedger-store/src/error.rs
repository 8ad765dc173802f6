//! What can go wrong in the store.

use std::io;
use std::path::{Path, PathBuf};

use crate::Key;

/// A failed store operation. Each message is complete, cause included.
#[derive(Debug, thiserror::Error)]
pub enum StoreError {
    /// A conditional write or delete found something other than it expected, and changed nothing.
    #[error("{key} in the state store was changed by someone else meanwhile; try again")]
    Conflict { key: Key },
    /// The text cannot name an object.
    #[error("{key:?} cannot name something in the state store: {reason}")]
    InvalidKey { key: String, reason: &'static str },
    /// The file system refused a step.
    #[error("cannot {step} {}: {cause}", path.display())]
    Io { step: &'static str, path: PathBuf, cause: io::Error },
    /// A call to the store's server failed.
    #[error("{call} on {place} failed: {cause}; {remedy}")]
    Remote { call: &'static str, place: String, cause: String, remedy: String },
    /// A folder's write lock did not come free.
    #[error(
        "another process has kept {} locked for {seconds} s; find it with `lslocks`, and resume or end it",
        path.display()
    )]
    Locked { path: PathBuf, seconds: u64 },
    /// A record cannot be read as what it should be.
    #[error("{place} is damaged: {reason}; restore it from a copy of the state store")]
    Damaged { place: String, reason: String },
    /// A record of another kind stands at the key.
    #[error(
        "{place} holds a {found:?} record where a {expected:?} record belongs; restore it from a copy of the state store"
    )]
    WrongKind { place: String, found: String, expected: &'static str },
    /// A newer kedger wrote the record.
    #[error("{place} has format {found}, and this kedger reads up to format {supported}; use a newer kedger")]
    NewerFormat { place: String, found: u32, supported: u32 },
    /// A value has no JSON form.
    #[error("cannot write {key} as JSON: {cause}")]
    Encode { key: Key, cause: serde_json::Error },
}

impl StoreError {
    /// Whether reading again and retrying may succeed.
    pub fn is_conflict(&self) -> bool {
        matches!(self, Self::Conflict { .. })
    }

    /// For `map_err`, on a step in the file system.
    pub fn io(step: &'static str, path: &Path) -> impl FnOnce(io::Error) -> Self {
        move |cause| Self::Io { step, path: path.to_owned(), cause }
    }
}
