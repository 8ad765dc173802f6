//! `kedger delete cluster`.

use std::time::Duration;

use kedger_cloud::Action;
use kedger_ops::delete::{self, Options};
use kedger_spec::parse_duration;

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
    /// Delete only the stored state, which is refused while the cluster has resources
    #[arg(long)]
    unregister: bool,
    /// Keep deleting for this long while resources are still there
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "0s")]
    wait: Duration,
    /// The time between two rounds of deleting
    #[arg(long, value_name = "DURATION", value_parser = parse_duration, default_value = "10s")]
    interval: Duration,
    /// Give up after this many rounds in a row that remove nothing; 0 for never
    #[arg(long, value_name = "N", default_value_t = 0)]
    count: u32,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let name = globals.required_cluster(self.cluster.as_deref())?;
        let context = globals.context()?;
        if !self.yes {
            if self.unregister {
                delete::check_unregistering(&context, &name).await?;
            }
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
        let Self { unregister, wait, interval, count, .. } = self;
        delete_with(&context, &name, Options { unregister, wait, interval, idle_rounds: count }).await
    }
}

pub async fn delete_now(context: &kedger_ops::Context, name: &str) -> Result<(), CliError> {
    delete_with(context, name, Options::default()).await
}

async fn delete_with(context: &kedger_ops::Context, name: &str, options: Options) -> Result<(), CliError> {
    let deleted = delete::delete(context, name, globals::kubeconfig_file(None).ok().as_ref(), options).await?;
    if let Some(error) = deleted.kubeconfig_error {
        ui::say(format_args!("warning: your kubeconfig still lists the cluster: {error}"));
    }
    ui::line(format_args!("Deleted cluster: {name:?}"))
}
