use kedger_spec::{Cloud, Cluster, Component, Content, resolve};
use serde_json::json;

use crate::{manifest, patched, run, summary};

fn cluster(patch: &str) -> Cluster {
    let resolution = run(patch);
    resolution.cluster.unwrap_or_else(|| panic!("{}", resolution.diagnostics))
}

fn flags(component: &Component) -> String {
    let each =
        component.flags.iter().flat_map(|(flag, values)| values.iter().map(move |value| format!("{flag}={value}")));
    each.collect::<Vec<_>>().join(" ")
}

#[test]
fn defaults_are_secure() {
    let cluster = cluster("{}");
    let network = &cluster.network;
    assert_eq!(
        format!("{} {} {} {}", cluster.machine_cidr, network.pod_cidr, network.service_cidr, network.dns_address),
        "172.20.0.0/16 100.96.0.0/11 100.64.0.0/13 100.64.0.10"
    );
    let (control, worker) = (&cluster.groups[0].settings, &cluster.groups[1].settings);
    let plane = control.control_plane.as_ref().unwrap();
    assert_eq!(
        flags(&worker.kubelet),
        "anonymous-auth=false authentication-token-webhook=true authorization-mode=Webhook read-only-port=0 v=2"
    );
    assert_eq!(
        flags(&plane.api_server),
        "allow-privileged=true anonymous-auth=false authorization-mode=Node,RBAC enable-admission-plugins=NodeRestriction \
         kubelet-preferred-address-types=InternalIP,Hostname,ExternalIP v=2"
    );
    assert_eq!(
        flags(&plane.controller_manager),
        "allocate-node-cidrs=true configure-cloud-routes=false use-service-account-credentials=true v=2"
    );
    assert_eq!(control.taints[0].key, "node-role.kubernetes.io/control-plane");
    assert!(network.kubenet && worker.taints.is_empty() && worker.control_plane.is_none());
}

#[test]
fn spelling_does_not_matter() {
    let spelled_out = "
cluster:
  networking: {kubenet: {}}
  authorization: {rbac: {}}
  nonMasqueradeCIDR: 100.64.0.0/10
  masterPublicName: api.cluster
  kubelet: {anonymousAuth: false, logLevel: 2, clusterDNS: 100.64.0.10, featureGates: {}}
  kubeAPIServer: {enableAdmissionPlugins: [NodeRestriction], serviceClusterIPRange: 100.64.0.0/13}
  certManager: {enabled: false, image: x}
cp: {role: ControlPlane, minSize: 1, taints: ['node-role.kubernetes.io/control-plane:NoSchedule']}
nodes: {nodeLabels: {kops.k8s.io/instancegroup: nodes}}";
    assert_eq!(cluster(spelled_out), cluster("{}"));
    assert_eq!(
        cluster(
            "nodes: {kubelet: {evictionHard: 'b<10%, a<1024Mi', runtimeRequestTimeout: 90s, kubeReserved: {cpu: 0.5}}}"
        ),
        cluster(
            "nodes: {kubelet: {kubeReserved: {cpu: 500m}, evictionHard: 'a<1Gi,b<10%', runtimeRequestTimeout: 1.5m}}"
        ),
    );
}

#[test]
fn a_group_is_merged_over_the_cluster() {
    let cluster = cluster(
        "
cluster:
  assets: {containerProxy: proxy.example}
  kubelet: {maxPods: 10, featureGates: {A: true, B: true}, shutdownGracePeriod: 60s}
  masterKubelet: {maxPods: 20}
  kubeAPIServer: {oidcRequiredClaim: [a=b, c=d], appendAdmissionPlugins: [Z], cpuRequest: 0.25}
  fileAssets: [{name: a, content: x}, {path: /etc//b, content: /w==, isBase64: true, mode: '0600', roles: [Master]}]
  hooks: [{manifest: one}, {name: tune, manifest: two}]
nodes:
  kubelet: {featureGates: {B: false}, nodeLabels: {team: a}}
  hooks: [{manifest: three}, {name: tune.service, disabled: true}]",
    );
    let (control, worker) = (&cluster.groups[0].settings, &cluster.groups[1].settings);
    assert!(flags(&control.kubelet).contains("feature-gates=A=true,B=true max-pods=20"));
    assert!(flags(&worker.kubelet).contains("feature-gates=A=true,B=false max-pods=10"));
    assert_eq!(worker.kubelet.config["shutdownGracePeriod"], "1m0s");
    assert_eq!(worker.node_labels["team"], "a");
    assert_eq!(worker.containerd.sandbox_image, "proxy.example/pause:3.10.1");
    let api = &control.control_plane.as_ref().unwrap().api_server;
    assert_eq!(api.flags["oidc-required-claim"], ["a=b", "c=d"]);
    assert_eq!(api.flags["enable-admission-plugins"], ["NodeRestriction,Z"]);
    assert_eq!(api.resources.cpu_request_millis, Some(250));
    assert_eq!(
        worker.files.iter().map(|it| (&*it.path, it.mode)).collect::<Vec<_>>(),
        [("/srv/kubernetes/assets/a", 0o440)]
    );
    assert_eq!((&*control.files[0].path, &control.files[0].content), ("/etc/b", &Content::Base64("/w==".into())));
    assert_eq!(
        worker.hooks.iter().map(|it| (&*it.unit, it.disabled)).collect::<Vec<_>>(),
        [("kops-hook-0-ig.service", false), ("kops-hook-0.service", false), ("tune.service", true),]
    );
}

#[test]
fn a_rehearsal_lists_what_it_changes() {
    let mut patch = json!({
        "cluster": {"cloudProvider": "aws", "iam": {"allowContainerRegistry": true}, "subnets": [{"name": "s", "zone": "eu-west-1a", "cidr": "172.20.160.0/19"}]},
        "cp": {"subnets": ["s"], "machineType": "m5.large"},
        "nodes": {"subnets": ["s"], "machineType": "c5.large", "image": "ami-1", "minSize": 5, "maxSize": 9},
        "jump": {"role": "Bastion", "subnets": ["s"]},
    });
    let written = manifest(&patched(patch.clone()));
    let rehearsal = resolve(&written, Some(Cloud::Local));
    assert_eq!(
        summary(&rehearsal.diagnostics),
        [
            "note no-local-meaning spec.iam",
            "note no-local-meaning spec.subnets[].cidr",
            "note no-local-meaning spec.image",
            "note no-local-meaning spec.machineType",
            "note scaled-down spec.minSize",
            "note no-local-meaning spec.role",
        ]
    );
    let groups = rehearsal.cluster.unwrap().groups;
    let [_, nodes] = &groups[..] else { panic!("{groups:?}") };
    assert_eq!(
        (nodes.min_size, nodes.max_size, &nodes.image, &nodes.machine_type, &*nodes.zones[0]),
        (3, 3, &None, &None, "eu-west-1a")
    );

    let real = resolve(&written, None);
    assert_eq!(summary(&real.diagnostics), ["warning no-access spec.kubernetesApiAccess"]);
    assert_eq!(real.cluster.unwrap().groups[2].image.as_deref(), Some("ami-1"));
    patch["cluster"]["kedger"] = json!({"rehearsalGroupLimit": 6});
    let nodes = resolve(&manifest(&patched(patch)), Some(Cloud::Local)).cluster.unwrap().groups.remove(1);
    assert_eq!((nodes.min_size, nodes.max_size), (5, 6));
}

#[test]
fn each_fault_is_named_once() {
    let cases = "
cluster: {kubernetesVersion: 1.31.9} => blocker too-old spec.kubernetesVersion
cluster: {kubernetesVersion: 1.37.0} => warning too-new spec.kubernetesVersion
cluster: {kubernetesVersion: '1.34'} => blocker incomplete spec.kubernetesVersion
cluster: {kubernetesVersion: v1.36.0-rc.1} => blocker not-supported spec.kubernetesVersion
{cluster: {cloudProvider: gce}, cp: {zones: [a]}, nodes: {zones: [a]}} => blocker not-supported spec.cloudProvider
cluster: {networking: {cilium: {}}} => blocker not-supported spec.networking.cilium
cluster: {networking: {kubenet: {}, cni: {}}} => error conflict spec.networking.cni
cluster: {assets: {fileRepository: 'https://h/x?y'}} => error invalid-value spec.assets.fileRepository
cluster: {assets: {fileRepository: 'https://h/x#y'}} => error invalid-value spec.assets.fileRepository
cluster: {docker: {mtu: 1}} => note obsolete spec.docker
cluster: {kubeAPIServer: {etcdServers: [x]}} => warning obsolete spec.kubeAPIServer.etcdServers
cluster: {kubeAPIServer: {disableAdmissionPlugins: [NodeRestriction]}} => error conflict spec.kubeAPIServer.disableAdmissionPlugins[0]
cluster: {authorization: {alwaysAllow: {}}} => warning insecure spec.authorization.alwaysAllow
cluster: {podCIDR: 172.20.0.0/17} => error overlap spec.podCIDR
cluster: {networkCIDR: 100.64.0.0/16} => error overlap spec.networkCIDR
cluster: {podCIDR: 10.0.0.0/8, kubeProxy: {clusterCIDR: 11.0.0.0/8}} => error conflict spec.kubeProxy.clusterCIDR
cluster: {kubelet: {evictionHard: lots}} => error invalid-value spec.kubelet.evictionHard
cluster: {etcdClusters: []} => error missing-field spec.etcdClusters
cluster: {etcdClusters: [{name: main, etcdMembers: [{name: a, instanceGroup: cp}, {name: b, instanceGroup: x}]}]} => error etcd-members spec.etcdClusters[0].etcdMembers; blocker unknown-group spec.etcdClusters[0].etcdMembers[1].instanceGroup
cluster: {fileAssets: [{name: ../../a}]} => error invalid-value spec.fileAssets[0].name
cluster: {fileAssets: [{path: /a}, {path: /a/b}]} => error conflict spec.fileAssets[1]
cluster: {hooks: [{name: kubelet, manifest: x}]} => error reserved-name spec.hooks[0].name
cluster: {hooks: [{name: a/b, manifest: x}]} => error invalid-value spec.hooks[0].name
cluster: {hooks: [{execContainer: {image: x}}]} => blocker not-supported spec.hooks[0].execContainer
extra: {role: Master} => warning idle-group spec.etcdClusters
cp: {maxSize: 2} => error invalid-value spec.maxSize
cp: {zones: [a, b]} => error invalid-value spec.zones
nodes: {minSize: 3, maxSize: 2} => error conflict spec.maxSize
nodes: {minSize: -1} => error invalid-value spec.minSize
nodes: {role: Worker} => error invalid-value spec.role
nodes: {subnets: [x]} => error unknown-subnet spec.subnets[0]
nodes: {taints: [a=b]} => error invalid-value spec.taints[0]
nodes: {nodeLabels: {a: b c}} => error invalid-value spec.nodeLabels.a";
    for (patch, expected) in cases.trim().lines().map(|case| case.split_once(" => ").unwrap()) {
        let resolution = run(patch);
        assert_eq!(summary(&resolution.diagnostics).join("; "), expected, "{patch}");
        assert_eq!(
            resolution.cluster.is_none(),
            expected.starts_with("error") || expected.starts_with("blocker"),
            "{patch}"
        );
    }
}

#[test]
fn a_cluster_without_groups_can_be_stored_but_not_run() {
    let mut alone = manifest(&patched(json!({})));
    alone.groups.clear();
    let found = resolve(&alone, None).diagnostics;
    assert!(found.blocks() && !found.has_errors(), "{found}");
}

#[test]
fn two_groups_with_one_name_are_refused_before_anything_is_resolved() {
    let mut written = manifest(&patched(json!({})));
    written.groups.push(written.groups[1].clone());
    let resolution = resolve(&written, None);
    assert_eq!(summary(&resolution.diagnostics), ["error duplicate-name metadata.name"]);
    assert!(resolution.cluster.is_none());
}
