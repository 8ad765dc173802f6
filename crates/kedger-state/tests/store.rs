//! What is stored stays readable, and a worker is granted none of what it must not see.

mod format;

use format::opens_whole;
use kedger_assets::Digest;
use kedger_spec::Role;
use kedger_state::*;
use kedger_store::{Key, Store};
use serde_json::json;

#[test]
fn records_of_format_1_open_whole() {
    let (hash, time) = ("a".repeat(64), "2026-01-01T00:00:00Z");
    opens_whole::<ClusterRecord>(
        "ClusterRecord",
        json!({
            "id": "0a1b", "createdAt": time, "runOn": "local", "builtOn": "local", "localDir": "/var/lib/kedger",
            "genesisIssued": true, "applied": true, "deleting": false, "failedUpdate": null,
        }),
    );
    opens_whole::<Pins>(
        "Pins",
        json!({
            "agents": { "amd64": { "version": "0.1.0", "sha256": hash } },
            "versions": { "etcd": "3.5.16", "cni-plugins": "1.3.0" },
            "assets": { "kubelet/1.34.3/amd64": hash },
            "images": { "": { "id": hash, "architecture": "amd64", "source": "/assets/root.tar" } },
            "preloaded": { "amd64": { "pause": hash } },
        }),
    );
    opens_whole::<Groups>(
        "Groups",
        json!({ "groups": { "nodes": { "role": "node", "wanted": hash, "proven": hash } } }),
    );
    opens_whole::<BackupPolicy>("BackupPolicy", json!({ "intervalSeconds": 900, "retentionDays": 90 }));
    opens_whole::<BackupRequests>(
        "BackupRequests",
        json!({ "requests": [
            { "id": "1", "reason": "before-change", "history": 0, "answer": { "taken": { "backup": "b" } } },
            { "id": "2", "reason": "manual", "history": 0, "answer": "unseen" },
        ] }),
    );
    opens_whole::<UnfinishedRestore>(
        "UnfinishedRestore",
        json!({ "backup": "b", "asLatest": true, "history": 1, "begunAt": time }),
    );
    opens_whole::<Trust>("Trust", json!({ "caCertificate": "PEM" }));
    opens_whole::<AssetSource>("AssetSource", json!({ "url": "https://files.example.com/kubelet" }));
    opens_whole::<Addons>("Addons", json!({ "addons": { "coredns": [{ "kind": "Service" }] } }));
    opens_whole::<ControlPlaneAddresses>(
        "ControlPlaneAddresses",
        json!({ "machines": { "i-1": { "address": "10.0.0.2", "group": "cp", "side": "a" } } }),
    );
    opens_whole::<Genesis>(
        "Genesis",
        json!({ "members": [{ "etcd": "main", "group": "cp", "volume": "vol-1", "state": "consumed" }] }),
    );
    opens_whole::<MemberRecord>("MemberRecord", json!({ "live": "b", "generation": 2 }));
    opens_whole::<Stamp>(
        "VolumeStamp",
        json!({ "clusterId": "0a1b", "etcd": "main", "group": "cp", "generation": 1, "memberId": "7" }),
    );
    opens_whole::<MachineStatus>(
        "MachineStatus",
        json!({
            "reportedAt": time,
            "stage": "api-server",
            "problems": [{ "id": "unit-failing", "message": "text" }],
            "controlPlane": {
                "etcd": [
                    { "cluster": "main", "health": { "serving": { "clusterId": "1", "memberId": "7", "voters": 3 } } },
                    { "cluster": "events", "health": { "failing": { "reason": "text" } } },
                ],
                "addons": hash,
            },
        }),
    );
    let key = kedger_pki::PrivateKey::generate().unwrap();
    opens_whole::<Keys>(
        "Keys",
        json!({ "authorities": { "ca": { "certificate": "PEM", "key": key.pem() } }, "serviceAccount": key.pem() }),
    );
}

#[test]
fn a_worker_reads_no_key_and_writes_only_its_status() {
    let store = ClusterStore::new(Store::file("/nowhere"), "dev").unwrap();
    let grants = store.grants(Role::Node).unwrap();
    let may_read = |key: Key| grants.read.iter().any(|folder| key.as_str().starts_with(&format!("{folder}/")));
    let hash = Digest::of(b"");

    assert!(may_read(store.key_of::<Trust>().unwrap()));
    assert!(may_read(store.revision_key(Role::Node, hash).unwrap()));
    assert!(!may_read(store.key_of::<Keys>().unwrap()));
    assert!(!may_read(store.key_of::<Genesis>().unwrap()));
    assert!(!may_read(store.revision_key(Role::ControlPlane, hash).unwrap()));
    assert!(!may_read(store.shelf("0a").unwrap().snapshot_key("b", "main").unwrap()));
    assert!(!may_read(store.config_key().unwrap()));
    assert_eq!((grants.write, grants.write_own), (vec![], vec!["dev/kedger/status".to_owned()]));
}
