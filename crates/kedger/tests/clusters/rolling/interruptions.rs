//! The command is killed in the middle of a control-plane machine's replacement.

use lab::{Cluster, Machine, Signal, Sweep};

use super::{assert_tidy, relabel, workers};

/// In order. From `leaving` on, the way forward is the nearest to safety.
const STAGES: [&str; 13] = [
    "backing-up",
    "starting",
    "proving",
    "opening",
    "draining",
    "attaching",
    "promoting",
    "serving",
    "withdrawing",
    "stopping",
    "leaving",
    "terminating",
    "closing",
];

#[test]
fn a_killed_roll_is_finished_or_taken_back_and_workers_go_in_waves() {
    let sandbox = crate::sole_sandbox();
    let cluster = sandbox.cluster("killed.k8s.local");
    cluster.create("--node-count 1 --yes").ok();
    cluster.await_healthy();
    let first = cluster.control_plane().remove(0);
    let group = first.group.clone();

    relabel(&cluster, &group, "killed");
    cluster.without_a_failure("killed", None, || {
        for stage in STAGES {
            kill_at(&cluster, stage);
            if stage == "serving" {
                assert_leadership_moved_at_the_first_try(&first);
            }
        }
        cluster.roll("").ok();
    });
    assert_eq!(cluster.control_plane()[0].status, "UpToDate");
    assert_tidy(&cluster, 2);

    let mut stages =
        Vec::from_iter(Sweep::from_environment().points(STAGES.len(), 1).into_iter().map(|it| STAGES[it - 1]));
    stages.extend((!stages.contains(&"stopping")).then_some("stopping"));
    for stage in stages {
        relabel(&cluster, &group, stage);
        abort_at(&cluster, stage);
    }
    workers::go_in_every_way(&cluster);
}

fn kill_at(cluster: &Cluster, stage: &str) {
    let mut command = cluster.roll("").spawn();
    assert!(command.await_stderr(|stderr| stderr.contains(&format!(": {stage}"))), "no {stage}: {}", command.finish());
    command.signal(Signal::SIGKILL);
    command.finish();
}

fn assert_leadership_moved_at_the_first_try(old: &Machine) {
    let tries = old.sh("journalctl -u kedger-agent | grep 'handing the leadership over'").ok().stdout;
    assert!(tries.lines().all(|it| it.contains("is_done=true")), "{tries}");
}

fn abort_at(cluster: &Cluster, stage: &str) {
    let old = cluster.control_plane().remove(0);
    kill_at(cluster, stage);
    cluster.kubectl(&format!("create configmap before-{stage}")).ok();
    // Neither may take the extra machine for a surplus.
    cluster.update().ok();
    cluster.kedger("rolling-update cluster").ok().prints("the roll that an earlier command left");
    // The command may have come a step further before the signal did.
    let record = std::fs::read_to_string(cluster.stored("kedger/roll.json")).unwrap();
    let is_too_late = record.contains(r#""isProven": true"#);
    println!("aborting at {stage}: {}", cluster.roll("--abort").ok().prints("safe state"));
    assert_eq!(cluster.control_plane()[0].id != old.id, is_too_late);
    cluster.await_healthy();
    cluster.kubectl(&format!("get configmap before-{stage}")).ok();
    assert_tidy(cluster, 2);
}
