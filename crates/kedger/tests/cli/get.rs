//! `get`: the tables, aliases and forms of kOps.

use lab::items;

use crate::{AWS_MANIFEST, NAME, sandbox_with_manifest};

const CLUSTERS: [&str; 2] = ["NAME CLOUD ZONES", "shop.example.com local eu-west-1a,eu-west-1b"];
const GROUPS: [&str; 3] = [
    "NAME ROLE MACHINETYPE MIN MAX ZONES",
    "control-plane-eu-west-1a ControlPlane m7i.large 1 1 eu-west-1a",
    "storefront Node c7i.2xlarge 40 90 eu-west-1a,eu-west-1b",
];

#[test]
fn every_alias_gives_its_table() {
    let sandbox = sandbox_with_manifest();
    let all = [&["Cluster"][..], &CLUSTERS, &["", "Instance Groups"], &GROUPS].concat();
    for (aliases, rows) in [
        (&["cluster", "clusters", "clusters -o table"][..], &CLUSTERS[..]),
        (&["ig", "instancegroup", "instancegroups"], &GROUPS),
        (&["ig storefront"], &[GROUPS[0], GROUPS[2]]),
        (&["all", ""], &all),
    ] {
        for alias in aliases {
            assert_eq!(sandbox.cluster(NAME).kedger(&format!("get {alias}")).ok().rows(), rows, "{alias}");
        }
    }
}

#[test]
fn yaml_is_what_was_written_and_json_is_a_list_unless_one_is_named() {
    let sandbox = sandbox_with_manifest();
    let cluster = sandbox.cluster(NAME);
    assert_eq!(cluster.kedger("get all -o yaml").ok().stdout, AWS_MANIFEST);
    assert_eq!(cluster.kedger("get ig storefront -o yaml").ok().stdout, AWS_MANIFEST.rsplit("---\n").next().unwrap());
    assert_eq!(items(&cluster.kedger("get ig -o json").ok().json()).len(), 2);
    assert_eq!(cluster.kedger("get ig storefront --output json").ok().json()["spec"]["maxSize"], 90);
    assert_eq!(sandbox.kedger("get clusters -o json").ok().json()[0]["metadata"]["name"], NAME);
}

#[test]
fn a_wrong_name_is_answered_with_the_right_ones() {
    let sandbox = sandbox_with_manifest();
    sandbox.kedger("get cluster shoe.example.com").exits(1).says("not found").says(NAME);
    sandbox.cluster(NAME).kedger("get ig backroom").exits(1).says("not found").says("storefront");
}
