//! `kedger apply`.

use std::time::Duration;

use kedger_ops::reconcile::Intent;
use kedger_ops::{catalog, validate};

use crate::commands::reconcile_cluster::{self, Reconciling};
use crate::error::{CliError, Outcome};
use crate::files::Manifests;
use crate::globals::Globals;
use crate::ui;
use crate::ui::roll_watcher::RollWatcher;

const VALIDATION_INTERVAL: Duration = Duration::from_millis(500);

/// Preview, or with --yes store, update, roll and validate, a cluster from its manifest; exits with 2 if it ends unhealthy
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger apply -f cluster.yaml --yes")]
pub struct Args {
    #[command(flatten)]
    manifests: Manifests,
    #[command(flatten)]
    reconciling: Reconciling,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<Outcome, CliError> {
        let objects = self.manifests.objects()?;
        globals.refuse_other_clusters(&objects)?;
        let (context, named) = (globals.context()?, globals.named_cluster(None)?);
        let intent = Intent::of(&context, objects, named.as_deref(), self.manifests.cloud).await?;
        let (name, yes, format) = (intent.name(), self.reconciling.yes, self.reconciling.output);
        let options = self.reconciling.options(name)?;
        if !yes {
            return reconcile_cluster::preview(&context, &intent, &options, format).await.map(|()| Outcome::Done);
        }
        let watcher = RollWatcher::new(&context, format, &options.roll)?;
        watcher.conclude(reconcile_cluster::carry_out(&context, &intent, &options, &watcher).await.map(|it| it.1))?;
        let validation = validate::Options {
            wait: Some(options.roll.patience()),
            count: options.roll.validate_count,
            interval: VALIDATION_INTERVAL,
            max_unready_nodes: 0,
            api_server: options.roll.api_server,
        };
        let verdict = validate::validate(&context, &catalog::load(&context.store, name).await?, &validation).await?;
        watcher.validated(name, &verdict)?;
        if verdict.failures.is_empty() {
            ui::say(format_args!("To reach it, run: kedger export kubeconfig {name} --admin"));
        }
        Ok(if verdict.failures.is_empty() { Outcome::Done } else { Outcome::No })
    }
}
