//! `cargo xtask try-dist`: installs kedger in each way that the manual offers, and uses it as a newcomer would.

use std::path::Path;

use anyhow::{Context, Result};
use clap::ValueEnum;
use lab::Sandbox;

use super::Build;
use crate::{cargo, host};

/// Install the archive, the Debian package and the last commit, and take a local cluster through its life with each
#[derive(clap::Args)]
pub struct Args {
    /// Only these
    ways: Vec<Way>,
    #[command(flatten)]
    binary: cargo::Binary,
}

#[derive(Debug, Clone, Copy, PartialEq, ValueEnum)]
enum Way {
    Archive,
    Package,
    Cargo,
}

impl Args {
    pub fn run(self) -> Result<()> {
        host::prepare_for_one_version()?;
        host::ensure_program("/usr/sbin/nft", "nftables")?;
        let files = lab::scratch_folder()?;
        // A copy, as the target folder's is cleaned away.
        let build = Build::own(files.path().join("kedger"))?;
        super::tree::install(&self.binary.or_build("release")?, &build.binary)?;
        super::release(&build, &[], files.path())?;
        for &way in Way::value_variants().iter().filter(|it| self.ways.is_empty() || self.ways.contains(it)) {
            if way == Way::Cargo {
                install_last_commit(files.path())?;
            }
            for has_folder in [true, false] {
                attempt(way, &build, files.path(), has_folder);
                let source = if has_folder { "KEDGER_ASSETS" } else { "a file server and a registry" };
                println!("{way:?}, with {source} ... ok");
            }
        }
        Ok(())
    }
}

/// Builds in the checkout's own target folder, which has the AWS SDK built.
fn install_last_commit(root: &Path) -> Result<()> {
    let xtask = std::env::current_exe()?;
    let target = xtask.ancestors().nth(2).filter(|it| it.join("CACHEDIR.TAG").exists());
    let target = target.context("xtask is in no target folder: start it with `cargo xtask`")?;
    let cargo = |arguments: &[&str]| {
        let mut cargo = cargo::command();
        cargo.args(arguments).arg("--target-dir").arg(target);
        cargo
    };
    // Cargo would take the checkout's build of our crates for the commit's, and later the other way round.
    let clean = || host::run(&mut cargo(&["clean", "--release", "--workspace"]));
    clean()?;
    let source = format!("file://{}", cargo::workspace().display());
    host::run(cargo(&["install", "--locked", "--git", &source, "kedger"]).arg("--root").arg(root)).and(clean())
}

fn attempt(way: Way, build: &Build, files: &Path, has_folder: bool) {
    let sandbox = Sandbox::new(&build.binary);
    let sh = |script: &str| sandbox.program("sh").arg("-euc").arg(script).arg("sh").arg(files);
    // These mounts are the sandbox's own, so the host gets no package and no cluster.
    sh(r#"for tree in usr var/lib var/log; do
            mkdir -p "over/$tree/upper" "over/$tree/work"
            mount -t overlay overlay -o "lowerdir=/$tree,upperdir=$PWD/over/$tree/upper,workdir=$PWD/over/$tree/work" "/$tree"
          done
          rm -f /usr/local/bin/kedger /usr/bin/kedger
          mkdir -p /var/lib/kedger && mount --bind "$KEDGER_LOCAL_DIR" /var/lib/kedger
          ln -s "$HOME/.local/state/kedger" state"#)
    .ok();
    let (name, install) = match way {
        Way::Archive => {
            (build.archive_name(), r#"tar -xzf "$2" -C /usr/local --strip-components 1 --keep-directory-symlink"#)
        }
        Way::Package => (build.package_name(), r#"dpkg --install "$2""#),
        Way::Cargo => (String::new(), "cp bin/kedger /usr/local/bin"),
    };
    sh(&format!(r#"cd "$1"; [ -z "$2" ] || sha256sum --check "$2.sha256"; {install}"#)).arg(name).ok();

    let mirror = (!has_folder).then(|| sandbox.mirror());
    let kedger = |arguments: &str| {
        let unset = ["KEDGER_LOCAL_DIR", "KEDGER_STATE_STORE", "KUBECONFIG"].into_iter();
        let unset = unset.chain((!has_folder).then_some("KEDGER_ASSETS"));
        unset.fold(sandbox.program("env").arg("kedger").args(arguments), lab::Cmd::without)
    };
    lab::live_a_life(kedger, &mirror.as_ref().map(lab::Mirror::flags).unwrap_or_default());
    mirror.inspect(lab::Mirror::assert_used);
}
