//! How a worker gets its certificates and its secrets.
//!
//! The worker makes its own keys, and posts signing requests to a control-plane machine over TLS
//! that is pinned to the cluster's CA. Its provider's proof of identity is bound to that body.

mod callers;
pub(crate) mod client;
mod desks;
pub(crate) mod renew;
pub(crate) mod server;
mod signing;

use std::collections::BTreeMap;

use kedger_revision::SecretName;
use kedger_state::Secret;
use serde::{Deserialize, Serialize};

/// The path to post a [`Request`] to.
pub const PATH: &str = "/v1/join";
/// The path to post a [`Renewal`] to.
pub const RENEWAL_PATH: &str = "/v1/renew";
/// The header that carries the provider's proof for the SHA-256 of the body.
pub const PROOF_HEADER: &str = "x-kedger-proof";
/// The member of a body that names the server which it is for, so that no other takes a copy of it.
pub const SERVER_FIELD: &str = "server";

/// What a worker asks for.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Request {
    /// PEM signing requests, by leaf name.
    pub signing_requests: BTreeMap<String, String>,
}

/// What a worker that has joined asks for. Its answer holds no secrets.
#[derive(Debug, Clone, Default, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Renewal {
    /// PEM signing requests for the keys that it has, by leaf name.
    pub signing_requests: BTreeMap<String, String>,
    /// The PEM certificates of those keys.
    pub certificates: BTreeMap<String, String>,
}

/// What a worker gets.
#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Response {
    /// The name in the certificates, which the Node must register with.
    pub node_name: String,
    /// PEM certificates, by leaf name.
    pub certificates: BTreeMap<String, String>,
    /// The secrets of the revision in its launch tag, which it cannot read from the store.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<SecretName, Secret>,
}
