//! Users' manifests load unedited and come back unchanged, and broken ones are refused with every fault placed.

use std::path::Path;

use kedger_spec::{Input, Kind, UnknownFields, read};
use lab::Sandbox;

use super::files::text_of;

const VALID: [&[&str]; 11] = [
    &["incidents/1-dhcp-domain.yaml"],
    &["incidents/2-govcloud.yaml"],
    &["incidents/3-mixed-instances.yaml"],
    &["incidents/4-unbootable-control-plane.yaml"],
    &["user-manifests/02-gossip-2018.yaml"],
    &["user-manifests/03-private-bastion-2018.yaml"],
    &["user-manifests/05-long-lived-cluster.yaml", "user-manifests/06-long-lived-groups.yaml"],
    &["user-manifests/08-mixed-api-groups.yaml"],
    &["user-manifests/10-addons-sshcredential-2023.yaml"],
    &["user-manifests/11-handwritten-minimal.yaml"],
    &["user-manifests/13-shared-vpc-nlb-2026.yaml"],
];

/// Each fault is the field that is named, and the text at the place that is given.
const BROKEN: [(&str, &[(&str, &str)]); 3] = [
    (
        "user-manifests/01-completed-spec-2017.yaml",
        &[
            ("apiVersion", "metadata:"),
            ("kind", "metadata:"),
            ("metadata.Annotations", "Annotations:"),
            ("metadata.CreationTimestamp", "CreationTimestamp:"),
            ("metadata.Name", "Name:"),
            ("metadata.UID", "UID:"),
        ],
    ),
    (
        "user-manifests/15-broken-invented-fields.yaml",
        &[
            ("spec.region", "region:"),
            ("spec.networking.nonMasqueradeCIDR", "nonMasqueradeCIDR:"),
            ("spec.nodePools", "nodePools:"),
            ("spec.additionalSecurityGroups", "additionalSecurityGroups:"),
            ("spec.vpc", "vpc:"),
            ("spec.provider", "provider:"),
        ],
    ),
    (
        "user-manifests/16-broken-case-and-types.yaml",
        &[
            ("spec.additionalPolicies", "additionalPolicies:"),
            ("spec.cloudPRovider", "cloudPRovider:"),
            ("spec.clusterAutoscaler.scaleDownUtilizationThreshold", "0.5"),
            ("spec.etcdClusters[0].name", "etcdMembers:"),
            ("spec.subnets[0].availabilityZone", "availabilityZone: us-west-1a"),
            ("spec.subnets[1].availabilityZone", "availabilityZone: us-west-1b"),
            ("spec.subnets[2].availabilityZone", "availabilityZone: us-west-1c"),
        ],
    ),
];

pub fn run(kedger: &Path, reference: &Path) {
    let sandbox = || Sandbox::offline(kedger).with_stand_in_assets();
    VALID.iter().for_each(|names| comes_back(&sandbox(), reference, names));
    BROKEN.iter().for_each(|(name, faults)| is_refused(&sandbox(), &reference.join(name), faults));
    println!("{} manifests come back unchanged, and {} are refused", VALID.len(), BROKEN.len());
}

/// The store keeps no order, so documents are compared one by one, by their bytes.
fn documents(text: &str) -> Vec<String> {
    let lines: Vec<&str> = text.lines().collect();
    let parts =
        lines.split(|line| line.trim_end() == "---").map(|lines| lines.join("\n").trim_matches('\n').to_owned());
    let mut documents: Vec<String> = parts.filter(|part| !part.trim().is_empty()).collect();
    documents.sort();
    documents
}

fn comes_back(sandbox: &Sandbox, reference: &Path, names: &[&str]) {
    for name in names {
        sandbox.kedger("create -f").arg(reference.join(name)).ok();
    }
    let written = Vec::from_iter(names.iter().map(|name| text_of(&reference.join(name)))).join("\n---\n");
    let objects = read(&[Input { name: String::new(), bytes: written.clone().into() }], UnknownFields::Error).objects;
    let cluster = objects.iter().find(|object| *object.kind() == Kind::Cluster).expect("there is no cluster");
    let stored = sandbox.cluster(cluster.name()).kedger("get all -o yaml").ok();
    assert_eq!(documents(&stored.stdout), documents(&written), "{names:?}");
}

fn is_refused(sandbox: &Sandbox, path: &Path, faults: &[(&str, &str)]) {
    let text = text_of(path);
    let refusal = sandbox.kedger("create -f").arg(path).exits(1);
    assert_eq!(sandbox.stored_clusters(), [""; 0]);
    let report = sandbox.kedger("check -o json -f").arg(path).exits(2).json();
    let findings = lab::items(&report["findings"]);
    assert!(findings.iter().all(|finding| finding["line"].is_u64()), "a finding has no place: {report:#}");
    for (field, expected) in faults {
        let finding = findings.iter().find(|finding| finding["field"] == *field);
        let finding = finding.unwrap_or_else(|| panic!("{field} is not named: {report:#}"));
        let [line, column] = ["line", "column"].map(|key| finding[key].as_u64().unwrap_or_default() as usize);
        let there: String = text.lines().nth(line - 1).unwrap_or_default().chars().skip(column - 1).collect();
        assert!(there.starts_with(expected), "{field} is placed at {there:?}");
        refusal.says(&lab::text(&finding["message"])).says(&format!("{}:{line}:{column}", path.display()));
    }
}
