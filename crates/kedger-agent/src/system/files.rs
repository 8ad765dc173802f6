//! Files that are never seen half written.

use std::fs::{self, Permissions};
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use anyhow::Context;

/// Makes a folder and its parents.
pub fn make_dir(path: impl AsRef<Path>) -> anyhow::Result<()> {
    let path = path.as_ref();
    fs::create_dir_all(path).with_context(|| format!("cannot make {}", path.display()))
}

/// Replaces a file atomically, unless it is as wanted already.
pub fn write(path: impl AsRef<Path>, content: impl AsRef<[u8]>, mode: u32) -> anyhow::Result<()> {
    replace(path.as_ref(), content.as_ref(), mode, false)
}

/// Like [`write`], for a file that must survive a loss of power. Others are written again at boot.
pub fn write_durably(path: impl AsRef<Path>, content: impl AsRef<[u8]>, mode: u32) -> anyhow::Result<()> {
    replace(path.as_ref(), content.as_ref(), mode, true)
}

fn replace(path: &Path, content: &[u8], mode: u32, durably: bool) -> anyhow::Result<()> {
    let has_mode = fs::metadata(path).is_ok_and(|found| found.permissions().mode() & 0o7777 == mode);
    if has_mode && fs::read(path).is_ok_and(|found| found == content) {
        return Ok(());
    }
    let attempt = || -> std::io::Result<()> {
        let folder = path.parent().unwrap_or(Path::new("/"));
        fs::create_dir_all(folder)?;
        let mut file = tempfile::NamedTempFile::new_in(folder)?;
        file.write_all(content)?;
        file.as_file().set_permissions(Permissions::from_mode(mode))?;
        if durably {
            file.as_file().sync_all()?;
        }
        match file.persist(path) {
            Ok(_) if durably => fs::File::open(folder)?.sync_all(),
            Ok(_) => Ok(()),
            // A mount point cannot be renamed over, and /etc/hosts is often one.
            Err(error) if error.error.kind() == std::io::ErrorKind::ResourceBusy => fs::write(path, content),
            Err(error) => Err(error.error),
        }
    };
    attempt().with_context(|| format!("cannot write {}", path.display()))
}

/// Reads a text file.
pub fn read(path: impl AsRef<Path>) -> anyhow::Result<String> {
    let path = path.as_ref();
    fs::read_to_string(path).with_context(|| format!("cannot read {}", path.display()))
}
