//! The objects that kedger keeps in a cluster.

mod apply;
mod calico;
mod cloud_controller;
mod coredns;
mod corefile;
mod ebs;
mod published;
mod rbac;
mod vpc_cni;

use std::collections::BTreeMap;

pub use apply::apply;
pub(crate) use coredns::DNS_LABEL;
use kedger_assets::AddonFile;
use kedger_revision::layout::leaf;
use kedger_spec::{Cluster, Version};
use kedger_state::Addons;
pub use published::Unpatchable;
use serde_json::{Value, json};

use crate::NAMESPACE;

/// Names the add-on that an object belongs to.
const ADDON_LABEL: &str = "app.kubernetes.io/part-of";
const MANAGER_LABEL: &str = "app.kubernetes.io/managed-by";
const MANAGER: &str = "kedger";
/// The key of the control plane's label, and of its taint.
const CONTROL_PLANE: &str = "node-role.kubernetes.io/control-plane";

/// The add-ons that kedger builds itself, for API servers of the manifest's version. Pure.
pub fn wanted(cluster: &Cluster) -> Addons {
    labelled(built(cluster, cluster.kubernetes))
}

/// All of a cluster's add-ons. `published` holds the objects of its [`network`]. Pure.
pub fn complete(cluster: &Cluster, oldest_server: Version, published: Vec<Value>) -> Result<Addons, Unpatchable> {
    let mut addons = built(cluster, oldest_server);
    if let Some((aws, file)) = cluster.aws.as_ref().zip(network(cluster)) {
        let mut objects = published::Objects(published);
        aws.addons.calico.iter().try_for_each(|it| calico::patch(&mut objects, cluster, it))?;
        aws.addons.amazon_vpc.iter().try_for_each(|it| vpc_cni::patch(&mut objects, cluster, it))?;
        addons.insert(file.name(), objects.0);
    }
    Ok(labelled(addons))
}

/// The pod network that is installed from its makers' file, if there is one.
pub fn network(cluster: &Cluster) -> Option<AddonFile> {
    let addons = &cluster.aws.as_ref()?.addons;
    addons.calico.as_ref().map(|_| AddonFile::Calico).or(addons.amazon_vpc.as_ref().map(|_| AddonFile::AmazonVpc))
}

/// Every use of an image, in an order that their names do not change. It needs no published file.
pub fn images(cluster: &Cluster) -> Vec<String> {
    let mut names = Vec::new();
    for object in wanted(cluster).addons.values().flatten() {
        let containers = object["spec"]["template"]["spec"]["containers"].as_array().into_iter().flatten();
        names.extend(containers.filter_map(|container| container["image"].as_str()).map(str::to_owned));
    }
    for addons in cluster.aws.iter().map(|aws| &aws.addons) {
        let published =
            (addons.calico.iter().flat_map(calico::images)).chain(addons.amazon_vpc.iter().flat_map(vpc_cni::images));
        names.extend(published.map(|(_, image)| cluster.images.rewrite(&image)));
    }
    names
}

fn built(cluster: &Cluster, oldest_server: Version) -> BTreeMap<&'static str, Vec<Value>> {
    let mut addons = BTreeMap::from([("bootstrap", vec![kubelet_access()]), ("coredns", coredns::objects(cluster))]);
    if let Some(aws) = &cluster.aws {
        addons.insert("aws-cloud-controller", cloud_controller::objects(cluster, aws, oldest_server));
        addons.extend(aws.addons.ebs_driver.iter().map(|it| (ebs::ADDON, ebs::objects(cluster, aws, it))));
        addons.extend(aws.addons.has_storage_class.then(|| ("storage-class", vec![ebs::storage_class()])));
    }
    addons
}

fn labelled(mut addons: BTreeMap<&str, Vec<Value>>) -> Addons {
    for (name, objects) in &mut addons {
        for object in objects {
            let labels = &mut object["metadata"]["labels"];
            labels[ADDON_LABEL] = json!(name);
            labels[MANAGER_LABEL] = json!(MANAGER);
        }
    }
    Addons { addons: addons.into_iter().map(|(name, objects)| (name.to_owned(), objects)).collect() }
}

/// Where a pod that uses the control plane's role runs. Only the host's network reaches the credentials.
fn on_control_plane(account: &str) -> Value {
    json!({
        "serviceAccountName": account,
        "priorityClassName": "system-cluster-critical",
        "hostNetwork": true,
        "nodeSelector": { CONTROL_PLANE: "" },
    })
}

/// The variables of a container that calls AWS.
fn aws_variables(cluster: &Cluster, region: &str) -> Vec<Value> {
    let mut groups = cluster.groups.iter().filter(|it| it.role == kedger_spec::Role::ControlPlane);
    let proxy = groups.next().and_then(|it| it.settings.system.proxy.as_ref()).map(|it| it.variables());
    let all = [("AWS_REGION", region.to_owned())].into_iter().chain(proxy.unwrap_or_default());
    all.map(|(name, value)| json!({ "name": name, "value": literal(&value) })).collect()
}

/// Text for a container's argument or variable, where Kubernetes would expand `$(NAME)`.
fn literal(text: &str) -> String {
    text.replace('$', "$$")
}

/// Lets the API server reach kubelets for `logs` and `exec`, without being a cluster admin.
fn kubelet_access() -> Value {
    json!({
        "apiVersion": "rbac.authorization.k8s.io/v1",
        "kind": "ClusterRoleBinding",
        "metadata": { "name": "kedger:kubelet-api-admin" },
        "roleRef": { "apiGroup": "rbac.authorization.k8s.io", "kind": "ClusterRole", "name": "system:kubelet-api-admin" },
        "subjects": [{ "apiGroup": "rbac.authorization.k8s.io", "kind": "User", "name": leaf::API_TO_KUBELET }],
    })
}
