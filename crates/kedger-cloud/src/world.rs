//! What a provider reports, in terms that hold for every provider.

use std::fmt;
use std::net::Ipv4Addr;

use kedger_assets::{Arch, Digest};
use kedger_spec::Role;
use serde::{Deserialize, Serialize};

use crate::{Observed, VolumeRole};

/// Which cluster a provider acts for.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct ClusterRef {
    pub name: String,
    /// Generated once: lower-case hex. It, and never the name, proves that a resource is ours.
    pub id: String,
}

/// Everything of one cluster that exists at a provider.
#[derive(Debug, Clone, Default)]
pub struct World {
    pub resources: Vec<Observed>,
    pub groups: Vec<GroupState>,
    /// Machines that are starting or running.
    pub instances: Vec<Instance>,
    pub volumes: Vec<Volume>,
    /// The URL at which the operator reaches the API, once there is one.
    pub api_endpoint: Option<String>,
    /// Faults of the provider itself, such as a stopped daemon. `validate` reports them.
    pub faults: Vec<String>,
}

/// A group of machines that the provider keeps at size.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GroupState {
    pub name: String,
    /// How many machines the provider aims for.
    pub desired: u32,
    /// Why the last launch failed, while the group is short of machines.
    pub launch_error: Option<String>,
}

/// One machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Instance {
    /// Also the name of its Node.
    pub id: String,
    pub group: String,
    pub role: Role,
    pub zone: String,
    pub address: Ipv4Addr,
    pub machine_type: Option<String>,
    /// The revision in its launch tag.
    pub revision: Digest,
    pub launched_at: jiff::Timestamp,
}

/// Which of an etcd member's two volumes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Side {
    A,
    B,
}

impl fmt::Display for Side {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::A => "a",
            Self::B => "b",
        })
    }
}

/// One persistent etcd volume.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Volume {
    pub id: String,
    pub role: VolumeRole,
    /// The instance that holds it.
    pub attached_to: Option<String>,
}

/// A machine image, pinned when its name was first resolved.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Image {
    /// Names the content, and never changes meaning.
    pub id: String,
    pub architecture: Arch,
    /// Where the provider found it, if it needs that to fetch the image again.
    pub source: Option<String>,
}
