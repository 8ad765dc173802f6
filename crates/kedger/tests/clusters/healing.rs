//! A cluster with one control-plane machine, which has nothing but its volumes to fall back on.

use std::fs;
use std::path::PathBuf;

use lab::{Cluster, Machine, require, text, wait_for};
use serde_json::Value;

use crate::etcd::{self, with_etcdctl};
use crate::retiring;

const EVENTS_QUOTA: &str = "spec.etcdClusters[1].manager.env[0]";

#[test]
fn the_only_control_plane_machine_comes_back_with_its_data_or_not_at_all() {
    let sandbox = crate::sandbox();
    let cluster = sandbox.cluster("healing.k8s.local");
    let quota = format!("--set {EVENTS_QUOTA}.name=ETCD_QUOTA_BACKEND_BYTES --set {EVENTS_QUOTA}.value=16000000");
    cluster.create(&format!("--node-count 2 {quota} --yes")).ok();
    cluster.await_healthy();
    let old_copy = copy_of_the_volume(&cluster, "old");

    let sleeper = retiring::a_blocked_drain_gives_up_and_a_second_is_frozen(&cluster);
    a_crash_loses_no_write_and_restarts_no_pod(&cluster);
    a_full_member_is_reported_and_tidied(&cluster);
    retiring::the_frozen_command_does_nothing_once_another_has_taken_over(&cluster, sleeper);
    retiring::machines_go_only_drained_or_on_an_override(&cluster);
    no_other_disk_starts_a_second_history(&cluster, old_copy);
    lost_events_cost_nothing_of_main(&cluster);
}

fn control_plane<'a>(cluster: &Cluster<'a>) -> Machine<'a> {
    cluster.control_plane().remove(0)
}

fn copy_of_the_volume(cluster: &Cluster, name: &str) -> PathBuf {
    let (machine, copy) = (control_plane(cluster), cluster.sandbox.path(name));
    machine.sh("fsfreeze --freeze /mnt/etcd-main").ok();
    let disk = etcd::volume(cluster, &machine.group).join("disk");
    let copied = cluster.sandbox.program("cp").arg("--sparse=always").arg(disk).arg(&copy).run();
    machine.sh("fsfreeze --unfreeze /mnt/etcd-main").ok();
    copied.success().unwrap();
    copy
}

fn a_crash_loses_no_write_and_restarts_no_pod(cluster: &Cluster) {
    let containers = || cluster.object("pod/precious")["status"]["containerStatuses"].take();
    let (before, old) = (containers(), control_plane(cluster));
    cluster.under_writes("single", |writer| {
        assert_ne!(etcd::replace(cluster, &old).address, old.address);
        writer.await_progress();
    });
    cluster.await_healthy();
    let after = containers();
    assert_eq!((&after[0]["containerID"], &after[0]["restartCount"]), (&before[0]["containerID"], &Value::from(0)));
    assert_eq!(after[0]["state"], before[0]["state"]);
}

fn a_full_member_is_reported_and_tidied(cluster: &Cluster) {
    let machine = control_plane(cluster);
    // Values of a megabyte would leave half of the file free, and the agent would mend that by itself.
    let put = "head -c 100000 /dev/zero | etcdctl put /ballast/$n 2>&1";
    let fill = format!("n=0; until {put} | grep -q 'space exceeded'; do n=$((n + 1)); done");
    with_etcdctl(&machine, "events", &fill).ok();
    // The agent may defragment at any moment, so the failures have to outlast that.
    wait_for("defragmentation", || with_etcdctl(&machine, "events", "etcdctl defrag").run().success());
    assert!(text(&cluster.await_failure("etcd-alarm")["message"]).contains("NOSPACE"));
    assert_eq!(cluster.await_failure("etcd-filling")["name"], "events");

    // Only compaction and defragmentation give the space back, and nothing but the agent lifts the alarm.
    with_etcdctl(&machine, "events", "etcdctl del --prefix /ballast/").ok();
    wait_for("a write", || with_etcdctl(&machine, "events", "etcdctl put /room again").run().success());
    cluster.await_healthy();
}

fn no_other_disk_starts_a_second_history(cluster: &Cluster, old_copy: PathBuf) {
    let mut machine = control_plane(cluster);
    let (volume, real) = (etcd::volume(cluster, &machine.group), cluster.sandbox.path("real"));
    fs::hard_link(volume.join("disk"), &real).unwrap();
    let restamp = |from: &str, to: &str| {
        machine.sh(&format!("sed -i 's/\"clusterId\": \"{from}/\"clusterId\": \"{to}/' /mnt/etcd-main/stamp.json")).ok()
    };
    restamp("", "another");
    let foreign = copy_of_the_volume(cluster, "foreign");
    restamp("another", "");
    machine.sh("sync --file-system /mnt/etcd-main").ok();

    cluster.kedger("create backup").ok();
    for (disk, id) in
        [(Some(old_copy), "etcd-volume-stale"), (Some(foreign), "etcd-volume-foreign"), (None, "etcd-volume-empty")]
    {
        etcd::swap_disk(&volume, disk.as_deref());
        machine = etcd::replace(cluster, &machine);
        let failure = cluster.await_failure(id);
        assert!(failure["name"] == machine.id && text(&failure["message"]).contains("vol-"), "{failure}");
        assert!(text(&cluster.await_failure("etcd-no-quorum")["message"]).contains("kedger restore cluster"));
        if id == "etcd-volume-foreign" {
            cluster.kedger("restore cluster --backup latest --yes").exits(1).says("never wiped");
        }
        for unit in ["etcd-main", "kube-apiserver"] {
            assert_eq!(machine.unit_property(unit, "MainPID"), "0", "{unit} runs on {id}");
        }
    }
    etcd::swap_disk(&volume, Some(&real));
    etcd::replace(cluster, &machine);
    wait_for("the first history", || {
        let found = cluster.kubectl("get configmap -n kube-public --request-timeout 5s --no-headers").run();
        require(found.stdout.contains("single-"), found.stderr)
    });
}

fn lost_events_cost_nothing_of_main(cluster: &Cluster) {
    cluster.kedger("create backup").ok();
    cluster.kubectl("create configmap since-the-backup").ok();
    let machine = control_plane(cluster);
    let events = etcd::volume(cluster, &machine.group).with_file_name(format!("{}.etcd-events.a", machine.group));
    etcd::swap_disk(&events, None);
    etcd::replace(cluster, &machine);
    cluster.await_failure("etcd-volume-empty");
    wait_for("a backup of main", || cluster.kedger("create backup").run().success());
    cluster.kedger("restore cluster --backup latest --yes").ok();
    cluster.kubectl("get configmap since-the-backup").ok();
}
