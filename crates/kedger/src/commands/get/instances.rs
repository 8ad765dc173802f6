//! `kedger get instances`.

use kedger_ops::instances::{self, Row};
use serde_json::{Value, json};

use crate::commands::api_address::ApiAddress;
use crate::error::CliError;
use crate::globals::Globals;
use crate::ui::format::Format;
use crate::ui::table::cell;
use crate::ui::{self, table};

/// Show a cluster's machines, and whether each is up to date
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kedger get instances dev.k8s.local -o json")]
pub struct Args {
    /// The cluster's name
    cluster: Option<String>,
    #[command(flatten)]
    api: ApiAddress,
}

impl Args {
    pub async fn run(self, globals: &Globals, format: Format) -> Result<(), CliError> {
        let context = globals.context()?;
        let name = globals.cluster(&context, self.cluster.as_deref()).await?;
        let listing = instances::list(&context, &name, self.api.resolve(&name, None)?).await?;
        if let Some(error) = &listing.api_error {
            ui::say(format_args!("warning: Node names are left out: {error}"));
        }
        let header = [
            "ID",
            "NODE-NAME",
            "STATUS",
            "ROLES",
            "STATE",
            "INTERNAL-IP",
            "EXTERNAL-IP",
            "INSTANCE-GROUP",
            "MACHINE-TYPE",
        ];
        format.print(&listing.rows.iter().map(data).collect(), || table::render(header, listing.rows.iter().map(cells)))
    }
}

fn status(row: &Row) -> &'static str {
    if row.needs_update { "NeedsUpdate" } else { "UpToDate" }
}

fn cells(row: &Row) -> [String; 9] {
    let instance = &row.instance;
    [
        instance.id.clone(),
        cell(row.has_node.then_some(&instance.id)),
        status(row).to_owned(),
        instance.role.to_string(),
        "running".to_owned(),
        instance.address.to_string(),
        cell(None::<&str>),
        instance.group.clone(),
        cell(instance.machine_type.as_ref()),
    ]
}

/// kOps' field names, then kedger's own.
fn data(row: &Row) -> Value {
    let instance = &row.instance;
    json!({
        "id": instance.id,
        "nodeName": if row.has_node { &*instance.id } else { "" },
        "status": status(row),
        "roles": [instance.role],
        "state": "running",
        "internalIP": instance.address,
        "externalIP": "",
        "instanceGroup": instance.group,
        "machineType": instance.machine_type.as_deref().unwrap_or_default(),
        "zone": instance.zone,
        "revision": instance.revision,
    })
}
