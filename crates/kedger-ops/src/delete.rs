//! Deletes a cluster. It reads no manifest, so that a broken one never keeps machines alive.

use std::time::Duration;

use kedger_cloud::Plan;
use kedger_state::{ClusterRecord, ClusterStore, Folder, Trust};
use kedger_store::Lease;
use tokio::time::Instant;

use crate::kubeconfig::KubeconfigFile;
use crate::{Context, Error, catalog};

/// What `delete` would remove from the provider.
pub async fn preview(context: &Context, name: &str) -> Result<Plan, Error> {
    let store = catalog::cluster_store(&context.store, name)?;
    let Some(record) = find(&store).await? else {
        return Ok(Plan::default());
    };
    let Some(provider) = context.existing_provider(&store, &record)? else {
        return Ok(Plan::default());
    };
    Ok(Plan::teardown(&provider.observe().await?.resources)?)
}

/// The cluster's record, or none if only the lease of a killed command is left.
async fn find(store: &ClusterStore) -> Result<Option<ClusterRecord>, Error> {
    let record = catalog::find_record(store).await?;
    if record.is_none() && !store.store().exists(&store.lease_key()?).await? {
        return Err(catalog::not_found(store).await);
    }
    Ok(record)
}

/// What a deletion left alone.
#[derive(Debug, Default)]
pub struct Deleted {
    /// Why the kubeconfig still has the cluster's entries.
    pub kubeconfig_error: Option<Error>,
}

/// How to delete. By default, resources that outlast their deletion are an error at once.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Deletes only the stored state, and so refuses a cluster that has resources.
    pub unregister: bool,
    /// How long to keep deleting resources that are still there.
    pub wait: Duration,
    /// The time between two rounds.
    pub interval: Duration,
    /// How many rounds in a row may remove nothing, or 0 for any number.
    pub idle_rounds: u32,
}

/// Refuses to forget a cluster that has resources: its record is the only proof of whose they are.
pub async fn check_unregistering(context: &Context, name: &str) -> Result<(), Error> {
    match preview(context, name).await?.steps.len() {
        0 => Ok(()),
        count => Err(Error::refused(
            format!("--unregister would leave {count} resources of {name} that nothing could delete afterwards"),
            "leave out --unregister to delete them too",
        )),
    }
}

/// Deletes the resources, the kubeconfig's entries and the stored state, in that order.
pub async fn delete(
    context: &Context,
    name: &str,
    kubeconfig: Option<&KubeconfigFile>,
    options: Options,
) -> Result<Deleted, Error> {
    let store = catalog::cluster_store(&context.store, name)?;
    find(&store).await?;
    let lease = Lease::acquire(store.store(), store.lease_key()?, "delete cluster").await?;
    if let Err(error) = delete_resources(context, &store, &lease, options).await {
        let _ = lease.release().await;
        return Err(error);
    }
    let mut deleted = Deleted::default();
    if let (Some(file), Ok(Some(trust))) = (kubeconfig, store.get::<Trust>().await) {
        deleted.kubeconfig_error = file.remove(name, &trust.ca_certificate).err();
    }
    context.task("delete the stored state", delete_state(&store, lease)).await?;
    Ok(deleted)
}

async fn delete_resources(
    context: &Context,
    store: &ClusterStore,
    lease: &Lease,
    options: Options,
) -> Result<(), Error> {
    if options.unregister {
        check_unregistering(context, store.name()).await?;
    }
    let mark = |record: Option<ClusterRecord>| Some(ClusterRecord { deleting: true, ..record? });
    let Some(record) = store.modify(mark).await? else {
        return Ok(());
    };
    let Some(provider) = context.existing_provider(store, &record)? else {
        return Ok(());
    };
    let (started, mut idle_rounds) = (Instant::now(), 0);
    loop {
        let before = provider.observe().await?.resources;
        lease.check().await?;
        context.execute(&Plan::teardown(&before)?, &*provider).await?;

        // The record holds the id that proves ownership, so it stays while anything carries that id.
        let left = provider.observe().await?.resources;
        if left.is_empty() {
            return Ok(());
        }
        idle_rounds = if left.len() < before.len() { 0 } else { idle_rounds + 1 };
        let time_left = options.wait.saturating_sub(started.elapsed());
        if time_left.is_zero() || (1..=idle_rounds).contains(&options.idle_rounds) {
            let left: Vec<String> = left.iter().map(|it| it.resource.key.to_string()).collect();
            return Err(Error::refused(format!("these are still there: {}", left.join(", ")), "run the command again"));
        }
        tokio::time::sleep(options.interval.min(time_left)).await;
    }
}

/// The record goes after the manifest, which without it would look like one of kOps'.
async fn delete_state(cluster: &ClusterStore, lease: Lease) -> Result<(), Error> {
    let store = cluster.store();
    for folder in Folder::NESTED {
        store.delete_tree(&cluster.folder(folder)?).await?;
    }
    store.delete_tree(&cluster.groups_key()?).await?;
    store.delete_tree(&cluster.others_key()?).await?;
    store.delete(&cluster.config_key()?, None).await?;
    let last = [cluster.key_of::<ClusterRecord>()?, cluster.lease_key()?];
    let own = store.list(&cluster.folder(Folder::Root)?).await?;
    for key in own.iter().filter(|key| !last.contains(key)).chain(&last) {
        store.delete(key, None).await?;
    }
    lease.abandon();
    store.delete_tree(&cluster.folder(Folder::Root)?).await?;
    // Files that someone else put beside ours stay, and so does their folder.
    if store.list(cluster.root()).await?.is_empty() {
        store.delete_tree(cluster.root()).await?;
    }
    Ok(())
}
