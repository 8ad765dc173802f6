//! Fills an asset folder. docs/assets.md describes its layout.

mod images;
mod oci;
mod official;
mod packages;
#[cfg(test)]
mod tests;
mod workshop;

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};
use kedger_assets::{Arch, AssetError, Located, Part, Sources, image_path, part_path, root_path};
use kedger_spec::Version;
use tokio::runtime::{Builder, Runtime};

use images::Image;
use official::Official;
use packages::Packages;
use workshop::Workshop;

/// The releases that the tests use, ascending.
pub const KUBERNETES_VERSIONS: [Version; 3] = [Version::new(1, 32, 3), Version::new(1, 33, 4), Version::new(1, 34, 3)];

/// Where files come from. Each method leaves its file in the workshop and returns the path.
trait Supplier {
    /// The version of `part` that it has for a Kubernetes release.
    fn version(&self, part: Part, kubernetes: Version) -> Version;
    /// A program, or a plain tar archive of programs.
    fn part(&self, part: Part, version: Version) -> Result<PathBuf>;
    /// A machine root, named `root.tar` or `root.tar.xz`.
    fn root(&self) -> Result<PathBuf>;
    /// A static CoreDNS.
    fn coredns(&self) -> Result<PathBuf>;
    /// A static busybox.
    fn busybox(&self) -> Result<PathBuf>;
}

/// Adds what the folder lacks for clusters of `versions`, and returns its absolute path.
///
/// Without `dir`, the folder is `KEDGER_ASSETS` or the user's cache. No file in it is replaced.
/// Blocking: it cannot be called from async code.
pub fn ensure(dir: Option<PathBuf>, versions: &[Version]) -> Result<PathBuf> {
    let dir = std::path::absolute(dir.map_or_else(default_dir, Ok)?).context("cannot resolve the asset folder")?;
    let folder = Folder::open(&dir)?;
    if folder.is_full(versions)? {
        return Ok(dir);
    }
    let workshop = Workshop::open(&dir)?;
    if packages::available() {
        folder.fill(versions, &workshop, &Packages::new(&workshop))?;
    } else {
        folder.fill(versions, &workshop, &Official::new(&workshop, &folder.runtime, folder.arch)?)?;
    }
    Ok(dir)
}

fn default_dir() -> Result<PathBuf> {
    lab::default_assets_folder()
        .context("there is no cache directory, as neither XDG_CACHE_HOME nor HOME is set: pass --dir")
}

/// The folder, seen through the same look-ups that kedger makes.
struct Folder {
    dir: PathBuf,
    arch: Arch,
    sources: Sources,
    runtime: Runtime,
}

impl Folder {
    fn open(dir: &Path) -> Result<Self> {
        fs::create_dir_all(dir).with_context(|| format!("cannot make the asset folder {}", dir.display()))?;
        Ok(Self {
            dir: dir.to_owned(),
            arch: Arch::host().context("assets exist only for amd64 and arm64 hosts")?,
            sources: Sources::new(Some(dir.to_owned()), None)?,
            runtime: Builder::new_current_thread().enable_all().build()?,
        })
    }

    fn has(&self, look_up: impl Future<Output = Result<Located, AssetError>>) -> Result<bool> {
        match self.runtime.block_on(look_up) {
            Ok(_) => Ok(true),
            Err(AssetError::NotInFolder { .. }) => Ok(false),
            Err(error) => Err(error.into()),
        }
    }

    fn missing_images(&self) -> Result<Vec<Image>> {
        let at_hand = self.sources.images(self.arch)?;
        Ok(Image::ALL.into_iter().filter(|image| at_hand.iter().all(|(name, _)| name != image.name())).collect())
    }

    fn is_full(&self, versions: &[Version]) -> Result<bool> {
        for &kubernetes in versions {
            for part in Part::ALL {
                let version = self.sources.choose_version(part, kubernetes, self.arch)?;
                if !self.has(self.sources.locate(part, version, self.arch))? {
                    return Ok(false);
                }
            }
        }
        Ok(self.has(self.sources.locate_root(None, self.arch))? && self.missing_images()?.is_empty())
    }

    fn fill(&self, versions: &[Version], workshop: &Workshop, supplier: &dyn Supplier) -> Result<()> {
        let Self { dir, arch, sources, .. } = self;
        if !self.has(sources.locate_root(None, *arch))? {
            eprintln!("assets: root default");
            let root = supplier.root().context("cannot get the machine root")?;
            let name = root.file_name().context("the machine root has no file name")?;
            workshop.publish(&root, &root_path(dir, "default", *arch).with_file_name(name), 0o644)?;
        }
        for image in self.missing_images()? {
            eprintln!("assets: image {}", image.name());
            let archive = workshop.path("image.tar");
            image.build(supplier, *arch, &archive).with_context(|| format!("cannot build image {}", image.name()))?;
            workshop.publish(&archive, &image_path(dir, image.name(), *arch), 0o644)?;
        }
        // Kubernetes comes last: any version of another part counts towards a full folder, so a
        // run that was killed between two of those must leave something else to do.
        let wanted: BTreeSet<(bool, Version, Part)> = versions
            .iter()
            .flat_map(|&kubernetes| {
                Part::ALL.map(|part| (part.is_kubernetes(), supplier.version(part, kubernetes), part))
            })
            .collect();
        for (_, version, part) in wanted {
            if !self.has(sources.locate(part, version, *arch))? {
                eprintln!("assets: {part} {version}");
                let file = supplier.part(part, version).with_context(|| format!("cannot get {part} {version}"))?;
                let mode = if part.is_archive() { 0o644 } else { 0o755 };
                workshop.publish(&file, &part_path(dir, part, version, *arch), mode)?;
            }
        }
        Ok(())
    }
}
