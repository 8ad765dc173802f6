//! `kedger delete instancegroup`.

use std::time::Duration;

use kedger_ops::{Context, remove};

use crate::error::CliError;
use crate::globals::Globals;
use crate::ui;

/// Long enough for a budget to let pods go one by one.
pub const DRAIN_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// Preview, or with --yes drain and delete, an instance group and its machines
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger delete ig batch --name dev.k8s.local --yes")]
pub struct Args {
    /// The group's name
    group: String,
    /// Delete it
    #[arg(short, long)]
    yes: bool,
    /// Give up, deleting nothing, if its pods have not left by then [default: 15m]
    #[arg(long, value_name = "DURATION", value_parser = kedger_spec::parse_duration)]
    drain_timeout: Option<Duration>,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let (cluster, context) = (globals.required_cluster(None)?, globals.context()?);
        if self.yes {
            return delete(&context, &cluster, &self.group, self.drain_timeout.unwrap_or(DRAIN_TIMEOUT)).await;
        }
        ui::line(preview(&context, &cluster, &self.group).await?)?;
        ui::line("\nMust specify --yes to delete instance group")
    }
}

pub async fn preview(context: &Context, cluster: &str, group: &str) -> Result<String, CliError> {
    Ok(match &remove::preview_group(context, cluster, group).await?[..] {
        [] => format!("Will delete instancegroup/{group}, which has no machines"),
        machines => format!("Will delete instancegroup/{group}, after draining {}", machines.join(", ")),
    })
}

pub async fn delete(context: &Context, cluster: &str, group: &str, drain_timeout: Duration) -> Result<(), CliError> {
    remove::group(context, cluster, group, drain_timeout).await?;
    ui::line(format_args!("Deleted InstanceGroup: {group:?} of {cluster}"))
}
