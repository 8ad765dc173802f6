//! `kedger create`.

mod backup;
mod cluster;
mod cluster_flags;
mod group;
mod secret;
mod ssh_public_key;

use kedger_ops::create::{self, Options};
use kedger_spec::Object;

use crate::error::CliError;
use crate::files::Manifests;
use crate::globals::Globals;
use crate::ui;

/// Store a cluster or its groups, from a manifest or from flags
#[derive(clap::Args)]
#[command(
    arg_required_else_help = true,
    subcommand_negates_reqs = true,
    after_help = "Example:\n  kedger create -f cluster.yaml --cloud local"
)]
pub struct Args {
    #[command(subcommand)]
    command: Option<Command>,
    #[command(flatten)]
    manifests: Manifests,
}

#[derive(clap::Subcommand)]
enum Command {
    #[command(visible_aliases = ["instancegroups", "ig"])]
    Instancegroup(group::Args),
    Backup(backup::Args),
    Cluster(cluster::Args),
    Secret(secret::Args),
    Sshpublickey(ssh_public_key::Args),
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        match self.command {
            Some(_) if !self.manifests.filename.is_empty() || self.manifests.cloud.is_some() => Err(CliError::new(
                "-f and --cloud cannot stand before a subcommand of create",
                "use either `create -f FILE` or the subcommand",
            )),
            Some(Command::Backup(args)) => args.run(globals).await,
            Some(Command::Cluster(args)) => args.run(globals).await,
            Some(Command::Secret(args)) => args.run(globals).await,
            Some(Command::Sshpublickey(args)) => args.run(globals).await,
            Some(Command::Instancegroup(args)) => args.run(globals).await,
            None => self.create_from_files(globals).await,
        }
    }

    async fn create_from_files(self, globals: &Globals) -> Result<(), CliError> {
        let objects = self.manifests.objects()?;
        globals.refuse_other_clusters(&objects)?;
        let (context, cluster) = (globals.context()?, globals.named_cluster(None)?);
        let options = Options { cluster: cluster.as_deref(), run_on: self.manifests.cloud, resume: false };
        for creation in create::prepare(&context, objects, options).await? {
            creation.store().await?;
            report("Created", creation.stored.store.name(), &creation.objects, &creation.diagnostics)?;
        }
        Ok(())
    }
}

/// Says which objects were stored, what the user should know of them, and what comes next.
pub fn report(
    verb: &str,
    cluster: &str,
    objects: &[Object],
    diagnostics: &kedger_spec::Diagnostics,
) -> Result<(), CliError> {
    ui::diagnostics::show(diagnostics);
    for object in objects {
        ui::line(format_args!("{verb} {}/{}", object.kind().as_str().to_lowercase(), ui::one_line(object.name())))?;
    }
    if diagnostics.blocks() {
        ui::say(format_args!(
            "\n{cluster} is stored, but `update` will refuse it until what is marked \"cannot run\" is mended."
        ));
    } else {
        ui::say(format_args!("\nTo deploy these resources, run: kedger update cluster --name {cluster} --yes --admin"));
    }
    Ok(())
}
