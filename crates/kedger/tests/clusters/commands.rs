//! Commands whose results need a running cluster.

use std::os::unix::fs::PermissionsExt;

use kedger_pki::CertificateInfo;
use lab::items;

use crate::standard::Standard;

pub fn get_lists_the_machines(it: &Standard) {
    let rows = it.cluster.kedger("get instances").ok().rows();
    assert_eq!(rows[0], "ID NODE-NAME STATUS ROLES STATE INTERNAL-IP EXTERNAL-IP INSTANCE-GROUP MACHINE-TYPE");
    assert_eq!(rows.len(), 4);
    for (machine, role) in it.machines().into_iter().zip(["control-plane", "node", "node"]) {
        let (id, address, group) = (&machine.id, &machine.address, &machine.group);
        let row = format!("{id} {id} UpToDate {role} running {address} - {group} -");
        assert!(rows.contains(&row), "no {row:?} in {rows:#?}");
        machine.sh("ip -4 -brief address").ok().prints(&format!(" {address}/"));
    }
}

pub fn a_second_update_has_nothing_to_do(it: &Standard) {
    for command in ["update cluster", "update cluster --yes"] {
        assert_eq!(it.cluster.kedger(command).ok().stdout, "No changes need to be applied\n");
    }
    it.cluster.kedger("validate cluster --count 2 --wait 2m").ok().prints("Your cluster standard.k8s.local is ready");
}

pub fn export_keeps_other_entries(it: &Standard) {
    let (cluster, file) = (&it.cluster, it.cluster.sandbox.path("other-kubeconfig"));
    let kubectl = |arguments: &str| cluster.kubectl(arguments).env("KUBECONFIG", &file);
    let view = || kubectl("config view --raw -o json").ok().json();
    kubectl("config set-cluster office --server https://office.invalid").ok();
    kubectl("config set-credentials office --token not-a-secret").ok();
    kubectl("config set-context office --cluster office --user office --namespace books").ok();
    let before = view();

    cluster.kedger("export kubeconfig --admin=1h").env("KUBECONFIG", &file).ok();
    let after = view();
    for list in ["clusters", "users", "contexts"] {
        assert_eq!(items(&after[list]).len(), 2, "{list}");
        assert!(items(&after[list]).contains(&before[list][0]), "{list} lost {}", before[list][0]);
    }
    assert_eq!(after["current-context"], cluster.name);
    assert_eq!(file.metadata().unwrap().permissions().mode() & 0o777, 0o600);
    assert_eq!(kubectl("auth can-i '*' '*'").ok().text(), "yes");

    let encoded = kubectl("config view --raw --minify -o jsonpath={.users[0].user.client-certificate-data}").ok();
    let pem = cluster.sandbox.program("base64").arg("-d").stdin(encoded.stdout).ok().stdout;
    let minutes_left = jiff::Timestamp::now().duration_until(CertificateInfo::parse(&pem).unwrap().not_after).as_mins();
    assert!((50..=60).contains(&minutes_left), "{minutes_left}");
}
