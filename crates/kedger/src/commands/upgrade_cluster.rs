//! `kedger upgrade cluster`.

use kedger_ops::upgrade::{self, Upgraded};
use kedger_spec::{Diagnostics, Severity, Version};

use crate::error::CliError;
use crate::globals::Globals;
use crate::ui::{self, table};

/// Preview, or with --yes make, the changes that bring the manifest to a newer Kubernetes
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger upgrade cluster dev.k8s.local --kubernetes-version 1.34.3 --yes")]
pub struct Args {
    /// The cluster's name
    cluster: Option<String>,
    /// The Kubernetes release; by default the newest at hand that the cluster can move to
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<Version>,
    /// Rewrite the stored manifest
    #[arg(short, long)]
    yes: bool,
    #[arg(long, hide = true)]
    channel: Option<String>,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        if self.channel.is_some() {
            return Err(CliError::new(
                "--channel is not needed: the releases and images that kedger recommends are built into it",
                "leave it out; --kubernetes-version chooses another release",
            ));
        }
        let context = globals.context()?;
        let name = globals.cluster(&context, self.cluster.as_deref()).await?;
        let Upgraded { changes, notes, remaining } = if self.yes {
            upgrade::apply(&context, &name, self.kubernetes_version).await?
        } else {
            upgrade::preview(&context, &name, self.kubernetes_version).await?
        };
        let verdict = match (changes.is_empty(), self.yes) {
            (true, _) => "No upgrade required",
            (false, true) => "\nUpdates applied to configuration.",
            (false, false) => "\nMust specify --yes to perform upgrade",
        };
        let has_written = self.yes && !changes.is_empty();
        if !changes.is_empty() {
            let rows = changes
                .into_iter()
                .map(|it| [it.object, it.field, table::cell(it.old), table::cell(it.new), it.reason]);
            ui::print(table::render(["ITEM", "PROPERTY", "OLD", "NEW", "REASON"], rows))?;
        }
        ui::line(verdict)?;
        ui::diagnostics::show(&notes);
        if remaining.blocks() {
            ui::say("The upgraded manifest still cannot run:");
        }
        ui::diagnostics::show(&Diagnostics(
            remaining.iter().filter(|found| found.severity != Severity::Note).cloned().collect(),
        ));
        if has_written && !remaining.blocks() {
            ui::say(format_args!("To see what this changes in the cluster, run: kedger update cluster {name}"));
        }
        Ok(())
    }
}
