//! One etcd member, through its JSON gateway. That needs no protobuf compiler to build kedger.

use kedger_pki::Identity;
use kedger_state::EtcdHealth;
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;

use crate::{https_client, root_cause};

/// A failed call to etcd.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
pub struct EtcdError(String);

impl From<reqwest::Error> for EtcdError {
    fn from(error: reqwest::Error) -> Self {
        Self(root_cause(&error))
    }
}

/// A client of one member.
#[derive(Debug, Clone)]
pub struct EtcdClient {
    http: reqwest::Client,
    url: String,
}

#[derive(Deserialize)]
struct Header {
    cluster_id: String,
    member_id: String,
}

#[derive(Deserialize)]
struct Status {
    header: Header,
    /// Raised alarms, and the lack of a leader.
    #[serde(default)]
    errors: Vec<String>,
}

#[derive(Deserialize)]
struct MemberList {
    members: Vec<Member>,
}

#[derive(Deserialize)]
struct Member {
    #[serde(default, rename = "isLearner")]
    is_learner: bool,
}

impl EtcdClient {
    /// A client of the member at `url`.
    pub fn new(url: String, authorities: &str, identity: &Identity) -> Result<Self, EtcdError> {
        Ok(Self { http: https_client(authorities, Some(identity))?.build()?, url })
    }

    /// Whether the member serves, and if not, why.
    pub async fn health(&self) -> EtcdHealth {
        self.check().await.unwrap_or_else(|error| EtcdHealth::Failing { reason: error.to_string() })
    }

    async fn check(&self) -> Result<EtcdHealth, EtcdError> {
        let status: Status = self.call("maintenance/status", json!({})).await?;
        if !status.errors.is_empty() {
            return Err(EtcdError(status.errors.join("; ")));
        }
        // A linearizable call is answered only with a quorum's agreement.
        let list: MemberList = self.call("cluster/member/list", json!({ "linearizable": true })).await?;
        Ok(EtcdHealth::Serving {
            cluster_id: status.header.cluster_id,
            member_id: status.header.member_id,
            voters: list.members.iter().filter(|member| !member.is_learner).count(),
        })
    }

    async fn call<T: DeserializeOwned>(&self, path: &str, body: serde_json::Value) -> Result<T, EtcdError> {
        let response = self.http.post(format!("{}/v3/{path}", self.url)).json(&body).send().await?;
        let status = response.status();
        if !status.is_success() {
            return Err(EtcdError(format!("{status}: {}", response.text().await?.trim())));
        }
        Ok(response.json().await?)
    }
}
