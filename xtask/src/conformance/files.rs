//! The reference files. One that cannot be read fails its suite.

use std::path::{Path, PathBuf};

pub fn text_of(path: &Path) -> String {
    std::fs::read_to_string(path).unwrap_or_else(|error| panic!("cannot read {}: {error}", path.display()))
}

/// What a folder holds, sorted.
pub fn cases(folder: &Path) -> Vec<PathBuf> {
    let listing = folder.read_dir().unwrap_or_else(|error| panic!("cannot list {}: {error}", folder.display()));
    let mut cases = Vec::from_iter(listing.map(|entry| entry.expect("the folder can be listed").path()));
    cases.sort();
    cases
}
