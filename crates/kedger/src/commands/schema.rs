//! `kedger schema`.

use crate::error::CliError;
use crate::ui;

/// Print a JSON Schema of manifests, for editors
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger schema > kedger.schema.json")]
pub struct Args {}

impl Args {
    pub fn run(self) -> Result<(), CliError> {
        ui::line(format_args!("{:#}", kedger_spec::reference::schema()))
    }
}
