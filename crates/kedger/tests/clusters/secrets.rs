//! Secrets on real machines: who gets which, what they do there, and what changing one means.

use kedger_revision::layout::{Etcd, certificate, key, leaf};
use lab::{Cluster, Machine, files_under, require, wait_for};
use serde_json::json;

const MANIFEST: &str = include_str!("fixtures/secrets.yaml");
const DOCKER_FILE: &str = "/var/lib/kubelet/config.json";
const ENCRYPTION_FILE: &str = "/etc/kedger/encryption-config.yaml";
/// `puller:first` and `puller:second`.
const LOGINS: [&str; 2] = ["cHVsbGVyOmZpcnN0", "cHVsbGVyOnNlY29uZA=="];
const KEYS: [(&str, &str); 2] = [("one", "Zmlyc3Qta2V5LTE2Ynl0ZQ=="), ("two", "b3RoZXIta2V5LTE2Ynl0ZQ==")];
/// A registry on the worker's loopback that asks for a password, and notes each request. It speaks no TLS.
const REGISTRY: &str = r#"
import socket
server = socket.create_server(("127.0.0.1", 5000))
log = open("/run/registry.log", "ab", 0)
while True:
    with server.accept()[0] as client:
        log.write(client.recv(65536))
        client.sendall(b'HTTP/1.1 401 No\r\nWWW-Authenticate: Basic realm="r"\r\nConnection: close\r\n\r\n')
"#;

/// With characters that a shell or systemd would take for its own.
fn docker_config(login: &str) -> String {
    format!("{:#}\n", json!({"auths": {"127.0.0.1:5000": {"auth": login, "email": "it's \"$HOME\" 100%n \\"}}}))
}

fn encryption_config(keys: &[(&str, &str)]) -> String {
    let keys: Vec<_> = keys.iter().map(|(name, secret)| json!({"name": name, "secret": secret})).collect();
    kedger_spec::to_yaml(&json!({
        "apiVersion": "apiserver.config.k8s.io/v1",
        "kind": "EncryptionConfiguration",
        "resources": [{"resources": ["secrets"], "providers": [{"aescbc": {"keys": keys}}]}],
    }))
}

fn stale_groups(cluster: &Cluster) -> Vec<String> {
    let stale = cluster.machines().into_iter().filter(|machine| machine.status == "NeedsUpdate");
    let mut groups: Vec<String> = stale.map(|machine| machine.group).collect();
    groups.sort();
    groups
}

#[test]
fn each_machine_gets_the_secrets_of_its_revision_and_no_others() {
    let sandbox = crate::sandbox();
    let cluster = sandbox.cluster("secrets.k8s.local");
    cluster.kedger("create -f -").stdin(MANIFEST).ok();
    cluster.update().exits(1).says("has no secret encryptionconfig");
    cluster.kedger("create secret encryptionconfig -f -").stdin(encryption_config(&KEYS[..1])).ok();
    cluster.kedger("create secret dockerconfig -f -").stdin(docker_config(LOGINS[0])).ok();
    cluster.update().ok();
    cluster.await_healthy();
    let (control_plane, worker) = (cluster.control_plane().remove(0), cluster.workers().remove(0));

    a_secret_is_encrypted_in_etcd(&cluster, &control_plane);
    oidc_and_audit_reach_the_api_server(&control_plane);
    secrets_lie_only_where_they_are_used(&control_plane, &worker);
    the_kubelet_pulls_with_the_docker_config(&cluster, &worker);
    changes_that_would_lose_secrets_are_refused(&cluster);
    a_new_encryption_config_makes_only_the_control_plane_stale(&cluster);
    a_worker_comes_back_with_the_secret_it_had(&cluster, &worker);
}

fn a_secret_is_encrypted_in_etcd(cluster: &Cluster, control_plane: &Machine) {
    cluster.kubectl("create secret generic probe --from-literal word=swordfish").ok();
    cluster.kubectl("create configmap probe --from-literal word=swordfish").ok();
    let stored = |resource: &str| {
        let read = control_plane.sh(r#"etcdctl "$@" | tr -cd '[:print:]'"#);
        read.args(&format!("--endpoints {} --cacert {}", Etcd::MAIN.local_url(), certificate(leaf::ETCD_SERVERS)))
            .args(&format!("--cert {} --key {}", certificate(leaf::API_TO_ETCD), key(leaf::API_TO_ETCD)))
            .args(&format!("get /registry/{resource}/default/probe"))
            .ok()
    };
    stored("configmaps").prints("swordfish");
    assert!(!stored("secrets").prints("k8s:enc:aescbc:v1:one:").stdout.contains("swordfish"));
    assert_eq!(cluster.object("secret/probe")["data"]["word"], "c3dvcmRmaXNo");
}

fn oidc_and_audit_reach_the_api_server(control_plane: &Machine) {
    let pid = control_plane.unit_property("kube-apiserver", "MainPID");
    let arguments = control_plane.sh(&format!(r"tr '\0' '\n' < /proc/{pid}/cmdline")).ok().rows();
    for flag in [
        "--oidc-issuer-url=https://127.0.0.1:5556/issuer",
        "--oidc-client-id=kubernetes",
        "--oidc-groups-claim=groups",
        "--oidc-required-claim=team=ops",
        "--oidc-required-claim=tier=gold",
        "--audit-log-maxage=10",
    ] {
        assert!(arguments.iter().any(|argument| argument == flag), "{flag} is not in {arguments:#?}");
    }
    let search = r#"grep '"verb":"create"' /var/log/kube-apiserver-audit.log | grep '"name":"probe"'"#;
    wait_for("the Secret's creation to be audited", || control_plane.sh(search).run().success());
}

fn secrets_lie_only_where_they_are_used(control_plane: &Machine, worker: &Machine) {
    for (machine, file, content) in [
        (control_plane, ENCRYPTION_FILE, encryption_config(&KEYS[..1])),
        (control_plane, DOCKER_FILE, docker_config(LOGINS[0])),
        (worker, DOCKER_FILE, docker_config(LOGINS[0])),
    ] {
        let found = machine.sh(r#"stat -c '%a %U' "$1"; cat "$1""#).arg(file).ok();
        assert_eq!(found.stdout, format!("600 root\n{content}"));
    }
    let holders = |machine: &Machine, folders: &str, text: &str| {
        machine.sh(&format!(r#"grep -rlIFs -D skip "$1" {folders} || true"#)).arg(text).ok().rows()
    };
    for text in [KEYS[0].1, LOGINS[0]] {
        assert_eq!(holders(control_plane, "/run/kedger-store", text).len(), 1);
        assert_eq!(holders(worker, "/run/kedger-store", text), [""; 0]);
    }
    assert_eq!(holders(worker, "/etc /run /srv /var/lib /var/log", KEYS[0].1), [""; 0]);
}

fn the_kubelet_pulls_with_the_docker_config(cluster: &Cluster, worker: &Machine) {
    worker.sh("cat > /run/registry.py; systemd-run python3 /run/registry.py").stdin(REGISTRY).ok();
    wait_for("the registry to listen", || worker.sh("test -e /run/registry.log").run().success());
    let pod = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "private"},
        "spec": {"nodeName": worker.id, "containers": [{"name": "app", "image": "127.0.0.1:5000/app:1"}]},
    });
    wait_for("the pod to be admitted", || cluster.kubectl("apply -f -").stdin(pod.to_string()).run().success());
    let header = format!("Authorization: Basic {}", LOGINS[0]);
    wait_for("a pull with the password", || {
        worker.sh(r#"grep -aF "$1" /run/registry.log"#).arg(&header).run().success()
    });
    cluster.kubectl("delete pod private --force").ok();
}

fn changes_that_would_lose_secrets_are_refused(cluster: &Cluster) {
    let refusal = "control-plane stores secrets with a key, and this change would make them unreadable";
    let replace = cluster.kedger("create secret encryptionconfig --force -f -");
    replace.stdin(encryption_config(&KEYS[1..])).exits(1).says(refusal);
    cluster.kedger("delete secret dockerconfig encryptionconfig").exits(1).says(refusal);
    cluster.kedger("replace -f -").stdin(MANIFEST.replace("encryptionConfig: true", "encryptionConfig: false")).ok();
    cluster.update().exits(1).says(refusal);
    cluster.kedger("replace -f -").stdin(MANIFEST).ok();
    cluster.kedger("update cluster").ok().prints("No changes need to be applied");
}

fn a_new_encryption_config_makes_only_the_control_plane_stale(cluster: &Cluster) {
    let replace = |keys| cluster.kedger("create secret encryptionconfig --force -f -").stdin(encryption_config(keys));
    replace(&[KEYS[1], KEYS[0]]).ok().says("today's control plane cannot read");
    cluster.update().ok().prints("control-plane: 1 to replace").prints("secrets.encryptionconfig").says("cannot read");
    assert_eq!(stale_groups(cluster), ["control-plane"]);

    replace(&KEYS[..1]).ok();
    cluster.update().ok();
    assert_eq!(stale_groups(cluster), [""; 0]);
}

fn a_worker_comes_back_with_the_secret_it_had(cluster: &Cluster, worker: &Machine) {
    let versions = || files_under(&cluster.stored("kedger/private/secrets/dockerconfig")).len();
    cluster.kedger("create secret dockerconfig --force -f -").stdin(docker_config(LOGINS[1])).ok();
    cluster.update().ok();
    assert_eq!((stale_groups(cluster), versions()), (vec!["control-plane".into(), "nodes".into()], 2));

    worker.crash();
    let successor = wait_for("a new worker", || {
        let workers = cluster.workers();
        workers.iter().find(|new| new.id != worker.id).cloned().ok_or(format!("{workers:?}"))
    });
    wait_for("its Node to be Ready", || {
        let ready = cluster.ready_nodes();
        require(ready.contains(&successor.id), ready)
    });
    assert_eq!(successor.sh(r#"cat "$1""#).arg(DOCKER_FILE).ok().stdout, docker_config(LOGINS[0]));

    // The version that no machine was built with goes, and the proven one stays.
    cluster.kedger("delete secret dockerconfig").ok();
    cluster.update().ok().prints("nodes: 1 to replace");
    assert_eq!(versions(), 1);
}
