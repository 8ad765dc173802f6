//! Machines that AWS takes away are drained first.

use lab::{Cluster, items, require, wait_for};
use serde_json::json;

use super::await_only_live_nodes;

pub fn a_scale_in_waits_for_the_drain(cluster: &Cluster) {
    let (moto, group) = (cluster.sandbox.moto(), format!("workers.{}", cluster.name));
    let scale = |size: usize| {
        moto.call("autoscaling", "SetDesiredCapacity", json!({"AutoScalingGroupName": group, "DesiredCapacity": size}));
    };
    scale(2);
    wait_for("the second worker", || require(cluster.ready_nodes().len() == 3, cluster.ready_nodes()));
    let workers = cluster.workers();
    for worker in &workers {
        cluster.start_pod(&worker.id, worker, "sleep 9999");
        cluster
            .kubectl(&format!("create poddisruptionbudget {0} --selector app={0} --min-available 1", worker.id))
            .ok();
    }
    scale(1);
    let leaving = wait_for("a cordon", || workers.iter().find(|it| cluster.is_cordoned(it)).ok_or_else(String::new));
    wait_for("the other pods to leave, and the budget to hold one", || {
        let pods = cluster.kubectl("get pods -A -o json --field-selector").arg(format!("spec.nodeName={}", leaving.id));
        let names = Vec::from_iter(items(&pods.ok().json()["items"]).iter().map(|it| it["metadata"]["name"].clone()));
        require(names == [json!(leaving.id)], names)
    });
    let member = moto.call("autoscaling", "DescribeAutoScalingInstances", json!({"InstanceIds": [leaving.id]}));
    assert_eq!(member["AutoScalingInstances"][0]["LifecycleState"], "Terminating:Wait");

    cluster.kubectl("delete poddisruptionbudgets --all").ok();
    // The hook would hold it for longer than this waits.
    wait_for("the machine to end", || require(!cluster.sandbox.running_instances().contains(&leaving.id), leaving));
    let calls = cluster.sandbox.machine_calls();
    assert!(calls.iter().any(|it| it["machine"] == *leaving.id && it["call"] == "autoscaling:CompleteLifecycleAction"));
    await_only_live_nodes(cluster);
    assert_eq!(cluster.kubectl("get pods -o name").ok().text(), format!("pod/{}", cluster.workers()[0].id));
}

pub fn a_spot_notice_drains(cluster: &Cluster) {
    let worker = cluster.workers().remove(0);
    let pods = || cluster.kubectl("get pods -o name").ok().text();
    assert!(!cluster.is_cordoned(&worker) && !pods().is_empty());
    worker.give_notice("spot/instance-action", r#"{"action": "terminate", "time": "2030-01-01T00:02:00Z"}"#);
    wait_for("the pod to be evicted", || require(pods().is_empty(), pods()));
    assert!(cluster.is_cordoned(&worker) && cluster.sandbox.running_instances().contains(&worker.id));
    cluster.sandbox.moto().call("ec2", "TerminateInstances", json!({"InstanceIds": [worker.id]}));
    wait_for("its Node to go", || require(!cluster.nodes().contains(&worker.id), cluster.nodes()));
    cluster.await_healthy();
    await_only_live_nodes(cluster);
}
