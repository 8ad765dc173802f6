//! What a machine reports about itself. A worker's report explains things, and permits nothing.

use std::fmt;

use jiff::{SignedDuration, Timestamp};
use kedger_assets::Digest;
use kedger_store::Record;
use serde::{Deserialize, Serialize};

use crate::{BackupReport, EtcdReport};

/// The stable ids of the problems that agents report.
pub mod problem {
    /// An asset's content did not match its SHA-256.
    pub const ASSET_HASH: &str = "asset-hash";
    /// An asset could not be fetched.
    pub const ASSET_DOWNLOAD: &str = "asset-download";
    /// An etcd volume has not appeared.
    pub const VOLUME: &str = "etcd-volume";
    /// The device of one of `volumeMounts` has not appeared.
    pub const MOUNT: &str = "volume-missing";
    /// The machine's clock is wrong.
    pub const CLOCK: &str = "clock-wrong";
    /// A worker gets no answer from the API.
    pub const API_REACH: &str = "api-unreachable-from-machine";
    /// The Node has no pod network.
    pub const POD_NETWORK: &str = "pod-network-missing";
    /// The kubelet has not registered its Node.
    pub const NODE_MISSING: &str = "node-missing";
    /// No join server gives a decision.
    pub const JOIN_REACH: &str = "join-unreachable";
    /// The join server said no.
    pub const JOIN_REFUSED: &str = "join-refused";
    /// A unit has failed, or keeps restarting.
    pub const UNIT: &str = "unit-failing";
    /// A package of the distribution cannot be installed.
    pub const PACKAGE: &str = "package-install";
    /// The kernel lacks or refuses a parameter.
    pub const SYSCTL: &str = "sysctl-refused";
    /// Any other error in a boot stage.
    pub const BOOT: &str = "boot-error";
    /// An error in one of the agent's control loops.
    pub const CONTROL_LOOP: &str = "agent-error";
}

/// A step of a machine's boot, in order.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Stage {
    Revision,
    Mounts,
    Assets,
    Units,
    Volumes,
    Etcd,
    ApiServer,
    Join,
    Images,
    Network,
    Running,
}

impl Stage {
    /// Its stable name, which is also its stored form.
    pub fn id(self) -> &'static str {
        match self {
            Self::Revision => "revision",
            Self::Mounts => "mounts",
            Self::Assets => "assets",
            Self::Units => "units",
            Self::Volumes => "volumes",
            Self::Etcd => "etcd",
            Self::ApiServer => "api-server",
            Self::Join => "join",
            Self::Images => "images",
            Self::Network => "network",
            Self::Running => "running",
        }
    }
}

impl fmt::Display for Stage {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Revision => "reading its revision",
            Self::Mounts => "mounting volumes",
            Self::Assets => "fetching assets",
            Self::Units => "writing files and units",
            Self::Volumes => "mounting etcd's volumes",
            Self::Etcd => "waiting for etcd",
            Self::ApiServer => "waiting for the API server",
            Self::Join => "joining",
            Self::Images => "loading images",
            Self::Network => "setting up the pod network",
            Self::Running => "running",
        })
    }
}

/// Something that is wrong on a machine.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Problem {
    /// One of [`problem`].
    pub id: String,
    pub message: String,
    /// The lines of a unit's log that bear on it.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
}

/// A machine's latest report.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MachineStatus {
    pub reported_at: Timestamp,
    pub stage: Stage,
    pub problems: Vec<Problem>,
    /// The agent's last lines on the console.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub log: Vec<String>,
    /// The API servers that a worker knows of.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub api_servers: Vec<std::net::Ipv4Addr>,
    pub control_plane: ControlPlaneReport,
}

impl MachineStatus {
    /// How often a control-plane machine reports when nothing has changed.
    pub const HEARTBEAT: SignedDuration = SignedDuration::from_secs(10);

    /// Whether a control-plane machine's report still counts: it may miss a few heartbeats.
    pub fn is_fresh(&self, now: Timestamp) -> bool {
        now.duration_since(self.reported_at).abs() <= Self::HEARTBEAT * 4
    }
}

impl Record for MachineStatus {
    const KIND: &'static str = "MachineStatus";
}

/// What only control-plane machines know.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ControlPlaneReport {
    pub etcd: Vec<EtcdReport>,
    /// The hash of the add-ons that it last applied.
    pub addons: Option<Digest>,
    /// The hash of the roster that it works to.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub roster: Option<Digest>,
    /// The hash of the roster whose duty it has done.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub duty_done: Option<Digest>,
    /// Whether it would obey a dismissal. An older agent does not, nor one without its volumes.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub takes_dismissal: bool,
    /// Its seat by that roster, once it has volumes.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub seat: Option<String>,
    /// Whether its API server is ready, and open to clients.
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub serves_api: bool,
    #[serde(default, skip_serializing_if = "crate::is_default")]
    pub backups: BackupReport,
}
