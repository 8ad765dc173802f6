//! A manifest written for AWS, on local machines.

use std::collections::BTreeSet;

const MANIFEST: &str = include_str!("fixtures/aws.yaml");

#[test]
fn an_aws_manifest_runs_locally() {
    let sandbox = crate::sandbox();
    let cluster = sandbox.cluster("shop.example.com");
    let created = cluster.launch(MANIFEST);
    for field in ["configBase", "additionalPolicies", "subnets[].cidr", "machineType of 2 groups"] {
        created.says(&format!("spec.{field} has no meaning on local machines"));
    }
    created.says("group storefront is scaled down from 40 to 2");

    let workers = cluster.workers();
    assert_eq!(workers.len(), 2);
    assert_eq!(BTreeSet::from_iter(workers.iter().map(|it| &*it.zone)), ["eu-west-1a", "eu-west-1b"].into());
    for worker in &workers {
        let node = cluster.object(&format!("node/{}", worker.id));
        assert_eq!(node["metadata"]["labels"]["example.com/tier"], "storefront");
        assert_eq!(node["status"]["capacity"]["pods"], "57");
        assert_eq!(node["status"]["nodeInfo"]["kubeletVersion"], "v1.33.4");
        assert_eq!(worker.sh("cat /etc/shop/region").ok().stdout, "eu-west-1");
    }
    // What is stored is still the manifest for AWS.
    assert_eq!(cluster.kedger("get all -o yaml").ok().stdout, MANIFEST);
}
