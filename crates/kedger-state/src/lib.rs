//! One cluster's place in the state store: its layout, its records, and who may see which.
//!
//! Every type here is stored, so its serialized form is a promise.

mod cluster_store;
mod etcd;
mod records;
mod secrets;
mod status;

pub use cluster_store::{ClusterStore, Folder, Singleton};
pub use etcd::{Genesis, GenesisMember, GenesisUse, MemberRecord, Stamp, peer_name};
pub use records::{
    Addons, AgentPin, AssetSource, ClusterRecord, ControlPlaneAddress, ControlPlaneAddresses, GroupRevisions, Groups,
    Keys, Pins, StoredRevision, Trust,
};
pub use secrets::{Secret, Secrets};
pub use status::{ControlPlaneReport, EtcdHealth, EtcdReport, MachineStatus, Problem, Stage, problem};
