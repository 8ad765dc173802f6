//! `kedger update cluster`.

use kedger_ops::{Context, kubeconfig, update};

use crate::commands::export_kubeconfig::{self, Access};
use crate::error::CliError;
use crate::globals::{self, Globals};
use crate::ui;

/// Preview, or with --yes make, the changes that the manifest calls for
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger update cluster dev.k8s.local --yes --admin")]
pub struct Args {
    /// The cluster's name
    cluster: Option<String>,
    /// Make the changes
    #[arg(short, long)]
    yes: bool,
    /// Let groups launch their new revision at once, before a machine has proved it
    #[arg(long)]
    launch_now: bool,
    /// Whether to add the cluster to your kubeconfig
    #[arg(long, value_name = "BOOL", default_value_t = true, action = clap::ArgAction::Set, num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    create_kube_config: bool,
    #[command(flatten)]
    access: Access,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let context = globals.context()?;
        let name = globals.cluster(&context, self.cluster.as_deref()).await?;
        let options = update::Options { launch_now: self.launch_now };
        if self.yes {
            let request = self.access.request();
            if let Some(user) = self.access.user.as_deref() {
                let file = globals::kubeconfig_file(None)?;
                file.require_user(user)?;
                apply(&context, &name, options, None).await?;
                return export_kubeconfig::export(&context, &name, &request, Some(user), &file).await;
            }
            let wanted = self.create_kube_config || request.admin.is_some();
            return apply(&context, &name, options, wanted.then_some(request)).await;
        }
        let update = update::preview(&context, &name, options).await?;
        ui::diagnostics::show(&update.diagnostics);
        ui::print(ui::update::preview(&update) + &ui::update::leftovers(&update))?;
        ui::line(if update.is_empty() { ui::update::NO_CHANGES } else { "Must specify --yes to apply changes" })
    }
}

/// Applies an update, then adds the cluster to the kubeconfig if that is asked for.
pub async fn apply(
    context: &Context,
    name: &str,
    options: update::Options,
    export: Option<kubeconfig::Request>,
) -> Result<(), CliError> {
    let update = update::apply(context, name, options, |update| ui::diagnostics::show(&update.diagnostics)).await?;
    ui::print(ui::update::leftovers(&update))?;
    if update.is_empty() {
        ui::line(ui::update::NO_CHANGES)?;
    } else {
        ui::line(format_args!("Cluster changes have been applied to {name}"))?;
    }
    if let Some(request) = export {
        export_kubeconfig::export(context, name, &request, None, &globals::kubeconfig_file(None)?).await?;
    }
    if !update.is_empty() {
        ui::say(format_args!("To wait until it is ready, run: kedger validate cluster {name} --wait 10m"));
    }
    Ok(())
}
