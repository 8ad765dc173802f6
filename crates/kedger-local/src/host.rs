//! The provider as the agent sees it from inside a machine.

use std::path::{Path, PathBuf};
use std::time::Duration;

use async_trait::async_trait;
use kedger_assets::Digest;
use kedger_cloud::{CloudError, Host, HostFacts, Instance, Volume};
use serde::de::DeserializeOwned;
use tokio::net::UnixStream;

use crate::error::{Context, Result};
use crate::protocol::{self, FACTS, HOST_FOLDER, Reply, Request, SOCKET};

const CALL_TIME: Duration = Duration::from_secs(30);
const REPLY_BYTES: u64 = 4 << 20;
/// Several times the length of a real proof.
const PROOF_BYTES: usize = 512;

/// Talks to the cluster's daemon over this machine's own socket, which is its identity.
#[derive(Debug, Clone)]
pub struct LocalHost {
    pub(crate) folder: PathBuf,
}

impl LocalHost {
    /// The host of the machine that this process runs in.
    pub fn new() -> Self {
        Self { folder: Path::new(HOST_FOLDER).to_owned() }
    }

    async fn call<T: DeserializeOwned>(&self, request: Request) -> Result<T> {
        let exchange = async {
            let mut stream = UnixStream::connect(self.folder.join(SOCKET)).await?;
            protocol::send(&mut stream, &request).await?;
            protocol::receive(&mut stream, REPLY_BYTES).await
        };
        match tokio::time::timeout(CALL_TIME, exchange).await.unwrap_or_else(|late| Err(late.into())) {
            Ok(Reply::Done(value)) => Ok(value),
            Ok(Reply::Failed { message, transient }) => Err(CloudError { message, help: None, transient }),
            Err(cause) => Err(CloudError::transient(format!("cannot reach the cluster's daemon: {cause}"))
                .with_help("if it has stopped, `kedger update cluster --yes` starts it")),
        }
    }
}

impl Default for LocalHost {
    fn default() -> Self {
        Self::new()
    }
}

#[async_trait]
impl Host for LocalHost {
    async fn facts(&self) -> Result<HostFacts> {
        let path = self.folder.join(FACTS);
        let bytes = tokio::fs::read(&path).await.at("read", &path);
        let bytes = bytes.map_err(|error| error.with_help("the agent runs only on a machine that kedger launched"))?;
        serde_json::from_slice(&bytes).at("read", &path)
    }

    async fn prove(&self, request: Digest) -> Result<String> {
        self.call(Request::Prove { request }).await
    }

    async fn verify(&self, proof: &str, request: Digest) -> Result<Instance> {
        // The daemon would hang up on it, which looks like a passing fault.
        if proof.len() > PROOF_BYTES {
            return Err(CloudError::permanent("the proof is not valid: it is too long"));
        }
        self.call(Request::Verify { proof: proof.to_owned(), request }).await
    }

    async fn instances(&self) -> Result<Vec<Instance>> {
        self.call(Request::Instances).await
    }

    async fn attach(&self, volume: &str) -> Result<PathBuf> {
        self.call(Request::Attach { volume: volume.to_owned() }).await
    }

    async fn volumes(&self) -> Result<Vec<Volume>> {
        self.call(Request::Volumes).await
    }
}
