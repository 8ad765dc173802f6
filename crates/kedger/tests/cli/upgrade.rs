//! `upgrade cluster`.

use lab::Sandbox;

use crate::{NAME, files, sandbox};

const OLD: &str = include_str!("fixtures/old.yaml");

fn storing(manifest: &str) -> Sandbox {
    let sandbox = sandbox();
    sandbox.kedger("create -f - --cloud local").stdin(manifest).ok().says("kedger upgrade cluster");
    sandbox
}

#[test]
fn an_old_manifest_is_previewed_and_then_rewritten() {
    let sandbox = storing(OLD);
    let (cluster, before) = (sandbox.cluster(NAME), files(&sandbox));
    let rows = cluster.kedger("upgrade cluster").ok().prints("Must specify --yes to perform upgrade").rows();
    assert_eq!(files(&sandbox), before);
    let expected = [
        "ITEM PROPERTY OLD NEW REASON",
        "Cluster spec.kubernetesVersion 1.9.11 1.34.3 kedger runs",
        "Cluster spec.kubeAPIServer.insecurePort 8080 - no supported version",
        "Cluster spec.kubeAPIServer.admissionControl[0] Initializers - Kubernetes 1.34 no longer",
        "Cluster spec.kubeAPIServer.admissionControl[2] PodSecurityPolicy - Kubernetes 1.34 no longer",
        "Cluster spec.kubeAPIServer.runtimeConfig.batch/v2alpha1 true - Kubernetes 1.34 no longer",
        "Cluster spec.etcdClusters[0].version 2.2.1 - etcd before",
        "Cluster spec.containerd.version 1.2.10 - containerd before",
        "Cluster spec.networking.classic {} - ",
        "Cluster spec.networking.kubenet - {} ",
        "Cluster spec.kubeAPIServer.authorizationMode RBAC Node,RBAC ",
        "InstanceGroup/masters spec.image kope.io/k8s-1.9-debian-stretch-amd64-hvm-ebs-2018-08-17 099720109477/ubuntu/",
        "InstanceGroup/masters spec.kubelet.featureGates.PodPriority true - Kubernetes 1.34 no longer",
        "InstanceGroup/masters spec.kubelet.featureGates.NodeSwap false - Kubernetes 1.34 locks",
    ];
    assert_eq!(rows.len(), expected.len() + 2, "{rows:#?}");
    rows.iter().zip(expected).for_each(|(row, start)| assert!(row.starts_with(start), "{row}"));

    cluster
        .kedger("upgrade cluster --yes")
        .ok()
        .prints("Updates applied to configuration")
        .says("kedger update cluster");
    let stored = std::fs::read_to_string(sandbox.state().join(NAME).join("config")).unwrap();
    assert!(stored.contains("\"1.34.3\" # raise with care"), "{stored}");
    assert!(
        stored.contains("# The auditors asked for this list.\n    admissionControl:\n    - AlwaysPullImages\n"),
        "{stored}"
    );
    cluster.kedger("update cluster").ok().prints("Will create resources");
    cluster.kedger("upgrade cluster --yes").ok().prints("No upgrade required");
}

#[test]
fn what_still_stands_in_the_way_is_named() {
    let sandbox = storing(&OLD.replace("classic: {}", "weave: {}"));
    let upgraded = sandbox.cluster(NAME).kedger("upgrade cluster --kubernetes-version 1.32.3 --yes").ok();
    upgraded.prints("1.32.3").says("still cannot run").says("spec.networking.weave");
}

#[test]
fn a_refusal_changes_nothing() {
    let sandbox = storing(OLD);
    let (cluster, before) = (sandbox.cluster(NAME), files(&sandbox));
    cluster.kedger("upgrade cluster --channel alpha --yes").exits(1).says("--channel is not needed");
    cluster.kedger("upgrade cluster --kubernetes-version 1.30.2").exits(1).says("too old to run");
    assert_eq!(files(&sandbox), before);
}
