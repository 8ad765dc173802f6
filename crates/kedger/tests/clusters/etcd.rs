//! What tests do to etcd's members and volumes behind kedger's back.

use std::fs::{self, File};
use std::path::{Path, PathBuf};

use lab::{Cluster, Cmd, Machine, require, wait_for};
use serde_json::Value;

/// `etcdctl ARGUMENTS` in a shell script, against the machine's member of `main` or `events`.
pub fn with_etcdctl<'a>(machine: &Machine<'a>, etcd: &str, script: &str) -> Cmd<'a> {
    let port = if etcd == "main" { 4001 } else { 4002 };
    let flag = |name| format!("$(systemctl cat kube-apiserver | sed -n 's/.*--etcd-{name}=\\([^\"]*\\).*/\\1/p')");
    let (authority, certificate, key) = (flag("cafile"), flag("certfile"), flag("keyfile"));
    machine.sh(&format!(
        "export ETCDCTL_ENDPOINTS=https://127.0.0.1:{port} \
         ETCDCTL_CACERT={authority} ETCDCTL_CERT={certificate} ETCDCTL_KEY={key}; {script}"
    ))
}

/// The status of a machine's member of `main`.
pub fn status(machine: &Machine) -> Value {
    let ask = || with_etcdctl(machine, "main", "etcdctl endpoint status -w json").run().success();
    wait_for("etcd's status", ask).json()[0]["Status"].take()
}

pub fn member_id(machine: &Machine) -> Value {
    status(machine)["header"]["member_id"].take()
}

pub fn leader<'a>(cluster: &Cluster<'a>) -> Machine<'a> {
    let leads = |machine: &Machine| Some(status(machine)).is_some_and(|it| it["leader"] == it["header"]["member_id"]);
    wait_for("a leader", || cluster.control_plane().into_iter().find(leads).ok_or("there is none".to_owned()))
}

/// Moves the leadership of `main`.
pub fn make_leader(cluster: &Cluster, heir: &Machine) {
    let script = format!("etcdctl move-leader {:x}", member_id(heir).as_u64().unwrap());
    wait_for("the leadership to move", || with_etcdctl(&leader(cluster), "main", &script).run().success());
}

/// The folder of a group's first volume of `main`.
pub fn volume(cluster: &Cluster, group: &str) -> PathBuf {
    cluster.sandbox.cluster_folders()[0].join(format!("volumes/{group}.etcd-main.a"))
}

/// Puts another disk in a volume's place, for its next machine. Without one, a blank disk.
pub fn swap_disk(volume: &Path, disk: Option<&Path>) {
    let next = volume.join("next");
    match disk {
        Some(disk) => fs::hard_link(disk, &next).unwrap(),
        None => File::create(&next).unwrap().set_len(1 << 30).unwrap(),
    }
    fs::rename(next, volume.join("disk")).unwrap();
}

/// Kills a machine, and returns its group's next one.
pub fn replace<'a>(cluster: &Cluster<'a>, machine: &Machine) -> Machine<'a> {
    machine.crash();
    successor(cluster, machine)
}

pub fn successor<'a>(cluster: &Cluster<'a>, machine: &Machine) -> Machine<'a> {
    wait_for(&format!("a machine to follow {}", machine.id), || {
        let mut machines = cluster.machines();
        machines.retain(|it| it.group == machine.group);
        require(machines.len() == 1 && machines[0].id != machine.id, &machines).map(|()| machines.remove(0))
    })
}
