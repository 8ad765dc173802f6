//! `kedger delete sshpublickey`.

use kedger_ops::ssh_keys;

use crate::error::CliError;
use crate::globals::Globals;
use crate::ui;

/// Delete a cluster's SSH public key
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger delete sshpublickey shop.example.com")]
pub struct Args {
    /// The cluster's name
    cluster: Option<String>,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let cluster = globals.required_cluster(self.cluster.as_deref())?;
        ssh_keys::delete(&globals.context()?, &cluster).await?;
        ui::line(format_args!("Deleted the SSH public key of {cluster}"))
    }
}
