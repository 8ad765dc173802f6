//! `cargo xtask dist`: the files of a release.

mod notices;
mod tree;
pub mod trial;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;

use anyhow::{Context, Result, anyhow, bail, ensure};
use kedger_assets::{Arch, DISTRIBUTIONS, Digest, Linkage};

use crate::{cargo, host};

const VERSION: &str = env!("CARGO_PKG_VERSION");
/// Every file of a release has this date, so that equal binaries give equal archives.
const EPOCH: &str = "1767225600";

/// Build a release: an archive for each binary, Debian packages, the agents, and their checksums
#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    binary: cargo::Binary,
    /// Also package a binary that was built elsewhere, such as darwin-arm64=PATH
    #[arg(long, value_name = "OS-ARCH=PATH", value_parser = Build::parse)]
    also: Vec<Build>,
    /// The folder for the files
    #[arg(long, value_name = "DIR", default_value = "target/dist")]
    out: PathBuf,
}

#[derive(Clone)]
struct Build {
    os: String,
    architecture: String,
    binary: PathBuf,
}

impl Build {
    fn own(binary: PathBuf) -> Result<Self> {
        let architecture = Arch::host().context("releases are for amd64 and arm64")?.to_string();
        Ok(Self { os: "linux".to_owned(), architecture, binary })
    }

    fn parse(text: &str) -> Result<Self> {
        match text.split_once('=').and_then(|(target, path)| Some((target.split_once('-')?, path))) {
            Some(((os @ ("linux" | "darwin"), architecture @ ("amd64" | "arm64")), path)) => {
                Ok(Self { os: os.to_owned(), architecture: architecture.to_owned(), binary: path.into() })
            }
            _ => Err(anyhow!("use linux or darwin, and amd64 or arm64, as in darwin-arm64=PATH")),
        }
    }

    fn archive_name(&self) -> String {
        format!("kedger-{VERSION}-{}-{}.tar.gz", self.os, self.architecture)
    }

    fn package_name(&self) -> String {
        format!("kedger_{VERSION}_{}.deb", self.architecture)
    }

    /// A Linux build is also the agent, so it must start on every image.
    fn check_linkage(&self) -> Result<()> {
        let path = self.binary.display();
        let linkage = Linkage::of(&self.binary).with_context(|| format!("{path} is no Linux program"))?;
        let architecture = if self.architecture == "arm64" { Arch::Arm64 } else { Arch::Amd64 };
        if let Some(cause) = linkage.unfitness(architecture) {
            bail!("{path} is no release for linux-{architecture}: {cause}");
        }
        let excluded = linkage.excluded().join(", ");
        ensure!(excluded.is_empty(), "{path} would not start on {excluded}: build it on Debian 12");
        Ok(())
    }
}

impl Args {
    pub fn run(self) -> Result<()> {
        let own = Build::own(self.binary.or_build("release")?)?;
        for file in release(&own, &self.also, &self.out)? {
            println!("{}", file.display());
        }
        Ok(())
    }
}

/// Writes the files, each with its `.sha256`. `own` runs here, and writes the man pages and completions of all.
fn release(own: &Build, others: &[Build], out: &Path) -> Result<Vec<PathBuf>> {
    let builds = Vec::from_iter([own].into_iter().chain(others));
    builds.iter().filter(|it| it.os == "linux").try_for_each(|it| it.check_linkage())?;
    fs::create_dir_all(out).with_context(|| format!("cannot make {}", out.display()))?;
    let scratch = tempfile::tempdir_in(out).with_context(|| format!("cannot write to {}", out.display()))?;
    let (scratch, mut names) = (scratch.path(), Vec::new());
    let agents = scratch.join(format!("kedger-{VERSION}-agents"));
    let extras = tree::Extras { own: &own.binary, notices: notices::gather()? };
    for build in builds {
        let prefix = scratch.join(build.archive_name().trim_end_matches(".tar.gz"));
        tree::lay_out(&prefix, &build.binary, &extras, "site-functions")?;
        names.push(archive(&prefix)?);
        if build.os == "linux" {
            names.push(package(scratch, build, &extras)?);
            let agent = agents.join(format!("linux/{}/kedger", build.architecture));
            tree::install(&build.binary, &agent)?;
            write_checksum(&agent)?;
        }
    }
    names.push(archive(&agents)?);
    let mut files = Vec::new();
    for name in names {
        write_checksum(&scratch.join(&name))?;
        for name in [name.clone(), name + ".sha256"] {
            fs::rename(scratch.join(&name), out.join(&name)).with_context(|| format!("cannot write {name}"))?;
            files.push(out.join(name));
        }
    }
    Ok(files)
}

fn name_of(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().into_owned()
}

fn write_checksum(file: &Path) -> Result<()> {
    let line = format!("{}  {}\n", Digest::of_file(file)?, name_of(file));
    tree::write(&kedger_assets::checksum_path(file), line.as_bytes())
}

/// Packs a folder into an archive beside it, and returns that one's name.
fn archive(folder: &Path) -> Result<String> {
    let name = format!("{}.tar.gz", name_of(folder));
    let mut tar = Command::new("tar");
    tar.current_dir(folder.join("..")).args(["--create", "--gzip", "--sort=name", "--owner=root:0", "--group=root:0"]);
    host::run(tar.args(["--mode=u=rwX,go=rX", &format!("--mtime=@{EPOCH}"), "--file", &name, &name_of(folder)]))?;
    Ok(name)
}

fn package(scratch: &Path, build: &Build, extras: &tree::Extras) -> Result<String> {
    let root = scratch.join(format!("package-{}", build.architecture));
    tree::lay_out(&root.join("usr"), &build.binary, extras, "vendor-completions")?;
    let size: u64 = lab::files_under(&root).iter().filter_map(|it| Some(it.metadata().ok()?.len())).sum();
    let control = format!(
        "Package: kedger
Version: {VERSION}
Architecture: {}
Maintainer: The kedger project
Section: admin
Priority: optional
Installed-Size: {}
Depends: libc6 (>= 2.{}), libgcc-s1
Recommends: ca-certificates, iproute2, mount, nftables, xz-utils
Description: Kubernetes cluster lifecycle manager
 Creates, changes, upgrades and deletes clusters from kOps manifests, on AWS
 or on one Linux host. A machine is retired only after its successor has
 proved itself.
",
        build.architecture,
        size.div_ceil(1024),
        DISTRIBUTIONS[0].1,
    );
    tree::write(&root.join("DEBIAN/control"), control.as_bytes())?;
    host::run(Command::new("chmod").args(["--recursive", "u=rwX,go=rX"]).arg(&root))?;
    let mut dpkg = Command::new("dpkg-deb");
    dpkg.env("SOURCE_DATE_EPOCH", EPOCH).args(["--root-owner-group", "-Zgzip", "--build"]).stdout(std::io::stderr());
    host::run(dpkg.arg(root).arg(scratch.join(build.package_name())))?;
    Ok(build.package_name())
}
