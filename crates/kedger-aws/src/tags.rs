//! The tags by which kedger and the cluster's controllers know resources.

use std::collections::BTreeMap;

use aws_sdk_ec2::types::{Filter, Tag};
use kedger_spec::Role;

pub type Tags = BTreeMap<String, String>;

/// The only proof that a resource is the cluster's.
pub const CLUSTER_ID: &str = "kedger/cluster-id";
/// Which of the cluster's resources it is, where AWS gives it no name. People edit `Name`.
pub const OWN_NAME: &str = "kedger/name";
pub const REVISION: &str = "kedger/revision";
pub const NAME: &str = "Name";
pub const LEGACY_CLUSTER: &str = "KubernetesCluster";
pub const GROUP: &str = kedger_spec::GROUP_LABEL;

pub fn cluster_key(cluster: &str) -> String {
    format!("kubernetes.io/cluster/{cluster}")
}

pub fn role_key(role: Role) -> String {
    format!("k8s.io/role/{role}")
}

/// Whether kedger gives every resource this tag, so that it needs no claim in the ledger.
pub fn is_standard(key: &str, cluster: &str) -> bool {
    key == NAME || key == LEGACY_CLUSTER || key.strip_prefix("kubernetes.io/cluster/") == Some(cluster)
}

/// The tags to set, and the keys to remove.
pub fn changes(before: &Tags, after: &Tags) -> (Tags, Vec<String>) {
    let set = after.iter().filter(|(key, value)| before.get(*key) != Some(value));
    let removed = before.keys().filter(|key| !after.contains_key(*key));
    (set.map(|(key, value)| (key.clone(), value.clone())).collect(), removed.cloned().collect())
}

pub fn read<'a>(pairs: impl Iterator<Item = (Option<&'a str>, Option<&'a str>)>) -> Tags {
    pairs.filter_map(|(key, value)| Some((key?.to_owned(), value.unwrap_or_default().to_owned()))).collect()
}

pub fn from_ec2(tags: &[Tag]) -> Tags {
    read(tags.iter().map(|tag| (tag.key(), tag.value())))
}

pub fn to_ec2(tags: &Tags) -> Option<Vec<Tag>> {
    Some(tags.iter().map(|(key, value)| Tag::builder().key(key).value(value).build()).collect())
}

pub fn filter(name: &str, values: impl IntoIterator<Item = impl Into<String>>) -> Filter {
    Filter::builder().name(name).set_values(Some(values.into_iter().map(Into::into).collect())).build()
}
