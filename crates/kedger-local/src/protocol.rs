//! What a machine and its daemon exchange: one line of JSON each way, on the machine's own socket.
//!
//! A cluster keeps its agent while its daemon is renewed, so the form is a promise.

use std::io;

use kedger_assets::Digest;
use kedger_cloud::CloudError;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWrite, AsyncWriteExt, BufReader};

/// Where a machine sees the folder that holds the files below.
pub(crate) const HOST_FOLDER: &str = "/run/kedger-host";
pub(crate) const SOCKET: &str = "daemon.sock";
pub(crate) const FACTS: &str = "facts.json";

#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "call", rename_all = "camelCase")]
pub(crate) enum Request {
    Prove { request: Digest },
    Verify { proof: String, request: Digest },
    Instances,
    Volumes,
    Attach { volume: String },
}

#[derive(Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Reply<T> {
    Done(T),
    Failed { message: String, transient: bool },
}

impl<T> From<Result<T, CloudError>> for Reply<T> {
    fn from(outcome: Result<T, CloudError>) -> Self {
        match outcome {
            Ok(value) => Self::Done(value),
            Err(CloudError { message, transient, .. }) => Self::Failed { message, transient },
        }
    }
}

pub(crate) async fn send(stream: &mut (impl AsyncWrite + Unpin), message: &impl Serialize) -> io::Result<()> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    stream.write_all(&line).await
}

/// Reads a message of at most `limit` bytes.
pub(crate) async fn receive<T: DeserializeOwned>(stream: &mut (impl AsyncRead + Unpin), limit: u64) -> io::Result<T> {
    let mut line = Vec::new();
    BufReader::new(stream.take(limit)).read_until(b'\n', &mut line).await?;
    Ok(serde_json::from_slice(&line)?)
}
