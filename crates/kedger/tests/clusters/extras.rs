//! Extra user-data, volumes, and the settings of CoreDNS and etcd.

use lab::{Cluster, Kind, Machine, text, wait_for};
use serde_json::json;

#[test]
fn user_data_volumes_dns_and_etcd_settings_take_effect() {
    let sandbox = crate::sandbox();
    let host = sandbox.snapshot();
    let cluster = sandbox.cluster("extras.k8s.local");
    cluster.launch(include_str!("fixtures/extras.yaml")).says("no meaning on local machines: hostname");
    let (control_plane, worker) = (&cluster.control_plane()[0], &cluster.workers()[0]);

    user_data_ran(worker);
    control_plane.sh("test ! -e /var/log/cloud-init.log").ok();
    volumes_are_mounted(worker);
    dns_follows_its_settings(&cluster, worker);
    control_plane.sh("journalctl -u etcd-main -o cat").ok().prints(r#""heartbeat-interval":"250ms""#);
    let metrics = control_plane.sh("curl -sS http://127.0.0.1:8081/metrics").ok();
    metrics.prints("etcd_server_quota_backend_bytes 1.073741824e+09");

    // Four for the worker, and etcd's.
    assert_eq!(host.changes().iter().filter(|change| change.kind == Kind::LoopDevice).count(), 5);
    cluster.kedger("delete cluster --yes").ok();
    host.await_restored();
}

fn user_data_ran(worker: &Machine) {
    wait_for("cloud-init to finish", || worker.sh("systemctl is-active kedger-user-data").run().success());
    assert_eq!(worker.sh("cat /etc/from-script").ok().stdout, "--kedger-part--\nit's \"$HOME\", 100% \\n é\n");
    assert_eq!(worker.sh("cat /etc/from-config /etc/from-runcmd").ok().stdout, "writtenran\n");
    worker.sh("cat /run/cloud-init/result.json").ok().prints("DataSourceNoCloud").prints(r#""errors": []"#);
    // The cloud-config asked for another name and hosts file, and for the modules that would make them.
    assert_eq!(worker.sh("uname -n").ok().text(), format!("ip-{}", worker.address.replace('.', "-")));
    worker.sh("grep renamed /etc/hosts /etc/hostname").exits(1);
}

fn volumes_are_mounted(worker: &Machine) {
    let label = |device: &str| worker.sh(r#"e2label "$1""#).arg(device).ok().text();
    assert_eq!([label("/dev/xvdd"), label("/dev/xvde")], ["images", "kept"]);
    worker.sh("findmnt /var/lib/containerd").ok().prints("/dev/xvdd").prints("noatime");
    worker.sh("test -e /var/lib/containerd/io.containerd.metadata.v1.bolt/meta.db").ok();
    worker.sh(r#"findmnt "$1""#).arg("/mnt/it's $a 100%").ok().prints("/dev/xvdf");
    assert_eq!(worker.sh("cat /run/hook-saw").ok().text(), "/dev/xvde");
    // One that is not mounted is there all the same, and blank.
    assert_eq!(worker.sh("blockdev --getsize64 /dev/xvdg; wipefs /dev/xvdg").ok().text(), (3u64 << 30).to_string());

    let passes = r#"test "$(journalctl -u kedger-agent -o cat | grep -c 'fetching assets')" = 2"#;
    worker.sh("systemctl restart kedger-agent").ok();
    wait_for("the restarted agent to pass its mounts", || worker.sh(passes).run().success());
    assert_eq!(worker.sh("grep -c '^/dev/xvde /mnt ' /proc/mounts").ok().text(), "1");
}

fn dns_follows_its_settings(cluster: &Cluster, worker: &Machine) {
    let template = &cluster.object("deployment/coredns -n kube-system")["spec"]["template"];
    let (pod, container) = (&template["spec"], &template["spec"]["containers"][0]);
    assert_eq!(
        container["resources"],
        json!({"requests": {"cpu": "50m", "memory": "70Mi"}, "limits": {"memory": "200Mi"}})
    );
    assert_eq!(template["metadata"]["annotations"]["example.com/note"], r#"it's "$HOME""#);
    assert_eq!(pod["tolerations"], json!([{"key": "example.com/dns", "operator": "Exists"}]));
    assert_eq!(pod["affinity"]["nodeAffinity"]["preferredDuringSchedulingIgnoredDuringExecution"][0]["weight"], 7);

    // A second CoreDNS plays the stub domain's server, at the address that the manifest names.
    cluster.start_pod("client", worker, "sleep 3600");
    let corefile = ".:5353 {\n hosts {\n  192.0.2.7 wiki.corp.example\n }\n}\n";
    let metadata = json!({"name": "corp", "labels": {"app": "corp"}});
    let objects = json!({"apiVersion": "v1", "kind": "List", "items": [
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"Corefile": corefile}},
        {"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": {
            "clusterIP": "100.64.0.53",
            "selector": {"app": "corp"},
            "ports": [{"port": 5353, "protocol": "UDP"}],
        }},
        {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": {
            "containers": [{
                "name": "corp",
                "image": text(&container["image"]),
                "imagePullPolicy": "Never",
                "args": container["args"],
                "volumeMounts": container["volumeMounts"],
            }],
            "volumes": [{"name": "config", "configMap": {"name": "corp"}}],
        }},
    ]});
    cluster.kubectl("apply -f -").stdin(objects.to_string()).ok();
    let look_up = || cluster.kubectl("exec client -- nslookup -type=a wiki.corp.example.").run().success();
    wait_for("the stub domain to answer", look_up).prints("192.0.2.7");
}
