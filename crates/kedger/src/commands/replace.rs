//! `kedger replace`.

use std::path::PathBuf;

use crate::commands::create;
use crate::error::CliError;
use crate::files::{self, Validate};
use crate::globals::Globals;

/// Replace stored objects with those in a manifest
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger replace -f cluster.yaml")]
pub struct Args {
    /// A manifest, or - for stdin; may be repeated
    #[arg(short, long, value_name = "FILE", value_delimiter = ',', required = true)]
    filename: Vec<PathBuf>,
    /// Create the objects that do not exist
    #[arg(long)]
    force: bool,
    /// What an unknown field is
    #[arg(long, value_enum, default_value_t)]
    validate: Validate,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let objects = files::objects(&files::inputs(&self.filename)?, self.validate)?;
        globals.refuse_other_clusters(&objects)?;
        let (context, cluster) = (globals.context()?, globals.named_cluster(None)?);
        for replaced in kedger_ops::replace::replace(&context, objects, cluster.as_deref(), self.force).await? {
            create::report("Replaced", &replaced.cluster, &replaced.objects, &replaced.diagnostics)?;
        }
        Ok(())
    }
}
