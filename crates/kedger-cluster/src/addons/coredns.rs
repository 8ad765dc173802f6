//! CoreDNS.

use kedger_spec::{Cluster, Role};
use serde_json::{Value, json};

/// The label of every DNS pod.
pub(crate) const DNS_LABEL: (&str, &str) = ("k8s-app", "kube-dns");
const NAME: &str = "coredns";
const NAMESPACE: &str = "kube-system";
const PORT: u16 = 53;

pub(super) fn objects(cluster: &Cluster) -> Vec<Value> {
    let metadata = json!({ "name": NAME, "namespace": NAMESPACE });
    let rbac = "rbac.authorization.k8s.io";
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
        json!({ "apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": { "Corefile": corefile(cluster) } }),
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
                // A new version that cannot start must not cost a working replica.
                "strategy": { "type": "RollingUpdate", "rollingUpdate": { "maxUnavailable": 0, "maxSurge": 1 } },
                "template": { "metadata": { "labels": selector() }, "spec": pod(cluster) },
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

fn corefile(cluster: &Cluster) -> String {
    let domain = &cluster.network.dns_domain;
    format!(
        ".:{PORT} {{
    kubernetes {domain} in-addr.arpa ip6.arpa {{
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }}
    forward . /etc/resolv.conf
    cache 30
    loadbalance
    loop
    reload
    errors
    prometheus :9153
    ready
    health {{
        lameduck 5s
    }}
}}
"
    )
}

fn pod(cluster: &Cluster) -> Value {
    let spread = |key: &str| json!({ "maxSkew": 1, "topologyKey": key, "whenUnsatisfiable": "ScheduleAnyway", "labelSelector": { "matchLabels": selector() } });
    json!({
        "serviceAccountName": NAME,
        "priorityClassName": "system-cluster-critical",
        "dnsPolicy": "Default",
        "nodeSelector": { "kubernetes.io/os": "linux" },
        "tolerations": tolerations(cluster),
        "topologySpreadConstraints": [spread("topology.kubernetes.io/zone"), spread("kubernetes.io/hostname")],
        "securityContext": {
            "runAsNonRoot": true,
            "runAsUser": 65532,
            "sysctls": [{ "name": "net.ipv4.ip_unprivileged_port_start", "value": PORT.to_string() }],
        },
        "containers": [{
            "name": NAME,
            "image": cluster.dns.image,
            "imagePullPolicy": "IfNotPresent",
            "args": ["-conf", "/etc/coredns/Corefile"],
            "ports": [
                { "name": "dns", "containerPort": PORT, "protocol": "UDP" },
                { "name": "dns-tcp", "containerPort": PORT, "protocol": "TCP" },
                { "name": "metrics", "containerPort": 9153, "protocol": "TCP" },
            ],
            "resources": { "requests": { "cpu": "100m", "memory": "70Mi" }, "limits": { "memory": "170Mi" } },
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
    })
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
        tolerations.push(json!({ "key": "node-role.kubernetes.io/control-plane", "operator": "Exists" }));
    }
    tolerations
}
