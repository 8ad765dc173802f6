//! The `local` provider: machines are runc containers that boot systemd, and a daemon for each
//! cluster plays the cloud.
//!
//! The cluster's folder is the one source of truth. The CLI writes what is wanted there, the daemon
//! writes what runs, and either can take everything down from what it finds.

mod cgroup;
mod daemon;
mod error;
mod files;
mod helper;
mod host;
mod layout;
mod machine;
mod preflight;
mod process;
mod program;
mod protocol;
mod provider;
mod records;
mod volume;
mod wait;

pub use helper::run_helper;
pub use host::LocalHost;
pub use layout::default_data_dir;
pub use provider::{LocalOptions, LocalProvider};
