//! Other things in old manifests that stop them running, and have one right answer.

use serde_json::json;

use super::Draft;
use crate::Version;
use crate::cursor::Cursor;
use crate::resolve::OLDEST_ETCD;

const OLDEST_CONTAINERD: Version = Version::new(1, 7, 0);
const OLDEST_RUNC: Version = Version::new(1, 1, 0);
const AUDIT_API: &str = "audit.k8s.io/v1";

/// `spec` is the cluster's or a group's.
pub(super) fn replace(spec: &Cursor, draft: &mut Draft) {
    // No running cluster has such an etcd, since `update` refuses it, so there is no data to carry over.
    for etcd in spec.get("etcdClusters").items() {
        unpin(&etcd, "etcd", OLDEST_ETCD, draft);
    }
    let containerd = spec.get("containerd");
    unpin(&containerd, "containerd", OLDEST_CONTAINERD, draft);
    unpin(&containerd.get("runc"), "runc", OLDEST_RUNC, draft);
    network(&spec.get("networking"), draft);
    authorization(&spec.get("kubeAPIServer").get("authorizationMode"), draft);
    for file in spec.get("fileAssets").items() {
        audit_policy(&file.get("content"), draft);
    }
}

fn unpin(section: &Cursor, program: &str, oldest: Version, draft: &mut Draft) {
    let field = section.get("version");
    if field.text().and_then(|text| text.parse::<Version>().ok()).is_some_and(|pinned| pinned < oldest) {
        let reason = format!("{program} before {} is past its support: kedger picks a release", oldest.minor_name());
        draft.remove(&field, reason);
        if let Some(packages) = section.find("packages") {
            draft.remove(&packages, format!("these are the files of the old {program}"));
        }
    }
}

fn network(networking: &Cursor, draft: &mut Draft) {
    for (old, new, reason) in [
        ("classic", "kubenet", "classic networking went with Docker, and kubenet is its successor"),
        ("external", "cni", "cni is today's name for a network that you install yourself"),
    ] {
        if let Some(old) = networking.find(old) {
            let new = networking.get(new);
            draft.remove(&old, reason);
            draft.describe(&new, None, Some("{}".to_owned()), reason);
            draft.write(&new, Some(json!({})));
        }
    }
}

fn authorization(field: &Cursor, draft: &mut Draft) {
    let Some(modes) = field.text() else { return };
    let has = |mode| modes.split(',').any(|listed| listed == mode);
    if has("RBAC") && !has("Node") && !has("AlwaysAllow") {
        draft.set(field, &format!("Node,{modes}"), "kubelets get their permissions from the Node authorizer");
    }
}

/// A policy means the same in every version of its API.
fn audit_policy(content: &Cursor, draft: &mut Draft) {
    let Some(text) = content.text() else { return };
    let declares = |api: &String| text.lines().any(|line| line.starts_with("apiVersion:") && line.contains(api));
    if let Some(old) = ["beta1", "alpha1"].map(|stage| format!("{AUDIT_API}{stage}")).into_iter().find(declares) {
        let renew = |line: &str| line.replace(&old, if line.starts_with("apiVersion:") { AUDIT_API } else { &old });
        draft.write(content, Some(text.split_inclusive('\n').map(renew).collect::<String>().into()));
        let reason = "the API server reads audit policies of this version only";
        draft.describe(content, Some(old), Some(AUDIT_API.to_owned()), reason);
    }
}
