//! What a new Node must show besides being Ready: a pod network, DNS, and its DaemonSets' pods.

use k8s_openapi::api::apps::v1::DaemonSet;
use k8s_openapi::api::core::v1::Pod;
use kedger_assets::Arch;
use kedger_revision::Revision;
use kedger_rollout::Proof;
use kube::api::{DeleteParams, ListParams, PostParams};
use kube::{Api, Client, ResourceExt};
use serde_json::json;

use crate::api::request;
use crate::{ApiError, NAMESPACE};

const LABEL: &str = "kedger.io/probe";
/// For a Ready Node to start a pod from an image that it has, and for that pod to get one answer.
const PROBE_SECONDS: u32 = 30;
/// A pod that has crashed this often on a Node whose network works is not merely early.
const CRASHES: i32 = 3;

/// A Node, and the revision that its machine was built from.
pub type Subject<'a> = (&'a str, &'a Revision);

/// Tries a Ready Node. What fails on the `witness` too, a Ready Node from before, is not held against it.
pub async fn examine(client: &Client, node: Subject<'_>, witness: Option<Subject<'_>>) -> Result<Proof, ApiError> {
    let lookup = match (probe(client, node.0, node).await?, witness) {
        (Proof::Failed(cause), Some(witness)) => match probe(client, &format!("{}-witness", node.0), witness).await? {
            Proof::Passed => Proof::Failed(format!("{cause}, while one on {} did", witness.0)),
            Proof::Failed(_) => Proof::Passed,
            Proof::Pending(_) => Proof::Pending(format!("{cause}; one on {} is tried now", witness.0)),
        },
        (proof, _) => proof,
    };
    if lookup == Proof::Passed { daemons(client, node.0, witness.map(|it| it.0)).await } else { Ok(lookup) }
}

async fn probe(client: &Client, name: &str, subject: Subject<'_>) -> Result<Proof, ApiError> {
    let (api, name) = (Api::<Pod>::namespaced(client.clone(), NAMESPACE), format!("kedger-probe-{name}"));
    let pod = match request("read the probe", api.get_opt(&name)).await? {
        Some(pod) => pod,
        None => request("start the probe", api.create(&PostParams::default(), &probe_pod(&name, subject)?)).await?,
    };
    Ok(match pod.status.and_then(|it| it.phase).as_deref() {
        Some("Succeeded") => Proof::Passed,
        Some("Failed") => Proof::Failed(format!(
            "its pod network or DNS does not work: a pod there could not look up a Service in {PROBE_SECONDS} s"
        )),
        _ => Proof::Pending("a pod there has not yet looked up a Service".to_owned()),
    })
}

/// The one image that every Node has is the sandbox's, which holds no tools. So the pod borrows the machine's.
fn probe_pod(name: &str, (node, revision): Subject<'_>) -> Result<Pod, ApiError> {
    let folders = ["usr", "lib"].into_iter().chain((revision.architecture == Arch::Amd64).then_some("lib64"));
    let (volumes, mounts): (Vec<_>, Vec<_>) = folders
        .map(|it| {
            let path = format!("/{it}");
            (json!({"name": it, "hostPath": {"path": path}}), json!({"name": it, "mountPath": path, "readOnly": true}))
        })
        .unzip();
    let script = r#"until /usr/bin/getent ahostsv4 "$1"; do /usr/bin/sleep 0.2; done"#;
    let service = format!("kubernetes.default.svc.{}.", revision.settings.network.dns_domain);
    let pod = json!({
        "metadata": {"name": name, "labels": {LABEL: "true"}},
        "spec": {
            "nodeName": node,
            "restartPolicy": "Never",
            "activeDeadlineSeconds": PROBE_SECONDS,
            "terminationGracePeriodSeconds": 0,
            "automountServiceAccountToken": false,
            "tolerations": [{"operator": "Exists"}],
            "dnsConfig": {"options": [{"name": "timeout", "value": "1"}]},
            "volumes": volumes,
            "containers": [{
                "name": "probe",
                "image": revision.settings.containerd.sandbox_image,
                "imagePullPolicy": "IfNotPresent",
                "command": ["/usr/bin/sh", "-c", script, "probe", service],
                "volumeMounts": mounts,
                "securityContext": {"runAsUser": 65535, "allowPrivilegeEscalation": false, "capabilities": {"drop": ["ALL"]}},
            }],
        },
    });
    serde_json::from_value(pod).map_err(|error| ApiError::new("describe the probe", error.to_string()))
}

/// Deletes every probe.
pub async fn clear(client: &Client) -> Result<(), ApiError> {
    let (api, ours) = (Api::<Pod>::namespaced(client.clone(), NAMESPACE), ListParams::default().labels(LABEL));
    request("delete the probes", api.delete_collection(&DeleteParams::default(), &ours)).await.map(drop)
}

pub(crate) fn is_ready(pod: &Pod) -> bool {
    pod.status.iter().flat_map(|it| &it.conditions).flatten().any(|it| it.type_ == "Ready" && it.status == "True")
}

/// A DaemonSet's pod names its Node in an affinity, and may not fit there.
fn is_meant_for(pod: &Pod, node: &str) -> bool {
    let affinity = pod.spec.as_ref().and_then(|it| it.affinity.as_ref()?.node_affinity.as_ref());
    let required = affinity.and_then(|it| it.required_during_scheduling_ignored_during_execution.as_ref());
    let fields = required.iter().flat_map(|it| &it.node_selector_terms).flat_map(|it| it.match_fields.iter().flatten());
    fields.filter(|it| it.operator == "In").flat_map(|it| it.values.iter().flatten()).any(|it| it == node)
}

/// The unready pods of DaemonSets for a Node, each with its set's namespace and name.
async fn unready_daemons(client: &Client, node: &str) -> Result<Vec<((String, String), Pod)>, ApiError> {
    let list = async |node: &str| {
        let there = ListParams::default().fields(&format!("spec.nodeName={node}"));
        request("list a Node's pods", Api::<Pod>::all(client.clone()).list(&there)).await
    };
    // In this order, so that one that is scheduled in between is seen.
    let unscheduled = list("").await?.into_iter().filter(|pod| is_meant_for(pod, node));
    let pods = unscheduled.chain(list(node).await?);
    let with_set = |pod: Pod| {
        let owner = pod.owner_references().iter().find(|it| it.kind == "DaemonSet")?;
        Some(((pod.namespace()?, owner.name.clone()), pod))
    };
    Ok(pods.filter(|pod| !is_ready(pod)).filter_map(with_set).collect())
}

async fn daemons(client: &Client, node: &str, witness: Option<&str>) -> Result<Proof, ApiError> {
    let mut unready = unready_daemons(client, node).await?;
    if let Some(witness) = witness.filter(|_| !unready.is_empty()) {
        let excused = unready_daemons(client, witness).await?;
        unready.retain(|(set, _)| excused.iter().all(|(other, _)| other != set));
    }
    let mut proof = Proof::Passed;
    for ((namespace, name), pod) in unready {
        let api = Api::<DaemonSet>::namespaced(client.clone(), &namespace);
        let set = request("read a DaemonSet", api.get_opt(&name)).await?;
        if set.and_then(|it| it.status).is_some_and(|it| it.number_ready > 0) {
            let lack = format!("the pod of the DaemonSet {namespace}/{name} is healthy elsewhere, and not there");
            let containers = pod.status.into_iter().flat_map(|it| [it.init_container_statuses, it.container_statuses]);
            if let Some(crasher) = containers.flatten().flatten().find(|it| it.restart_count >= CRASHES) {
                return Ok(Proof::Failed(format!("{lack}: its container {} keeps crashing", crasher.name)));
            }
            proof = Proof::Pending(lack);
        }
    }
    Ok(proof)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_unscheduled_daemon_belongs_to_the_node_that_its_affinity_names() {
        let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": ["i-1"]}]});
        let affinity = json!({"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}});
        let pod = serde_json::from_value(json!({"spec": {"containers": [], "affinity": {"nodeAffinity": affinity}}}));
        let pod: Pod = pod.unwrap();
        assert!(is_meant_for(&pod, "i-1") && !is_meant_for(&pod, "i-2") && !is_meant_for(&Pod::default(), "i-1"));
    }
}
