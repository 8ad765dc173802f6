//! Stored revisions keep their hash, and render as they did.

mod fixture;

use kedger_revision::{Revision, render};
use serde_json::{Value, json};

/// A revision as a store holds it. It must always read, and always have the same hash.
fn stored(role: &str) -> Value {
    let hash = |digit: &str| digit.repeat(64);
    let mut revision = json!({
        "cluster": "dev.k8s.local",
        "group": "g",
        "role": role,
        "image": "image-1",
        "architecture": "amd64",
        "agent": hash("a"),
        "assets": { "kubelet": { "version": "1.34.3", "sha256": hash("b") } },
        "preloaded": { "pause": { "sha256": hash("c"), "alias": "registry.k8s.io/pause:3.10.1" } },
        "settings": {
            "network": {
                "kubenet": true,
                "podCidr": "100.96.0.0/11",
                "serviceCidr": "100.64.0.0/13",
                "nonMasqueradeCidr": "100.64.0.0/10",
                "dnsAddress": "100.64.0.10",
                "dnsDomain": "cluster.local",
            },
            "kubelet": { "flags": { "max-pods": ["50"] }, "config": { "memorySwap.swapBehavior": "NoSwap" } },
            "kubeProxy": { "flags": { "conntrack-max-per-core": ["1000"] } },
            "containerd": { "sandboxImage": "registry.k8s.io/pause:3.10.1" },
            "nodeLabels": { "team": "a", "node-restriction.kubernetes.io/pci": "yes" },
            "taints": [{ "key": "dedicated", "value": "a", "effect": "NoSchedule" }],
            "files": [{ "path": "/etc/motd", "mode": 288, "content": { "text": "$HOME 100%\n" } }],
            "hooks": [
                { "unit": "warm.service", "manifest": "ExecStart=/bin/true", "before": ["kubelet.service"] },
                { "unit": "apt-daily.timer", "disabled": true },
            ],
        },
    });
    if role == "control-plane" {
        revision["settings"]["controlPlane"] = json!({
            "apiServer": { "flags": { "oidc-groups-prefix": ["a \"b\" $c %d"] }, "resources": { "cpuRequestMillis": 150 } },
            "controllerManager": {},
            "scheduler": { "config": { "clientConnection.qps": 80 } },
            "etcd": { "main": { "flags": { "heartbeat-interval": ["250"] } }, "events": {} },
        });
    }
    revision
}

fn rendered(role: &str, shares_kernel: bool) -> String {
    let rendering = render(&serde_json::from_value(stored(role)).unwrap(), &fixture::machine(shares_kernel)).unwrap();
    let files = rendering
        .files
        .iter()
        .map(|file| format!("==> {} {:o}\n{}\n", file.path, file.mode, String::from_utf8_lossy(&file.content)));
    format!(
        "start {:?} {:?}\nmask {:?}\n\n{}",
        rendering.hooks,
        rendering.services,
        rendering.masked,
        files.collect::<String>()
    )
}

#[test]
fn a_stored_revision_keeps_its_content_and_hash() {
    let revision: Revision = serde_json::from_value(stored("control-plane")).unwrap();
    assert_eq!(revision.canonical(), stored("control-plane"));
    insta::assert_snapshot!(revision.hash());
}

#[test]
fn an_agent_refuses_a_setting_that_it_does_not_know() {
    let mut newer = stored("node");
    newer["settings"]["fromTheFuture"] = json!(true);
    assert!(serde_json::from_value::<Revision>(newer).unwrap_err().to_string().contains("fromTheFuture"));
}

#[test]
fn a_worker_on_a_shared_kernel() {
    insta::assert_snapshot!(rendered("node", true));
}

#[test]
fn a_control_plane_machine_with_its_own_kernel() {
    insta::assert_snapshot!(rendered("control-plane", false));
}
