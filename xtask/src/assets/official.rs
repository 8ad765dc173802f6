//! Assets downloaded from their makers.

use std::path::PathBuf;

use anyhow::{Result, ensure};
use kedger_assets::{Arch, Located, Origin, Part, Sources, default_version, fetch, unpack_binaries};
use kedger_spec::Version;
use tokio::runtime::Runtime;

use super::Supplier;
use super::workshop::Workshop;

const COREDNS: Version = Version::new(1, 14, 2);
const BUSYBOX_URL: &str = "https://busybox.net/downloads/binaries/1.35.0-x86_64-linux-musl/busybox";
/// Pinned here, as no checksum is published beside the binary.
const BUSYBOX_SHA256: &str = "6e123e7f3202a8c1e9b1f94d8941580a25135382b99e8d3e34fb858bba311348";

/// Downloads what kedger itself would, and the two programs that the images need.
pub struct Official<'a> {
    workshop: &'a Workshop,
    runtime: &'a Runtime,
    sources: Sources,
    arch: Arch,
}

impl<'a> Official<'a> {
    pub fn new(workshop: &'a Workshop, runtime: &'a Runtime, arch: Arch) -> Result<Self> {
        Ok(Self { workshop, runtime, sources: Sources::new(None, None)?, arch })
    }

    fn download(&self, asset: &Located, name: &str) -> Result<PathBuf> {
        let path = self.workshop.path(name);
        self.runtime.block_on(fetch(asset, &path, 0o755))?;
        Ok(path)
    }

    fn download_programs(&self, archive: &Located) -> Result<PathBuf> {
        let dir = self.workshop.path(&archive.name);
        unpack_binaries(&self.download(archive, "archive")?, &dir)?;
        Ok(dir)
    }
}

impl Supplier for Official<'_> {
    fn version(&self, part: Part, kubernetes: Version) -> Version {
        default_version(part, kubernetes)
    }

    fn part(&self, part: Part, version: Version) -> Result<PathBuf> {
        let asset = self.runtime.block_on(self.sources.locate(part, version, self.arch))?;
        if part.is_archive() {
            self.workshop.pack(part, &self.download_programs(&asset)?)
        } else {
            self.download(&asset, "program")
        }
    }

    fn root(&self) -> Result<PathBuf> {
        self.download(&self.runtime.block_on(self.sources.locate_root(None, self.arch))?, "root.tar.xz")
    }

    fn coredns(&self) -> Result<PathBuf> {
        let file = format!("coredns_{COREDNS}_linux_{}.tgz", self.arch);
        let url = format!("https://github.com/coredns/coredns/releases/download/v{COREDNS}/{file}");
        let archive = self.runtime.block_on(Sources::locate_url(&format!("coredns {COREDNS}"), &url))?;
        Ok(self.download_programs(&archive)?.join("coredns"))
    }

    fn busybox(&self) -> Result<PathBuf> {
        ensure!(
            self.arch == Arch::Amd64,
            "no official static busybox is known for {}: install micromamba on a host with apt, \
             or add the pause and busybox images to the folder yourself",
            self.arch
        );
        let origin = Origin::Url(BUSYBOX_URL.to_owned());
        self.download(&Located { name: "busybox".to_owned(), sha256: BUSYBOX_SHA256.parse()?, origin }, "busybox")
    }
}
