//! Stores new objects. It calls no cloud.

use futures::future::try_join_all;
use jiff::Timestamp;
use kedger_spec::{Cloud, Diagnostics, Kind, Manifest, Object};
use kedger_state::{ClusterRecord, ClusterStore};
use kedger_store::Expect;

use crate::catalog::{self, Stored};
use crate::context::exclusively;
use crate::{Context, Error};

/// Checked objects of one cluster, ready to be stored.
pub struct Creation {
    /// The cluster as it will be.
    pub stored: Stored,
    pub objects: Vec<Object>,
    /// What the user should know, and what stands in the way of running the cluster.
    pub diagnostics: Diagnostics,
}

/// How objects are created.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options<'a> {
    /// The cluster of objects that name none.
    pub cluster: Option<&'a str>,
    /// Runs a new cluster here, whatever its manifest says.
    pub run_on: Option<Cloud>,
    /// Accepts a cluster that is stored with this same manifest and was never applied in full,
    /// so that a `create cluster --yes` that was killed can be run again.
    pub resume: bool,
}

/// Checks every object of every cluster, and stores nothing.
pub async fn prepare(context: &Context, objects: Vec<Object>, options: Options<'_>) -> Result<Vec<Creation>, Error> {
    let mut creations = Vec::new();
    for (name, objects) in catalog::by_cluster(objects, options.cluster)? {
        let store = catalog::cluster_store(&context.store, &name)?;
        catalog::refuse_twins(&store, &objects)?;
        let mut stored = match objects.iter().find(|object| *object.kind() == Kind::Cluster) {
            Some(cluster) => new_cluster(store, cluster, &objects, options).await?,
            None => existing_cluster(context, &name, &objects, options).await?,
        };
        for object in &objects {
            catalog::merge(&stored.store, &mut stored.manifest, object)?;
        }
        let diagnostics = stored.resolve().diagnostics;
        if diagnostics.has_errors() {
            return Err(diagnostics.into());
        }
        creations.push(Creation { stored, objects, diagnostics });
    }
    Ok(creations)
}

async fn new_cluster(
    store: ClusterStore,
    cluster: &Object,
    objects: &[Object],
    options: Options<'_>,
) -> Result<Stored, Error> {
    let manifest = Manifest { cluster: cluster.clone(), groups: Vec::new(), others: Vec::new() };
    if let Some(record) = catalog::find_record(&store).await? {
        catalog::refuse_if_deleting(&store, &record)?;
        if store.store().exists(&store.config_key()?).await? {
            if options.resume && !record.applied && are_stored(&store, objects).await? {
                return Ok(Stored { store, record, manifest });
            }
            return Err(already_exists(cluster));
        }
        refuse_if_built(&store, &record)?;
    }
    let record = ClusterRecord {
        id: hex::encode(rand::random::<[u8; 8]>()),
        created_at: Timestamp::now(),
        run_on: options.run_on.filter(|cloud| Some(cloud.as_str()) != manifest.cloud_provider()),
        built_on: None,
        local_dir: None,
        genesis_issued: false,
        applied: false,
        deleting: false,
        failed_update: None,
    };
    Ok(Stored { store, record, manifest })
}

/// A new id would orphan the machines of a cluster whose manifest was removed by hand.
fn refuse_if_built(store: &ClusterStore, record: &ClusterRecord) -> Result<(), Error> {
    if record.built_on.is_none() {
        return Ok(());
    }
    let name = store.name();
    Err(Error::refused(
        format!("the cluster {name} has resources, but its manifest is missing from the store"),
        format!(
            "put the manifest back at {}, or run `kedger delete cluster {name} --yes`",
            store.store().place(&store.config_key()?)
        ),
    ))
}

async fn existing_cluster(
    context: &Context,
    name: &str,
    objects: &[Object],
    options: Options<'_>,
) -> Result<Stored, Error> {
    let stored = catalog::load(&context.store, name).await?;
    catalog::refuse_if_deleting(&stored.store, &stored.record)?;
    if let Some(cloud) = options.run_on.filter(|cloud| cloud.as_str() != stored.cloud()) {
        let message =
            format!("the cluster {name} runs on {}, so its groups cannot run on {}", stored.cloud(), cloud.as_str());
        return Err(Error::refused(message, "leave out --cloud"));
    }
    for object in objects {
        if context.store.exists(&catalog::key_of(&stored.store, object)?).await? {
            return Err(already_exists(object));
        }
    }
    Ok(stored)
}

async fn are_stored(store: &ClusterStore, objects: &[Object]) -> Result<bool, Error> {
    for object in objects {
        let found = store.store().get(&catalog::key_of(store, object)?).await?;
        if found.is_none_or(|found| found.value != object.text().as_bytes()) {
            return Ok(false);
        }
    }
    Ok(true)
}

fn already_exists(object: &Object) -> Error {
    Error::refused(
        format!("{} {:?} already exists", object.kind(), object.name()),
        "`kedger replace -f` changes it, and `kedger update cluster --yes --admin` applies it and exports a kubeconfig",
    )
}

impl Creation {
    /// Refuses a cluster that could not be applied right away, while nothing is stored yet.
    pub async fn preflight(&self, context: &Context) -> Result<(), Error> {
        crate::update::preflight(context, self.stored.clone()).await
    }

    /// Stores the objects. A new cluster exists only once its Cluster object, the last, is written.
    pub async fn store(&self) -> Result<(), Error> {
        let Stored { store, record, .. } = &self.stored;
        let (cluster, rest): (Vec<_>, Vec<_>) = self.objects.iter().partition(|object| *object.kind() == Kind::Cluster);
        exclusively(store, "create", async |_| {
            if let Some(cluster) = cluster.first() {
                if store.store().exists(&store.config_key()?).await? {
                    let is_resumed = catalog::record(store).await?.id == record.id;
                    return if is_resumed { Ok(()) } else { Err(already_exists(cluster)) };
                }
                // Whatever is here was left by a `create` that was killed.
                store.store().delete_tree(&store.groups_key()?).await?;
                store.store().delete_tree(&store.others_key()?).await?;
                store.set(record).await?;
            }
            for batch in [rest, cluster] {
                try_join_all(batch.into_iter().map(|object| catalog::put(store, object, Expect::Absent))).await?;
            }
            Ok(())
        })
        .await
    }
}
