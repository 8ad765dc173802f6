//! A folder's write lock: `flock` on the folder itself, which every bind mount of it shares.

use std::fs::{self, File, TryLockError};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use super::present;
use crate::StoreError;

/// Writers hold the lock for two fsyncs; one that takes this long is frozen, and must not hang the rest.
const PATIENCE: Duration = Duration::from_secs(45);
/// `flock` cannot wait with a deadline, so it is polled.
const POLL: Duration = Duration::from_millis(2);

/// The sole right to change a folder's entries, until dropped.
pub(super) struct FolderLock {
    handle: File,
    path: PathBuf,
}

impl FolderLock {
    /// `None` if there is no such folder.
    pub(super) fn take(path: &Path) -> Result<Option<Self>, StoreError> {
        Self::take_within(path, PATIENCE)
    }

    fn take_within(path: &Path, patience: Duration) -> Result<Option<Self>, StoreError> {
        let deadline = Instant::now() + patience;
        loop {
            // The trailing dot makes this fail on anything but a folder.
            let Some(handle) = present(File::open(path.join(".")), "open", path)? else {
                return Ok(None);
            };
            match handle.try_lock() {
                Ok(()) => {
                    let lock = Self { handle, path: path.to_owned() };
                    if lock.is_still_at_its_path()? {
                        return Ok(Some(lock));
                    }
                }
                Err(TryLockError::WouldBlock) => std::thread::sleep(POLL),
                Err(TryLockError::Error(error)) => return Err(StoreError::io("lock", path)(error)),
            }
            if Instant::now() >= deadline {
                return Err(StoreError::Locked { path: path.to_owned(), seconds: patience.as_secs() });
            }
        }
    }

    /// The folder may have been removed, and even made anew, between opening and locking.
    fn is_still_at_its_path(&self) -> Result<bool, StoreError> {
        let held = self.handle.metadata().map_err(StoreError::io("inspect", &self.path))?;
        let named = present(fs::metadata(&self.path), "inspect", &self.path)?;
        Ok(named.is_some_and(|named| (named.dev(), named.ino()) == (held.dev(), held.ino())))
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    /// Makes the folder's entries survive a power cut.
    pub(super) fn sync(&self) -> Result<(), StoreError> {
        self.handle.sync_all().map_err(StoreError::io("flush", &self.path))
    }
}

impl Drop for FolderLock {
    fn drop(&mut self) {
        // Closing is not enough while a child between fork and exec shares the descriptor.
        let _ = self.handle.unlock();
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_lock_that_is_kept_gives_an_error_and_not_a_hang() {
        let folder = tempfile::tempdir().unwrap();
        let held = FolderLock::take(folder.path()).unwrap();
        let second = || FolderLock::take_within(folder.path(), Duration::ZERO);
        assert!(matches!(second(), Err(StoreError::Locked { .. })));
        drop(held);
        assert!(second().unwrap().is_some());
    }
}
