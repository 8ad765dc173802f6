//! `get assets`, for a manifest that is stored for AWS.

use std::fs;

use lab::items;
use serde_json::json;

use crate::{AWS_MANIFEST, NAME, files, sandbox};

const KUBELET: &str = "release/v1.33.4/bin/linux/amd64/kubelet";

#[test]
fn assets_are_listed_offline_under_both_names() {
    let sandbox = sandbox();
    let cluster = sandbox.cluster(NAME);
    let mirrors = "  assets: {containerProxy: proxy.example.com, fileRepository: 'https://files.example.com/k8s/'}\n";
    cluster.kedger("create -f -").stdin(AWS_MANIFEST.replacen("spec:\n", &format!("spec:\n{mirrors}"), 1)).ok();
    let (folder, hash) = (sandbox.path("assets"), "ab".repeat(32));
    let shelf = folder.join("kubernetes/1.33.4/amd64");
    fs::create_dir_all(&shelf).unwrap();
    fs::write(shelf.join("kubelet"), "").unwrap();
    fs::write(shelf.join("kubelet.sha256"), &hash).unwrap();
    let before = files(&sandbox);

    let listed = cluster.kedger("get assets -o json").without("KEDGER_ASSETS").ok().json();
    let pause = json!({"canonical": "registry.k8s.io/pause:3.10.1", "download": "proxy.example.com/pause:3.10.1"});
    assert!(items(&listed["images"]).contains(&pause), "{listed:#}");
    assert!(
        items(&listed["images"]).iter().any(|image| lab::text(&image["download"]).contains("com/coredns/coredns:"))
    );
    let (canonical, download) =
        (format!("https://dl.k8s.io/{KUBELET}"), format!("https://files.example.com/k8s/{KUBELET}"));
    assert!(items(&listed["files"]).contains(&json!({"canonical": canonical, "download": download, "sha": ""})));
    // Nine parts, for two architectures.
    assert_eq!(items(&listed["files"]).len(), 18);

    let rows = cluster.kedger("get assets").env("KEDGER_ASSETS", &folder).ok().rows();
    for row in ["CANONICAL DOWNLOAD", "CANONICAL DOWNLOAD SHA", &format!("{canonical} {download} {hash}")] {
        assert!(rows.iter().any(|found| found == row), "{row} is not in {rows:#?}");
    }
    cluster.kedger("get assets --copy").exits(1).says("not supported yet").says("skopeo");
    assert_eq!(files(&sandbox), before);
}

#[test]
fn a_pinned_cluster_lists_its_own_architecture_versions_and_hashes() {
    let sandbox = sandbox();
    let cluster = sandbox.cluster(NAME);
    cluster.kedger("create -f -").stdin(AWS_MANIFEST).ok();
    let hash = "cd".repeat(32);
    let pins = json!({
        "agents": {},
        "versions": {"etcd": "3.5.9"},
        "assets": {"etcd/3.5.9/arm64": hash},
        "images": {"ami-0123456789abcdef0": {"id": "ami-0123456789abcdef0", "architecture": "arm64", "source": ""}},
        "preloaded": {},
    });
    let record = json!({"kind": "Pins", "format": 1, "data": pins});
    fs::write(cluster.stored("kedger/pins.json"), record.to_string()).unwrap();

    let listed = cluster.kedger("get assets -o json").without("KEDGER_ASSETS").ok().json();
    let etcd = "https://github.com/etcd-io/etcd/releases/download/v3.5.9/etcd-v3.5.9-linux-arm64.tar.gz";
    assert!(items(&listed["files"]).contains(&json!({"canonical": etcd, "download": etcd, "sha": hash})), "{listed:#}");
    assert_eq!(items(&listed["files"]).len(), 9);
}
