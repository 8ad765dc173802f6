//! The locked scratch directory in which assets are made, and from which they move into the folder.

use std::fs::{self, File, Permissions, TryLockError};
use std::io::{self, BufWriter, Write};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, bail, ensure};
use kedger_assets::{Digest, Part, checksum_path};

use super::oci::header;

/// Sole use of an asset folder, with scratch space on its file system.
pub struct Workshop {
    dir: PathBuf,
    lock: File,
}

impl Workshop {
    /// Waits for any other run, and clears what a killed one left.
    pub fn open(folder: &Path) -> Result<Self> {
        let path = folder.join(".lock");
        let lock = lock(&path).with_context(|| format!("cannot lock {}", path.display()))?;
        let dir = folder.join(".work");
        if dir.exists() {
            fs::remove_dir_all(&dir).with_context(|| format!("cannot clear {}", dir.display()))?;
        }
        fs::create_dir(&dir).with_context(|| format!("cannot make {}", dir.display()))?;
        Ok(Self { dir, lock })
    }

    /// A place for a scratch file or directory.
    pub fn path(&self, name: &str) -> PathBuf {
        self.dir.join(name)
    }

    /// Runs a tool, whose output is shown only if it fails.
    pub fn run(&self, command: &mut Command) -> Result<()> {
        let log_path = self.path("log");
        let log = File::create(&log_path).with_context(|| format!("cannot write {}", log_path.display()))?;
        // As the tool's (empty) input, the lock is held until the tool ends, even if we are killed.
        command.stdin(self.lock.try_clone()?).stdout(log.try_clone()?).stderr(log);
        let status = command.status().with_context(|| format!("cannot run {}", command.get_program().display()))?;
        if !status.success() {
            bail!("{command:?} failed ({status}):\n{}", String::from_utf8_lossy(&fs::read(log_path)?));
        }
        Ok(())
    }

    /// Packs the programs of `part` that kedger uses, from the directory `from`, as a plain tar archive.
    pub fn pack(&self, part: Part, from: &Path) -> Result<PathBuf> {
        ensure!(part.is_archive(), "{part} is no archive");
        let programs: &[&str] = match part {
            Part::Etcd => &["etcd", "etcdctl", "etcdutl"],
            Part::Containerd => &["containerd", "containerd-shim-runc-v2", "ctr"],
            _ => &["bandwidth", "bridge", "host-local", "loopback", "portmap", "ptp", "tuning"],
        };
        let path = self.path(&format!("{part}.tar"));
        let mut archive = tar::Builder::new(BufWriter::new(File::create(&path)?));
        for name in programs {
            let program =
                File::open(from.join(name)).with_context(|| format!("cannot read {name} in {}", from.display()))?;
            let mut header = header(tar::EntryType::Regular, 0o755, program.metadata()?.len());
            archive.append_data(&mut header, name, program)?;
        }
        archive.into_inner()?.flush()?;
        Ok(path)
    }

    /// Moves a finished file to `dest`. Its checksum goes first, so a file that is there has one.
    pub fn publish(&self, file: &Path, dest: &Path, mode: u32) -> Result<()> {
        let steps = || -> io::Result<()> {
            let checksum = self.path("checksum");
            let name = dest.file_name().unwrap_or_default().display();
            fs::write(&checksum, format!("{}  {name}\n", Digest::of_file(file)?))?;
            fs::create_dir_all(dest.parent().unwrap_or(dest))?;
            move_durably(&checksum, &checksum_path(dest), 0o644)?;
            move_durably(file, dest, mode)
        };
        steps().with_context(|| format!("cannot put {} at {}", file.display(), dest.display()))
    }
}

impl Drop for Workshop {
    fn drop(&mut self) {
        if let Err(error) = fs::remove_dir_all(&self.dir) {
            eprintln!("assets: cannot remove {}: {error}", self.dir.display());
        }
    }
}

fn lock(path: &Path) -> io::Result<File> {
    let file = File::options().read(true).append(true).create(true).open(path)?;
    match file.try_lock() {
        Ok(()) => {}
        Err(TryLockError::WouldBlock) => {
            eprintln!("assets: waiting for another run, which holds {}", path.display());
            file.lock()?;
        }
        Err(TryLockError::Error(error)) => return Err(error),
    }
    Ok(file)
}

fn move_durably(from: &Path, to: &Path, mode: u32) -> io::Result<()> {
    let file = File::open(from)?;
    file.set_permissions(Permissions::from_mode(mode))?;
    file.sync_all()?;
    fs::rename(from, to)
}
