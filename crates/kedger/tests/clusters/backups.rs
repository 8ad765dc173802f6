//! Backups and restores, on one cluster that goes through an outage of the store, a restore in place, and total loss.

use std::fs;
use std::path::PathBuf;

use jiff::Timestamp;
use kedger_state::{Backup, Roster, StoredRevision};
use kedger_store::{Key, Record, decode, encode};
use lab::{Cluster, Machine, items, require, text, wait_for};
use serde_json::{Value, json};

const SERVER: &str = "mkdir -p /www; hostname > /www/index.html; httpd -f -p 80 -h /www";

#[test]
fn a_cluster_is_backed_up_and_comes_back_from_any_loss() {
    let sandbox = crate::sandbox();
    let cluster = sandbox.cluster("backups.k8s.local");
    cluster.create("--node-count 1 --yes").ok();
    cluster.await_healthy();
    backups_catch_up_after_an_outage_of_the_store(&cluster);

    cluster.start_pod("kept", &cluster.workers()[0], SERVER);
    cluster.kubectl("create configmap before --from-literal word=old").ok();
    cluster.kubectl("create secret generic before --from-literal word=old").ok();
    let (held, id) = (objects(&cluster), create_backup(&cluster));
    a_backup_that_does_not_fit_is_refused(&cluster, &id);
    a_live_cluster_goes_back(&cluster, &id, &held);
    a_cluster_without_machines_or_volumes_comes_back_from_a_copy_of_its_store(&cluster);

    cluster.kedger("delete cluster --yes").ok().prints("of backups");
    cluster.create("--node-count 1").ok();
    assert_eq!(backups(&cluster), [Value::Null; 0]);
    cluster.kedger("restore cluster --backup latest --yes").exits(1).says("has no backup");
    cluster.kedger(&format!("restore cluster --yes --backup {id}")).exits(1).says("an earlier cluster of this name");
}

#[test]
fn three_members_go_back_together() {
    let sandbox = crate::sandbox();
    let cluster = sandbox.cluster("three.k8s.local");
    cluster.create("--control-plane-count 3 --node-count 1 --yes").ok();
    cluster.await_healthy();
    cluster.kubectl("create configmap before").ok();
    let (held, id) = (objects(&cluster), create_backup(&cluster));
    cluster.kubectl("create configmap after").ok();
    assert_eq!(backups(&cluster).iter().filter(|it| it["reason"] == "manual").count(), 1);
    cluster.kedger("restore cluster --backup latest --yes").ok().says("is saved").prints(&id);
    assert_eq!(objects(&cluster), held);
}

fn backups(cluster: &Cluster) -> Vec<Value> {
    items(&cluster.kedger("get backups -o json").ok().json()).to_vec()
}

fn create_backup(cluster: &Cluster) -> String {
    text(&cluster.kedger("create backup -o json").ok().json()["id"])
}

fn read<R: Record>(file: PathBuf) -> R {
    decode("", &fs::read(file).unwrap()).unwrap()
}

fn write<R: Record>(file: PathBuf, record: &R) {
    fs::write(file, encode(&Key::new("record").unwrap(), record).unwrap()).unwrap();
}

fn shelved(cluster: &Cluster, name: &str) -> PathBuf {
    let record: kedger_state::ClusterRecord = read(cluster.stored("kedger/cluster.json"));
    cluster.stored(&format!("backups/{}/{name}", record.id))
}

fn history(cluster: &Cluster) -> u64 {
    let file = cluster.stored("kedger/control/roster.json");
    if file.exists() { read::<Roster>(file).history } else { 0 }
}

/// The users' objects: the kind, name, uid and data of each.
fn objects(cluster: &Cluster) -> Vec<Value> {
    let describe = |it: &Value| json!([it["kind"], it["metadata"]["name"], it["metadata"]["uid"], it["data"]]);
    items(&cluster.object("configmaps,secrets,pods")["items"]).iter().map(describe).collect()
}

fn set_policy(cluster: &Cluster, interval: &str, days: u32) {
    let mut object = cluster.kedger("get cluster -o json").arg(&cluster.name).ok().json();
    object["spec"]["etcdClusters"][0]["manager"] = json!({"backupInterval": interval, "backupRetentionDays": days});
    cluster.kedger("replace -f -").stdin(object.to_string()).ok();
    cluster.kedger("update cluster").ok().prints(&format!("kept for {days} days"));
    cluster.update().ok();
    assert!(cluster.machines().iter().all(|it| it.status == "UpToDate"));
}

fn await_backup_after(cluster: &Cluster, time: Timestamp) {
    wait_for("a scheduled backup, and the end of the older ones", || {
        let all = backups(cluster);
        let is_new = |it: &Value| text(&it["takenAt"]).parse::<Timestamp>().unwrap() > time;
        require(matches!(&all[..], [only] if is_new(only) && only["reason"] == "scheduled"), &all)
    });
}

fn backups_catch_up_after_an_outage_of_the_store(cluster: &Cluster) {
    let (machines, control_plane) = (cluster.machines(), cluster.control_plane().remove(0));
    let folder = format!("/run/kedger-store/{}", cluster.name);
    cluster.workers()[0].sh(&format!("test -d {folder}/kedger/shared; test ! -e {folder}/backups")).ok();
    let leftover = shelved(cluster, "20200101T000000Z-000000.main.db");
    fs::create_dir_all(leftover.parent().unwrap()).unwrap();
    fs::write(&leftover, "half a snapshot").unwrap();
    set_policy(cluster, "4s", 0);
    await_backup_after(cluster, Timestamp::now());
    wait_for("the leftover to go", || require(!leftover.exists(), &leftover));

    // A link to itself makes every call fail, where an empty folder would read as an empty store.
    for machine in &machines {
        machine.sh(&format!("mount -t tmpfs none /run/kedger-store; ln -s {folder} {folder}")).ok();
    }
    let cut_off = Timestamp::now();
    let pids = || ["kube-apiserver", "etcd-main"].map(|unit| control_plane.unit_property(unit, "MainPID"));
    let before = pids();
    cluster.start_pod("meanwhile", &cluster.workers()[0], SERVER);
    cluster.kubectl("delete pod meanwhile").ok();
    wait_for("two backups to be overdue", || {
        cluster.kubectl("create configmap meanwhile").ok();
        cluster.kubectl("delete configmap meanwhile").ok();
        require(Timestamp::now().duration_since(cut_off).as_secs() >= 8, cut_off)
    });
    let is_older = |it: &Value| text(&it["takenAt"]).parse::<Timestamp>().unwrap() < cut_off;
    assert!(backups(cluster).iter().all(is_older) && !backups(cluster).is_empty());
    assert_eq!(pids(), before);

    machines.iter().for_each(|machine| drop(machine.sh("umount --lazy /run/kedger-store").ok()));
    await_backup_after(cluster, cut_off);
    set_policy(cluster, "1h", 7);
    cluster.await_healthy();
}

fn a_backup_that_does_not_fit_is_refused(cluster: &Cluster, id: &str) {
    let (machines, listed) = (cluster.machine_ids(), backups(cluster));
    let refusal = || cluster.kedger("restore cluster --backup latest --yes").exits(1);
    let snapshot = shelved(cluster, &format!("{id}.main.db"));
    let whole = fs::read(&snapshot).unwrap();
    fs::write(&snapshot, &whole[..whole.len() / 2]).unwrap();
    refusal().says("is truncated").says("nothing was changed");
    fs::write(&snapshot, Vec::from_iter(whole.iter().rev().copied())).unwrap();
    refusal().says("does not have its SHA-256");
    fs::write(&snapshot, whole).unwrap();

    // As if the machine that took it had encrypted Secrets with a key that has since been dropped.
    let config = json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [
            {"aescbc": {"keys": [{"name": "one", "secret": "Zmlyc3Qta2V5LTE2Ynl0ZQ=="}]}}, {"identity": {}},
        ]}],
    });
    cluster.kedger("create secret encryptionconfig -f -").stdin(config.to_string()).ok();
    let version = text(&cluster.kedger("get secrets -o json").ok().json()[0]["version"]);
    let record = shelved(cluster, &format!("{id}.json"));
    let backup: Backup = read(record.clone());
    let revision_file =
        |hash| cluster.stored(&format!("kedger/revisions/{}/{hash}.json", kedger_spec::Role::ControlPlane.as_str()));
    let mut revision: StoredRevision = read(revision_file(backup.machine_revision));
    revision.0.secrets.insert(kedger_revision::SecretName::EncryptionConfig, version);
    write(revision_file(revision.0.hash()), &revision);
    write(record.clone(), &Backup { machine_revision: revision.0.hash(), ..backup.clone() });
    refusal().says("holds secrets under a key");
    write(record.clone(), &Backup { cluster_id: "another".into(), ..backup.clone() });
    refusal().says("the cluster with id another");
    write(record, &backup);

    cluster.kedger("restore cluster --backup latest").ok().prints(id).prints("all that etcd holds now is lost");
    assert_eq!((cluster.machine_ids(), backups(cluster), history(cluster)), (machines, listed, 0));
    assert!(!cluster.stored("kedger/control/restore.json").exists());
}

/// The names of the pods in `default` whose containers a machine runs.
fn running_pods(machine: &Machine) -> Vec<String> {
    let script = r#"for id in $(ctr -n k8s.io tasks list | awk '$3 == "RUNNING" {print $1}'); do
        ctr -n k8s.io containers info "$id" | tr -d '\n'; echo; done"#;
    let listing = machine.sh(script).run().text();
    let labels = listing.lines().filter_map(|line| Some(serde_json::from_str::<Value>(line).ok()?["Labels"].take()));
    let own = labels
        .filter(|it| it["io.kubernetes.pod.namespace"] == "default" && it["io.cri-containerd.kind"] == "container");
    let mut names = Vec::from_iter(own.map(|it| text(&it["io.kubernetes.pod.name"])));
    names.sort();
    names
}

fn await_pods(machine: &Machine, wanted: &[&str]) {
    wait_for(&format!("{machine:?} to run {wanted:?}"), || {
        let running = running_pods(machine);
        require(running == wanted, running)
    });
}

fn a_live_cluster_goes_back(cluster: &Cluster, id: &str, held: &[Value]) {
    let worker = cluster.workers().remove(0);
    // The range that this Node holds is free again after the restore, so the latecomer gets another than it has.
    cluster
        .kubectl("create -f -")
        .stdin(json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "x"}}).to_string())
        .ok();
    cluster.resize(&worker.group, 2);
    cluster.update().ok();
    wait_for("the second worker", || require(cluster.ready_nodes().len() == 3, cluster.ready_nodes()));
    let latecomer = cluster.workers().into_iter().find(|it| it.id != worker.id).unwrap();
    let range = || cluster.object(&format!("node/{}", latecomer.id))["spec"]["podCIDR"].clone();
    cluster.start_pod("late", &latecomer, SERVER);
    cluster.kubectl("delete pod/kept secret/before").ok();
    cluster.start_pod("later", &worker, SERVER);
    cluster.kubectl("create configmap after").ok();
    await_pods(&worker, &["later"]);
    let version = || {
        text(&cluster.kubectl("get --raw /api/v1/nodes").ok().json()["metadata"]["resourceVersion"])
            .parse::<u64>()
            .unwrap()
    };
    let (machines, old_range, old_version) = (cluster.machine_ids(), range(), version());

    let restore = || cluster.kedger(&format!("restore cluster --yes --backup {id}"));
    let mut killed = restore().spawn();
    killed.await_stderr(|said| said.contains("start etcd from the backup"));
    killed.kill_after_line(0).says("The present state is saved").says("start etcd from the backup");
    restore().ok().says("Will finish the restore").prints("Restored");

    assert_eq!((history(cluster), cluster.machine_ids()), (1, machines));
    assert_eq!(objects(cluster), held);
    assert!(version() > old_version + 1_000_000_000);
    let saved = Vec::from_iter(backups(cluster).into_iter().filter(|it| it["reason"] == "before-restore"));
    assert!(matches!(&saved[..], [only] if only["latest"] == false), "{saved:?}");
    await_pods(&worker, &["kept"]);
    await_pods(&latecomer, &[]);
    assert_ne!(range(), old_range);
    let address = text(&cluster.start_pod("anew", &latecomer, SERVER)["status"]["podIP"]);
    wait_for("a pod to reach the latecomer's", || {
        let answer =
            cluster.kubectl("exec kept -- wget -q -T 2 -O -").arg(format!("http://{address}")).run().success()?;
        require(answer.text() == "anew", answer.text())
    });
    cluster.kubectl("delete pod anew kept").ok();
}

fn a_cluster_without_machines_or_volumes_comes_back_from_a_copy_of_its_store(cluster: &Cluster) {
    cluster.kubectl("create configmap last --from-literal word=new").ok();
    let (held, id) = (objects(cluster), create_backup(cluster));
    let (stored, copy) = (cluster.stored(""), cluster.sandbox.path("copy-of-the-store"));
    let sh = |script: &str| cluster.sandbox.program("sh").arg("-euc").arg(script).arg("sh").arg(&stored).arg(&copy);
    // Agents rename files meanwhile, and cp fails if one vanishes.
    wait_for("a whole copy of the store", || sh(r#"rm -rf "$2"; cp -a "$1" "$2""#).run().success());
    cluster.kubectl("create configmap lost").ok();
    let (machines, folder) = (cluster.machines(), cluster.sandbox.cluster_folders().remove(0));
    // First the groups, so that nothing replaces the machines.
    fs::remove_dir_all(folder.join("groups")).unwrap();
    machines.iter().for_each(Machine::crash);
    wait_for("the machines to go", || {
        let left = Vec::from_iter(fs::read_dir(folder.join("machines")).unwrap().flatten().map(|it| it.path()));
        require(left.is_empty(), left)
    });
    fs::remove_dir_all(folder.join("volumes")).unwrap();
    fs::remove_dir_all(&stored).unwrap();
    cluster.kedger("restore cluster --backup latest --yes").exits(1).says(&cluster.name);
    sh(r#"cp -a "$2" "$1""#).ok();
    cluster.resize(&machines.iter().find(|it| it.role == "node").unwrap().group, 1);

    cluster.kedger("restore cluster --backup latest --yes").ok().says("cannot be saved").prints(&id);
    cluster.kedger("validate cluster").ok();
    assert_eq!((objects(cluster), history(cluster)), (held, 2));
    assert!(cluster.machines().iter().all(|new| machines.iter().all(|old| old.id != new.id)));
}
