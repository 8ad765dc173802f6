//! containerd's files, kernel parameters and the proxy.

mod fixture;

use kedger_revision::{Rendering, render};
use serde_json::{Value, json};

const CONFIG: &str = "/etc/containerd/config.toml";

fn rendering(mut containerd: Value, system: Value, shares_kernel: bool) -> Rendering {
    containerd["sandboxImage"] = json!("registry.test/pause:1");
    let network = json!({
        "kubenet": true, "podCidr": "100.96.0.0/11", "serviceCidr": "100.64.0.0/13",
        "nonMasqueradeCidr": "100.64.0.0/10", "dnsAddress": "100.64.0.10", "dnsDomain": "cluster.local",
    });
    let revision = json!({
        "cluster": "dev.k8s.local", "group": "g", "role": "node", "image": "image-1", "architecture": "amd64",
        "agent": "a".repeat(64), "assets": {},
        "settings": { "network": network, "kubelet": {}, "containerd": containerd, "system": system },
    });
    render(&serde_json::from_value(revision).unwrap(), &fixture::machine(shares_kernel)).unwrap()
}

fn file(rendering: &Rendering, path: &str) -> Option<String> {
    rendering.files.iter().find(|file| file.path == path).map(|file| String::from_utf8(file.content.clone()).unwrap())
}

#[test]
fn every_setting_on_a_machine_with_its_own_kernel() {
    let containerd = json!({
        "address": "/run/a b.sock", "root": "/mnt/100%", "state": "/run/state", "logLevel": "debug",
        "mirrors": { "_default": ["https://z.test", "http://a.test:5000/v2/cache"] },
        "configAdditions": [{ "key": ["plugins", "io.containerd.cri.v1.images", "snapshotter"], "value": "a\"$\\" }],
        "nri": { "enabled": true, "requestTimeout": "3s" },
        "selinux": true, "crictl": true, "nerdctl": true,
    });
    let system = json!({
        "sysctls": [{ "path": "fs/file-max", "value": "9" }],
        "nodePorts": "20000-21000",
        "proxy": { "url": "http://me:p%40ss@proxy.test:3128", "excludes": ["10.0.0.0/8", "a.test"] },
    });
    let rendering = rendering(containerd, system, false);
    assert!(file(&rendering, "/etc/kedger/kubelet.json").unwrap().contains("\"unix:///run/a b.sock\""));
    let ours = rendering.files.iter().filter(|file| !file.path.contains("kubelet") && !file.path.contains("api-proxy"));
    let shown = ours.map(|file| format!("==> {}\n{}\n", file.path, String::from_utf8_lossy(&file.content)));
    insta::assert_snapshot!(shown.collect::<String>());
}

#[test]
fn a_guest_sets_only_its_own_namespace() {
    let sysctls =
        ["vm/swappiness", "net/core/somaxconn", "net/core/wmem_max"].map(|it| json!({"path": it, "value": "1"}));
    let rendering = rendering(json!({}), json!({ "sysctls": sysctls }), true);
    assert_eq!(json!(rendering.sysctls), json!([sysctls[1]]));
    assert!(rendering.files.iter().all(|file| !file.path.contains("sysctl")));
}

#[test]
fn an_override_is_written_as_it_is_but_for_what_a_guest_needs() {
    for (version, plugin) in
        [("", "cri"), ("version = 2", "io.containerd.grpc.v1.cri"), ("version = 3", "io.containerd.cri.v1.runtime")]
    {
        let text =
            format!("{version}\n# 100% \"mine\"\n[plugins.'{plugin}']\ndisable_apparmor = false\nmine = '$\\'\n");
        let config = |shares| file(&rendering(json!({ "configOverride": text }), json!({}), shares), CONFIG).unwrap();
        assert_eq!(config(false), text);
        let guest = &toml::from_str::<Value>(&config(true)).unwrap()["plugins"][plugin];
        let cgroups = &guest["containerd"]["runtimes"]["runc"]["options"]["SystemdCgroup"];
        assert_eq!([&guest["disable_apparmor"], &guest["restrict_oom_score_adj"], cgroups], [&json!(true); 3]);
        assert_eq!(guest["cni"]["bin_dir"], "/opt/cni/bin");
        assert_eq!(guest["mine"], "$\\");
    }
}

#[test]
fn the_images_own_containerd_is_started_and_left_as_it_is() {
    let rendering = rendering(json!({ "skipInstall": true }), json!({}), false);
    assert!(rendering.files.iter().all(|file| !file.path.contains("containerd")));
    assert_eq!(rendering.hooks, ["containerd.service"]);
}
