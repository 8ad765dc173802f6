//! A machine's resolved inputs, and their hash.

use std::collections::BTreeMap;

use kedger_assets::{Arch, Digest, Part};
use kedger_spec::{Group, MachineSettings, Role, Version};
use serde::{Deserialize, Serialize};

use crate::SecretName;

/// Everything that a machine is built from. Immutable, and stored under its hash.
///
/// The serialized form is a promise: a new field must be left out while it has its default.
/// An agent refuses a field that it does not know, rather than boot without it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Revision {
    pub cluster: String,
    pub group: String,
    pub role: Role,
    /// The pinned id of the machine image.
    pub image: String,
    pub architecture: Arch,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub machine_type: Option<String>,
    pub agent: Digest,
    pub assets: BTreeMap<Part, AssetPin>,
    /// Container images that are loaded at boot, by their name in the assets folder.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub preloaded: BTreeMap<String, PreloadedImage>,
    /// The version of each secret that it is built with. A version tells nothing of the content.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub secrets: BTreeMap<SecretName, String>,
    pub settings: MachineSettings,
}

/// One release of a binary or an archive of binaries.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct AssetPin {
    pub version: Version,
    pub sha256: Digest,
}

/// A container image that needs no registry.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct PreloadedImage {
    pub sha256: Digest,
    /// The name that the manifest gives it, besides the one in its archive.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<String>,
}

impl Revision {
    /// The revision as JSON with sorted keys, which is what is hashed and compared.
    pub fn canonical(&self) -> serde_json::Value {
        let mut value = serde_json::to_value(self).expect("a revision has only string keys");
        value.sort_all_objects();
        value
    }

    /// The revision's name.
    pub fn hash(&self) -> Digest {
        Digest::of(self.canonical().to_string().as_bytes())
    }

    /// The Kubernetes version that its machines run.
    pub fn kubernetes(&self) -> Option<Version> {
        self.assets.get(&Part::Kubelet).map(|pin| pin.version)
    }
}

/// The binaries that a group's machines need.
pub fn parts_for(group: &Group) -> Vec<Part> {
    let runtime = &group.settings.containerd;
    let mut parts = if runtime.skip_install { Vec::new() } else { vec![Part::Containerd, Part::Runc] };
    parts.extend([Part::CniPlugins, Part::Kubelet]);
    parts.extend(runtime.crictl.then_some(Part::Crictl));
    parts.extend(runtime.nerdctl.then_some(Part::Nerdctl));
    if group.settings.kube_proxy.is_some() {
        parts.push(Part::KubeProxy);
    }
    if group.settings.control_plane.is_some() {
        parts.extend([Part::Etcd, Part::KubeApiserver, Part::KubeControllerManager, Part::KubeScheduler]);
    }
    parts
}
