//! The folders of the store: making, listing and removing them.

use std::fs::{self, DirBuilder, DirEntry, File};
use std::io::{self, ErrorKind};
use std::os::unix::fs::DirBuilderExt;
use std::path::Path;

use super::lock::FolderLock;
use super::present;
use crate::{Key, StoreError};

/// A writer may add a sub-folder during a removal; one that keeps doing so is reported.
const REMOVAL_PASSES: usize = 8;

/// Makes the folders that a key needs. The root and the folders directly in it are closed to other
/// users; the latter matter where the root is an existing folder, whose mode is its owner's choice.
pub(super) fn make_folders(root: &Path, key: &Key) -> Result<(), StoreError> {
    make_folder(root, 0o700).map_err(StoreError::io("create the folder", root))?;
    let mut path = root.to_owned();
    for (depth, part) in key.folders().enumerate() {
        path.push(part);
        let mode = if depth == 0 { 0o700 } else { 0o755 };
        make_folder(&path, mode).map_err(StoreError::io("create the folder", &path))?;
    }
    Ok(())
}

fn make_folder(path: &Path, mode: u32) -> io::Result<()> {
    if path.is_dir() {
        return Ok(());
    }
    let parent = path.parent().ok_or(ErrorKind::NotFound)?;
    make_folder(parent, 0o755)?;
    match DirBuilder::new().mode(mode).create(path) {
        Err(error) if !path.is_dir() => Err(error),
        _ => File::open(parent)?.sync_all(),
    }
}

fn all_entries(folder: &Path) -> Result<Vec<DirEntry>, StoreError> {
    let entries = fs::read_dir(folder).and_then(Iterator::collect);
    Ok(present(entries, "list", folder)?.unwrap_or_default())
}

struct Entry {
    name: String,
    is_folder: bool,
}

/// The entries that a key can name, which leaves out drafts.
fn entries(folder: &Path) -> Result<Vec<Entry>, StoreError> {
    let mut found = Vec::new();
    for entry in all_entries(folder)? {
        let path = entry.path();
        if let Ok(name) = entry.file_name().into_string()
            && Key::new(&name).is_ok()
            && let Some(kind) = present(fs::metadata(&path), "inspect", &path)?
            && (kind.is_dir() || kind.is_file())
        {
            found.push(Entry { name, is_folder: kind.is_dir() });
        }
    }
    Ok(found)
}

pub(super) fn list(root: &Path, prefix: &Key) -> Result<Vec<Key>, StoreError> {
    let (mut keys, mut folders) = (Vec::new(), vec![prefix.clone()]);
    while let Some(folder) = folders.pop() {
        for entry in entries(&root.join(folder.as_str()))? {
            let found = if entry.is_folder { &mut folders } else { &mut keys };
            found.push(folder.join(&entry.name)?);
        }
    }
    keys.sort();
    Ok(keys)
}

/// Leaves out folders without objects, which a bucket would not have.
pub(super) fn children(folder: &Path) -> Result<Vec<String>, StoreError> {
    let mut names: Vec<_> =
        entries(folder)?.into_iter().filter(|entry| leads_to_object(folder, entry)).map(|entry| entry.name).collect();
    names.sort();
    Ok(names)
}

/// A folder that cannot be read is not taken for empty: reading from it will say what is wrong.
fn leads_to_object(parent: &Path, entry: &Entry) -> bool {
    let path = parent.join(&entry.name);
    !entry.is_folder || entries(&path).map_or(true, |below| below.iter().any(|entry| leads_to_object(&path, entry)))
}

/// Removes a folder, its sub-folders before its own files. Links are removed, never followed.
pub(super) fn remove(path: &Path) -> Result<(), StoreError> {
    if path.is_symlink() && path.is_dir() {
        return present(fs::remove_file(path), "remove", path).map(drop);
    }
    let is_folder = |entry: &DirEntry| entry.file_type().is_ok_and(|kind| kind.is_dir());
    for _ in 0..REMOVAL_PASSES {
        for entry in all_entries(path)?.into_iter().filter(is_folder) {
            remove(&entry.path())?;
        }
        // Without the lock, a writer that has checked its condition could put its object back.
        let Some(_lock) = FolderLock::take(path)? else {
            return Ok(());
        };
        for entry in all_entries(path)?.into_iter().filter(|entry| !is_folder(entry)) {
            present(fs::remove_file(entry.path()), "remove", &entry.path())?;
        }
        match fs::remove_dir(path) {
            Err(error) if error.kind() == ErrorKind::DirectoryNotEmpty => {}
            removed => return present(removed, "remove", path).map(drop),
        }
    }
    Err(StoreError::io("remove", path)(io::Error::other("another process keeps writing there")))
}
