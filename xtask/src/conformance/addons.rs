//! A real API server accepts Calico's and the VPC CNI's published objects, with a manifest's settings in them.

use std::path::Path;

use lab::{Cluster, KUBERNETES, Sandbox, items, require, text, wait_for};
use serde_json::{Value, json};

use super::files::text_of;

const REGISTRY: &str = "registry.example.com";

pub fn run(kedger: &Path, reference: &Path) {
    let calico = json!({"mtu": 8951, "encapsulationMode": "vxlan", "logSeverityScreen": "Warning", "cpuRequest": "123m", "bpfEnabled": true});
    accepted(kedger, &reference.join("upstream/calico.yaml"), "calico/3.31.6", json!({"calico": calico}), |cluster| {
        let node = container(cluster, "calico-node");
        assert_eq!(variable(&node, "FELIX_LOGSEVERITYSCREEN"), "Warning");
        assert_eq!(variable(&node, "CALICO_IPV4POOL_VXLAN"), "CrossSubnet");
        assert_eq!(variable(&node, "CALICO_IPV4POOL_CIDR"), "100.96.0.0/11");
        assert_eq!(node["resources"]["requests"]["cpu"], "123m");
        let config = cluster.object("configmap/calico-config -n kube-system")["data"].take();
        assert_eq!([&config["veth_mtu"], &config["calico_backend"]], ["8951", "vxlan"]);
        let api = cluster.object("configmap/kubernetes-services-endpoint -n kube-system")["data"].take();
        let url = format!(
            "https://{}:{}/version",
            text(&api["KUBERNETES_SERVICE_HOST"]),
            text(&api["KUBERNETES_SERVICE_PORT"])
        );
        wait_for("the API to answer there without kube-proxy", || {
            let output = cluster.control_plane()[0].sh(r#"curl -ksS "$1""#).arg(&url).run();
            require(output.stdout.contains("Unauthorized"), output)
        });
    });
    let vpc = json!({"amazonvpc": {"env": [{"name": "WARM_IP_TARGET", "value": "7"}]}});
    accepted(kedger, &reference.join("upstream/aws-k8s-cni.yaml"), "amazon-vpc-cni/1.23.0", vpc, |cluster| {
        let node = container(cluster, "aws-node");
        assert_eq!(variable(&node, "WARM_IP_TARGET"), "7");
        assert_eq!(variable(&node, "CLUSTER_NAME"), *cluster.name);
        // An m5.large has 3 interfaces of 10 addresses.
        wait_for("the Node's room for pods", || {
            let nodes = cluster.object("nodes");
            require(nodes["items"][0]["status"]["capacity"]["pods"] == "29", nodes)
        });
    });
}

/// The images are stand-ins, which make no pod network, so the cluster never validates.
fn accepted(kedger: &Path, published: &Path, edition: &str, networking: Value, check: fn(&Cluster)) {
    let sandbox = Sandbox::new(kedger).with_instances("us-east-1");
    sandbox.add_objects(edition, &text_of(published));
    let (cluster, before) = (sandbox.cluster("network.k8s.local"), sandbox.moto().inventory());
    let flags = format!("--zones us-east-1a --control-plane-size m5.large --kubernetes-version {KUBERNETES}");
    cluster.kedger("create cluster --networking kubenet").args(&flags).ok();
    cluster.resize("nodes-us-east-1a", 0);
    cluster.edit(|spec| {
        spec["kubeProxy"] = json!({"enabled": networking["calico"]["bpfEnabled"] != true});
        (spec["networking"], spec["assets"]) = (networking, json!({"containerProxy": REGISTRY}));
    });
    cluster.update().ok();
    let objects =
        wait_for("every published object", || cluster.kubectl("get -o json -f").arg(published).run().success()).json();
    for pod in items(&objects["items"]).iter().map(|it| &it["spec"]["template"]["spec"]) {
        for image in items(&pod["containers"]).iter().chain(items(&pod["initContainers"])).map(|it| &it["image"]) {
            assert!(text(image).starts_with(REGISTRY), "{image}");
        }
    }
    check(&cluster);
    println!("all {} objects of {edition} are accepted", items(&objects["items"]).len());
    cluster.delete_leaves(&before);
}

/// The container that has its DaemonSet's name.
fn container(cluster: &Cluster, name: &str) -> Value {
    let set = cluster.object(&format!("daemonset/{name} -n kube-system"));
    items(&set["spec"]["template"]["spec"]["containers"])
        .iter()
        .find(|it| it["name"] == name)
        .cloned()
        .unwrap_or_default()
}

fn variable(container: &Value, name: &str) -> Value {
    items(&container["env"]).iter().find(|it| it["name"] == name).map(|it| it["value"].clone()).unwrap_or_default()
}
