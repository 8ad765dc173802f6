//! The manifest that `create cluster --cloud local` starts from.

use serde_json::{Value, json};

use crate::manifest::{API_VERSION, CLUSTER_LABEL};
use crate::{Version, to_yaml};

/// A new local cluster. Its manifest is read and resolved like any other, which is where a bad name or count is refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct LocalTemplate {
    pub name: String,
    pub kubernetes: Version,
    pub control_plane_count: u32,
    pub node_count: u32,
}

impl LocalTemplate {
    /// The cluster, a control-plane group for each zone, and the worker group `nodes`.
    pub fn to_yaml(&self) -> String {
        let letters: Vec<String> = (0..self.control_plane_count).map(letters).collect();
        let zones: Vec<String> = letters.iter().map(|letter| format!("local-{letter}")).collect();
        let members: Vec<Value> = letters
            .iter()
            .map(|letter| json!({"instanceGroup": format!("control-plane-local-{letter}"), "name": letter}))
            .collect();
        let subnets: Vec<Value> = zones.iter().map(|zone| json!({"name": zone, "zone": zone})).collect();
        let mut objects = vec![json!({
            "apiVersion": API_VERSION,
            "kind": "Cluster",
            "metadata": {"name": self.name},
            "spec": {
                "cloudProvider": "local",
                "etcdClusters": [{"etcdMembers": members, "name": "main"}, {"etcdMembers": members, "name": "events"}],
                "kubernetesVersion": self.kubernetes,
                "networking": {"kubenet": {}},
                "subnets": subnets,
            },
        })];
        for zone in &zones {
            objects.push(self.group(&format!("control-plane-{zone}"), "Master", 1, std::slice::from_ref(zone)));
        }
        objects.push(self.group("nodes", "Node", self.node_count, &zones));
        objects.iter().map(to_yaml).collect::<Vec<_>>().join("\n---\n\n")
    }

    fn group(&self, name: &str, role: &str, size: u32, subnets: &[String]) -> Value {
        json!({
            "apiVersion": API_VERSION,
            "kind": "InstanceGroup",
            "metadata": {"labels": {CLUSTER_LABEL: self.name}, "name": name},
            "spec": {"maxSize": size, "minSize": size, "role": role, "subnets": subnets},
        })
    }
}

/// `a` to `z`, then `aa` and so on.
fn letters(index: u32) -> String {
    let prefix = (index / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{prefix}{}", char::from(b'a' + (index % 26) as u8))
}
