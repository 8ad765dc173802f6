//! Taking machines away: drains, the gate and the lease. The cluster has two workers.

use lab::{Cluster, Machine, Running, Signal, require, wait_for};

/// A `delete instance` that is stopped in mid-drain, and its machine.
pub struct Sleeper<'a>(Running<'a>, Machine<'a>);

fn blocked_drain<'a>(cluster: &Cluster<'a>, machine: &Machine) -> Running<'a> {
    let mut command =
        cluster.kedger("delete instance --surge=false --yes").arg(&machine.id).within(4 * lab::PATIENCE).spawn();
    assert!(command.await_stderr(|stderr| stderr.contains("budget keep")), "{}", command.finish());
    command
}

/// Leaves the pod `precious` running under the budget `keep`.
pub fn a_blocked_drain_gives_up_and_a_second_is_frozen<'a>(cluster: &Cluster<'a>) -> Sleeper<'a> {
    let worker = cluster.workers().remove(0);
    cluster.start_pod("precious", &worker, "sleep 10000");
    cluster.kubectl("create poddisruptionbudget keep --selector app=precious --min-available 1").ok();
    let refusal = cluster.kedger("delete instance --surge=false --yes --drain-timeout 1s").arg(&worker.id).exits(1);
    refusal.says("default/precious").says("budget keep");
    assert!(!cluster.is_cordoned(&worker));

    let unlocked = blocked_drain(cluster, &worker);
    cluster.kedger("update cluster --yes").exits(1).says("delete instance").says("has held the lease").says("since 20");
    cluster.kedger("unlock").ok().prints("delete instance").prints("--yes");
    cluster.kedger("unlock --yes").ok().prints("delete instance");
    assert_eq!(unlocked.finish().says("lost the lease").code, Some(1));
    cluster.kedger("unlock").ok().prints("Nobody holds");
    assert!(cluster.is_cordoned(&worker));
    cluster.kedger("update cluster --yes").ok().says("settle the step of an earlier command");
    assert!(!cluster.is_cordoned(&worker));

    let mut frozen = blocked_drain(cluster, &worker);
    frozen.signal(Signal::SIGSTOP);
    Sleeper(frozen, worker)
}

pub fn the_frozen_command_does_nothing_once_another_has_taken_over(
    cluster: &Cluster,
    Sleeper(mut frozen, worker): Sleeper,
) {
    wait_for("the lease to run out", || cluster.kedger("update cluster --yes").run().success());
    // Nothing else is in its way now.
    cluster.kubectl("delete poddisruptionbudget keep").ok();
    frozen.signal(Signal::SIGCONT);
    assert_eq!(frozen.finish().says("lost the lease").code, Some(1));
    assert!(cluster.machine_ids().contains(&worker.id) && !cluster.is_cordoned(&worker));
}

pub fn machines_go_only_drained_or_on_an_override(cluster: &Cluster) {
    let (only, before) = (cluster.control_plane().remove(0), cluster.machine_ids());
    for flags in ["", "--yes"] {
        let refusal = cluster.kedger("delete instance --surge=false").arg(&only.id).args(flags).exits(1);
        refusal.says("0 healthy of 1 voters").says("no API server would serve");
    }
    cluster.kedger("delete instance --cloudonly").arg(&only.id).ok().says("overrules").says("0 healthy of 1 voters");
    assert_eq!(cluster.machine_ids(), before);

    // Both workers have a pod under a budget, so whichever is chosen stays.
    for (number, worker) in cluster.workers().iter().enumerate() {
        cluster.start_pod(&format!("held-{number}"), worker, "sleep 10000");
    }
    cluster.kubectl("create poddisruptionbudget hold --min-available 2 --selector").arg("app in (held-0,held-1)").ok();
    cluster.resize("nodes", 1);
    cluster.kedger("update cluster").ok().prints("Will drain and terminate");
    cluster.kedger("update cluster --yes --drain-timeout 1s").exits(1).says("budget hold");
    assert_eq!(cluster.machine_ids(), before);
    cluster.kubectl("patch poddisruptionbudget hold --patch").arg(r#"{"spec":{"minAvailable":1}}"#).ok();
    cluster.update().ok();
    let [left] = <[Machine; 1]>::try_from(cluster.workers()).unwrap();
    assert_eq!(cluster.kubectl("get pods -o name -l").arg("app in (held-0,held-1)").ok().stdout.lines().count(), 1);
    cluster.kedger("update cluster --detailed-exitcode").ok();

    wait_for("the budget to be used up", || {
        let budget = cluster.object("poddisruptionbudget/hold");
        require(budget["status"]["disruptionsAllowed"] == 0, budget)
    });
    cluster
        .kedger("delete instance --cloudonly --yes")
        .arg(&left.id)
        .ok()
        .says("the budget default/hold lets 0 pods go");
    assert!(!cluster.machine_ids().contains(&left.id));
}
