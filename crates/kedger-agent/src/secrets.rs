//! Puts the secrets that a revision names on its machine.

use std::collections::BTreeMap;

use anyhow::Context;
use kedger_revision::{Revision, SecretName};
use kedger_state::{ClusterStore, Secret};

use crate::system::files;

/// Reads the versions that a revision names. Only the control plane may.
pub(crate) async fn read(store: &ClusterStore, revision: &Revision) -> anyhow::Result<BTreeMap<SecretName, Secret>> {
    let mut secrets = BTreeMap::new();
    for (&name, version) in &revision.secrets {
        let missing = || format!("version {version} of the secret {name} is missing from the state store");
        secrets.insert(name, store.secret(name, version).await?.with_context(missing)?);
    }
    Ok(secrets)
}

/// Writes every secret that a revision names. Durably, since a worker is given them only once.
pub(crate) fn install(revision: &Revision, secrets: &BTreeMap<SecretName, Secret>) -> anyhow::Result<()> {
    revision.secrets.keys().try_for_each(|name| {
        let secret = secrets.get(name).with_context(|| format!("this machine was not given the secret {name}"))?;
        files::write_durably(revision.secret_file(*name), &secret.content, 0o600)
    })
}
