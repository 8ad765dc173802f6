//! The plainest local cluster, as `create cluster --cloud local` writes it.

use crate::{NewCluster, NewMachines, Version};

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
        let machines = |count| NewMachines { count: Some(count), ..NewMachines::default() };
        let options = NewCluster {
            name: self.name.clone(),
            kubernetes_version: self.kubernetes.to_string(),
            control_plane: machines(self.control_plane_count),
            nodes: machines(self.node_count),
            ..NewCluster::default()
        };
        options.local_yaml()
    }
}
