//! `kedger delete`.

mod cluster;

use crate::error::CliError;
use crate::globals::Globals;

/// Delete a cluster, or a part of one
#[derive(clap::Args)]
#[command(arg_required_else_help = true, after_help = "Example:\n  kedger delete cluster dev.k8s.local --yes")]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    Cluster(cluster::Args),
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        match self.command {
            Command::Cluster(args) => args.run(globals).await,
        }
    }
}
