//! `kedger delete cluster`.

use kedger_cloud::Action;
use kedger_ops::delete;

use crate::error::CliError;
use crate::globals::{self, Globals};
use crate::ui::{self, table};

/// Preview, or with --yes delete, a cluster with its machines, data and stored state
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger delete cluster dev.k8s.local --yes")]
pub struct Args {
    /// The cluster's name
    cluster: Option<String>,
    /// Delete it
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let name = globals.required_cluster(self.cluster.as_deref())?;
        let context = globals.context()?;
        if !self.yes {
            let plan = delete::preview(&context, &name).await?;
            let rows = plan.steps.iter().filter_map(|step| {
                let Action::Delete { id } = &step.action else {
                    return None;
                };
                Some([step.resource.key.kind.clone(), step.resource.key.name.clone(), id.clone()])
            });
            let listing = if plan.steps.is_empty() {
                "No cloud resources to delete\n".to_owned()
            } else {
                table::render(["TYPE", "NAME", "ID"], rows)
            };
            return ui::line(format_args!("{listing}\nMust specify --yes to delete cluster"));
        }
        let deleted = delete::delete(&context, &name, globals::kubeconfig_file(None).ok().as_ref()).await?;
        if let Some(error) = deleted.kubeconfig_error {
            ui::say(format_args!("warning: your kubeconfig still lists the cluster: {error}"));
        }
        ui::line(format_args!("Deleted cluster: {name:?}"))
    }
}
