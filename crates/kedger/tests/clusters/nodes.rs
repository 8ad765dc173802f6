//! What machines look like as Nodes.

use serde_json::json;

use crate::standard::Standard;

pub fn are_ready_and_named_by_instance_id(it: &Standard) {
    let ids = it.cluster.machine_ids();
    assert_eq!(ids.len(), 3);
    assert_eq!(it.cluster.ready_nodes(), ids);
    for id in ids {
        let node = it.cluster.object(&format!("node/{id}"));
        assert!(lab::text(&node["spec"]["providerID"]).ends_with(&id), "{node:#}");
    }
}

pub fn have_their_labels_and_taints(it: &Standard) {
    let control_plane_taint = json!({"key": "node-role.kubernetes.io/control-plane", "effect": "NoSchedule"});
    let batch_taint = json!({"key": "dedicated", "value": "batch", "effect": "NoSchedule"});
    for (machine, role, zone, taints) in [
        (&it.control_plane, "control-plane", "local-a", json!([control_plane_taint])),
        (&it.general, "node", "local-a", json!(null)),
        (&it.batch, "node", "local-b", json!([batch_taint])),
    ] {
        // Kubernetes lifts its own not-ready taint a moment after the Node is Ready.
        let node = lab::wait_for("only the manifest's taints", || {
            let node = it.cluster.object(&format!("node/{}", machine.id));
            lab::require(node["spec"]["taints"] == taints, &node["spec"]).map(|()| node)
        });
        let labels = &node["metadata"]["labels"];
        assert_eq!(labels[format!("node-role.kubernetes.io/{role}")], "", "{labels:#}");
        assert_eq!(labels["topology.kubernetes.io/zone"], zone);
        assert_eq!(labels["kops.k8s.io/instancegroup"], machine.group);
    }
    // No kubelet may give itself the second of these.
    for label in ["example.com/team=reports", "node-restriction.kubernetes.io/audited=yes"] {
        let chosen = it.cluster.kubectl("get nodes -o name --selector").arg(label).ok();
        assert_eq!(chosen.text(), format!("node/{}", it.batch.id));
    }
}
