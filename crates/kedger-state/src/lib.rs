//! One cluster's place in the state store: its layout, its records, and who may see which.
//!
//! Every type here is stored, so its serialized form is a promise.

mod backups;
mod cluster_store;
mod etcd;
mod etcd_report;
mod logs;
mod records;
mod rollout;
mod roster;
mod secrets;
mod shelf;
mod status;

pub use backups::*;
pub use cluster_store::{ClusterStore, Folder, Singleton};
pub use etcd::{Genesis, GenesisMember, GenesisUse, MemberRecord, Stamp, peer_name, place_of_peer};
pub use etcd_report::{EtcdHealth, EtcdReport, MemberReport};
pub use logs::{LogRequest, MachineLogs};
pub use records::{
    Addons, AgentPin, AssetSource, ClusterRecord, ControlPlaneAddress, ControlPlaneAddresses, GroupRevisions, Groups,
    Keys, Pins, StoredRevision, Trust,
};
pub use rollout::{Entry, Event, History, Remains, StoredRoll};
pub use roster::{Dismissal, HighWater, Restore, RestoreSource, Roster, Succession};
pub use secrets::{Secret, Secrets};
pub use shelf::{Shelf, Stock};
pub use status::{ControlPlaneReport, MachineStatus, Problem, Stage, problem};

/// A field that a format has gained is left out at its default, so that an older record is written back unchanged.
fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}
