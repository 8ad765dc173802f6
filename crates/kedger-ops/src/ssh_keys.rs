//! A cluster's SSH public key, which is an SSHCredential object in its manifest.

use base64::Engine;
use base64::engine::general_purpose::STANDARD_NO_PAD;
use kedger_assets::Digest;
use kedger_spec::{Kind, Manifest, Object, ssh_credential, ssh_key_bytes, ssh_key_id};
use kedger_store::Expect;

use crate::catalog::{self, Stored};
use crate::context::exclusively;
use crate::{Context, Error};

/// A stored key. One that a manifest gave cut short has no fingerprints.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshKey {
    pub public_key: String,
    /// The MD5 fingerprint, by which kOps knows a key.
    pub id: Option<String>,
    /// As `ssh-keygen -l` prints it.
    pub fingerprint: Option<String>,
}

impl SshKey {
    fn of(credential: &Object) -> Self {
        let public_key = credential.to_json()["spec"]["publicKey"].as_str().unwrap_or_default().to_owned();
        let bytes = ssh_key_bytes(&public_key);
        let fingerprint = |bytes| format!("SHA256:{}", STANDARD_NO_PAD.encode(Digest::of(bytes).as_bytes()));
        Self { id: bytes.as_deref().map(ssh_key_id), fingerprint: bytes.as_deref().map(fingerprint), public_key }
    }
}

fn credentials(manifest: &Manifest) -> Vec<&Object> {
    manifest.others.iter().filter(|object| *object.kind() == Kind::SshCredential).collect()
}

/// The keys in a manifest.
pub fn list(manifest: &Manifest) -> Vec<SshKey> {
    credentials(manifest).into_iter().map(SshKey::of).collect()
}

/// Stores the key in a `.pub` file's text, unless the cluster has it already. Another key is never replaced.
pub async fn create(context: &Context, cluster: &str, text: &str) -> Result<(Stored, SshKey), Error> {
    let credential = ssh_credential(cluster, text)?;
    change(context, cluster, "create sshpublickey", async |stored| {
        let (key, held) = (SshKey::of(&credential), list(&stored.manifest));
        if held.is_empty() {
            catalog::put(&stored.store, &credential, Expect::Absent).await?;
        } else if held.iter().all(|held| held.fingerprint != key.fingerprint) {
            return Err(Error::refused(
                format!("the cluster {cluster} already has another SSH public key"),
                format!("remove it first with `kedger delete sshpublickey {cluster}`"),
            ));
        }
        Ok((stored, key))
    })
    .await
}

/// Removes every key of a cluster.
pub async fn delete(context: &Context, cluster: &str) -> Result<(), Error> {
    change(context, cluster, "delete sshpublickey", async |stored| {
        let credentials = credentials(&stored.manifest);
        if credentials.is_empty() {
            return Err(none_found(cluster));
        }
        for credential in credentials {
            context.store.delete(&catalog::key_of(&stored.store, credential)?, None).await?;
        }
        Ok(())
    })
    .await
}

/// The error for a cluster without a key.
pub fn none_found(cluster: &str) -> Error {
    Error::refused(
        format!("no SSH public key found in {cluster}"),
        format!("add one with `kedger create sshpublickey {cluster} -i FILE`"),
    )
}

async fn change<T>(
    context: &Context,
    cluster: &str,
    command: &str,
    work: impl AsyncFnOnce(Stored) -> Result<T, Error>,
) -> Result<T, Error> {
    let store = catalog::own_store(&context.store, cluster).await?;
    exclusively(&store, command, async |_| {
        let stored = catalog::load(&context.store, cluster).await?;
        catalog::refuse_if_deleting(&store, &stored.record)?;
        work(stored).await
    })
    .await
}
