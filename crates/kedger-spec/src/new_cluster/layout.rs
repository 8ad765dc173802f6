//! Which zones a new cluster has, and where its control plane sits.

use super::NewCluster;

pub(super) struct Layout {
    /// The workers' zones, and then those that only the control plane has. Never empty.
    pub zones: Vec<String>,
    pub node_zones: Vec<String>,
    /// Sorted as they are dealt: each zone once before any is used again.
    pub control_plane: Vec<Seat>,
}

/// The place of one control-plane machine.
pub(super) struct Seat {
    pub group: String,
    pub zone: String,
    /// Its name in each etcd cluster.
    pub member: String,
}

impl Layout {
    /// `node_zones` must not be empty.
    pub fn new(options: &NewCluster, node_zones: Vec<String>) -> Self {
        let named = &options.control_plane_zones;
        let count = options.control_plane.count.map_or(named.len().max(1), |count| count as usize);
        let choices = if named.is_empty() { &node_zones } else { named };
        let dealt = (1..).flat_map(|round| choices.iter().map(move |zone| (zone, round))).take(count);
        let labelled: Vec<(&String, String)> = dealt
            .map(|(zone, round)| (zone, if count > choices.len() { format!("{zone}-{round}") } else { zone.clone() }))
            .collect();
        let shared = shared_start(labelled.iter().map(|(_, label)| label.as_str()));
        let seat = |(zone, label): &(&String, String)| {
            let own = label.strip_prefix(shared).unwrap_or(label).trim_start_matches(['-', '.']);
            let member = if own.starts_with(|c: char| c.is_ascii_digit()) { format!("etcd-{own}") } else { own.into() };
            Seat { group: format!("control-plane-{label}"), zone: (*zone).clone(), member }
        };
        let control_plane = labelled.iter().map(seat).collect();
        let zones = node_zones.iter().chain(named.iter().filter(|zone| !node_zones.contains(zone))).cloned().collect();
        Self { zones, node_zones, control_plane }
    }
}

/// The longest start that all labels share, and that leaves something of each.
fn shared_start<'a>(labels: impl Iterator<Item = &'a str> + Clone) -> &'a str {
    let first = labels.clone().next().unwrap_or_default();
    let mut starts = first.char_indices().rev().filter_map(|(end, _)| first.get(..end));
    starts.find(|start| labels.clone().all(|label| label.starts_with(start) && label != *start)).unwrap_or_default()
}
