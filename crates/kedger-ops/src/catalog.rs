//! The manifests that the store holds.

use futures::future::try_join_all;
use kedger_assets::Digest;
use kedger_spec::{Diagnostics, Input, Kind, Manifest, Object, Resolution, UnknownFields};
use kedger_state::{ClusterRecord, ClusterStore};
use kedger_store::{Access, Expect, Key, Store};

use crate::Error;

/// One cluster as the store has it.
#[derive(Clone)]
pub struct Stored {
    pub store: ClusterStore,
    pub record: ClusterRecord,
    pub manifest: Manifest,
}

impl Stored {
    /// The manifest with its defaults, for the provider that it runs on.
    pub fn resolve(&self) -> Resolution {
        kedger_spec::resolve(&self.manifest, self.record.run_on)
    }

    /// Warnings about fields that were stored under `--validate=warn`, and that nothing acts on.
    pub fn unknown_fields(&self) -> Diagnostics {
        let Manifest { cluster, groups, others } = &self.manifest;
        let input = |object: &Object| {
            let name = key_of(&self.store, object).map(|key| self.store.store().place(&key)).unwrap_or_default();
            Input { name, bytes: object.text().into() }
        };
        let inputs: Vec<Input> = [cluster].into_iter().chain(groups).chain(others).map(input).collect();
        let mut found = kedger_spec::read(&inputs, UnknownFields::Warn).diagnostics;
        found.0.retain(|found| found.code == "unknown-field");
        found
    }

    /// The provider that it runs on, which for a rehearsal is not the manifest's.
    pub fn cloud(&self) -> &str {
        self.record.run_on.map(|cloud| cloud.as_str()).or(self.manifest.cloud_provider()).unwrap_or_default()
    }
}

/// The names of the clusters in a store, sorted.
pub async fn names(store: &Store) -> Result<Vec<String>, Error> {
    let has_config = async |name: String| {
        let exists = store.exists(&Key::new(&name)?.join("config")?).await?;
        Ok::<_, Error>(exists.then_some(name))
    };
    let found = try_join_all(store.children(None).await?.into_iter().map(has_config)).await?;
    Ok(found.into_iter().flatten().collect())
}

/// The sorted names of kedger's clusters in a store, and those of kOps'.
pub async fn names_by_manager(store: &Store) -> Result<(Vec<String>, Vec<String>), Error> {
    let has_record =
        async |name: &String| store.exists(&ClusterStore::new(store.clone(), name)?.key_of::<ClusterRecord>()?).await;
    let names = names(store).await?;
    let (mut own, mut of_kops) = (Vec::new(), Vec::new());
    for (is_own, name) in try_join_all(names.iter().map(has_record)).await?.into_iter().zip(names) {
        if is_own { own.push(name) } else { of_kops.push(name) }
    }
    Ok((own, of_kops))
}

/// A cluster's part of the store, whether or not the cluster exists.
pub fn cluster_store(store: &Store, name: &str) -> Result<ClusterStore, Error> {
    kedger_spec::check_cluster_name(name).map_err(|reason| {
        Error::refused(format!("{name:?} is not a cluster name: {reason}"), "use a name such as dev.k8s.local")
    })?;
    Ok(ClusterStore::new(store.clone(), name)?)
}

/// The same for a cluster that exists and is kedger's. Taking the lease writes, so it comes after this.
pub(crate) async fn own_store(store: &Store, name: &str) -> Result<ClusterStore, Error> {
    let store = cluster_store(store, name)?;
    record(&store).await?;
    Ok(store)
}

/// kedger's record of a cluster, which must exist and must not be kOps'.
pub(crate) async fn record(store: &ClusterStore) -> Result<ClusterRecord, Error> {
    match find_record(store).await? {
        Some(record) => Ok(record),
        None => Err(not_found(store).await),
    }
}

/// kedger's record of a cluster. A manifest without one belongs to kOps, and is refused.
pub(crate) async fn find_record(store: &ClusterStore) -> Result<Option<ClusterRecord>, Error> {
    let record = store.get().await?;
    if record.is_none() && store.store().exists(&store.config_key()?).await? {
        return Err(managed_by_kops(store.store(), store.name()));
    }
    Ok(record)
}

/// The refusal of a cluster that kOps manages.
pub fn managed_by_kops(store: &Store, name: &str) -> Error {
    Error::refused(
        format!("the cluster {name} in {} is managed by kOps, and kedger will not change it", store.url()),
        format!(
            "export its manifests with `kops get all --name {name} -o yaml > cluster.yaml`, \
             then run `kedger create -f cluster.yaml` with another --state"
        ),
    )
}

pub(crate) async fn not_found(store: &ClusterStore) -> Error {
    let help = match names(store.store()).await.unwrap_or_default() {
        names if names.is_empty() => {
            "the store holds no cluster; check --state, or run `kedger create cluster`".to_owned()
        }
        names => format!("the store holds {}", names.join(", ")),
    };
    Error::refused(format!("cluster {:?} not found in {}", store.name(), store.store().url()), help)
}

/// Reads a cluster.
pub async fn load(store: &Store, name: &str) -> Result<Stored, Error> {
    let store = cluster_store(store, name)?;
    let (config_key, groups_key, others_key) = (store.config_key()?, store.groups_key()?, store.others_key()?);
    let read_all = async |folder: &Key| read_objects(store.store(), &store.store().list(folder).await?).await;
    let (record, config, groups, others) = tokio::join!(
        record(&store),
        read_objects(store.store(), std::slice::from_ref(&config_key)),
        read_all(&groups_key),
        read_all(&others_key),
    );
    let record = record?;
    let Some(cluster) = config?.pop() else {
        return Err(not_found(&store).await);
    };
    if cluster.name() != name {
        let message = format!("the manifest is stored as {name}, but names the cluster {}", cluster.name());
        return Err(
            Diagnostics::from(cluster.error(message, "a cluster cannot be renamed; put the old name back")).into()
        );
    }
    Ok(Stored { manifest: Manifest { cluster, groups: groups?, others: others? }, record, store })
}

pub(crate) async fn read_objects(store: &Store, keys: &[Key]) -> Result<Vec<Object>, Error> {
    let fetch = async |key: &Key| {
        Ok::<_, Error>(store.get(key).await?.map(|found| Input { name: store.place(key), bytes: found.value }))
    };
    let inputs: Vec<Input> = try_join_all(keys.iter().map(fetch)).await?.into_iter().flatten().collect();
    // Unknown fields were accepted when the manifest was stored, so they must not lock it away.
    let reading = kedger_spec::read(&inputs, UnknownFields::Warn);
    if reading.diagnostics.has_errors() {
        return Err(reading.diagnostics.into());
    }
    Ok(reading.objects)
}

/// Where an object is kept.
pub(crate) fn key_of(store: &ClusterStore, object: &Object) -> Result<Key, Error> {
    Ok(match object.kind() {
        Kind::Cluster => store.config_key()?,
        Kind::InstanceGroup => store.groups_key()?.join(object.name())?,
        // These names are free text, which must not reach a path.
        kind => {
            let namespace = &object.to_json()["metadata"]["namespace"];
            let identity = format!("{kind}/{namespace}/{}", object.name());
            store.others_key()?.join(&Digest::of(identity.as_bytes()).short())?
        }
    })
}

/// Stores an object as it was written. Manifests can hold secrets, so only their owner reads them.
pub(crate) async fn put(store: &ClusterStore, object: &Object, expect: Expect) -> Result<(), Error> {
    store.store().put(&key_of(store, object)?, object.text().into(), expect, Access::Private).await?;
    Ok(())
}

/// Sorts objects by the cluster that they belong to.
pub fn by_cluster(objects: Vec<Object>, default: Option<&str>) -> Result<Vec<(String, Vec<Object>)>, Error> {
    let clusters: Vec<&Object> = objects.iter().filter(|object| *object.kind() == Kind::Cluster).collect();
    let implied = match clusters[..] {
        [only] => Some(only.name().to_owned()),
        [] => default.map(str::to_owned),
        _ => None,
    };
    let mut sorted = std::collections::BTreeMap::<String, Vec<Object>>::new();
    let mut orphans = Vec::new();
    for object in objects {
        match object.cluster_name().or(implied.as_deref()) {
            Some(name) => sorted.entry(name.to_owned()).or_default().push(object),
            None => orphans.push(object.error(
                format!("{} {} does not say which cluster it belongs to", object.kind(), object.name()),
                "give it the label kops.k8s.io/cluster, or pass --name",
            )),
        }
    }
    if !orphans.is_empty() {
        return Err(Diagnostics(orphans).into());
    }
    Ok(sorted.into_iter().collect())
}

/// Refuses objects that would overwrite each other.
pub(crate) fn refuse_twins(store: &ClusterStore, objects: &[Object]) -> Result<(), Error> {
    let mut seen = std::collections::BTreeSet::new();
    let mut twins = Vec::new();
    for object in objects {
        if !seen.insert(key_of(store, object)?) {
            twins.push(object.error(format!("{} {} is given twice", object.kind(), object.name()), "keep one of them"));
        }
    }
    if twins.is_empty() { Ok(()) } else { Err(Diagnostics(twins).into()) }
}

/// Puts an object into a manifest, in place of the one with the same key.
pub(crate) fn merge(store: &ClusterStore, manifest: &mut Manifest, object: &Object) -> Result<(), Error> {
    let list = match object.kind() {
        Kind::Cluster => {
            manifest.cluster = object.clone();
            return Ok(());
        }
        Kind::InstanceGroup => &mut manifest.groups,
        _ => &mut manifest.others,
    };
    let key = key_of(store, object)?;
    list.retain(|other| other.name() != object.name() || key_of(store, other).ok().as_ref() != Some(&key));
    list.push(object.clone());
    Ok(())
}

/// Once a deletion has begun, nothing else may change the cluster.
pub(crate) fn refuse_if_deleting(store: &ClusterStore, record: &ClusterRecord) -> Result<(), Error> {
    if !record.deleting {
        return Ok(());
    }
    let name = store.name();
    Err(Error::refused(
        format!("the cluster {name} is partly deleted"),
        format!("finish with `kedger delete cluster {name} --yes`"),
    ))
}
