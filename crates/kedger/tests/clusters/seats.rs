//! A control plane that grows, loses machines and volumes, and shrinks, while a client writes.

use lab::{Cluster, Machine, PATIENCE, Signal, Writer, require, wait_for};
use serde_json::Value;

use crate::{etcd, manifest};

const NAME: &str = "members.k8s.local";

/// The manifest with groups for five control-plane machines, of which the first `count` have members.
fn manifest(count: usize) -> String {
    let group = |name: &str, role| manifest::group(NAME, name, role, Value::Null);
    let control_plane = String::from_iter("abcde".chars().map(|it| group(&format!("cp-{it}"), "Master")));
    [manifest::cluster(NAME, &"abcde"[..count], Value::Null), control_plane, group("nodes", "Node")].concat()
}

fn resize(cluster: &Cluster, writer: &Writer, count: usize) {
    cluster.kedger("replace -f -").stdin(manifest(count)).ok();
    cluster.update().within(2 * PATIENCE).ok();
    cluster.await_healthy();
    writer.await_progress();
    let machines = cluster.control_plane();
    assert_eq!(machines.len(), count);
    for name in ["main", "events"] {
        let members = etcd::with_etcdctl(&machines[0], name, "etcdctl member list").ok().stdout;
        assert!(members.lines().count() == count && members.lines().all(|it| it.ends_with("false")), "{members}");
    }
    cluster.kedger("update cluster --detailed-exitcode").ok();
    println!("the control plane has {count} machines");
}

#[test]
fn no_write_is_lost_while_the_control_plane_grows_breaks_and_shrinks() {
    let sandbox = crate::sole_sandbox();
    let cluster = sandbox.cluster(NAME);
    cluster.launch(&manifest(1)).says("gets no machine");
    cluster.under_writes("members", |writer| {
        resize(&cluster, writer, 3);
        machines_die_and_resume_as_the_same_members(&cluster, writer);
        lost_data_is_rebuilt_from_the_others(&cluster);
        resize(&cluster, writer, 5);
        resize(&cluster, writer, 3);
        a_killed_shrink_is_taken_back(&cluster, writer);
        // A move of the leadership can fail a write, so the member that stays gets it beforehand.
        etcd::make_leader(&cluster, &by_group(&cluster)[0]);
        cluster.without_a_failure("shrinking", None, || resize(&cluster, writer, 1));
    });
    assert_eq!(std::fs::read_dir(sandbox.cluster_folders()[0].join("volumes")).unwrap().count(), 4);
    assert_eq!(cluster.kubectl("get nodes -o name").ok().stdout.lines().count(), 2);
    cluster.kedger("get backups").ok().prints("change");
    cluster.kedger("delete ig cp-e --yes").ok();
}

fn a_killed_shrink_is_taken_back(cluster: &Cluster, writer: &Writer) {
    let before = cluster.machine_ids();
    cluster.kedger("replace -f -").stdin(manifest(1)).ok();
    let mut update = cluster.update().spawn();
    assert!(update.await_stderr(|stderr| stderr.contains("finishing its requests")), "{}", update.finish());
    update.signal(Signal::SIGKILL);
    update.finish();
    let has_stopped = |it: &Machine| it.sh("test ! -e /run/kedger/gates/kube-apiserver").run().success().is_ok();
    let stopped = || cluster.control_plane().into_iter().find(has_stopped).ok_or("all run".to_owned());
    let dismissed = wait_for("an API server to stop", stopped);

    let others = Vec::from_iter(cluster.control_plane().into_iter().filter(|it| it.id != dismissed.id));
    let health = |verb| others.iter().for_each(|it| drop(it.sh(&format!("systemctl {verb} kedger-api-health")).ok()));
    health("stop");
    wait_for("it to stand in for the others", || require(!has_stopped(&dismissed), "it stays stopped"));
    health("start");
    wait_for("it to stop again", stopped);

    resize(cluster, writer, 3);
    assert_eq!(cluster.machine_ids(), before);
    assert!(cluster.control_plane().iter().all(|it| !cluster.is_cordoned(it)));
}

fn by_group<'a>(cluster: &Cluster<'a>) -> Vec<Machine<'a>> {
    let mut machines = cluster.control_plane();
    machines.sort_by(|a, b| a.group.cmp(&b.group));
    machines
}

fn machines_die_and_resume_as_the_same_members(cluster: &Cluster, writer: &Writer) {
    let ids = || Vec::from_iter(by_group(cluster).iter().map(etcd::member_id));
    let (before, leader) = (ids(), etcd::leader(cluster));
    let other = cluster.control_plane().into_iter().find(|it| it.id != leader.id).unwrap();
    leader.crash();
    cluster.kedger("delete instance --surge=false").arg(&other.id).exits(1).says("it is not safe");
    writer.await_progress();
    etcd::successor(cluster, &leader);
    cluster.await_healthy();

    let all = cluster.control_plane();
    all.iter().for_each(Machine::crash);
    all.iter().for_each(|machine| drop(etcd::successor(cluster, machine)));
    writer.await_progress();
    cluster.await_healthy();
    assert_eq!(ids(), before);
    println!("the leader, and then all three, have come back");
}

fn lost_data_is_rebuilt_from_the_others(cluster: &Cluster) {
    let [a, b, c] = <[Machine; 3]>::try_from(by_group(cluster)).unwrap();
    let [old_a, old_b, old_c] = [&a, &b, &c].map(etcd::member_id);
    let is_rebuilt = |machine: &Machine, old| {
        wait_for("a new member", || {
            Some(etcd::member_id(machine)).filter(|id| id != old).ok_or("it is the old one".to_owned())
        });
        cluster.await_healthy();
        println!("{} is rebuilt", machine.group);
    };

    // The founder's, whose genesis token must not start a history again.
    a.sh("systemctl stop etcd-main; dd if=/dev/urandom of=/mnt/etcd-main/data/member/snap/db bs=64k count=1 conv=notrunc; systemctl start --no-block etcd-main").ok();
    is_rebuilt(&a, &old_a);
    assert!(cluster.machine_ids().contains(&a.id));

    // Drained and past the gate, for once.
    etcd::swap_disk(&etcd::volume(cluster, &b.group), None);
    cluster.kedger("delete instance --yes --surge=false").arg(&b.id).ok();
    is_rebuilt(&etcd::successor(cluster, &b), &old_b);

    std::fs::remove_file(etcd::volume(cluster, &c.group).join("disk")).unwrap();
    is_rebuilt(&etcd::replace(cluster, &c), &old_c);
    let record = std::fs::read_to_string(cluster.stored("kedger/control/members/cp-c.json")).unwrap();
    require(record.contains(r#""live": "b""#), record).unwrap();
}
