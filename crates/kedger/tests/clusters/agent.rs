//! The agent of a machine that is up.

use std::collections::BTreeSet;

use lab::{Machine, files_under, text};

use crate::standard::Standard;

/// The id of each unit's present run, which is new whenever it starts.
fn invocations(machine: &Machine) -> BTreeSet<String> {
    let units = "containerd.service 'kube*.service' 'etcd-*.service' 'kedger-api-*.service'";
    let shown = machine.sh(&format!("systemctl show --property Id,InvocationID {units}")).ok();
    shown.text().split("\n\n").map(str::to_owned).collect()
}

pub fn restarts_without_disturbing_anything(it: &Standard) {
    for machine in [&it.control_plane, &it.general] {
        let before = invocations(machine);
        assert!(before.iter().any(|unit| unit.contains("Id=kubelet.service")), "{before:#?}");
        machine.sh("systemctl stop kedger-agent").ok();
        // Without the old report, the cluster is healthy only once the new agent is through its boot.
        for report in files_under(&it.cluster.stored("kedger/status").join(&machine.id)) {
            std::fs::remove_file(report).unwrap();
        }
        it.cluster.await_failure("agent-silent");
        machine.sh("systemctl start kedger-agent").ok();
        it.cluster.await_healthy();
        assert_eq!(invocations(machine), before);
        assert_eq!(machine.sh("cat /run/hook-runs").ok().stdout, "ran\n");
    }
}

pub fn reports_a_stopped_etcd_member(it: &Standard) {
    it.control_plane.sh("systemctl stop etcd-events").ok();
    let failure = it.cluster.await_failure("etcd-member");
    assert_eq!(failure["name"], "events");
    assert!(text(&failure["message"]).contains(&it.control_plane.id), "{failure}");
    it.control_plane.sh("systemctl start etcd-events").ok();
    it.cluster.await_healthy();
}
