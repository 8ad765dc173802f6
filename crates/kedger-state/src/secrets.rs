//! Users' secrets: a private record for each version, and an index of the current ones.

use std::collections::BTreeMap;
use std::fmt;

use kedger_revision::SecretName;
use kedger_store::{Access, Key, Record, StoreError};
use serde::{Deserialize, Serialize};

use crate::{ClusterStore, Folder, Singleton};

/// The version of each secret that new revisions are built with.
///
/// A version is random, since workers read revisions and could test guesses against a hash.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secrets {
    pub current: BTreeMap<SecretName, String>,
}

impl Record for Secrets {
    const KIND: &'static str = "Secrets";
}

impl Singleton for Secrets {
    const FOLDER: Folder = Folder::Root;
    const FILE: &'static str = "secrets.json";
}

/// One version of a secret. It is written once, and never changed.
#[derive(Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Secret {
    pub content: String,
}

impl fmt::Debug for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Secret").finish_non_exhaustive()
    }
}

impl Record for Secret {
    const KIND: &'static str = "Secret";
    const ACCESS: Access = Access::Private;
}

impl ClusterStore {
    fn secret_folder(&self, name: SecretName) -> Result<Key, StoreError> {
        self.folder(Folder::Private)?.join("secrets")?.join(name.as_str())
    }

    /// The key of one version of a secret.
    pub fn secret_key(&self, name: SecretName, version: &str) -> Result<Key, StoreError> {
        self.secret_folder(name)?.join(&format!("{version}.json"))
    }

    /// Reads one version of a secret.
    pub async fn secret(&self, name: SecretName, version: &str) -> Result<Option<Secret>, StoreError> {
        Ok(self.store().read(&self.secret_key(name, version)?).await?.map(|found| found.value))
    }

    /// The stored versions of a secret, current or not.
    pub async fn secret_versions(&self, name: SecretName) -> Result<Vec<String>, StoreError> {
        let keys = self.store().list(&self.secret_folder(name)?).await?;
        Ok(keys.iter().filter_map(|key| key.name().strip_suffix(".json")).map(str::to_owned).collect())
    }
}
