//! `kedger explain`.

use crate::error::CliError;
use crate::ui;

/// Describe a manifest's field: its type, its status and what it sets
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger explain kubelet.maxPods\n  kedger explain ig.spec")]
pub struct Args {
    /// A dotted path, with or without the kind and `spec.`
    field: String,
}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        let text = kedger_spec::reference::explain(&self.field);
        ui::print(text.map_err(|error| CliError::new(error.to_string(), error.help))?)
    }
}
