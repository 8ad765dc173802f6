//! File operations that can be killed and repeated.

use std::fs::{self, DirBuilder, File, TryLockError};
use std::io::{self, ErrorKind, Read, Seek, SeekFrom, Write};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::path::{Component, Path};

use kedger_cloud::CloudError;
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::{Context, Result};
use crate::wait;

/// Makes a missing file a value rather than an error.
pub(crate) fn if_found<T>(outcome: io::Result<T>) -> io::Result<Option<T>> {
    match outcome {
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Whether `name` can be joined to a folder without leaving it.
pub(crate) fn is_plain_name(name: &str) -> bool {
    !name.contains(['/', '\0']) && matches!(Path::new(name).components().next(), Some(Component::Normal(_)))
}

/// Creates a folder and its parents, for their owner alone.
pub(crate) fn create_private(folder: &Path) -> Result<()> {
    DirBuilder::new().recursive(true).mode(0o700).create(folder).at("create", folder)
}

pub(crate) fn remove_tree(folder: &Path) -> Result<()> {
    if_found(fs::remove_dir_all(folder)).map(drop).at("remove", folder)
}

pub(crate) fn remove(file: &Path) -> Result<()> {
    if_found(fs::remove_file(file)).map(drop).at("remove", file)
}

pub(crate) fn exists(path: &Path) -> Result<bool> {
    path.try_exists().at("look for", path)
}

/// The sorted names in a folder. A missing folder has none.
pub(crate) fn names_in(folder: &Path) -> Result<Vec<String>> {
    let mut names = Vec::new();
    for entry in if_found(fs::read_dir(folder)).at("list", folder)?.into_iter().flatten() {
        let entry = if_found(entry).at("list", folder)?;
        names.extend(entry.and_then(|entry| entry.file_name().into_string().ok()));
    }
    names.sort();
    Ok(names)
}

/// Reads a record, if there is one.
pub(crate) fn read<T: DeserializeOwned>(path: &Path) -> Result<Option<T>> {
    let bytes = if_found(fs::read(path)).at("read", path)?.unwrap_or_default();
    // A power cut leaves an unsynced file empty or zeroed.
    if bytes.iter().all(|byte| *byte == 0) {
        return Ok(None);
    }
    serde_json::from_slice(&bytes)
        .at("read", path)
        .map_err(|error| error.with_help("use the kedger that wrote this file, or repair or remove it"))
}

/// Replaces a record that must outlast a power cut.
pub(crate) fn write_durably(path: &Path, record: &impl Serialize) -> Result<()> {
    replace(path, record, File::sync_all)
}

/// Replaces a record of something that a power cut would end anyway.
pub(crate) fn write(path: &Path, record: &impl Serialize) -> Result<()> {
    replace(path, record, |_| Ok(()))
}

/// Each record has one writer at a time, so the staging name can be fixed, and none piles up.
fn replace(path: &Path, record: &impl Serialize, finish: fn(&File) -> io::Result<()>) -> Result<()> {
    let bytes = serde_json::to_vec_pretty(record).at("write", path)?;
    let staged = path.with_added_extension("new");
    let mut file =
        File::options().write(true).create(true).truncate(true).mode(0o600).open(&staged).at("write", path)?;
    file.write_all(&bytes).and_then(|()| finish(&file)).and_then(|()| fs::rename(&staged, path)).at("write", path)
}

pub(crate) fn open_for_append(path: &Path) -> Result<File> {
    File::options().append(true).create(true).open(path).at("open", path)
}

/// The last whole lines of a file, up to `limit` bytes.
pub(crate) fn tail(path: &Path, limit: u64) -> io::Result<String> {
    let mut file = File::open(path)?;
    let skipped = file.metadata()?.len().saturating_sub(limit);
    file.seek(SeekFrom::Start(skipped))?;
    let mut bytes = Vec::new();
    file.take(limit).read_to_end(&mut bytes)?;
    let text = String::from_utf8_lossy(&bytes);
    Ok(match text.split_once('\n') {
        Some((_, whole)) if skipped > 0 && !whole.is_empty() => whole.to_owned(),
        _ => text.into_owned(),
    })
}

/// The last line of a log, for an error message.
pub(crate) fn last_line(path: &Path) -> String {
    let text = tail(path, 4096).unwrap_or_default();
    text.trim_end().lines().next_back().unwrap_or("it wrote nothing").to_owned()
}

/// Locks an open file or folder until it is closed, unless another holds it.
pub(crate) fn try_lock(file: &File, path: &Path) -> Result<bool> {
    match file.try_lock() {
        Ok(()) => Ok(true),
        Err(TryLockError::WouldBlock) => Ok(false),
        Err(TryLockError::Error(cause)) => Err(cause).at("lock", path),
    }
}

/// Waits for a folder's lock. `None` means that there is no such folder.
pub(crate) fn lock_if_found(folder: &Path) -> Result<Option<File>> {
    let Some(file) = if_found(File::open(folder)).at("open", folder)? else {
        return Ok(None);
    };
    wait::until(&format!("the lock on {}", folder.display()), || try_lock(&file, folder))?;
    Ok(exists(folder)?.then_some(file))
}

/// Waits for the lock of a folder that must exist.
pub(crate) fn lock(folder: &Path) -> Result<File> {
    lock_if_found(folder)?.ok_or_else(|| CloudError::permanent(format!("{} is gone", folder.display())))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_names_stay_in_their_folder() {
        for name in ["", ".", "..", "a/b", "/a", "a/", "a\0"] {
            assert!(!is_plain_name(name), "{name:?}");
        }
        assert!(is_plain_name("nodes.eu-west-1a"));
    }

    #[test]
    fn a_record_lost_to_a_power_cut_is_absent_and_a_damaged_one_is_an_error() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("record.json");
        assert_eq!(read::<u32>(&path), Ok(None));
        write(&path, &7).unwrap();
        assert_eq!(read::<u32>(&path), Ok(Some(7)));
        fs::write(&path, [0; 9]).unwrap();
        assert_eq!(read::<u32>(&path), Ok(None));
        fs::write(&path, "{").unwrap();
        assert!(read::<u32>(&path).unwrap_err().message.contains("record.json"));
    }

    #[test]
    fn a_tail_starts_at_a_line() {
        let file = tempfile::NamedTempFile::new().unwrap();
        fs::write(&file, "first\nsecond\nthird\n").unwrap();
        assert_eq!(tail(file.path(), 9).unwrap(), "third\n");
        assert_eq!(tail(file.path(), 99).unwrap(), "first\nsecond\nthird\n");
        assert_eq!(last_line(file.path()), "third");
    }
}
