//! The files that a manifest names, by URL and hash, in place of containerd's and runc's releases.

use std::collections::{BTreeMap, BTreeSet};

use kedger_assets::{Arch, Digest, Located, Origin, Part};
use kedger_spec::{Cluster, Group};
use kedger_state::{ClusterStore, Folder};

use crate::Error;

/// The group's own file for a part, if it has one for this architecture.
pub(crate) fn locate(group: &Group, part: Part, architecture: Arch) -> Option<Located> {
    let (component, architecture) = (part.to_string(), architecture.to_string());
    let custom =
        group.custom_releases.iter().find(|it| it.component == component && it.architecture == architecture)?;
    let name = format!("{part} of group {}", group.name);
    Some(Located { name, sha256: custom.sha256.parse().ok()?, origin: Origin::Url(custom.url.clone()) })
}

/// The files with no copy in the store whose recorded URL the manifest no longer names, such as a mistyped one.
pub(super) async fn moved(cluster: &Cluster, store: &ClusterStore) -> Result<Vec<Digest>, Error> {
    let mut named: BTreeMap<Digest, BTreeSet<&String>> = BTreeMap::new();
    for custom in cluster.groups.iter().flat_map(|group| &group.custom_releases) {
        if let Ok(sha256) = custom.sha256.parse() {
            named.entry(sha256).or_default().insert(&custom.url);
        }
    }
    let mut moved = Vec::new();
    for (sha256, urls) in named {
        let has_moved = store.asset_source(sha256).await?.is_some_and(|source| !urls.contains(&source.url));
        if has_moved && !store.store().list(&store.folder(Folder::Assets)?).await?.contains(&store.asset_key(sha256)?) {
            moved.push(sha256);
        }
    }
    Ok(moved)
}
