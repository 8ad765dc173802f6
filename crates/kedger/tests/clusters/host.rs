//! What clusters do to their host, and to each other.

use std::collections::BTreeSet;
use std::fs;

use lab::{Kind, Snapshot};

use crate::workloads;

fn changed_kinds(host: &Snapshot) -> BTreeSet<Kind> {
    host.changes().iter().map(|change| change.kind).collect()
}

#[test]
fn two_clusters_run_side_by_side_and_leave_nothing() {
    let sandbox = crate::sandbox();
    let host = sandbox.snapshot();
    let (large, small) = (sandbox.cluster("large.k8s.local"), sandbox.cluster("small.k8s.local"));
    large.create("--node-count 2 --yes").ok();
    small.create("--node-count 1 --yes").ok();
    large.await_healthy();
    small.await_healthy();
    assert_eq!(large.workers().len(), 2);
    assert_eq!(large.ready_nodes(), large.machine_ids());
    assert_eq!(small.ready_nodes(), small.machine_ids());
    // A cluster's mounts and links are in its own namespaces, even while it runs.
    assert_eq!(changed_kinds(&host), [Kind::LoopDevice, Kind::Cgroup, Kind::Process].into());

    let machines = small.machine_ids();
    large.kedger("delete cluster").ok().prints("Must specify --yes");
    assert_eq!(large.machines().len(), 3);
    large.kedger("delete cluster --delete-backups --yes").ok();
    assert_eq!(sandbox.stored_clusters(), [&*small.name]);
    assert_eq!(small.kubectl("config get-contexts -o name").ok().text(), small.name);
    small.await_healthy();
    assert_eq!(small.machine_ids(), machines);
    workloads::connect(&small, &small.control_plane()[0], &small.workers()[0]);

    // This also learns the cgroups of the pods.
    assert!(changed_kinds(&host).contains(&Kind::Cgroup));
    small.kedger("delete cluster --delete-backups --yes").ok();
    host.await_restored();
    assert!(sandbox.cluster_folders().is_empty());
    assert_eq!(sandbox.stored_clusters(), [""; 0]);
}

#[test]
fn a_snapshot_sees_a_leaked_mount_link_and_sysctl() {
    let sandbox = crate::sandbox();
    let host = sandbox.snapshot();
    assert_eq!(host.changes(), []);
    sandbox.program("mount").args("-t tmpfs leak home").ok();
    sandbox.program("ip").args("link add leak type bridge").ok();
    sandbox.inside(|| fs::write("/proc/sys/net/ipv4/ip_default_ttl", "63")).unwrap();
    assert_eq!(changed_kinds(&host), [Kind::Mount, Kind::Link, Kind::Sysctl].into());
}
