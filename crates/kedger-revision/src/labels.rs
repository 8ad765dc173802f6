//! The labels that a Node gets, and who may set them.

use std::collections::BTreeMap;

pub use kedger_spec::GROUP_LABEL;
use kedger_spec::Role;

use crate::Revision;

/// Names a Node's zone.
pub const ZONE_LABEL: &str = "topology.kubernetes.io/zone";

/// Names a Node's machine type.
pub const TYPE_LABEL: &str = "node.kubernetes.io/instance-type";
/// Keeps a Node out of the load balancers of Services.
pub const UNBALANCED_LABEL: &str = "node.kubernetes.io/exclude-from-external-load-balancers";
const REGION_LABEL: &str = "topology.kubernetes.io/region";

/// The label that marks a Node's role.
pub fn role_label(role: Role) -> String {
    format!("node-role.kubernetes.io/{role}")
}

/// The labels that all Nodes of a group have, in whichever zone: the manifest's, and those of the role.
pub fn group_labels(group: &str, role: Role, given: &BTreeMap<String, String>) -> BTreeMap<String, String> {
    let mut labels = given.clone();
    if role != Role::Bastion {
        labels.insert(role_label(role), String::new());
        labels.entry(GROUP_LABEL.to_owned()).or_insert_with(|| group.to_owned());
    }
    if role == Role::ControlPlane {
        labels.insert(UNBALANCED_LABEL.to_owned(), String::new());
    }
    labels
}

impl Revision {
    /// Every label that kedger gives the Node of a machine in `zone`.
    pub fn node_labels(&self, zone: &str) -> BTreeMap<String, String> {
        let mut labels = group_labels(&self.group, self.role, &self.settings.node_labels);
        labels.insert(ZONE_LABEL.to_owned(), zone.to_owned());
        if let Some(machine_type) = &self.machine_type {
            labels.insert(TYPE_LABEL.to_owned(), machine_type.clone());
        }
        if let Some(aws) = &self.settings.aws {
            labels.insert(REGION_LABEL.to_owned(), aws.region.clone());
        }
        labels
    }
}

/// Whether a kubelet may register with this label. Given any other, it does not start.
pub(crate) fn kubelet_may_set(key: &str) -> bool {
    let Some((domain, _)) = key.split_once('/') else {
        return true;
    };
    let within = |parent: &str| domain.strip_suffix(parent).is_some_and(|rest| rest.is_empty() || rest.ends_with('.'));
    let is_reserved = within("kubernetes.io") || within("k8s.io");
    !is_reserved
        || [ZONE_LABEL, REGION_LABEL].contains(&key)
        || within("node.kubernetes.io")
        || within("kubelet.kubernetes.io")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reserved_labels_are_left_to_the_control_plane() {
        for key in ["team", "example.com/team", "notk8s.io/x", ZONE_LABEL, "node.kubernetes.io/pool"] {
            assert!(kubelet_may_set(key), "{key}");
        }
        for key in [GROUP_LABEL, "node-role.kubernetes.io/node", "node-restriction.kubernetes.io/pci", "k8s.io/x"] {
            assert!(!kubelet_may_set(key), "{key}");
        }
    }
}
