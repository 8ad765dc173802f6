//! `cargo xtask conformance`: checks kedger against reference files that are kept outside the project.

mod create_cluster;
mod incidents;
mod manifests;
mod minimal_aws;
mod statuses;

use std::panic::catch_unwind;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, ensure};
use clap::builder::PossibleValuesParser;

use crate::{assets, cargo, host};

struct Suite {
    name: &'static str,
    /// Takes the kedger binary and the reference folder. It fails by panicking, as a test does.
    run: fn(&Path, &Path),
}

const SUITES: &[Suite] = &[
    Suite { name: "fields", run: statuses::fields },
    Suite { name: "commands", run: statuses::commands },
    Suite { name: "manifests", run: manifests::run },
    Suite { name: "create-cluster", run: create_cluster::run },
    Suite { name: "minimal-aws", run: minimal_aws::run },
    Suite { name: "incidents", run: incidents::run },
];

/// Check kedger against a folder of reference files
#[derive(clap::Args)]
pub struct Args {
    /// The folder
    dir: PathBuf,
    /// Only these suites
    #[arg(value_parser = PossibleValuesParser::new(SUITES.iter().map(|it| it.name)))]
    names: Vec<String>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        let dir = self.dir.canonicalize().with_context(|| format!("cannot open {}", self.dir.display()))?;
        host::prepare(&assets::KUBERNETES_VERSIONS)?;
        let kedger = cargo::build_kedger("dev")?;
        let mut failed = Vec::new();
        for Suite { name, run } in SUITES {
            if !self.names.is_empty() && !self.names.iter().any(|chosen| chosen == name) {
                continue;
            }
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
