//! `kedger version`.

use crate::error::CliError;
use crate::globals::Globals;
use crate::ui;

/// Print kedger's version
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger version --short")]
pub struct Args {
    /// Print only the number
    #[arg(long)]
    short: bool,
    /// Also print the version of kedger that the cluster's machines run
    #[arg(long)]
    server: bool,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let label = |label: &str| {
            if self.short { String::new() } else { format!("{label} version: ") }
        };
        ui::line(format_args!("{}{}", label("Client"), env!("CARGO_PKG_VERSION")))?;
        if self.server {
            let context = globals.context()?;
            let name = globals.cluster(&context, None).await?;
            let agent = kedger_ops::instances::agent_version(&context, &name).await?;
            ui::line(format_args!("{}{}", label("Agent"), agent.as_deref().unwrap_or("none yet")))?;
        }
        Ok(())
    }
}
