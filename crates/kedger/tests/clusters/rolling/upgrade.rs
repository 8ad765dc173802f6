//! A cluster with one control-plane machine goes up a minor version, and no client notices.

use lab::{KUBERNETES, items, require, wait_for};

use super::{assert_tidy, serve_web};
use crate::etcd;

const EARLIER: &str = "1.33.4";

#[test]
fn the_only_control_plane_machine_and_the_workers_are_upgraded_without_a_failed_request() {
    let sandbox = crate::sole_sandbox();
    let cluster = sandbox.cluster("upgrade.k8s.local");
    cluster.kedger(&format!("create cluster --cloud local --node-count 2 --yes --kubernetes-version {EARLIER}")).ok();
    cluster.await_healthy();
    cluster.kedger(&format!("upgrade cluster --yes --kubernetes-version {KUBERNETES}")).ok();
    cluster.kedger("reconcile cluster").ok().prints(&format!("{EARLIER} -> {KUBERNETES}")).prints("1. control-plane");
    cluster.update().ok();

    let before = cluster.workers().remove(0);
    assert_eq!(crash_and_replace(&cluster, &before).revision, before.revision);
    cluster.await_healthy();
    let workers = before.group;
    cluster
        .kedger(&format!("rolling-update cluster --yes --instance-group {workers}"))
        .exits(1)
        .says("roll the control plane first");

    serve_web(&cluster);
    let old = cluster.machine_ids();
    cluster.without_a_failure("upgrade", Some("web"), || {
        println!("{}", cluster.kedger("reconcile cluster --yes").within(4 * lab::PATIENCE).ok());
    });
    assert!(cluster.machine_ids().iter().all(|id| !old.contains(id)));
    // The roll deletes the Nodes that it replaces. That of a crashed machine is left to the control plane, in its time.
    let kept = Vec::from_iter(cluster.nodes().into_iter().filter(|id| *id != before.id));
    assert_eq!(kept, cluster.machine_ids());
    wait_for("the crashed worker's Node to go", || {
        let nodes = cluster.nodes();
        require(nodes == kept, nodes)
    });
    for node in items(&cluster.object("nodes")["items"]) {
        assert_eq!(node["status"]["nodeInfo"]["kubeletVersion"], format!("v{KUBERNETES}"));
    }
    assert_eq!(cluster.kubectl("version -o json").ok().json()["serverVersion"]["gitVersion"], format!("v{KUBERNETES}"));
    cluster.kedger("rolling-update cluster").ok().prints("No rolling-update required.");
    cluster.kedger("validate cluster").ok();
    assert_tidy(&cluster, 3);

    // The side that it has moved to is the one that heals.
    let (machine, id) = (cluster.control_plane().remove(0), etcd::member_id(&cluster.control_plane()[0]));
    assert_eq!(etcd::member_id(&etcd::replace(&cluster, &machine)), id);
}

/// Kills a worker between the update and the roll, and returns the one that its group starts.
fn crash_and_replace<'a>(cluster: &lab::Cluster<'a>, worker: &lab::Machine) -> lab::Machine<'a> {
    let known = cluster.machine_ids();
    worker.crash();
    let new = || cluster.workers().into_iter().find(|it| !known.contains(&it.id)).ok_or("there is none".to_owned());
    wait_for("a new worker", new)
}
