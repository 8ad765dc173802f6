//! The test rig: runs the `kedger` binary as a user would, on a host of its own. Never shipped.
//!
//! Whatever goes wrong here panics with the whole story, as a failed assertion does.

mod assets;
mod cluster;
mod command;
mod inventory;
mod machine;
mod mirror;
mod moto;
mod namespaces;
mod newcomer;
mod output;
mod post_mortem;
mod proxy;
mod python;
mod runner;
mod sandbox;
mod scripted;
mod snapshot;
mod stand_ins;
mod steady;
mod sweep;
mod turn;
mod wait;
mod writer;

pub use assets::{KUBERNETES, assets_folder, default_assets_folder, kubernetes_program};
pub use cluster::Cluster;
pub use command::{Cmd, Running};
pub use machine::Machine;
pub use mirror::Mirror;
pub use moto::{BUCKET, Moto, Visit};
pub use newcomer::live_a_life;
pub use nix::sys::signal::Signal;
pub use output::{Output, items, text};
pub use proxy::{Call, Faults};
pub use python::{MOTO_MARK, MOTO_VERSION, moto_folder, python_module};
pub use runner::{HTTP_PROXY, LACKS_NVME_TAG, SERVICES_ADDRESS};
pub use sandbox::{Sandbox, files_under, scratch_folder};
pub use scripted::{Reply, Request, Scripted};
pub use snapshot::{Change, Kind, Snapshot};
pub use stand_ins::STAND_IN_KUBERNETES;
pub use sweep::{EXHAUSTIVE_VARIABLE, SEED_VARIABLE, Sweep, is_exhaustive};
pub use wait::{PATIENCE, require, wait_for};
pub use writer::Writer;
