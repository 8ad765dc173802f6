//! The live cluster: its API, add-ons, etcd and health. Nothing here calls a provider.

pub mod addons;
mod api;
pub mod deprecated;
pub mod drain;
mod etcd;
pub mod health;
mod https;
pub mod nodes;
pub mod retention;
pub mod trial;

pub use api::{ApiError, connect};
pub use etcd::{EtcdClient, EtcdError, MemberStatus, Peer};
pub use https::{https_client, root_cause};

/// The namespace of add-ons, of critical pods and of kedger's probes.
const NAMESPACE: &str = "kube-system";
