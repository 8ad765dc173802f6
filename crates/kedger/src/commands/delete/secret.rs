//! `kedger delete secret`.

use kedger_ops::secrets;

use crate::error::CliError;
use crate::globals::Globals;
use crate::ui;

/// Delete secrets; machines that were built with one keep it until they are replaced
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger delete secret dockerconfig --name dev.k8s.local")]
pub struct Args {
    /// dockerconfig or encryptionconfig
    #[arg(required = true)]
    names: Vec<String>,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let cluster = globals.required_cluster(None)?;
        for warning in secrets::delete(&globals.context()?, &cluster, &self.names).await? {
            ui::say(format_args!("warning: {warning}"));
        }
        for name in &self.names {
            ui::line(format_args!("Deleted secret/{name}"))?;
        }
        ui::say(format_args!("\nTo apply it, run: kedger update cluster --name {cluster} --yes"));
        Ok(())
    }
}
