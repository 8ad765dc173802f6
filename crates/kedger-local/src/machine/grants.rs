//! Shows a machine the folders of the state store that it is granted, and no others.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use kedger_cloud::{CloudError, Grants};

use super::bundle::Bind;
use crate::error::Result;
use crate::files;
use crate::layout::MachinePaths;
use crate::records::GroupRecord;

/// Where a machine sees the store.
pub(crate) const STORE: &str = "/run/kedger-store";

/// Refuses a key that would reach outside the store.
pub(crate) fn check(grants: &Grants) -> Result<()> {
    let mut keys = grants.read.iter().chain(&grants.write).chain(&grants.write_own);
    match keys.find(|key| !key.trim_end_matches('/').split('/').all(files::is_plain_name)) {
        Some(key) => Err(CloudError::permanent(format!("cannot grant {key:?}: it names no folder in the state store"))),
        None => Ok(()),
    }
}

/// Each granted folder, parents first, and whether it is writable. As with a cloud's policies,
/// grants add up: reading a folder takes nothing away from writing its parent.
fn folders(grants: &Grants, instance: &str) -> BTreeMap<PathBuf, bool> {
    let own = grants.write_own.iter().map(|key| Path::new(key).join(instance));
    let writable: Vec<PathBuf> = grants.write.iter().map(PathBuf::from).chain(own).collect();
    let all = grants.read.iter().map(PathBuf::from).chain(writable.iter().cloned());
    all.map(|folder| (folder.clone(), writable.iter().any(|parent| folder.starts_with(parent)))).collect()
}

/// Creates both ends of each mount. They sit on a read-only skeleton, so that a write outside the
/// grants fails instead of vanishing into the machine's own disk.
pub(super) fn prepare(paths: &MachinePaths, group: &GroupRecord, instance: &str) -> Result<Vec<Bind>> {
    check(&group.spec.grants)?;
    let store = &group.spec.store_folder;
    if !store.is_dir() {
        return Err(CloudError::permanent(format!(
            "the state store {} is gone; if it has moved, run `kedger update cluster --yes` with the new --state",
            store.display()
        )));
    }
    files::create_private(&paths.store())?;
    let mut binds = vec![Bind { source: paths.store(), destination: STORE.into(), writable: false }];
    for (folder, writable) in folders(&group.spec.grants, instance) {
        let source = store.join(&folder);
        files::create_private(&source)?;
        files::create_private(&paths.store().join(&folder))?;
        binds.push(Bind { source, destination: Path::new(STORE).join(folder), writable });
    }
    Ok(binds)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parents_are_mounted_first_and_grants_add_up() {
        let keys = |keys: &[&str]| keys.iter().map(|key| (*key).to_owned()).collect();
        let grants = Grants {
            read: keys(&["c/etcd/log", "c/", "c/etcd"]),
            write: keys(&["c/etcd/"]),
            write_own: keys(&["c/status"]),
        };
        check(&grants).unwrap();
        let expected = [("c", false), ("c/etcd", true), ("c/etcd/log", true), ("c/status/i-1", true)];
        assert_eq!(Vec::from_iter(folders(&grants, "i-1")), expected.map(|(key, write)| (PathBuf::from(key), write)));
    }

    #[test]
    fn no_grant_leaves_the_store() {
        for key in ["", "/", "/etc", "a/../..", "a//b", "."] {
            assert!(check(&Grants { write_own: vec![key.into()], ..Grants::default() }).is_err(), "{key:?}");
        }
    }
}
