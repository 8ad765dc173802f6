//! The asset folder: `<component>/<version or name>/<arch>/<file>`, each with a `.sha256` beside it.

use std::fs;
use std::io::ErrorKind::{NotADirectory, NotFound};
use std::path::{Path, PathBuf};

use kedger_spec::Version;

use crate::checksum::{self, Covers};
use crate::{Arch, AssetError, Digest, Located, Origin, Part};

/// Where a part belongs in `folder`, uncompressed.
pub fn part_path(folder: &Path, part: Part, version: Version, arch: Arch) -> PathBuf {
    Shelf::part(folder, part, arch).path(&version.to_string())
}

/// Where a machine root belongs in `folder`, uncompressed.
pub fn root_path(folder: &Path, name: &str, arch: Arch) -> PathBuf {
    Shelf::roots(folder, arch).path(name)
}

/// Where a container image belongs in `folder`, uncompressed.
pub fn image_path(folder: &Path, name: &str, arch: Arch) -> PathBuf {
    Shelf::images(folder, arch).path(name)
}

/// Where the checksum of `file` belongs.
pub fn checksum_path(file: &Path) -> PathBuf {
    with_suffix(file, ".sha256")
}

fn with_suffix(path: &Path, suffix: &str) -> PathBuf {
    let mut path = path.as_os_str().to_owned();
    path.push(suffix);
    path.into()
}

/// One kind of file in the folder, in all its editions: versions of a part, or names of roots or images.
pub(crate) struct Shelf {
    dir: PathBuf,
    arch: Arch,
    file: String,
    /// What may follow the file's name, in order of preference.
    suffixes: &'static [&'static str],
}

impl Shelf {
    pub(crate) fn part(folder: &Path, part: Part, arch: Arch) -> Self {
        let dir = if part.is_kubernetes() { folder.join("kubernetes") } else { folder.join(part.to_string()) };
        if part.is_archive() {
            Self { dir, arch, file: format!("{part}.tar"), suffixes: &["", ".gz"] }
        } else {
            Self { dir, arch, file: part.to_string(), suffixes: &[""] }
        }
    }

    pub(crate) fn roots(folder: &Path, arch: Arch) -> Self {
        Self { dir: folder.join("roots"), arch, file: "root.tar".to_owned(), suffixes: &["", ".gz", ".xz"] }
    }

    pub(crate) fn images(folder: &Path, arch: Arch) -> Self {
        Self { dir: folder.join("images"), arch, file: "image.tar".to_owned(), suffixes: &["", ".gz"] }
    }

    fn path(&self, edition: &str) -> PathBuf {
        self.dir.join(edition).join(self.arch.to_string()).join(&self.file)
    }

    fn find(&self, edition: &str) -> Result<Option<PathBuf>, AssetError> {
        for suffix in self.suffixes {
            let path = with_suffix(&self.path(edition), suffix);
            match fs::metadata(&path) {
                Ok(_) => return Ok(Some(path)),
                Err(error) if matches!(error.kind(), NotFound | NotADirectory) => {}
                Err(error) => return Err(AssetError::io("read", &path)(error)),
            }
        }
        Ok(None)
    }

    /// The editions whose file is there, sorted.
    pub(crate) fn editions(&self) -> Result<Vec<String>, AssetError> {
        let entries = match fs::read_dir(&self.dir) {
            Err(error) if error.kind() == NotFound => return Ok(Vec::new()),
            entries => entries.map_err(AssetError::io("list", &self.dir))?,
        };
        let mut editions = Vec::new();
        for entry in entries {
            let name = entry.map_err(AssetError::io("list", &self.dir))?.file_name();
            if let Some(name) = name.to_str()
                && self.find(name)?.is_some()
            {
                editions.push(name.to_owned());
            }
        }
        editions.sort();
        Ok(editions)
    }

    /// The editions that are versions, ascending.
    pub(crate) fn versions(&self) -> Result<Vec<Version>, AssetError> {
        // `v1.34.3` parses, but no look-up would find it.
        let exact = |name: &String| name.parse().ok().filter(|version: &Version| version.to_string() == *name);
        let mut versions: Vec<Version> = self.editions()?.iter().filter_map(exact).collect();
        versions.sort();
        Ok(versions)
    }

    /// Looks an edition up; `None` if its file is not there.
    pub(crate) fn locate(&self, name: &str, edition: &str) -> Result<Option<Located>, AssetError> {
        let Some(path) = self.find(edition)? else {
            return Ok(None);
        };
        let sha256 = checksum_beside(&path)?.ok_or_else(|| AssetError::NoChecksum {
            dir: path.parent().unwrap_or(&self.dir).to_owned(),
            file: file_name(&path),
        })?;
        Ok(Some(Located { name: name.to_owned(), sha256, origin: Origin::File(path) }))
    }

    /// The error for an edition that is not there.
    pub(crate) fn lacks(&self, name: &str, edition: &str) -> AssetError {
        match self.editions() {
            Ok(at_hand) => AssetError::NotInFolder { name: name.to_owned(), path: self.path(edition), at_hand },
            Err(error) => error,
        }
    }
}

/// The digest in `<file>.sha256`; `None` if there is no such file.
pub(crate) fn checksum_beside(file: &Path) -> Result<Option<Digest>, AssetError> {
    let path = checksum_path(file);
    let bytes = match fs::read(&path) {
        Err(error) if error.kind() == NotFound => return Ok(None),
        bytes => bytes.map_err(AssetError::io("read", &path))?,
    };
    let place = path.display().to_string();
    checksum::parse(&String::from_utf8_lossy(&bytes), &file_name(file), Covers::OneFile, &place).map(Some)
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}
