//! `cargo xtask conformance`: checks kedger against reference files that are kept outside the project.

mod addons;
mod aws;
mod create_cluster;
mod files;
mod incidents;
mod manifests;
mod minimal_aws;
mod rehearsals;
mod statuses;
mod update;

use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::{assets, cargo, host, moto};

/// What a suite needs of the host, besides kedger.
enum Needs {
    Nothing,
    Moto,
    /// The real assets, which take minutes to build.
    Machines,
    /// Both.
    Instances,
}

struct Suite {
    name: &'static str,
    needs: Needs,
    /// Takes the kedger binary and the reference folder. It fails by panicking, as a test does.
    run: fn(&Path, &Path),
}

const SUITES: &[Suite] = &[
    Suite { name: "fields", needs: Needs::Nothing, run: statuses::fields },
    Suite { name: "commands", needs: Needs::Nothing, run: statuses::commands },
    Suite { name: "manifests", needs: Needs::Nothing, run: manifests::run },
    Suite { name: "create-cluster", needs: Needs::Nothing, run: create_cluster::run },
    Suite { name: "update", needs: Needs::Moto, run: update::run },
    Suite { name: "minimal-aws", needs: Needs::Machines, run: minimal_aws::run },
    Suite { name: "rehearsals", needs: Needs::Machines, run: rehearsals::run },
    Suite { name: "addons", needs: Needs::Instances, run: addons::run },
    Suite { name: "incidents", needs: Needs::Instances, run: incidents::run },
];

/// Check kedger against a folder of reference files
#[derive(clap::Args)]
pub struct Args {
    /// The folder
    dir: PathBuf,
    /// Only these suites
    #[arg(value_parser = PossibleValuesParser::new(SUITES.iter().map(|it| it.name)))]
    names: Vec<String>,
    #[command(flatten)]
    binary: cargo::Binary,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let dir = self.dir.canonicalize().with_context(|| format!("cannot open {}", self.dir.display()))?;
        let is_chosen = |suite: &&Suite| self.names.is_empty() || self.names.iter().any(|name| name == suite.name);
        let suites: Vec<_> = SUITES.iter().filter(is_chosen).collect();
        ensure!(nix::unistd::geteuid().is_root(), "the suites run in namespaces, which need root: run this as root");
        if suites.iter().any(|suite| matches!(suite.needs, Needs::Machines | Needs::Instances)) {
            host::prepare(&assets::KUBERNETES_VERSIONS)?;
        }
        if suites.iter().any(|suite| matches!(suite.needs, Needs::Moto | Needs::Instances)) {
            moto::ensure()?;
        }
        let kedger = self.binary.or_build("dev")?;
        let mut failed = Vec::new();
        for Suite { name, run, .. } in suites {
            let has_passed = catch_unwind(|| run(&kedger, &dir)).is_ok();
            println!("suite {name} ... {}", if has_passed { "ok" } else { "FAILED" });
            if !has_passed {
                failed.push(*name);
            }
        }
        ensure!(failed.is_empty(), "these suites failed: {}", failed.join(", "));
        Ok(())
    }
}
