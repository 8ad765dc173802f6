//! Values that would keep a component from starting, and features that are switched off.

use serde_json::json;

use crate::{outcome, summary};

#[test]
fn what_would_stop_a_component_is_named() {
    for (section, value, expected) in [
        (
            "kubeAPIServer",
            json!({"oidcIssuerURL": "http://a.test", "oidcClientID": "k"}),
            "error invalid-value spec.kubeAPIServer.oidcIssuerURL",
        ),
        (
            "kubeAPIServer",
            json!({"oidcIssuerURL": "https://a.test"}),
            "error missing-field spec.kubeAPIServer.oidcClientID",
        ),
        (
            "kubeAPIServer",
            json!({"serviceNodePortRange": "9-1"}),
            "error invalid-value spec.kubeAPIServer.serviceNodePortRange",
        ),
        ("kubeAPIServer", json!({"tlsMinVersion": "TLS12"}), "error invalid-value spec.kubeAPIServer.tlsMinVersion"),
        (
            "kubeAPIServer",
            json!({"auditPolicyFile": "/etc/audit.yaml"}),
            "warning missing-file spec.kubeAPIServer.auditPolicyFile",
        ),
        ("kubelet", json!({"cpuManagerPolicy": "nope"}), "error invalid-value spec.kubelet.cpuManagerPolicy"),
        ("kubelet", json!({"maxPods": -5}), "error invalid-value spec.kubelet.maxPods"),
        ("kubelet", json!({"maxPods": 99_999_999_999_u64}), "error invalid-value spec.kubelet.maxPods"),
    ] {
        assert_eq!(summary(&outcome(json!({"cluster": {section: value}})).diagnostics), [expected]);
    }
    let good = json!({"oidcIssuerURL": "https://a.test", "oidcClientID": "k", "serviceNodePortRange": "20000+100"});
    assert_eq!(summary(&outcome(json!({"cluster": {"kubeAPIServer": good}})).diagnostics), [""; 0]);
}

#[test]
fn what_is_switched_off_does_not_block() {
    let hook = |disabled| json!([{"name": "a", "disabled": disabled, "execContainer": {"image": "x"}}]);
    for (cluster, blocks) in [
        (json!({"hooks": hook(true), "warmPool": {"maxSize": 0}}), false),
        (json!({"hooks": hook(false)}), true),
        (json!({"warmPool": {"maxSize": 1}}), true),
    ] {
        assert_eq!(outcome(json!({"cluster": cluster})).diagnostics.blocks(), blocks, "{cluster}");
    }
}
