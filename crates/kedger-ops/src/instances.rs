//! Lists a cluster's machines.

use kedger_cloud::Instance;
use kedger_state::{Groups, Pins};

use crate::staleness::Stale;
use crate::{Context, Error, catalog, kubeconfig};

/// One machine.
#[derive(Debug, Clone)]
pub struct Row {
    pub instance: Instance,
    /// Whether it has registered a Node, which has its id as its name.
    pub has_node: bool,
    /// Whether it was built from another revision than its group's wanted one, or is of a retired type.
    pub needs_update: bool,
}

/// The machines, and why their Nodes are unknown if the API did not answer.
#[derive(Debug, Default)]
pub struct Listing {
    pub rows: Vec<Row>,
    pub api_error: Option<Error>,
}

/// Lists the machines by group. It works while the API is down.
pub async fn list(context: &Context, name: &str, api_server: Option<String>) -> Result<Listing, Error> {
    let store = catalog::cluster_store(&context.store, name)?;
    let record = catalog::record(&store).await?;
    let Some(provider) = context.existing_provider(&store, &record)? else {
        return Ok(Listing::default());
    };
    let world = provider.observe_machines().await?;
    let groups: Groups = store.get().await?.unwrap_or_default();
    let nodes = async {
        Ok::<_, Error>(
            kedger_cluster::health::observe_nodes(&kubeconfig::client(&store, &world, api_server).await?).await?,
        )
    }
    .await;
    let row = |instance: Instance| Row {
        has_node: nodes.as_ref().is_ok_and(|nodes| nodes.contains_key(&instance.id)),
        needs_update: Stale::as_applied(&instance, &groups, &world).is_some(),
        instance,
    };
    let mut rows: Vec<Row> = world.instances.iter().cloned().map(row).collect();
    rows.sort_by(|a, b| (&a.instance.group, &a.instance.id).cmp(&(&b.instance.group, &b.instance.id)));
    Ok(Listing { rows, api_error: nodes.err() })
}

/// The kedger release that the cluster's machines run, once it has been applied.
pub async fn agent_version(context: &Context, name: &str) -> Result<Option<String>, Error> {
    let store = catalog::own_store(&context.store, name).await?;
    let pins: Pins = store.get().await?.unwrap_or_default();
    Ok(pins.agents.into_values().next().map(|agent| agent.version))
}
