//! Which release of each part a group runs: the manifest's, or else the one that was chosen first.

use kedger_assets::{Arch, Part, Sources};
use kedger_spec::{Cluster, Group, Version};
use kedger_state::Pins;

use crate::Error;

/// The version of a part for a group. A new choice is noted in `pins`.
pub(crate) fn choose_version(
    pins: &mut Pins,
    sources: &Sources,
    cluster: &Cluster,
    group: &Group,
    part: Part,
    architecture: Arch,
) -> Result<Version, Error> {
    if part.is_kubernetes() {
        return Ok(cluster.kubernetes);
    }
    if let Some(asked) = cluster.etcd.iter().find_map(|etcd| etcd.version).filter(|_| part == Part::Etcd) {
        return pin_etcd(pins, asked);
    }
    if let Some(&version) = group.versions.get(&part.to_string()).or(pins.versions.get(&part)) {
        return Ok(version);
    }
    let chosen = sources.choose_version(part, cluster.kubernetes, architecture)?;
    pins.versions.insert(part, chosen);
    Ok(chosen)
}

/// etcd's version belongs to the cluster's data, so one that the manifest names is pinned too.
fn pin_etcd(pins: &mut Pins, asked: Version) -> Result<Version, Error> {
    match pins.versions.insert(Part::Etcd, asked) {
        Some(pinned) if (pinned.major, pinned.minor) != (asked.major, asked.minor) => Err(Error::refused(
            format!(
                "spec.etcdClusters[].version is {asked}, but the cluster runs etcd {pinned}: a change of minor version is not supported yet"
            ),
            format!("name a {}.{} release, or leave the version out", pinned.major, pinned.minor),
        )),
        _ => Ok(asked),
    }
}
