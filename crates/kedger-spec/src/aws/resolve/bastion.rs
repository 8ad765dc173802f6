//! A bastion runs no agent, so no setting of Kubernetes may reach it, or make it stale.

use std::collections::BTreeMap;
use std::mem::take;
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::note_unused;
use crate::cursor::Cursor;
use crate::manifest::parse_role;
use crate::{ClusterNetwork, Component, Containerd, Diagnostics, Group, MachineSettings, Role, System};

const REASON: &str = "a bastion runs neither Kubernetes nor kedger's agent, and only additionalUserData sets it up";
/// The fields of a group that the agent applies.
const AGENTS_FIELDS: [&str; 10] = [
    "containerd",
    "fileAssets",
    "hooks",
    "kubelet",
    "nodeLabels",
    "packages",
    "sysctlParameters",
    "taints",
    "updatePolicy",
    "volumeMounts",
];

pub(super) fn strip(cluster: &Cursor, spec: &Cursor, group: &mut Group, found: &mut Diagnostics) {
    for field in AGENTS_FIELDS.map(|key| spec.get(key)) {
        // Every group that `create` writes has this label, so it asks for nothing.
        let has_entries = field.entries().iter().any(|(key, _)| *key != crate::GROUP_LABEL);
        if has_entries || !field.items().is_empty() || field.text().is_some() {
            note_unused(&field, REASON, found);
        }
    }
    let items = ["fileAssets", "hooks"].into_iter().flat_map(|key| cluster.get(key).items());
    for role in items.flat_map(|item| item.get("roles").items()) {
        if role.text().and_then(parse_role) == Some(Role::Bastion) {
            note_unused(&role, REASON, found);
        }
    }
    group.versions.clear();
    group.custom_releases.clear();
    let settings = &mut group.settings;
    *settings = MachineSettings {
        user_data: take(&mut settings.user_data),
        volumes: take(&mut settings.volumes),
        aws: settings.aws.take(),
        network: ClusterNetwork {
            kubenet: false,
            pod_cidr: Ipv4Net::default(),
            service_cidr: Ipv4Net::default(),
            non_masquerade_cidr: Ipv4Net::default(),
            dns_address: Ipv4Addr::UNSPECIFIED,
            dns_domain: String::new(),
        },
        kubelet: Component::default(),
        kube_proxy: None,
        containerd: Containerd::default(),
        control_plane: None,
        node_labels: BTreeMap::new(),
        taints: Vec::new(),
        files: Vec::new(),
        hooks: Vec::new(),
        mounts: Vec::new(),
        system: System::default(),
    };
}
