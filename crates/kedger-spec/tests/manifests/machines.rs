//! containerd, kernel parameters, packages, the proxy, the clock and updates.

use kedger_spec::{Group, MachineSettings};
use serde_json::{Value, json};

use crate::{outcome, summary};

const CRI: &str = r#"plugins."io.containerd.grpc.v1.cri""#;

/// The groups `cp` and `nodes`.
fn groups(patch: Value) -> [Group; 2] {
    let resolution = outcome(patch);
    resolution.cluster.unwrap_or_else(|| panic!("{}", resolution.diagnostics)).groups.try_into().unwrap()
}

fn settings(patch: Value) -> [MachineSettings; 2] {
    groups(patch).map(|group| group.settings)
}

#[test]
fn spelled_out_defaults_change_nothing() {
    let defaults = json!({"cluster": {
        "containerd": {
            "address": "/run/containerd/containerd.sock", "root": "/var/lib/containerd/", "state": "/run/containerd",
            "logLevel": "info", "skipInstall": false, "selinuxEnabled": false, "installCriCtl": false,
            "registryMirrors": {}, "configAdditions": {},
        },
        "ntp": {"managed": true}, "updatePolicy": "automatic", "isolateMasters": false, "useHostCertificates": true,
        "packages": [], "sysctlParameters": [], "egressProxy": {},
    }});
    assert_eq!(groups(defaults), groups(json!({})));
    assert_eq!(json!(settings(json!({}))[1]).get("system"), None);
}

#[test]
fn a_groups_settings_are_merged_over_the_clusters() {
    let [cp, nodes] = settings(json!({
        "cluster": {
            "containerd": {
                "logLevel": "debug",
                "registryMirrors": {"*": ["b.test", "http://a.test:5000/v2/x"], "quay.test": ["c.test"]},
                "configAdditions": {"a.b": 1, "a.c": "true"},
            },
            "sysctlParameters": ["net.ipv4.tcp_rmem = 1 2 3", "-net.ipv4.conf.eth0/100.rp_filter=0"],
            "packages": ["jq=1.6", "nfs-common"],
            "updatePolicy": "external",
        },
        "nodes": {
            "containerd": {"registryMirrors": {"quay.test": []}, "configAdditions": {"\"a\".b": "two"}},
            "sysctlParameters": ["net/ipv4/tcp_rmem=4 5 6"],
            "packages": ["jq"],
            "updatePolicy": "automatic",
        },
    }));
    assert_eq!((cp.containerd.mirrors.len(), cp.system.external_updates), (2, true));
    let expected = json!({
        "sandboxImage": cp.containerd.sandbox_image,
        "logLevel": "debug",
        "mirrors": {"_default": ["https://b.test", "http://a.test:5000/v2/x"]},
        "configAdditions": [{"key": ["a", "b"], "value": "two"}, {"key": ["a", "c"], "value": true}],
    });
    assert_eq!(json!(nodes.containerd), expected);
    let sysctls = json!([
        {"path": "net/ipv4/conf/eth0.100/rp_filter", "value": "0", "optional": true},
        {"path": "net/ipv4/tcp_rmem", "value": "4 5 6"},
    ]);
    assert_eq!(json!(nodes.system), json!({"sysctls": sysctls, "packages": ["jq", "nfs-common"]}));
}

#[test]
fn bad_values_are_refused_at_their_place() {
    let containerd = |section: Value| json!({"containerd": section});
    let additions = |map: Value| containerd(json!({"configAdditions": map}));
    let proxy = |host: &str, port: i64| json!({"egressProxy": {"httpProxy": {"host": host, "port": port}}});
    let old_key = format!("{CRI}.snapshotter");
    let mut cases = vec![
        (containerd(json!({"configOverride": "version = 2\n[oops"})), "configOverride"),
        (containerd(json!({"configOverride": "version = 3", "version": "1.7.24"})), "version"),
        (containerd(json!({"root": "/var/../etc"})), "root"),
        (containerd(json!({"address": "/run/a\nb"})), "address"),
        (containerd(json!({"logLevel": "loud"})), "logLevel"),
        (containerd(json!({"nri": {"pluginRequestTimeout": "soon"}})), "pluginRequestTimeout"),
        (containerd(json!({"registryMirrors": {"../x": ["a.test"]}})), "../x"),
        (containerd(json!({"registryMirrors": {"a.test": ["ftp://a.test"]}})), "a.test[0]"),
        (containerd(json!({"packages": {"urlAmd64": "https://a.test/c.tar.gz"}})), "hashAmd64"),
        (containerd(json!({"runc": {"packages": {"hashArm64": "a".repeat(64)}}})), "urlArm64"),
        (additions(json!({"a..b": 1})), "a..b"),
        (additions(json!({"a": 1, "a.b": 2})), "a.b"),
        (additions(json!({"a.b": 1, "a.\"b\"": 2})), "a.\"b\""),
        (additions(json!({&old_key: "a", "plugins.\"io.containerd.cri.v1.images\".x": 1})), "snapshotter"),
        (proxy("a.test\"", 1), "host"),
        (proxy("me:$x@a.test", 1), "host"),
        (proxy("a.test", 70000), "port"),
        (proxy("a.test:1", 2), "port"),
        (json!({"egressProxy": {"httpProxy": {"host": "a.test"}, "excludes": "a,$b"}}), "excludes"),
        (json!({"updatePolicy": "never"}), "updatePolicy"),
    ];
    let sysctls = ["net.a.b", "=1", "net/../vm/a=1", "net.//.vm.a=1", "net.a.b=1\nvm.a=1", "net.a.b=\0", "net a.b=1"];
    cases.extend(sysctls.map(|line| (json!({"sysctlParameters": [line]}), "sysctlParameters[0]")));
    let packages = ["-y", "jq-", "a b", "a\n", "./a.deb", "a=", "a*", ""];
    cases.extend(packages.map(|name| (json!({"packages": [name]}), "packages[0]")));
    for (spec, field) in cases {
        let found = outcome(json!({"cluster": spec})).diagnostics;
        let lines = summary(&found);
        assert!(matches!(&lines[..], [one] if one.starts_with("error") && one.ends_with(field)), "{spec}: {found}");
        assert!(found.iter().all(|it| it.place.is_some() && it.help.is_some()), "{spec}");
    }
}

#[test]
fn the_hosts_parameters_are_noted_and_left_out() {
    let lines = ["vm.swappiness=1", "net.core.rmem_max=1", "net.netfilter.nf_conntrack_max=1", "net.netfilter.*=1"];
    let resolution = outcome(json!({"cluster": {"sysctlParameters": lines}}));
    let notes: Vec<_> = (0..4).map(|index| format!("note no-local-meaning spec.sysctlParameters[{index}]")).collect();
    assert_eq!(summary(&resolution.diagnostics), notes);
    assert_eq!(resolution.cluster.unwrap().groups[1].settings.system.sysctls, []);
}

#[test]
fn an_override_says_what_it_hides_and_is_followed() {
    let text = format!("version = 2\n[grpc]\naddress = '/run/a.sock'\n[{CRI}]\nsandbox_image = 'a.test/pause:1'\n");
    let section = json!({"configOverride": text, "registryMirrors": {"a.test": ["b.test"]}});
    let resolution = outcome(json!({"cluster": {"containerd": section}}));
    assert_eq!(summary(&resolution.diagnostics), ["warning no-effect spec.containerd.registryMirrors"]);
    let runtime = &resolution.cluster.unwrap().groups[1].settings.containerd;
    assert_eq!((runtime.socket(), &*runtime.sandbox_image), ("/run/a.sock", "a.test/pause:1"));
}

#[test]
fn the_proxy_spares_the_clusters_own_addresses() {
    let section =
        json!({"httpProxy": {"host": "me:p%40ss@proxy.test", "port": 3128}, "excludes": "a.test, 10.0.0.0/8"});
    let [_, nodes] = settings(json!({"cluster": {"egressProxy": section, "nonMasqueradeCIDR": "0.0.0.0/0"}}));
    let proxy = nodes.system.proxy.unwrap();
    assert_eq!(proxy.url, "http://me:p%40ss@proxy.test:3128");
    let ranges = "10.0.0.0/8,100.64.0.0/13,100.96.0.0/11,127.0.0.1,172.20.0.0/16";
    assert_eq!(proxy.no_proxy(), format!(".svc,{ranges},a.test,cluster,cluster.local,etcd.internal,localhost"));
}

#[test]
fn a_custom_release_comes_from_the_file_repository() {
    let packages = json!({"urlAmd64": "https://a.test/v1/runc", "hashAmd64": "A".repeat(64)});
    let [_, nodes] = groups(json!({
        "cluster": {"assets": {"fileRepository": "https://files.test/k/"}},
        "nodes": {"containerd": {"runc": {"packages": packages}}},
    }));
    let [it] = &nodes.custom_releases[..] else { panic!("{:?}", nodes.custom_releases) };
    assert_eq!((it.component, it.architecture, &*it.url), ("runc", "amd64", "https://files.test/k/v1/runc"));
    assert_eq!(it.sha256, "a".repeat(64));
}

#[test]
fn isolating_the_control_plane_changes_no_worker() {
    let [cp, nodes] = settings(json!({"cluster": {"isolateMasters": true}}));
    assert_eq!((cp.kube_proxy, &cp.kubelet.flags["hairpin-mode"][..]), (None, &["none".to_owned()][..]));
    assert_eq!(nodes, settings(json!({}))[1]);
}

#[test]
fn a_mirror_that_is_only_a_placeholder_is_named_and_left_out() {
    let section = json!({"registryMirrors": {"a.test": ["http://HOST:PORT", "b.test"]}});
    let resolution = outcome(json!({"cluster": {"containerd": section}}));
    assert_eq!(summary(&resolution.diagnostics), ["warning no-effect spec.containerd.registryMirrors.a.test[0]"]);
    assert_eq!(resolution.cluster.unwrap().groups[1].settings.containerd.mirrors["a.test"], ["https://b.test"]);
}
