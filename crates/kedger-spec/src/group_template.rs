//! The manifest that `create instancegroup` starts from.

use serde_json::{Value, json};

use crate::manifest::{API_VERSION, CLUSTER_LABEL, parse_role};
use crate::{Manifest, Role, to_yaml};

/// A new group. Its manifest is read and resolved like any other, which is where a bad name is refused.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct GroupTemplate {
    pub name: String,
    pub role: Role,
    /// Without any, and without zones, the group spreads over the subnets that suit its role.
    pub subnets: Vec<String>,
    pub zones: Vec<String>,
}

impl GroupTemplate {
    /// The role that `--role` names.
    pub fn role_named(text: &str) -> Option<Role> {
        parse_role(text)
    }

    /// The group as YAML. It takes its image and machine type from a group that the cluster has,
    /// as those are known to boot there.
    pub fn to_yaml(&self, manifest: &Manifest) -> String {
        let has_role = |group: &&crate::Object| group.spec().get("role").text().and_then(parse_role) == Some(self.role);
        let model = manifest.groups.iter().find(has_role).or(manifest.groups.first()).map(|group| group.spec());
        let mut spec = serde_json::Map::new();
        for key in ["image", "machineType"] {
            spec.extend(
                model.as_ref().and_then(|model| model.get(key).text()).map(|value| (key.to_owned(), json!(value))),
            );
        }
        // A named image may be for another architecture than the small type.
        if self.role == Role::Bastion
            && !manifest.groups.iter().any(|group| has_role(&group))
            && !spec.contains_key("image")
        {
            spec.entry("machineType").and_modify(|machine_type| *machine_type = json!("t3.micro"));
        }
        let (role, size) = match self.role {
            Role::ControlPlane => ("Master", 1),
            Role::Node => ("Node", 2),
            Role::Bastion => ("Bastion", 1),
        };
        let subnets = if self.subnets.is_empty() { self.suitable_subnets(manifest) } else { self.subnets.clone() };
        let zones = if subnets.is_empty() || !self.subnets.is_empty() { &self.zones[..] } else { &[] };
        let rest = [
            ("maxSize", json!(size)),
            ("minSize", json!(size)),
            ("nodeLabels", json!({ crate::GROUP_LABEL: self.name })),
            ("role", json!(role)),
            ("subnets", json!(subnets)),
            ("zones", json!(zones)),
        ];
        spec.extend(
            rest.into_iter().filter(|(_, value)| *value != json!([])).map(|(key, value)| (key.to_owned(), value)),
        );
        to_yaml(&json!({
            "apiVersion": API_VERSION,
            "kind": "InstanceGroup",
            "metadata": { "labels": { CLUSTER_LABEL: manifest.cluster.name() }, "name": self.name },
            "spec": Value::Object(spec),
        }))
    }

    /// Utility subnets are for bastions, and the others for everything else.
    fn suitable_subnets(&self, manifest: &Manifest) -> Vec<String> {
        let mut subnets = manifest.cluster.spec().get("subnets").items();
        subnets.retain(|subnet| {
            self.zones.is_empty() || self.zones.iter().any(|zone| subnet.get("zone").text() == Some(zone))
        });
        let suits = |subnet: &crate::cursor::Cursor| {
            (subnet.get("type").text() == Some("Utility")) == (self.role == Role::Bastion)
        };
        if subnets.iter().any(suits) {
            subnets.retain(suits);
        }
        let most = if self.role == Role::ControlPlane { 1 } else { usize::MAX };
        subnets.iter().filter_map(|subnet| subnet.get("name").text()).take(most).map(str::to_owned).collect()
    }
}
