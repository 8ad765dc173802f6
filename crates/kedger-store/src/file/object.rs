//! Small objects: read whole, and replaced on a condition.

use std::fs::{self, OpenOptions};
use std::io::{self, Write};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use ring::digest::{SHA256, digest};

use super::lock::FolderLock;
use super::{folder_of, present, tree};
use crate::{Access, Etag, Expect, Key, StoreError, Versioned};

/// One name serves a whole folder, under its lock; so the next writer clears what a killed one left.
const DRAFT: &str = ".draft";

fn etag_of(bytes: &[u8]) -> Etag {
    Etag::new(hex::encode(digest(&SHA256, bytes)))
}

pub(super) fn get(root: &Path, key: &Key) -> Result<Option<Versioned<Vec<u8>>>, StoreError> {
    let path = root.join(key.as_str());
    let bytes = present(fs::read(&path), "read", &path)?;
    Ok(bytes.map(|value| Versioned { etag: etag_of(&value), value }))
}

pub(super) fn exists(root: &Path, key: &Key) -> Result<bool, StoreError> {
    let path = root.join(key.as_str());
    Ok(present(fs::metadata(&path), "inspect", &path)?.is_some_and(|found| found.is_file()))
}

pub(super) fn put(root: &Path, key: &Key, bytes: &[u8], expect: &Expect, access: Access) -> Result<Etag, StoreError> {
    let conflict = || StoreError::Conflict { key: key.clone() };
    // A replacement makes no folder, so a late writer cannot bring back a deleted tree.
    if *expect == Expect::Absent {
        tree::make_folders(root, key)?;
    }
    let folder = FolderLock::take(&folder_of(root, key))?.ok_or_else(conflict)?;
    if Expect::unchanged(get(root, key)?.as_ref()) != *expect {
        return Err(conflict());
    }
    let (draft, path) = (folder.path().join(DRAFT), root.join(key.as_str()));
    present(fs::remove_file(&draft), "remove", &draft)?;
    if let Err(error) = write_new(&draft, bytes, access).and_then(|()| fs::rename(&draft, &path)) {
        let _ = fs::remove_file(&draft);
        return Err(StoreError::io("write", &path)(error));
    }
    folder.sync()?;
    Ok(etag_of(bytes))
}

fn write_new(path: &Path, bytes: &[u8], access: Access) -> io::Result<()> {
    let mode = match access {
        Access::Shared => 0o644,
        Access::Private => 0o600,
    };
    let mut file = OpenOptions::new().write(true).create_new(true).mode(mode).open(path)?;
    file.write_all(bytes)?;
    file.sync_all()
}

pub(super) fn delete(root: &Path, key: &Key, etag: Option<&Etag>) -> Result<(), StoreError> {
    let Some(folder) = FolderLock::take(&folder_of(root, key))? else {
        return Ok(());
    };
    if !exists(root, key)? {
        return Ok(());
    }
    if let Some(etag) = etag
        && get(root, key)?.is_some_and(|found| found.etag != *etag)
    {
        return Err(StoreError::Conflict { key: key.clone() });
    }
    let path = root.join(key.as_str());
    present(fs::remove_file(&path), "remove", &path)?;
    folder.sync()
}
