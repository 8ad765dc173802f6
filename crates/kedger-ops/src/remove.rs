//! Deletes a part of a cluster: an instance group, or another stored object.

use kedger_cloud::{Provider, World};
use kedger_rollout::gate::Dangers;
use kedger_spec::Object;
use kedger_state::{ClusterStore, Groups};

use crate::catalog::{self, Stored};
use crate::context::exclusively;
use crate::fence::Fence;
use crate::retire::{Manner, Retirement};
use crate::{Context, Error, edit};

/// The ids of the machines that deleting a group would terminate, unless it may not be deleted.
pub async fn preview_group(context: &Context, cluster: &str, group: &str) -> Result<Vec<String>, Error> {
    let stored = catalog::load(&context.store, cluster).await?;
    let found = observe(context, &stored, group).await?;
    Ok(found.map(|(_, world)| machines(&world, group)).unwrap_or_default())
}

/// Drains a group's Nodes, then deletes its machines, its Nodes and its manifest, in that order.
/// Returns what an override has risked.
pub async fn group(context: &Context, cluster: &str, group: &str, manner: &Manner) -> Result<Option<Dangers>, Error> {
    let store = catalog::own_store(&context.store, cluster).await?;
    exclusively(&store, "delete instancegroup", async |lease| {
        let fence = Fence::take(context, &store, lease).await?;
        let (stored, mut risks) = (catalog::load(&context.store, cluster).await?, None);
        if let Some((provider, world)) = observe(context, &stored, group).await? {
            let (keys, retirement) =
                (provider.resources_of(group), Retirement::new(&fence, &world, manner, |it| it.group == group));
            let doomed = Vec::from_iter(world.resources.iter().filter(|it| keys.contains(&it.resource.key)).cloned());
            let (permit, risked) = retirement.prepare().await?;
            fence.tear_down(&*provider, &doomed, &permit).await?;
            retirement.forget_nodes().await;
            risks = risked;
        }
        lease.check().await?;
        forget_group(&store, group).await?;
        context.store.delete(&store.groups_key()?.join(group)?, None).await?;
        Ok(risks)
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
    if stored.manifest.has_etcd_member_in(group) {
        let message = format!("spec.etcdClusters has members in {group}, so the cluster could not run without it");
        return Err(Error::refused(
            message,
            "first remove those members, with `kedger edit cluster`, and update the cluster",
        ));
    }
    let Some(provider) = context.existing_provider(&stored.store, &stored.record)? else { return Ok(None) };
    let world = provider.observe().await?;
    if world.volumes.iter().any(|volume| volume.role.group == group) {
        let message = format!("{group} still holds members of etcd");
        return Err(Error::refused(message, "first run `kedger update cluster --yes`, which removes them"));
    }
    Ok(Some((provider, world)))
}

fn machines(world: &World, group: &str) -> Vec<String> {
    world.instances.iter().filter(|it| it.group == group).map(|it| it.id.clone()).collect()
}

/// Drops a group from the record of what each launches.
pub(crate) async fn forget_group(store: &ClusterStore, group: &str) -> Result<(), Error> {
    let forget = |groups: Option<Groups>| {
        let mut groups = groups?;
        groups.groups.remove(group).map(|_| groups)
    };
    Ok(store.modify(forget).await.map(drop)?)
}

/// Deletes an object that is neither a cluster nor a group, or with `really` false only looks for it.
pub async fn other(context: &Context, cluster: &str, object: &Object, really: bool) -> Result<(), Error> {
    let store = catalog::own_store(&context.store, cluster).await?;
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
