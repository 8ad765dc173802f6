//! Revisions that cannot work cost one machine, and nothing else.

use std::fs;

use lab::{Cluster, items, text};
use serde_json::{Value, json};

use super::{assert_tidy, pods, serve_web};

#[test]
fn a_broken_revision_costs_one_canary_and_no_request() {
    let sandbox = crate::sole_sandbox();
    let cluster = sandbox.cluster("broken.k8s.local");
    cluster.create("--node-count 2 --yes").ok();
    let (mute, diskless) =
        (image(&cluster, "[Unit]\nConditionPathExists=/never"), image(&cluster, "[Service]\nPrivateDevices=yes"));
    cluster.await_healthy();
    serve_web(&cluster);
    let (control_plane, workers) = (cluster.control_plane().remove(0).group, cluster.workers().remove(0).group);
    let (machines, running) = (cluster.machine_ids(), pods(&cluster));
    let kubelet = json!({"cpuManagerPolicy": "static"});
    let firewall = "Type=oneshot\nExecStart=/usr/sbin/iptables -w -I INPUT -p udp --dport 4789 -j DROP\n";
    let hooks = json!([{"name": "firewall.service", "before": ["kubelet.service"], "manifest": firewall}]);

    cluster.without_a_failure("broken", Some("web"), || {
        for (group, field, value, flags, cause) in [
            (&control_plane, "image", json!(mute), "--validation-timeout 15s", "its agent has not reported"),
            (&control_plane, "image", json!(diskless), "", "has not appeared"),
            (&control_plane, "kubelet", kubelet.clone(), "", "kubelet.service has exited"),
            (&workers, "kubelet", kubelet.clone(), "", "kubelet.service has exited"),
            (&workers, "hooks", hooks, "", "pod network or DNS does not work"),
        ] {
            let before = cluster.kedger("get ig -o yaml").arg(group).ok().stdout;
            cluster.edit_group(group, |spec| spec[field] = value);
            fails(&cluster, group, flags, cause);
            cluster.kedger("replace -f -").stdin(before).ok();
        }
        let mut manifest = cluster.kedger("get cluster -o json").arg(&cluster.name).ok().json();
        let path = "/srv/kubernetes/kube-apiserver/admission.yaml";
        manifest["spec"]["fileAssets"] =
            json!([{"name": "admission", "path": path, "roles": ["ControlPlane"], "content": "kind: [Nonsense"}]);
        manifest["spec"]["kubeAPIServer"] = json!({"admissionControlConfigFile": path});
        cluster.kedger("replace -f -").stdin(manifest.to_string()).ok();
        fails(&cluster, &control_plane, "", "kube-apiserver.service has exited");
    });
    assert_eq!((cluster.machine_ids(), pods(&cluster)), (machines, running));
    cluster.kedger("validate cluster").ok();
}

/// The stock root, with a drop-in for the agent's unit.
fn image(cluster: &Cluster, drop_in: &str) -> String {
    let folder = cluster.sandbox.path(&format!("image-{}", drop_in.len()));
    let file = "./etc/systemd/system/kedger-agent.service.d/fault.conf";
    fs::create_dir_all(folder.join(file).parent().unwrap()).unwrap();
    fs::write(folder.join(file), drop_in).unwrap();
    let root = folder.join("root.tar");
    fs::copy(lab::assets_folder().join("roots/default/amd64/root.tar"), &root).unwrap();
    cluster.sandbox.program("tar").arg("-rf").arg(&root).arg("-C").arg(&folder).arg(file).ok();
    root.display().to_string()
}

fn launches(cluster: &Cluster) -> usize {
    fs::read_to_string(cluster.sandbox.cluster_folders()[0].join("daemon.log")).unwrap().matches("launching").count()
}

#[track_caller]
fn fails(cluster: &Cluster, group: &str, flags: &str, cause: &str) {
    cluster.update().ok();
    let (machines, before) = (cluster.machine_ids(), launches(cluster));
    println!("{}", cluster.roll(flags).exits(1).says(cause).says("stays on"));
    cluster.roll("").exits(1).says(cause).says("--retry-failed");
    assert_eq!((cluster.machine_ids(), launches(cluster)), (machines.clone(), before + 1));
    assert_tidy(cluster, machines.len());

    let revisions = cluster.kedger("get revisions -o json").arg(group).ok().json();
    let (first, last) = (&revisions[0], items(&revisions).last().unwrap());
    assert_eq!((&first["states"], &last["states"]), (&json!(["proven"]), &json!(["wanted", "failed"])));
    let logs = text(&last["failure"]["logs"]);
    let remains: Value = serde_json::from_slice(&fs::read(logs.trim_start_matches("file://")).unwrap()).unwrap();
    let unit = cause.split_once(".service").map_or("console", |it| it.0);
    assert!(remains.to_string().contains(unit), "{remains}");
}
