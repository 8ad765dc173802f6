//! CoreDNS.

use kedger_assets::Digest;
use kedger_spec::{Cluster, CoreDns, Role};
use serde_json::{Value, json};

use super::NAMESPACE;
use super::corefile::{PORT, corefile};

/// The label of every DNS pod.
pub(crate) const DNS_LABEL: (&str, &str) = ("k8s-app", "kube-dns");
const NAME: &str = "coredns";
/// A new Corefile makes new pods, so that one that CoreDNS refuses shows at once, beside pods that still work.
const COREFILE_ANNOTATION: &str = "kedger/corefile";

pub(super) fn objects(cluster: &Cluster) -> Vec<Value> {
    let metadata = json!({ "name": NAME, "namespace": NAMESPACE });
    let rbac = "rbac.authorization.k8s.io";
    let corefile = corefile(&cluster.dns, &cluster.network.dns_domain);
    let mut annotations = cluster.dns.pod_annotations.clone();
    annotations.insert(COREFILE_ANNOTATION.to_owned(), Digest::of(corefile.as_bytes()).short());
    vec![
        json!({ "apiVersion": "v1", "kind": "ServiceAccount", "metadata": metadata }),
        json!({
            "apiVersion": format!("{rbac}/v1"),
            "kind": "ClusterRole",
            "metadata": { "name": "system:coredns" },
            "rules": [
                { "apiGroups": [""], "resources": ["endpoints", "namespaces", "pods", "services"], "verbs": ["list", "watch"] },
                { "apiGroups": ["discovery.k8s.io"], "resources": ["endpointslices"], "verbs": ["list", "watch"] },
            ],
        }),
        json!({
            "apiVersion": format!("{rbac}/v1"),
            "kind": "ClusterRoleBinding",
            "metadata": { "name": "system:coredns" },
            "roleRef": { "apiGroup": rbac, "kind": "ClusterRole", "name": "system:coredns" },
            "subjects": [{ "kind": "ServiceAccount", "name": NAME, "namespace": NAMESPACE }],
        }),
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "Corefile": corefile } }),
        json!({
            "apiVersion": "v1",
            "kind": "Service",
            "metadata": { "name": "kube-dns", "namespace": NAMESPACE, "labels": selector() },
            "spec": {
                "clusterIP": cluster.network.dns_address,
                "selector": selector(),
                "ports": [
                    { "name": "dns", "port": PORT, "protocol": "UDP" },
                    { "name": "dns-tcp", "port": PORT, "protocol": "TCP" },
                    { "name": "metrics", "port": 9153, "protocol": "TCP" },
                ],
            },
        }),
        json!({
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": { "name": NAME, "namespace": NAMESPACE, "labels": selector() },
            "spec": {
                "replicas": cluster.dns.replicas,
                "selector": { "matchLabels": selector() },
                "strategy": { "type": "RollingUpdate", "rollingUpdate": rolling_update(&cluster.dns) },
                "template": { "metadata": { "labels": selector(), "annotations": annotations }, "spec": pod(cluster) },
            },
        }),
        json!({
            "apiVersion": "policy/v1",
            "kind": "PodDisruptionBudget",
            "metadata": metadata,
            "spec": { "maxUnavailable": 1, "selector": { "matchLabels": selector() } },
        }),
    ]
}

fn selector() -> Value {
    json!({ DNS_LABEL.0: DNS_LABEL.1 })
}

/// A new version that cannot start must not cost a working replica, unless pods that repel each other leave it no room.
fn rolling_update(dns: &CoreDns) -> Value {
    let required = "/podAntiAffinity/requiredDuringSchedulingIgnoredDuringExecution/0";
    let repels = dns.affinity.as_ref().is_some_and(|affinity| affinity.pointer(required).is_some());
    json!({ "maxUnavailable": u8::from(repels && dns.replicas > 1), "maxSurge": 1 })
}

fn pod(cluster: &Cluster) -> Value {
    let spread = |key: &str| json!({ "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": { "matchLabels": selector() } });
    let dns = &cluster.dns;
    let mut pod = json!({
        "serviceAccountName": NAME,
        "priorityClassName": "system-cluster-critical",
        "dnsPolicy": "Default",
        "nodeSelector": { "kubernetes.io/os": "linux" },
        "tolerations": dns.tolerations.clone().unwrap_or_else(|| tolerations(cluster).into()),
        "topologySpreadConstraints": [spread("topology.kubernetes.io/zone"), spread("kubernetes.io/hostname")],
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 65532,
            "sysctls": [{ "name": "net.ipv4.ip_unprivileged_port_start", "value": PORT.to_string() }],
        },
        "containers": [{
            "name": NAME,
            "image": dns.image,
            "imagePullPolicy": "IfNotPresent",
            "args": ["-conf", "/etc/coredns/Corefile"],
            "ports": [
                { "name": "dns", "containerPort": PORT, "protocol": "UDP" },
                { "name": "dns-tcp", "containerPort": PORT, "protocol": "TCP" },
                { "name": "metrics", "containerPort": 9153, "protocol": "TCP" },
            ],
            "resources": {
                "requests": { "cpu": dns.cpu_request, "memory": dns.memory_request },
                "limits": { "memory": dns.memory_limit },
            },
            "readinessProbe": { "httpGet": { "path": "/ready", "port": 8181 }, "periodSeconds": 2, "timeoutSeconds": 5 },
            "livenessProbe": { "httpGet": { "path": "/health", "port": 8080 }, "failureThreshold": 6, "timeoutSeconds": 5 },
            "securityContext": {
                "allowPrivilegeEscalation": false,
                "readOnlyRootFilesystem": true,
                // The official binary carries this file capability, and cannot be executed without it.
                "capabilities": { "drop": ["ALL"], "add": ["NET_BIND_SERVICE"] },
            },
            "volumeMounts": [{ "name": "config", "mountPath": "/etc/coredns", "readOnly": true }],
        }],
        "volumes": [{ "name": "config", "configMap": { "name": NAME } }],
    });
    if let Some(affinity) = &dns.affinity {
        pod["affinity"] = affinity.clone();
    }
    pod
}

/// DNS runs on workers. It may use the control plane only where no worker is sure to take it.
fn tolerations(cluster: &Cluster) -> Vec<Value> {
    let mut tolerations = vec![json!({ "key": "CriticalAddonsOnly", "operator": "Exists" })];
    let has_open_worker = cluster.groups.iter().any(|group| {
        let repels =
            |taint: &kedger_spec::Taint| taint.effect != "PreferNoSchedule" && taint.key != "CriticalAddonsOnly";
        group.role == Role::Node && group.min_size > 0 && !group.settings.taints.iter().any(repels)
    });
    if !has_open_worker {
        tolerations.push(json!({ "key": super::CONTROL_PLANE, "operator": "Exists" }));
    }
    tolerations
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_replica_makes_way_only_if_pods_repel_each_other_and_another_serves() {
        let repelling = json!({ "podAntiAffinity": { "requiredDuringSchedulingIgnoredDuringExecution": [{}] } });
        for (affinity, replicas, unavailable) in [(None, 2, 0), (Some(&repelling), 1, 0), (Some(&repelling), 2, 1)] {
            let dns = CoreDns { affinity: affinity.cloned(), replicas, ..CoreDns::default() };
            assert_eq!(rolling_update(&dns)["maxUnavailable"], unavailable);
        }
    }
}
