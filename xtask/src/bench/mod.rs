//! `cargo xtask bench`. docs/benchmarks.md says what is measured.

mod agents;
mod check;
mod commands;
mod create;
mod figures;
mod large;
mod recover;
mod roll;
mod scale;
mod traffic;
mod usage;

use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::builder::PossibleValuesParser;
use figures::{Figure, Table};

use crate::{cargo, host, moto};

/// What is measured, and where the figures go.
struct Bench {
    kedger: PathBuf,
    kops: Option<PathBuf>,
    table: Table,
}

type Benchmark = fn(&Bench);

const BENCHMARKS: [(&str, Benchmark); 9] = [
    ("commands", commands::run),
    ("scale", scale::run),
    ("agents", agents::run),
    ("check", check::run),
    ("create", |it| it.table.repeat("create", || create::on_a_used_host(&it.kedger))),
    ("first-create", |it| it.table.repeat("first create", || create::on_a_fresh_host(&it.kedger))),
    ("recover", |it| it.table.repeat("recover", || recover::run(&it.kedger))),
    ("roll", |it| it.table.repeat("roll", || roll::run(&it.kedger))),
    ("size", commands::size),
];

/// Measure commands and real clusters, and print a table of medians and spreads
#[derive(clap::Args)]
pub struct Args {
    /// Only these benchmarks
    #[arg(value_parser = PossibleValuesParser::new(BENCHMARKS.map(|(name, _)| name)))]
    names: Vec<String>,
    /// How many runs count, after one that warms the caches
    #[arg(long, value_name = "N", default_value_t = 5, value_parser = clap::value_parser!(u32).range(1..))]
    runs: u32,
    #[command(flatten)]
    binary: cargo::Binary,
    /// Also measure this kOps, in `commands` and `size`
    #[arg(long, value_name = "PATH")]
    kops: Option<PathBuf>,
}

impl Args {
    pub fn run(self) -> Result<()> {
        host::prepare_for_one_version()?;
        moto::ensure()?;
        usage::ensure()?;
        let find = |path: PathBuf| path.canonicalize().with_context(|| format!("cannot find {}", path.display()));
        let kops = self.kops.map(find).transpose()?;
        let kedger = self.binary.or_build("release")?;
        let bench = Bench { kedger, kops, table: Table::begin(self.runs) };
        for (name, run) in BENCHMARKS {
            if self.names.is_empty() || self.names.iter().any(|chosen| chosen == name) {
                run(&bench);
            }
        }
        Ok(())
    }
}
