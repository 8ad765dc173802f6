//! Manifests: read, default, validate and write. No I/O.
//!
//! [`read`] turns bytes into objects whose fields are known and well typed. [`resolve`] turns a
//! cluster's objects into a [`Cluster`]. Both are driven by the field [`table`], and both report
//! every problem at once.

pub mod aws;
mod check;
mod cursor;
mod diagnostic;
mod dns;
pub mod edit;
mod group_template;
mod images;
mod launch;
pub mod lifecycle;
mod machine;
mod manifest;
mod mentions;
mod model;
mod names;
mod new_cluster;
mod read;
pub mod reference;
mod resolve;
mod rolling;
mod runtime;
mod ssh;
mod system;
pub mod table;
mod template;
mod typing;
mod units;
pub mod upgrade;
mod version;
mod yaml;

pub use aws::{AwsCluster, AwsGroup, AwsMachine};
pub use check::{Report, check};
pub use diagnostic::{Diagnostic, Diagnostics, Place, Severity, Source};
pub use dns::{CoreDns, Nameserver};
pub use group_template::GroupTemplate;
pub use images::Images;
pub use launch::{BOOTSTRAP_PART, MachineVolume, UserDataPart, VolumeMount};
pub use machine::*;
pub use manifest::{GroupSummary, Kind, Manifest, Object};
pub use model::*;
pub use names::{GROUP_LABEL, check_cluster_name};
pub use new_cluster::*;
pub use read::{Input, Reading, UnknownFields, read, yaml_to_json, yaml_to_objects};
pub use resolve::{NEWEST_KUBERNETES, OLDEST_KUBERNETES, Resolution, immutable_changes, resolve};
pub use rolling::{RollingUpdate, Share};
pub use runtime::{ConfigAddition, ConfigFormat, Containerd, CustomRelease, Nri};
pub use ssh::{ssh_credential, ssh_key_bytes, ssh_key_id};
pub use system::{Proxy, Sysctl, System};
pub use template::LocalTemplate;
pub use units::parse_duration;
pub use version::{ParseVersionError, Version};
pub use yaml::to_yaml;
