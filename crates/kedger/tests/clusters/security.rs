//! The secure defaults.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use kedger_revision::layout::{Etcd, authority, certificate, key, leaf};
use lab::{Machine, Output, files_under};

use crate::standard::Standard;

/// Prints the reply, then `status CODE`. The code is 000 if there was no reply.
fn curl(machine: &Machine, arguments: &str) -> Output {
    machine.sh(r#"curl -sS --max-time 20 --write-out '\nstatus %{http_code}' "$@""#).args(arguments).run()
}

fn trusting(name: &str) -> String {
    format!("--cacert {}", certificate(name))
}

fn identified_as(name: &str) -> String {
    format!("--cert {} --key {}", certificate(name), key(name))
}

fn api_url(path: &str) -> String {
    format!("https://{}{path}", kedger_revision::layout::api_address(kedger_spec::Role::Node))
}

pub fn anonymous_callers_are_refused(it: &Standard) {
    let trust = trusting(authority::KUBERNETES);
    for machine in it.machines() {
        curl(&it.general, &format!("{trust} https://{}:10250/pods", machine.address)).prints("status 401");
        // The kubelet's read-only port. 7 is curl's "cannot connect".
        assert_eq!(curl(&it.general, &format!("http://{}:10255/pods", machine.address)).code, Some(7));
    }
    for path in ["/version", "/api/v1/nodes"] {
        curl(&it.general, &format!("{trust} {}", api_url(path))).prints("status 401");
    }
    let may = it.cluster.kubectl("auth can-i list secrets --as system:serviceaccount:default:default");
    assert_eq!(may.exits(1).text(), "no");
}

/// With this flag, the `logs` and `exec` that work elsewhere have checked the kubelet's certificate.
pub fn the_api_server_verifies_kubelets(it: &Standard) {
    let pid = it.control_plane.unit_property("kube-apiserver", "MainPID");
    let flag = format!("--kubelet-certificate-authority={}", certificate(authority::KUBERNETES));
    it.control_plane.sh(&format!("cat /proc/{pid}/cmdline")).ok().prints(&flag);
}

pub fn a_kubelet_has_power_over_its_own_node_only(it: &Standard) {
    let as_kubelet = format!("{} {}", trusting(authority::KUBERNETES), identified_as(leaf::KUBELET));
    let label = |node: &Machine, label: &str| {
        let patch = format!(
            r#"-X PATCH -H 'Content-Type: application/merge-patch+json' -d '{{"metadata":{{"labels":{{"{label}":"x"}}}}}}'"#
        );
        curl(&it.general, &format!("{as_kubelet} {patch} {}", api_url(&format!("/api/v1/nodes/{}", node.id))))
    };
    label(&it.general, "example.com/own").prints("status 200");
    label(&it.general, "node-restriction.kubernetes.io/audited")
        .prints("status 403")
        .prints("is not allowed to modify labels");
    label(&it.batch, "example.com/own").prints("status 403").prints("is not allowed to modify node");

    it.cluster.kubectl("create secret generic unmounted --from-literal a=b").ok();
    let secret = api_url("/api/v1/namespaces/default/secrets/unmounted");
    curl(&it.general, &format!("{as_kubelet} {secret}")).prints("status 403").prints("no relationship found");
}

pub fn etcd_wants_a_client_certificate(it: &Standard) {
    for etcd in [Etcd::MAIN, Etcd::EVENTS] {
        let ask = |identity: &str| {
            curl(
                &it.control_plane,
                &format!("{} {identity} {}/version", trusting(leaf::ETCD_SERVERS), etcd.local_url()),
            )
        };
        ask(&identified_as(leaf::API_TO_ETCD)).prints("status 200");
        ask("").prints("status 000");
        ask(&identified_as(leaf::KUBELET)).prints("status 000");
    }
}

pub fn keys_are_private(it: &Standard) {
    let mut secrets = Vec::new();
    for file in files_under(&it.cluster.stored("kedger/private")) {
        assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600, "{}", file.display());
        // The second line of a key's PEM is all its own, and reads the same in PEM and in JSON.
        let content = fs::read_to_string(&file).unwrap().replace("\\n", "\n");
        let keys = content
            .split("-----BEGIN")
            .filter(|block| block.lines().next().is_some_and(|label| label.contains("PRIVATE KEY")));
        secrets.extend(keys.map(|key| key.lines().nth(2).unwrap().to_owned()));
    }
    // Kubernetes, front proxy, etcd's clients, two etcd clusters, and service accounts.
    assert!(secrets.len() >= 6, "the store has only {} keys", secrets.len());

    // Everything but the kernel's folders and the programs in the read-only root.
    let search = r#"cd /; grep -rlIFs -D skip -f - $(ls | grep -vxE 'proc|sys|dev|usr|s?bin|lib.*') usr/local || true"#;
    let holders = |machine: &Machine| machine.sh(search).stdin(secrets.join("\n")).ok().rows();
    assert_ne!(holders(&it.control_plane), [""; 0], "the search finds no key where there are some");
    for worker in [&it.general, &it.batch] {
        assert_eq!(holders(worker), [""; 0]);
        let folders = worker.sh("ls /run/kedger-store/*/kedger").ok().rows();
        assert_eq!(folders, ["assets", "revisions", "shared", "status"]);
    }

    for machine in it.machines() {
        let modes =
            machine.sh("grep -rl 'PRIVATE KEY' /etc/kedger /etc/kubernetes | xargs stat -c '%a %U %n'").ok().rows();
        assert!(modes.contains(&format!("600 root {}", key(leaf::KUBELET))), "{modes:#?}");
        assert!(modes.iter().all(|row| row.starts_with("600 root ")), "{modes:#?}");
    }
}
