//! Fills folders from a supplier of small stand-in files.

use std::cell::Cell;
use std::collections::BTreeMap;

use kedger_assets::{Digest, default_version};

use super::*;

const VERSIONS: [Version; 2] = [Version::new(1, 33, 4), Version::new(1, 34, 3)];

/// Fails once it has supplied `left` files.
struct Small<'a> {
    workshop: &'a Workshop,
    left: Cell<usize>,
}

impl Small<'_> {
    fn supply(&self, name: &str) -> Result<PathBuf> {
        self.left.set(self.left.get().checked_sub(1).context("interrupted")?);
        let path = self.workshop.path(name);
        fs::write(&path, name)?;
        Ok(path)
    }
}

impl Supplier for Small<'_> {
    fn version(&self, part: Part, kubernetes: Version) -> Version {
        default_version(part, kubernetes)
    }

    fn part(&self, part: Part, version: Version) -> Result<PathBuf> {
        self.supply(&format!("{part}-{version}"))
    }

    fn root(&self) -> Result<PathBuf> {
        self.supply("root.tar.xz")
    }

    fn coredns(&self) -> Result<PathBuf> {
        self.supply("coredns")
    }

    /// `echo --list` names one applet.
    fn busybox(&self) -> Result<PathBuf> {
        self.supply("busybox").map(|_| "/bin/echo".into())
    }
}

fn fill(dir: &Path, files: usize) -> Result<()> {
    let workshop = Workshop::open(dir)?;
    Folder::open(dir)?.fill(&VERSIONS, &workshop, &Small { workshop: &workshop, left: Cell::new(files) })
}

fn contents(dir: &Path) -> BTreeMap<PathBuf, Digest> {
    let mut found = BTreeMap::new();
    for entry in fs::read_dir(dir).unwrap().map(Result::unwrap) {
        let name = PathBuf::from(entry.file_name());
        if entry.path().is_dir() {
            found.extend(contents(&entry.path()).into_iter().map(|(path, digest)| (name.join(path), digest)));
        } else {
            found.insert(name, Digest::of_file(&entry.path()).unwrap());
        }
    }
    found
}

#[test]
fn a_run_interrupted_after_every_file_gives_the_same_folder() {
    let (straight, interrupted) = (tempfile::tempdir().unwrap(), tempfile::tempdir().unwrap());
    fill(straight.path(), usize::MAX).unwrap();

    let folder = Folder::open(interrupted.path()).unwrap();
    let mut runs = 0;
    while !folder.is_full(&VERSIONS).unwrap() {
        let finished = fill(interrupted.path(), 1).is_ok();
        assert_eq!(finished, folder.is_full(&VERSIONS).unwrap());
        runs += 1;
        assert!(runs < 100, "the runs make no progress");
    }
    assert_eq!(contents(interrupted.path()), contents(straight.path()));
    fill(interrupted.path(), 0).unwrap();
}
