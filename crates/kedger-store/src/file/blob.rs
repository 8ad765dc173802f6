//! Large objects, copied by the kernel and put in place by a rename.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use tempfile::NamedTempFile;

use super::lock::FolderLock;
use super::{folder_of, object, present, tree};
use crate::{Key, StoreError};

const DRAFT_PREFIX: &str = ".kedger-copy-";

pub(super) fn put(root: &Path, key: &Key, source: &Path) -> Result<(), StoreError> {
    let content = File::open(source).map_err(StoreError::io("read", source))?;
    tree::make_folders(root, key)?;
    copy(content, &folder_of(root, key), &root.join(key.as_str()))
}

pub(super) fn get(root: &Path, key: &Key, destination: &Path) -> Result<bool, StoreError> {
    let path = root.join(key.as_str());
    if !object::exists(root, key)? {
        return Ok(false);
    }
    let Some(content) = present(File::open(&path), "read", &path)? else {
        return Ok(false);
    };
    install_file(content, destination).map(|()| true)
}

/// Copies the rest of `content` over `destination`, atomically, and clears what killed copies left beside it.
pub fn install_file(content: File, destination: &Path) -> Result<(), StoreError> {
    copy(content, &destination.parent().unwrap_or(destination).join("."), destination)
}

fn copy(mut content: File, folder: &Path, destination: &Path) -> Result<(), StoreError> {
    let failed = || StoreError::io("copy to", destination);
    let lock = || FolderLock::take(folder)?.ok_or_else(|| failed()(io::ErrorKind::NotFound.into()));
    // The folder is not locked during the copy itself, which may be long.
    let mut draft = start_draft(&lock()?).map_err(failed())?;
    io::copy(&mut content, draft.as_file_mut()).map_err(failed())?;
    let _folder = lock()?;
    draft.persist(destination).map(drop).map_err(|refused| failed()(refused.error))
}

/// A draft is locked while its writer lives, so the unlocked ones are leftovers, and are cleared.
fn start_draft(folder: &FolderLock) -> io::Result<NamedTempFile> {
    for entry in fs::read_dir(folder.path())? {
        let entry = entry?;
        if entry.file_name().to_string_lossy().starts_with(DRAFT_PREFIX)
            && File::open(entry.path()).is_ok_and(|draft| draft.try_lock().is_ok())
        {
            let _ = fs::remove_file(entry.path());
        }
    }
    let draft = tempfile::Builder::new()
        .prefix(DRAFT_PREFIX)
        .permissions(Permissions::from_mode(0o644))
        .tempfile_in(folder.path())?;
    draft.as_file().try_lock()?;
    Ok(draft)
}
