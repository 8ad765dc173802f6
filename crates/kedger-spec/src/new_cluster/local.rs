//! A new cluster on local machines.

use serde_json::{Value, json};

use super::layout::Layout;
use super::{NewCluster, with};
use crate::Cloud;

const DEFAULT_NODES: u32 = 2;

/// The Cluster's `spec`, then a control-plane group for each machine and the worker group `nodes`.
pub(super) fn draft(options: &NewCluster) -> (Value, Vec<Value>) {
    let named = [&options.zones, &options.control_plane_zones].into_iter().find(|zones| !zones.is_empty());
    let count = options.control_plane.count.unwrap_or(1).max(1);
    let zones = named.cloned().unwrap_or_else(|| (0..count).map(|index| format!("local-{}", letters(index))).collect());
    let layout = Layout::new(options, zones);
    let subnets: Vec<Value> = layout.zones.iter().map(|zone| json!({"name": zone, "zone": zone})).collect();
    let spec = json!({"etcdClusters": options.etcd(&layout, &json!({})), "subnets": subnets});

    let (image, nodes) = (options.control_plane.image.as_ref(), &options.nodes);
    let seats = layout.control_plane.iter();
    let mut groups: Vec<Value> =
        seats.map(|seat| options.group(&seat.group, "Master", 1, image, json!({"subnets": [seat.zone]}))).collect();
    let size = nodes.count.unwrap_or(DEFAULT_NODES);
    groups.push(options.group("nodes", "Node", size, nodes.image.as_ref(), json!({"subnets": layout.node_zones})));
    groups.sort_by_cached_key(|group| group["metadata"]["name"].as_str().map(str::to_owned));
    (with(options.spec(Cloud::Local), spec), groups)
}

/// `a` to `z`, then `aa` and so on.
fn letters(index: u32) -> String {
    let prefix = (index / 26).checked_sub(1).map(letters).unwrap_or_default();
    format!("{prefix}{}", char::from(b'a' + (index % 26) as u8))
}
