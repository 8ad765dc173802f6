//! Stores, lists and deletes a cluster's secrets. No message quotes what one holds.

mod docker;
mod encryption;
mod readability;
mod restoring;
#[cfg(test)]
mod tests;
pub(crate) mod versions;

use kedger_revision::Revision;
pub use kedger_revision::SecretName;
use kedger_spec::{Input, Role};
use kedger_state::{ClusterStore, Groups, Secret, Secrets};
use kedger_store::Expect;

use self::encryption::Encryption;
pub(crate) use self::readability::check_update;
pub(crate) use self::restoring::check_backup;
use crate::context::exclusively;
use crate::{Context, Error, catalog};

/// Far above real use, and small enough for a join's answer.
const LARGEST_SECRET: usize = 1 << 20;

/// What storing a secret came to.
#[derive(Debug)]
pub struct Created {
    /// False if the secret had this content already.
    pub changed: bool,
    pub warnings: Vec<String>,
}

/// Checks and stores a secret. One that exists with other content is replaced only with `force`.
pub async fn create(
    context: &Context,
    cluster: &str,
    name: SecretName,
    input: &Input,
    force: bool,
) -> Result<Created, Error> {
    let refusal = |fault: String| {
        let help = match name {
            SecretName::DockerConfig => {
                r#"give a file such as {"auths": {"REGISTRY": {"auth": "BASE64 OF USER:PASSWORD"}}}"#
            }
            SecretName::EncryptionConfig => "give an EncryptionConfiguration, as in docs/secrets.md",
        };
        Error::refused(format!("{} cannot be the secret {name}: {fault}", input.name), help)
    };
    let content = text(&input.bytes).map_err(refusal)?;
    let (mut warnings, encryption) = match name {
        SecretName::DockerConfig => (docker::check(content).map_err(refusal)?, None),
        SecretName::EncryptionConfig => (Vec::new(), Some(Encryption::parse(content).map_err(refusal)?)),
    };
    let secret = Secret { content: content.to_owned() };

    let store = catalog::own_store(&context.store, cluster).await?;
    exclusively(&store, "create secret", async |_| {
        let stored = catalog::load(&context.store, cluster).await?;
        catalog::refuse_if_deleting(&store, &stored.record)?;
        let mut index: Secrets = store.get().await?.unwrap_or_default();
        let known = version_with(&store, name, &secret).await?;
        match index.current.get(&name) {
            current @ Some(_) if current == known.as_ref() => return Ok(Created { changed: false, warnings }),
            Some(_) if !force => {
                return Err(Error::refused(format!("the secret {name} already exists"), "pass --force to replace it"));
            }
            _ => {}
        }
        if let Some(encryption) = &encryption {
            warnings.extend(readability::check(&store, &launched(&store).await?, Some(encryption)).await?);
            if stored.manifest.cluster.to_json()["spec"]["encryptionConfig"] != true {
                warnings.push(format!("{name} has no effect until spec.encryptionConfig is true"));
            }
        }
        let version = match known {
            Some(version) => version,
            None => {
                let version = hex::encode(rand::random::<[u8; 8]>());
                store.store().write(&store.secret_key(name, &version)?, &secret, Expect::Absent).await?;
                version
            }
        };
        index.current.insert(name, version);
        set_index(&store, &index).await?;
        Ok(Created { changed: true, warnings })
    })
    .await
}

/// The current version of each of the named secrets, or of all if none is named.
pub async fn list(context: &Context, cluster: &str, names: &[String]) -> Result<Vec<(SecretName, String)>, Error> {
    let store = catalog::own_store(&context.store, cluster).await?;
    let index: Secrets = store.get().await?.unwrap_or_default();
    let chosen = select(&index, names)?;
    Ok(index.current.into_iter().filter(|(name, _)| names.is_empty() || chosen.contains(name)).collect())
}

/// Deletes all of the named secrets or none, and returns warnings.
pub async fn delete(context: &Context, cluster: &str, names: &[String]) -> Result<Vec<String>, Error> {
    let store = catalog::own_store(&context.store, cluster).await?;
    exclusively(&store, "delete secret", async |_| {
        catalog::refuse_if_deleting(&store, &catalog::record(&store).await?)?;
        let mut index: Secrets = store.get().await?.unwrap_or_default();
        let chosen = select(&index, names)?;
        let mut warnings = Vec::new();
        if chosen.contains(&SecretName::EncryptionConfig) {
            let mut users = launched(&store).await?;
            users.retain(|revision| revision.secrets.contains_key(&SecretName::EncryptionConfig));
            warnings = readability::check(&store, &users, Some(&Encryption::default())).await?;
        }
        index.current.retain(|name, _| !chosen.contains(name));
        set_index(&store, &index).await?;
        Ok(warnings)
    })
    .await
}

fn text(bytes: &[u8]) -> Result<&str, String> {
    if bytes.len() > LARGEST_SECRET {
        return Err("it is larger than 1 MiB".to_owned());
    }
    // The kubelet cannot read a file that starts with a byte order mark.
    str::from_utf8(bytes).map(|text| text.trim_start_matches('\u{feff}')).map_err(|_| "it is not UTF-8 text".to_owned())
}

fn select(index: &Secrets, names: &[String]) -> Result<Vec<SecretName>, Error> {
    let find = |asked: &String| {
        index.current.keys().copied().find(|name| name.as_str() == asked).ok_or_else(|| {
            let held: Vec<&str> = index.current.keys().map(|name| name.as_str()).collect();
            let held = if held.is_empty() { "no secret".to_owned() } else { held.join(", ") };
            Error::refused(format!("secret {asked:?} not found"), format!("the cluster has {held}"))
        })
    };
    names.iter().map(find).collect()
}

/// Content that is put back gets its old version, so that machines built with it are up to date again.
async fn version_with(store: &ClusterStore, name: SecretName, secret: &Secret) -> Result<Option<String>, Error> {
    for version in store.secret_versions(name).await? {
        if store.secret(name, &version).await?.as_ref() == Some(secret) {
            return Ok(Some(version));
        }
    }
    Ok(None)
}

/// Before the first update no revision names a version, so what is no longer current goes at once.
async fn set_index(store: &ClusterStore, index: &Secrets) -> Result<(), Error> {
    store.set(index).await?;
    if catalog::record(store).await?.built_on.is_none() {
        let stored = versions::stored(store, &SecretName::ALL).await?;
        versions::erase(store, &versions::unused(stored, index, &[])).await?;
    }
    Ok(())
}

/// The revisions that control-plane groups launch.
async fn launched(store: &ClusterStore) -> Result<Vec<Revision>, Error> {
    let groups: Groups = store.get().await?.unwrap_or_default();
    let mut revisions = Vec::new();
    for group in groups.groups.values().filter(|group| group.role == Role::ControlPlane) {
        let Some(revision) = store.revision(group.role, group.proven).await? else {
            return Err(lost(store, &store.revision_key(group.role, group.proven)?));
        };
        revisions.push(revision);
    }
    Ok(revisions)
}

fn lost(store: &ClusterStore, key: &kedger_store::Key) -> Error {
    Error::refused(
        format!("{} is missing or damaged, and machines are built from it", store.store().place(key)),
        "restore it from a copy of the state store",
    )
}
