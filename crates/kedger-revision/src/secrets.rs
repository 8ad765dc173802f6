//! The secrets that a machine can be built with, and where each lies on it.

use std::fmt;

use kedger_spec::{Group, Role};
use serde::{Deserialize, Serialize};

use crate::Revision;

/// The encryption configuration's file, on control-plane machines.
pub(crate) const ENCRYPTION_CONFIG: &str = "/etc/kedger/encryption-config.yaml";
const KUBELET_ROOT: &str = "/var/lib/kubelet";

/// A secret that users give to a cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum SecretName {
    /// The registry credentials that kubelets pull with.
    DockerConfig,
    /// The keys that the API server encrypts etcd's content with.
    EncryptionConfig,
}

impl SecretName {
    /// Every secret, sorted.
    pub const ALL: [Self; 2] = [Self::DockerConfig, Self::EncryptionConfig];

    /// The spelling in commands, revisions and paths.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::DockerConfig => "dockerconfig",
            Self::EncryptionConfig => "encryptionconfig",
        }
    }

    /// Whether a group's machines are built with it, if the cluster has it.
    pub fn reaches(self, group: &Group) -> bool {
        match self {
            Self::DockerConfig => group.role != Role::Bastion,
            Self::EncryptionConfig => group.settings.control_plane.as_ref().is_some_and(|it| it.encryption_config),
        }
    }
}

impl fmt::Display for SecretName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

impl Revision {
    /// The file in which its machines keep a secret.
    pub fn secret_file(&self, name: SecretName) -> String {
        match name {
            // The kubelet looks in its own folder before any other.
            SecretName::DockerConfig => {
                let root = self.settings.kubelet.flags.get("root-dir").and_then(|values| values.last());
                format!("{}/config.json", root.map_or(KUBELET_ROOT, String::as_str))
            }
            SecretName::EncryptionConfig => ENCRYPTION_CONFIG.to_owned(),
        }
    }
}
