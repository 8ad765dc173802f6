//! `kedger create cluster`.

use kedger_assets::{Arch, Sources};
use kedger_ops::{create, kubeconfig, update};
use kedger_spec::{Cloud, Input, Kind, LocalTemplate, Manifest, NEWEST_KUBERNETES, Object, Version};

use crate::commands::{export_kubeconfig, update_cluster};
use crate::error::CliError;
use crate::files::{self, Validate};
use crate::globals::{self, Globals};
use crate::ui::format::Format;
use crate::{clouds, ui};

/// Store a new cluster's manifest and, with --yes, build the cluster
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger create cluster dev.k8s.local --cloud local --node-count 2 --yes")]
pub struct Args {
    /// The cluster's name
    cluster: Option<String>,
    /// Where the machines run: local or aws
    #[arg(long, value_parser = clouds::parse)]
    cloud: Option<Cloud>,
    /// How many workers
    #[arg(long, value_name = "N", default_value_t = 2)]
    node_count: u32,
    /// How many control-plane machines: an odd number
    #[arg(long, alias = "master-count", value_name = "N", default_value_t = 1, value_parser = clap::value_parser!(u32).range(1..=25))]
    control_plane_count: u32,
    /// The Kubernetes release; by default the newest at hand
    #[arg(long, value_name = "VERSION")]
    kubernetes_version: Option<Version>,
    /// Print the manifest and store nothing
    #[arg(long, conflicts_with = "yes")]
    dry_run: bool,
    /// The form of the manifest that --dry-run prints: yaml or json
    #[arg(short, long, value_enum, requires = "dry_run", hide_possible_values = true)]
    output: Option<Format>,
    /// Build the cluster at once
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    pub async fn run(self, globals: &Globals) -> Result<(), CliError> {
        let name = globals.required_cluster(self.cluster.as_deref())?;
        match self.cloud {
            Some(Cloud::Local) => {}
            Some(Cloud::Aws) => return Err(clouds::no_aws().into()),
            None => {
                return Err(CliError::new("no cloud is named", "pass --cloud local to run the cluster on this host"));
            }
        }
        let template = LocalTemplate {
            name: name.clone(),
            kubernetes: self.kubernetes_version.map_or_else(newest_at_hand, Ok)?,
            control_plane_count: self.control_plane_count,
            node_count: self.node_count,
        };
        let input =
            Input { name: "<the manifest made from the flags>".to_owned(), bytes: template.to_yaml().into_bytes() };
        let objects = files::objects(&[input], Validate::Strict)?;
        refuse_if_blocked(&objects)?;
        if self.dry_run {
            let format = self.output.filter(|format| *format == Format::Json).unwrap_or(Format::Yaml);
            return format.print_objects(&Vec::from_iter(&objects), false, String::new);
        }

        let context = globals.context()?;
        for creation in
            create::prepare(&context, objects, create::Options { resume: self.yes, ..Default::default() }).await?
        {
            if !self.yes {
                creation.store().await?;
                return super::report("Created", &name, &creation.objects, &creation.diagnostics);
            }
            creation.preflight(&context).await?;
            creation.store().await?;
        }
        let request = kubeconfig::Request { admin: Some(export_kubeconfig::ADMIN_LIFETIME), api_server: None };
        update_cluster::apply(&context, &name, update::Options::default(), Some(request)).await
    }
}

/// A manifest that kedger writes itself must be one that it can run.
fn refuse_if_blocked(objects: &[Object]) -> Result<(), CliError> {
    let (clusters, groups): (Vec<_>, Vec<_>) =
        objects.iter().cloned().partition(|object| *object.kind() == Kind::Cluster);
    for cluster in clusters {
        let manifest = Manifest { cluster, groups: groups.clone(), others: Vec::new() };
        let diagnostics = kedger_spec::resolve(&manifest, None).diagnostics;
        if diagnostics.blocks() {
            return Err(diagnostics.into());
        }
    }
    Ok(())
}

fn newest_at_hand() -> Result<Version, CliError> {
    let (Some(folder), Some(architecture)) = (globals::assets_folder(), Arch::host()) else {
        return Ok(NEWEST_KUBERNETES);
    };
    let newest = Sources::new(Some(folder.clone()), None)?.kubernetes_versions(architecture)?.pop();
    newest.ok_or_else(|| {
        let message = format!(
            "the asset folder {} holds no Kubernetes release for {architecture}",
            ui::one_line(&folder.to_string_lossy())
        );
        CliError::new(message, "fill it, or unset KEDGER_ASSETS to download the official releases")
    })
}
