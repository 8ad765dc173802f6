//! The manifests of four incidents run as rehearsals, once `upgrade cluster` has rewritten them.

use std::path::Path;

use lab::{Sandbox, require, wait_for};

use super::files::text_of;

/// Each file, and its cluster. The first keeps an audit log, and uses Calico.
const INCIDENTS: [(&str, &str); 4] = [
    ("1-dhcp-domain.yaml", "dhcp.example.com"),
    ("2-govcloud.yaml", "gov.k8s.local"),
    ("3-mixed-instances.yaml", "mixed.k8s.local"),
    ("4-unbootable-control-plane.yaml", "staging.k8s.local"),
];
const AUDIT_LOG: &str = "/var/log/kube-apiserver-audit.log";

pub fn run(kedger: &Path, reference: &Path) {
    for (file, name) in INCIDENTS {
        let path = reference.join("incidents").join(file);
        let manifest = text_of(&path);
        let sandbox = Sandbox::new(kedger);
        let cluster = sandbox.cluster(name);
        cluster.kedger("create -f - --cloud local").stdin(manifest.replace("calico: {}", "kubenet: {}")).ok();
        cluster.kedger("update cluster").exits(1).says("too old to run");
        cluster.kedger("upgrade cluster --yes").ok().prints("ubuntu-noble-24.04");
        cluster.kedger("upgrade cluster").ok().prints("No upgrade required");
        cluster.update().ok();
        cluster.await_healthy();
        assert_eq!(cluster.ready_nodes(), cluster.machine_ids());
        if name == INCIDENTS[0].1 {
            cluster.kubectl("create configmap audited").ok();
            wait_for("the audit log to record a request", || {
                let script = format!("grep -q '\"name\":\"audited\"' {AUDIT_LOG}");
                let codes: Vec<_> = cluster.control_plane().iter().map(|it| it.sh(&script).run().code).collect();
                require(codes.contains(&Some(0)), codes)
            });
        }
        // What it runs now limits where it can go.
        cluster.kedger("upgrade cluster --kubernetes-version 1.36.3").exits(1).says("one minor version at a time");
        cluster.kedger("upgrade cluster --kubernetes-version 1.33.4").exits(1).says("cannot go back");
        println!("incident {file} runs");
    }
}
