//! `create cluster --dry-run` gives kOps' manifest for each of kOps' own cases.
//!
//! The deliberate differences are the rules in [`comparable`] and [`looked_up`]. docs/from-kops.md has the same list.

use std::path::Path;

use kedger_spec::{Input, UnknownFields};
use lab::{Sandbox, items};
use serde_json::Value;

use super::files::{cases, text_of};

/// The flag for each key of a case's options.
const FLAGS: [(&str, &str); 23] = [
    ("Bastion", "bastion"),
    ("CloudProvider", "cloud"),
    ("ClusterName", "name"),
    ("ControlPlaneCount", "control-plane-count"),
    ("ControlPlaneSecurityGroups", "control-plane-security-groups"),
    ("ControlPlaneSizes", "control-plane-size"),
    ("ControlPlaneZones", "control-plane-zones"),
    ("DiscoveryStore", "discovery-store"),
    ("EncryptEtcdStorage", "encrypt-etcd-storage"),
    ("IPv6", "ipv6"),
    ("InstanceManager", "instance-manager"),
    ("KubernetesVersion", "kubernetes-version"),
    ("NetworkCIDRs", "network-cidr"),
    ("NetworkID", "network-id"),
    ("Networking", "networking"),
    ("NodeCount", "node-count"),
    ("NodeSecurityGroups", "node-security-groups"),
    ("NodeSizes", "node-size"),
    ("SSHAccess", "ssh-access"),
    ("SubnetIDs", "subnets"),
    ("Topology", "topology"),
    ("UtilitySubnetIDs", "utility-subnets"),
    ("Zones", "zones"),
];
/// The store of kOps' tests.
const THEIR_STORE: &str = "memfs://tests";
const UNSUPPORTED: &str = "not supported yet";

pub fn run(kedger: &Path, reference: &Path) {
    let folder = reference.join("kops/create");
    let cases = cases(&folder);
    let sandbox = Sandbox::offline(kedger).with_stand_in_assets();
    let store = format!("file://{}", sandbox.state().display());
    let (mut passed, mut failed) = (0, 0);
    for case in &cases {
        let name = case.file_name().unwrap_or_default().display();
        let options = kedger_spec::yaml_to_json(&input(text_of(&case.join("options.yaml")))).expect("options are YAML");
        let expected = objects(text_of(&case.join("expected.yaml")).replace(THEIR_STORE, &store));
        let flags = flags(&options).into_iter().chain(looked_up(&options, &expected[0]));
        let output =
            flags.fold(sandbox.kedger("create cluster --dry-run -o yaml"), |command, it| command.arg(it)).run();

        let differences = if !output.stdout.is_empty() {
            let mut found = Vec::new();
            compare("", &comparable(objects(output.stdout), &options), &comparable(expected, &options), &mut found);
            found
        } else if let Some(line) = output.stderr.lines().find(|line| line.contains(UNSUPPORTED)) {
            println!("  {name}: stopped by {}", line.split_once(": ").map_or(line, |(_, cause)| cause));
            continue;
        } else {
            vec![output.stderr]
        };
        differences.iter().for_each(|difference| println!("  {name}: FAILED: {difference}"));
        *(if differences.is_empty() { &mut passed } else { &mut failed }) += 1;
    }
    let stopped = cases.len() - passed - failed;
    println!("  {passed} of {} cases pass, {stopped} need something unsupported, and {failed} fail", cases.len());
    assert!(passed > 0 && failed == 0);
}

fn flags(options: &Value) -> Vec<String> {
    let text = |value: &Value| value.as_str().map_or_else(|| value.to_string(), str::to_owned);
    let mut flags = Vec::new();
    for (key, value) in options.as_object().expect("options are a map") {
        let values: Vec<String> =
            value.as_array().map_or(std::slice::from_ref(value), |it| it).iter().map(text).collect();
        match key.as_str() {
            "Sets" => flags.extend(values.iter().map(|assignment| format!("--set={assignment}"))),
            "cloudLabels" => flags.push(format!("--cloud-labels={}", text(value))),
            // kOps has no flag for it either. The zones' own subnets come first.
            "Egress" => {
                let zones = 0..items(&options["Zones"]).len();
                flags.extend(zones.map(|index| format!("--set=spec.subnets[{index}].egress={}", text(value))));
            }
            _ => {
                let (_, flag) =
                    FLAGS.iter().find(|(known, _)| known == key).unwrap_or_else(|| panic!("no flag for {key}"));
                flags.push(format!("--{flag}={}", values.join(",")));
            }
        }
    }
    flags
}

/// kOps asks AWS for a shared VPC's id and range. kedger stays offline, so they are given as flags.
fn looked_up(options: &Value, cluster: &Value) -> Vec<String> {
    let is_shared = cluster["spec"]["networkID"].is_string();
    let facts = [("NetworkID", "networkID", "network-id"), ("NetworkCIDRs", "networkCIDR", "network-cidr")];
    let missing = facts.into_iter().filter(|(option, ..)| is_shared && options[option].is_null());
    missing.filter_map(|(_, field, flag)| Some(format!("--{flag}={}", cluster["spec"][field].as_str()?))).collect()
}

/// The objects without what differs by design.
fn comparable(mut objects: Vec<Value>, options: &Value) -> Value {
    let remove = |section: &mut Value, key: &str| drop(section.as_object_mut().and_then(|it| it.shift_remove(key)));
    for object in &mut objects {
        // Equal flags give equal manifests.
        remove(&mut object["metadata"], "creationTimestamp");
        let spec = &mut object["spec"];
        // The provider chooses the image for the machine's architecture and partition.
        remove(spec, "image");
        // The default types are current ones. A type that a flag names must be kOps'.
        let sizes = if spec["role"] == "Master" { "ControlPlaneSizes" } else { "NodeSizes" };
        if options[sizes].is_null() || spec["role"] == "Bastion" {
            remove(spec, "machineType");
        }
        // Only AWS knows the range of a shared subnet.
        let subnets = spec.get_mut("subnets").and_then(Value::as_array_mut).into_iter().flatten();
        subnets.filter(|subnet| subnet["id"].is_string()).for_each(|subnet| remove(subnet, "cidr"));
    }
    objects.into()
}

fn compare(path: &str, ours: &Value, theirs: &Value, found: &mut Vec<String>) {
    match (ours, theirs) {
        (Value::Object(one), Value::Object(other)) => {
            for key in one.keys().chain(other.keys().filter(|key| !one.contains_key(*key))) {
                compare(&format!("{path}.{key}"), &ours[key], &theirs[key], found);
            }
        }
        (Value::Array(one), Value::Array(other)) => {
            for index in 0..one.len().max(other.len()) {
                compare(&format!("{path}[{index}]"), &ours[index], &theirs[index], found);
            }
        }
        _ if ours != theirs => found.push(format!("{path} is {ours}, and kOps has {theirs}")),
        _ => {}
    }
}

fn input(text: String) -> Input {
    Input { name: "the case".to_owned(), bytes: text.into_bytes() }
}

fn objects(text: String) -> Vec<Value> {
    let reading = kedger_spec::read(&[input(text)], UnknownFields::Error);
    assert!(!reading.diagnostics.has_errors(), "{}", reading.diagnostics);
    reading.objects.iter().map(kedger_spec::Object::to_json).collect()
}
