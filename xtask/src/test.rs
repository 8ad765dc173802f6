//! `cargo xtask test`.

use anyhow::{Context, Result, ensure};

use crate::{assets, cargo, host, moto};

/// Two clusters run at a time, and each checks only that it fits by itself.
const INOTIFY_INSTANCES: u64 = 256;

/// Run every test of the workspace, real clusters included
#[derive(clap::Args)]
pub struct Args {
    /// Sweep every kill point instead of a sample, and roll all of three control-plane machines
    #[arg(long, conflicts_with = "seed")]
    exhaustive: bool,
    /// The seed that kill points are sampled with
    #[arg(long, value_name = "N")]
    seed: Option<u64>,
    /// Filters and flags for the test binaries
    #[arg(last = true)]
    filters: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        check_inotify()?;
        let assets = host::prepare(&assets::KUBERNETES_VERSIONS)?;
        moto::ensure()?;
        host::ensure_program("/usr/sbin/nft", "nftables")?;
        let mut cargo = cargo::command();
        cargo
            .args(["test", "--locked", "--workspace", "--no-fail-fast", "--"])
            .args(self.filters)
            .env("KEDGER_ASSETS", assets);
        if self.exhaustive {
            cargo.env(lab::EXHAUSTIVE_VARIABLE, "1");
        }
        if let Some(seed) = self.seed {
            cargo.env(lab::SEED_VARIABLE, seed.to_string());
        }
        host::run(&mut cargo)
    }
}

fn check_inotify() -> Result<()> {
    let file = "/proc/sys/fs/inotify/max_user_instances";
    let limit: u64 = std::fs::read_to_string(file).with_context(|| format!("cannot read {file}"))?.trim().parse()?;
    ensure!(
        limit >= INOTIFY_INSTANCES,
        "the host allows {limit} inotify instances, too few for the tests' clusters: \
         run `sysctl fs.inotify.max_user_instances={INOTIFY_INSTANCES}`"
    );
    Ok(())
}
