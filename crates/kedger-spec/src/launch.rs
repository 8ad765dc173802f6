//! What a provider gives a machine as it launches it: extra user-data, and volumes.
//!
//! These types are stored inside revisions, so a new field must be left out while it has its default.

use serde::{Deserialize, Serialize};

/// The file name of kedger's own part of the user-data.
///
/// cloud-init runs scripts in the order of their names, and users have named theirs to fall before or after this one.
pub const BOOTSTRAP_PART: &str = "nodeup.sh";

/// One item of a group's `additionalUserData`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct UserDataPart {
    pub name: String,
    /// One of the MIME types that cloud-init handles.
    pub content_type: String,
    pub content: String,
}

impl UserDataPart {
    /// The name as cloud-init stores the part, which is also safe in a MIME header.
    pub fn file_name(&self) -> String {
        self.name.replace('/', "_").replace(|c: char| !c.is_ascii_alphanumeric() && !"_-.()".contains(c), "")
    }
}

/// A disk that each machine of a group has to itself.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct MachineVolume {
    /// `/dev/` and a name of lower-case letters and digits.
    pub device: String,
    pub size_gib: u32,
}

/// A file system that the agent mounts before it starts anything.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct VolumeMount {
    /// A path under `/dev`.
    pub device: String,
    /// Absolute, and without `..`.
    pub path: String,
    pub filesystem: String,
    /// Arguments for `mkfs`.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub format_options: Vec<String>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub mount_options: Vec<String>,
}
