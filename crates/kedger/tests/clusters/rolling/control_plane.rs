//! Machines of a control plane of three are replaced.

use serde_json::json;

use super::assert_tidy;

#[test]
fn machines_of_a_control_plane_of_three_are_replaced_without_a_failed_request() {
    let sandbox = crate::sole_sandbox();
    let cluster = sandbox.cluster("three.k8s.local");
    cluster.create("--control-plane-count 3 --node-count 1 --yes").ok();
    cluster.await_healthy();
    // The leader has the most to hand over.
    let old = if lab::is_exhaustive() { cluster.control_plane() } else { vec![crate::etcd::leader(&cluster)] };
    for machine in &old {
        cluster.edit_group(&machine.group, |spec| spec["kubelet"] = json!({"maxPods": 90}));
    }
    cluster.update().ok();
    cluster.without_a_failure("three", None, || println!("{}", cluster.roll("").ok()));
    assert!(cluster.control_plane().iter().all(|it| it.status == "UpToDate" && old.iter().all(|old| old.id != it.id)));
    cluster.kedger("validate cluster").ok();
    cluster.kedger("get backups").ok().prints("change");
    assert_tidy(&cluster, 4);
}
