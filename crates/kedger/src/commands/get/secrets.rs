//! `kedger get secrets`.

use kedger_ops::secrets;
use serde_json::json;

use crate::error::CliError;
use crate::globals::Globals;
use crate::ui::format::Format;
use crate::ui::table;

/// Show which secrets a cluster has, but never their content
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger get secrets --name dev.k8s.local")]
pub struct Args {
    /// Only these
    names: Vec<String>,
}

impl Args {
    pub async fn run(self, globals: &Globals, format: Format) -> Result<(), CliError> {
        let context = globals.context()?;
        let cluster = globals.cluster(&context, None).await?;
        let secrets = secrets::list(&context, &cluster, &self.names).await?;
        if secrets.is_empty() && format == Format::Table {
            return Err(CliError::new(format!("no secrets found in {cluster}"), "`kedger create secret` stores one"));
        }
        let data = secrets.iter().map(|(name, version)| json!({"name": name, "version": version})).collect();
        format.print(&data, || table::render(["NAME"], secrets.iter().map(|(name, _)| [name.to_string()])))
    }
}
