//! Deletes a part of a cluster: an instance group, or another stored object.

use std::time::Duration;

use kedger_cloud::{Plan, Provider, World};
use kedger_cluster::drain::{delete_nodes, drain};
use kedger_cluster::health::observe_nodes;
use kedger_revision::GROUP_LABEL;
use kedger_spec::Object;
use kedger_state::Groups;
use kedger_store::Lease;

use crate::catalog::{self, Stored};
use crate::context::exclusively;
use crate::{Context, Error, edit, kubeconfig};

/// The ids of the machines that deleting a group would terminate, unless it may not be deleted.
pub async fn preview_group(context: &Context, cluster: &str, group: &str) -> Result<Vec<String>, Error> {
    let stored = catalog::load(&context.store, cluster).await?;
    let found = observe(context, &stored, group).await?;
    Ok(found.map(|(_, world)| machines(&world, group)).unwrap_or_default())
}

/// Drains a group's Nodes, then deletes its machines, its Nodes and its manifest, in that order.
pub async fn group(context: &Context, cluster: &str, group: &str, drain_timeout: Duration) -> Result<(), Error> {
    let store = catalog::cluster_store(&context.store, cluster)?;
    catalog::record(&store).await?;
    exclusively(&store, "delete instancegroup", async |lease| {
        let stored = catalog::load(&context.store, cluster).await?;
        if let Some((provider, world)) = observe(context, &stored, group).await? {
            retire(context, &stored, &*provider, &world, group, drain_timeout, lease).await?;
        }
        let forget = |groups: Option<Groups>| {
            let mut groups = groups?;
            groups.groups.remove(group).map(|_| groups)
        };
        store.modify(forget).await?;
        Ok(context.store.delete(&store.groups_key()?.join(group)?, None).await?)
    })
    .await
}

/// Refuses a group that must stay, and looks at the provider if the cluster was ever applied.
async fn observe(context: &Context, stored: &Stored, group: &str) -> Result<Option<(Box<dyn Provider>, World)>, Error> {
    catalog::refuse_if_deleting(&stored.store, &stored.record)?;
    edit::object(stored, Some(group))?;
    let mut control_plane = stored.manifest.group_summaries();
    control_plane.retain(|summary| summary.role == "ControlPlane");
    if matches!(&control_plane[..], [only] if only.name == group) {
        let message = format!("{group} is the only control-plane group, and the cluster cannot run without it");
        return Err(Error::refused(message, "`kedger delete cluster` deletes the whole cluster"));
    }
    if stored.record.built_on.is_none() && stored.manifest.has_etcd_member_in(group) {
        let message = format!("spec.etcdClusters has members in {group}, so the cluster could not run without it");
        return Err(Error::refused(message, "first remove those members, with `kedger edit cluster`"));
    }
    let Some(provider) = context.existing_provider(&stored.store, &stored.record)? else { return Ok(None) };
    let world = provider.observe().await?;
    if world.volumes.iter().any(|volume| volume.role.group == group) {
        let message = format!("{group} holds members of etcd, and removing those is not supported yet");
        return Err(Error::refused(message, "keep the group, or make a new cluster"));
    }
    Ok(Some((provider, world)))
}

fn machines(world: &World, group: &str) -> Vec<String> {
    world.instances.iter().filter(|it| it.group == group).map(|it| it.id.clone()).collect()
}

async fn retire(
    context: &Context,
    stored: &Stored,
    provider: &dyn Provider,
    world: &World,
    group: &str,
    drain_timeout: Duration,
    lease: &Lease,
) -> Result<(), Error> {
    let keys = provider.resources_of(group);
    let doomed: Vec<_> = world.resources.iter().filter(|it| keys.contains(&it.resource.key)).cloned().collect();
    let mut nodes = machines(world, group);
    let connect = async {
        let client = kubeconfig::client(&stored.store, world, None).await?;
        Ok::<_, Error>((observe_nodes(&client).await?, client))
    };
    let (registered, client) = match connect.await {
        Ok(found) => found,
        // Without machines there is nothing to drain, so the API is not needed.
        Err(_) if nodes.is_empty() => return context.execute(&Plan::teardown(&doomed)?, provider).await,
        Err(error) => {
            let message = format!("the machines of {group} cannot be drained, so they were not deleted: {error}");
            return Err(Error::refused(message, "`kedger validate cluster` says what is wrong with the API"));
        }
    };
    let task = format!("drain the Nodes of {group}");
    let drained = drain(&client, &nodes, drain_timeout, |reason| context.progress.waiting(&task, reason));
    let help = "no machine was deleted, and the Nodes take pods again; make room elsewhere, or relax the budget";
    context.task(&task, async { drained.await.map_err(|error| Error::refused(error.to_string(), help)) }).await?;

    lease.check().await?;
    context.execute(&Plan::teardown(&doomed)?, provider).await?;
    // Also the Nodes that an earlier run left when it was killed here.
    let is_live = |name: &String| world.instances.iter().any(|it| it.id == *name);
    let left = registered
        .into_iter()
        .filter(|(name, node)| !is_live(name) && node.labels.get(GROUP_LABEL).is_some_and(|it| it == group));
    nodes.extend(left.map(|(name, _)| name));
    Ok(delete_nodes(&client, &nodes).await?)
}

/// Deletes an object that is neither a cluster nor a group, or with `really` false only looks for it.
pub async fn other(context: &Context, cluster: &str, object: &Object, really: bool) -> Result<(), Error> {
    let store = catalog::cluster_store(&context.store, cluster)?;
    catalog::record(&store).await?;
    let key = catalog::key_of(&store, object)?;
    if !context.store.exists(&key).await? {
        let message = format!("{} {:?} not found in the cluster {cluster}", object.kind(), object.name());
        return Err(Error::refused(message, "`kedger get all -o yaml` shows what is stored"));
    }
    if really {
        exclusively(&store, "delete", async |_| Ok(context.store.delete(&key, None).await?)).await?;
    }
    Ok(())
}
