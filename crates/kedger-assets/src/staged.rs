//! A file that appears under its name whole, or not at all.

use std::fs::{self, File, Permissions};
use std::io;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use tempfile::NamedTempFile;

use crate::AssetError;

const PREFIX: &str = ".kedger-partial-";

/// A private temporary file beside its destination, removed if dropped.
///
/// Its writer holds a lock on it, so an unlocked one was left by a killed process.
pub(crate) struct Staged {
    file: NamedTempFile,
    dest: PathBuf,
}

impl Staged {
    pub(crate) fn beside(dest: &Path) -> Result<Self, AssetError> {
        let dir = dest.parent().filter(|dir| !dir.as_os_str().is_empty()).unwrap_or(Path::new("."));
        let file = create_locked(dir).map_err(AssetError::io("write in", dir))?;
        Ok(Self { file, dest: dest.to_owned() })
    }

    pub(crate) fn file(&self) -> &File {
        self.file.as_file()
    }

    pub(crate) fn commit(self, mode: u32) -> Result<(), AssetError> {
        self.file().set_permissions(Permissions::from_mode(mode)).map_err(AssetError::io("write", &self.dest))?;
        self.file.persist(&self.dest).map_err(|failure| AssetError::io("write", &self.dest)(failure.error))?;
        Ok(())
    }
}

fn create_locked(dir: &Path) -> io::Result<NamedTempFile> {
    fs::create_dir_all(dir)?;
    remove_abandoned(dir)?;
    loop {
        let file = tempfile::Builder::new().prefix(PREFIX).tempfile_in(dir)?;
        file.as_file().lock()?;
        // Another writer may have taken it for abandoned just before it was locked.
        if file.path().try_exists()? {
            return Ok(file);
        }
    }
}

fn remove_abandoned(dir: &Path) -> io::Result<()> {
    for entry in fs::read_dir(dir)? {
        let entry = entry?;
        if entry.file_name().as_encoded_bytes().starts_with(PREFIX.as_bytes())
            && let Ok(file) = File::open(entry.path())
            && file.try_lock().is_ok()
        {
            // A leftover that cannot be removed costs only space.
            let _ = fs::remove_file(entry.path());
        }
    }
    Ok(())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn removes_what_a_killed_writer_left_and_spares_a_live_one() {
        let dir = tempfile::tempdir().unwrap();
        let live = Staged::beside(&dir.path().join("a")).unwrap();
        let abandoned = dir.path().join(format!("{PREFIX}killed"));
        fs::write(&abandoned, "half").unwrap();
        Staged::beside(&dir.path().join("b")).unwrap().commit(0o644).unwrap();
        assert!(!abandoned.exists());
        live.commit(0o644).unwrap();
        assert_eq!(fs::read_dir(dir.path()).unwrap().count(), 2);
    }
}
