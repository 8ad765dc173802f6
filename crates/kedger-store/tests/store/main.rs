//! The store's tests. `contract` holds those that every back end must pass.

mod contract;
mod file;
mod lease;
mod names;
mod shorthand;

use kedger_store::Store;
use shorthand::{Counter, increment, key, set, text};

/// A store whose folder does not exist yet.
fn file_store() -> (tempfile::TempDir, Store) {
    let scratch = tempfile::tempdir().unwrap();
    let store = Store::file(scratch.path().join("state/store"));
    (scratch, store)
}
