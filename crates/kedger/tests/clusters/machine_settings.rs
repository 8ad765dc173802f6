//! Users' text reaches processes and files byte for byte, and containerd, sysctls, packages and the proxy take effect.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use lab::{Cluster, Machine, require, text, wait_for};
use serde_json::{Value, json};

const NAME: &str = "settings.k8s.local";
/// It has no slash, so that it can be a file's name.
const ODD: &str = "it's \"quoted\" $HOME ${HOME} $$ `id` 100% %n %% back\\slash \\n \\\nsecond line; é\n\tthird \\";
/// Nothing listens on either port of a machine.
const PROXY: &str = "http://me:p%40ss%25n@127.0.0.1:3128";
const MIRROR: &str = "127.0.0.1:5001";
const HOOK: &str = "Type=oneshot\nExecStart=/bin/sh -c 'printf \"%%s\" \"$$http_proxy\" \\\n  > /run/hook-saw'";

fn binary() -> Vec<u8> {
    [ODD.as_bytes(), b"\0\xff\r\n"].concat()
}

fn manifest() -> String {
    let variable = json!([{"name": "ODD", "value": ODD}]);
    let cluster = json!({
        "cloudProvider": "local",
        "kubernetesVersion": "1.34.3",
        "etcdClusters": [{
            "name": "main",
            "etcdMembers": [{"name": "a", "instanceGroup": "control-plane"}],
            "manager": {"env": variable},
        }],
        "kubeAPIServer": {"auditLogPath": format!("/var/log/{ODD}"), "env": variable},
        "kubelet": {"volumePluginDirectory": format!("/var/lib/{ODD}")},
        "fileAssets": [
            {"path": "/etc/odd/plain", "content": ODD},
            {"path": "/etc/odd/binary", "content": STANDARD.encode(binary()), "isBase64": true},
        ],
        "hooks": [{"name": "odd.service", "manifest": HOOK}],
        "sysctlParameters": ["net.ipv4.tcp_keepalive_time=123", "net.ipv4.tcp_fin_timeout = 17", "vm.swappiness=13"],
        "packages": ["iptables"],
        "egressProxy": {"httpProxy": {"host": "me:p%40ss%25n@127.0.0.1", "port": 3128}, "excludes": "intranet.test"},
        "isolateMasters": true,
    });
    let control_plane = json!({
        "role": "Master",
        "containerd": {
            "registryMirrors": {"registry.test": [format!("http://{MIRROR}")]},
            "configAdditions": {
                r#"plugins."io.containerd.grpc.v1.cri".registry.configs."private.test".auth.password"#: ODD,
                r#"plugins."io.containerd.grpc.v1.cri".max_container_log_line_size"#: 4321,
            },
            "nri": {"enabled": true, "pluginRequestTimeout": "3s"},
        },
    });
    let nodes = json!({
        "role": "Node",
        "minSize": 1,
        "maxSize": 1,
        "sysctlParameters": ["net.ipv4.tcp_keepalive_time=456"],
        "packages": ["greeter"],
        "fileAssets": [{"path": "/usr/local/bin/apt-get", "mode": "0755", "content": include_str!("fixtures/apt-get.sh")}],
        "containerd": {
            "configOverride": "version = 2\n[plugins.'io.containerd.grpc.v1.cri']\nmax_concurrent_downloads = 7\n",
            "address": "/run/elsewhere/runtime.sock",
            "root": "/srv/images",
            "logLevel": "warn",
        },
    });
    let object = |kind: &str, name: &str, spec: Value| {
        let mut metadata = json!({"name": name});
        if kind != "Cluster" {
            metadata["labels"] = json!({"kops.k8s.io/cluster": NAME});
        }
        kedger_spec::to_yaml(&json!({"apiVersion": "kops/v1alpha2", "kind": kind, "metadata": metadata, "spec": spec}))
    };
    let groups =
        [("control-plane", control_plane), ("nodes", nodes)].map(|(name, it)| object("InstanceGroup", name, it));
    format!("{}---\n{}", object("Cluster", NAME, cluster), groups.join("---\n"))
}

#[test]
fn settings_reach_real_processes_and_files() {
    let sandbox = crate::sandbox();
    let cluster = sandbox.cluster(NAME);
    let swappiness = || std::fs::read_to_string("/proc/sys/vm/swappiness").unwrap();
    let hosts_own = swappiness();
    cluster.kedger("create -f -").stdin(manifest()).ok().says("vm.swappiness belongs to the host's kernel");
    cluster.update().ok();

    let worker = a_failed_package_is_named_and_holds_the_kubelet_back(&cluster);
    cluster.await_healthy();
    let control_plane = cluster.control_plane().remove(0);
    worker.sh("dpkg-query --status greeter").ok().prints("install ok installed");

    text_arrives_byte_for_byte(&control_plane, &worker);
    for (machine, keepalive) in [(&control_plane, "123"), (&worker, "456")] {
        assert_eq!(machine.sh("cat /proc/sys/net/ipv4/tcp_keepalive_time").ok().text(), keepalive);
        assert_eq!(machine.sh("cat /proc/sys/net/ipv4/tcp_fin_timeout").ok().text(), "17");
        the_proxy_is_announced(machine);
    }
    assert_eq!(swappiness(), hosts_own);
    assert_eq!(control_plane.unit_property("kube-proxy", "LoadState"), "not-found");
    a_pull_tries_the_mirror_and_then_the_proxy(&cluster, &control_plane);

    assert_eq!(cri_config(&worker)["max_concurrent_downloads"], 7);
    assert!(words(&worker, "containerd", "cmdline").contains(&"--log-level=warn".to_owned()));
    worker.sh("test -S /run/elsewhere/runtime.sock; test -d /srv/images/io.containerd.content.v1.content").ok();
}

fn a_failed_package_is_named_and_holds_the_kubelet_back<'a>(cluster: &Cluster<'a>) -> Machine<'a> {
    let message = text(&cluster.await_failure("package-install")["message"]);
    assert!(message.contains("package greeter") && message.contains("the repository is down"), "{message}");
    let worker = cluster.workers().remove(0);
    assert_eq!(worker.unit_property("kubelet", "ActiveState"), "inactive");
    worker.sh("cat /run/apt-calls").ok().prints(&format!("install via {PROXY}"));
    worker.sh("touch /run/repository-is-up").ok();
    worker
}

fn bytes(machine: &Machine, path: &str) -> Vec<u8> {
    STANDARD.decode(machine.sh(r#"base64 --wrap=0 "$1""#).arg(path).ok().text()).unwrap()
}

/// The words of `cmdline` or `environ` of a unit's process.
fn words(machine: &Machine, unit: &str, file: &str) -> Vec<String> {
    let content = bytes(machine, &format!("/proc/{}/{file}", machine.unit_property(unit, "MainPID")));
    String::from_utf8(content).unwrap().split('\0').map(str::to_owned).collect()
}

/// The CRI plugin's settings, as containerd itself reads them.
fn cri_config(machine: &Machine) -> Value {
    let dump = machine.sh("/usr/local/bin/containerd --config /etc/containerd/config.toml config dump").ok().stdout;
    toml::from_str::<Value>(&dump).unwrap()["plugins"]["io.containerd.grpc.v1.cri"].take()
}

fn text_arrives_byte_for_byte(control_plane: &Machine, worker: &Machine) {
    for (machine, unit, file, word) in [
        (control_plane, "kube-apiserver", "cmdline", format!("--audit-log-path=/var/log/{ODD}")),
        (control_plane, "kube-apiserver", "environ", format!("ODD={ODD}")),
        (control_plane, "etcd-main", "environ", format!("ODD={ODD}")),
        (worker, "kubelet", "cmdline", format!("--volume-plugin-dir=/var/lib/{ODD}")),
    ] {
        let found = words(machine, unit, file);
        assert!(found.contains(&word), "{unit}'s {file} lacks {word:?}: {found:?}");
    }
    assert_eq!(bytes(worker, "/etc/odd/plain"), ODD.as_bytes());
    assert_eq!(bytes(worker, "/etc/odd/binary"), binary());
    let unit = String::from_utf8(bytes(worker, "/etc/systemd/system/odd.service")).unwrap();
    assert!(unit.ends_with(&format!("[Service]\n{HOOK}\n")), "{unit}");
    let config = cri_config(control_plane);
    assert_eq!(config["registry"]["configs"]["private.test"]["auth"]["password"], ODD);
    assert_eq!(config["max_container_log_line_size"], 4321);
}

fn the_proxy_is_announced(machine: &Machine) {
    for unit in ["containerd", "kubelet"] {
        let variables = words(machine, unit, "environ");
        assert!(variables.contains(&format!("HTTPS_PROXY={PROXY}")), "{unit}: {variables:?}");
        let excludes = variables.iter().find_map(|variable| variable.strip_prefix("NO_PROXY=")).unwrap();
        for own in ["intranet.test", NAME, "cluster.local", "100.64.0.0/13", "100.96.0.0/11"] {
            assert!(excludes.split(',').any(|exclude| exclude == own), "{own} is not in {excludes}");
        }
    }
    assert_eq!(machine.sh("cat /run/hook-saw").ok().stdout, PROXY);
    machine.sh("cat /etc/environment").ok().prints(&format!("https_proxy=\"{PROXY}\""));
    machine.sh("cat /etc/apt/apt.conf.d/30kedger-proxy").ok().prints(PROXY);
}

fn a_pull_tries_the_mirror_and_then_the_proxy(cluster: &Cluster, machine: &Machine) {
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "pull"},
        "spec": {"nodeName": machine.id, "containers": [{"name": "pull", "image": "registry.test/app:1"}]},
    });
    wait_for("the pod to be admitted", || cluster.kubectl("apply -f -").stdin(pod.to_string()).run().success());
    wait_for("containerd to try both", || {
        let log = machine.sh("journalctl --unit containerd --output cat --lines 60").ok().stdout;
        let through_proxy = |line: &str| line.contains("https://registry.test/v2/app") && line.contains("proxyconnect");
        require(log.contains(&format!("http://{MIRROR}/v2/app")) && log.lines().any(through_proxy), log)
    });
}
