use kedger_spec::{NewCluster, NewMachines, NewOnAws, Topology, resolve};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::seeded;

fn options(zones: usize, aws: NewOnAws) -> NewCluster {
    NewCluster {
        name: "a.example.com".into(),
        config_base: "s3://state/a.example.com".into(),
        kubernetes_version: "1.34.3".into(),
        zones: ('a'..='z').take(zones).map(|letter| format!("eu-west-1{letter}")).collect(),
        aws,
        ..NewCluster::default()
    }
}

fn spec(options: &NewCluster) -> Value {
    options.manifest().unwrap().cluster.to_json()["spec"].take()
}

#[test]
fn subnets_are_cut_from_the_range_that_set_gives() {
    let set = ["spec.networkCIDR=10.8.0.0/20", "spec.subnets[1].cidr=10.8.0.0/24"].map(String::from).into();
    let spec = spec(&NewCluster { set, ..options(3, NewOnAws::default()) });
    let ranges = [0, 1, 2].map(|index| &spec["subnets"][index]["cidr"]);
    assert_eq!(ranges, ["10.8.4.0/22", "10.8.0.0/24", "10.8.8.0/22"]);
}

#[test]
fn cloud_labels_may_be_quoted() {
    let with = |text: &str| options(1, NewOnAws { cloud_labels: Some(text.into()), ..NewOnAws::default() });
    let labels = json!({"a": "b c", "d/e": "f=g, \"h\"", "i": ""});
    assert_eq!(spec(&with("a=b c, d/e=\"f=g, \"\"h\"\"\"\ni=,"))["cloudLabels"], labels);
    for wrong in ["a", "a=\"b"] {
        assert!(with(wrong).manifest().unwrap_err().to_string().contains("--cloud-labels"));
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 40, ..seeded() })]

    #[test]
    fn every_shape_of_cluster_can_run(zones in 1..10usize, seats in 0..4u32, nodes in 0..40u32, ranges in 0..5, private: bool) {
        let aws = NewOnAws { topology: private.then_some(Topology::Private), bastion: private, ..NewOnAws::default() };
        let machines = |count| NewMachines { count: Some(count), ..NewMachines::default() };
        let options = NewCluster {
            control_plane: machines(2 * seats + 1),
            nodes: machines(nodes),
            network_cidrs: (0..ranges).map(|index| format!("10.{index}.0.0/16").parse().unwrap()).collect(),
            ..options(zones, aws)
        };
        let resolution = resolve(&options.manifest().unwrap(), None);
        prop_assert!(!resolution.diagnostics.blocks(), "{}", resolution.diagnostics);
        let machines: u32 = resolution.cluster.unwrap().groups.iter().map(|group| group.min_size).sum();
        prop_assert_eq!(machines, 2 * seats + 1 + nodes + u32::from(private));
    }
}
