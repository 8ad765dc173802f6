//! Deletes a cluster. It reads no manifest, so that a broken one never keeps machines alive.

use kedger_cloud::Plan;
use kedger_state::{ClusterRecord, ClusterStore, Folder, Trust};
use kedger_store::Lease;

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

/// Deletes the resources, the kubeconfig's entries and the stored state, in that order.
pub async fn delete(context: &Context, name: &str, kubeconfig: Option<&KubeconfigFile>) -> Result<Deleted, Error> {
    let store = catalog::cluster_store(&context.store, name)?;
    find(&store).await?;
    let lease = Lease::acquire(store.store(), store.lease_key()?, "delete cluster").await?;
    if let Err(error) = delete_resources(context, &store, &lease).await {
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

async fn delete_resources(context: &Context, store: &ClusterStore, lease: &Lease) -> Result<(), Error> {
    let mark = |record: Option<ClusterRecord>| Some(ClusterRecord { deleting: true, ..record? });
    let Some(record) = store.modify(mark).await? else {
        return Ok(());
    };
    let Some(provider) = context.existing_provider(store, &record)? else {
        return Ok(());
    };
    let plan = Plan::teardown(&provider.observe().await?.resources)?;
    lease.check().await?;
    context.execute(&plan, &*provider).await?;

    // The record holds the id that proves ownership, so it stays while anything carries that id.
    let left: Vec<String> = provider.observe().await?.resources.iter().map(|it| it.resource.key.to_string()).collect();
    if left.is_empty() {
        return Ok(());
    }
    Err(Error::refused(format!("these are still there: {}", left.join(", ")), "run the command again"))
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
