//! Manifests: read, default, validate and write. No I/O.
//!
//! [`read`] turns bytes into objects whose fields are known and well typed. [`resolve`] turns a
//! cluster's objects into a [`Cluster`]. Both are driven by the field [`table`], and both report
//! every problem at once.

mod check;
mod cursor;
mod diagnostic;
pub mod edit;
mod group_template;
mod machine;
mod manifest;
mod model;
mod names;
mod read;
pub mod reference;
mod resolve;
mod ssh;
pub mod table;
mod template;
mod typing;
mod units;
mod version;
mod yaml;

pub use check::{Report, check};
pub use diagnostic::{Diagnostic, Diagnostics, Place, Severity, Source};
pub use group_template::GroupTemplate;
pub use machine::*;
pub use manifest::{GroupSummary, Kind, Manifest, Object};
pub use model::*;
pub use names::check_cluster_name;
pub use read::{Input, Reading, UnknownFields, read, yaml_to_json};
pub use resolve::{NEWEST_KUBERNETES, OLDEST_KUBERNETES, Resolution, immutable_changes, resolve};
pub use ssh::{ssh_credential, ssh_key_bytes};
pub use template::LocalTemplate;
pub use units::parse_duration;
pub use version::{ParseVersionError, Version};
pub use yaml::to_yaml;
