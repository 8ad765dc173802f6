//! Edits change what they name, and keep the rest of the text.

use kedger_spec::edit::{Edit, Path, apply, apply_flags};
use kedger_spec::{Input, Object, UnknownFields, read};
use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde_json::json;

const CLUSTER: &str = r#"# Owned by the platform team.
apiVersion: kops/v1alpha2
kind: Cluster
metadata:
  name: dev.k8s.local
spec:
  kubernetesVersion: "1.30.1" # keep in step with staging
  # Until the autoscaler is ready.
  kubelet:
    featureGates:
      Old: "true"
  networking:
    calico:
      mtu: 1400

  sshAccess:
  - 10.0.0.0/8
  subnets:
  - name: a # the first
    zone: us-east-1a
  - {name: b, zone: us-east-1b}
  fileAssets:
  - name: motd
    content: |
      # not a comment
      hello
"#;

fn object(text: &str) -> Object {
    read(&[Input { name: "cluster.yaml".into(), bytes: text.into() }], UnknownFields::Error).objects.remove(0)
}

fn flags(set: &[&str], unset: &[&str]) -> Result<Object, String> {
    let owned = |flags: &[&str]| flags.iter().map(ToString::to_string).collect::<Vec<_>>();
    apply_flags(&object(CLUSTER), &owned(set), &owned(unset)).map_err(|faults| faults.to_string())
}

#[track_caller]
fn check(set: &[&str], unset: &[&str], old: &str, new: &str) {
    assert!(CLUSTER.contains(old));
    assert_eq!(flags(set, unset).unwrap().text(), CLUSTER.replace(old, new));
}

#[test]
fn only_the_lines_that_differ_are_touched() {
    check(&["cluster.spec.KubernetesVersion=1.31"], &[], r#""1.30.1""#, r#""1.31""#);
    check(&["spec.subnets[0].zone=us-east-1c"], &[], "us-east-1a", "us-east-1c");
    check(&["spec.networking.calico.bpfEnabled=true"], &[], "1400\n", "1400\n      bpfEnabled: true\n");
    check(&["spec.sshAccess=10.0.0.0/8,::/0"], &[], "/8\n", "/8\n  - \"::/0\"\n");
    check(&["spec.kubelet.featureGates=New=false"], &[], "\"true\"\n", "\"true\"\n      New: \"false\"\n");
    check(&["spec.fileAssets[0].content=a\nb\n"], &[], "# not a comment\n      hello", "a\n      b");
    check(&["spec.api.access=1.2.3.4/32"], &[], "hello\n", "hello\n  kubernetesApiAccess:\n  - 1.2.3.4/32\n");
}

#[test]
fn unsetting_removes_emptied_sections_but_not_choices() {
    check(&[], &["spec.kubelet.featureGates.Old"], "  kubelet:\n    featureGates:\n      Old: \"true\"\n", "");
    check(&[], &["spec.networking.calico.mtu"], "calico:\n      mtu: 1400", "calico: {}");
    check(&["spec.networking.kubenet="], &["spec.networking.calico"], "calico:\n      mtu: 1400", "kubenet: {}");
    check(&[], &["spec.podCIDR"], "spec:", "spec:");
}

#[test]
fn one_flag_can_hold_several_assignments_and_reach_every_item() {
    let edited = flags(&["spec.subnets[*].type=Public,spec.cloudLabels.example.com/a=x,y"], &[]).unwrap().to_json();
    assert_eq!(edited["spec"]["subnets"][1], json!({"name": "b", "zone": "us-east-1b", "type": "Public"}));
    assert_eq!(edited["spec"]["cloudLabels"], json!({"example.com/a": "x,y"}));
}

#[test]
fn maps_take_pairs_and_env_lists_take_variables() {
    let edited = flags(&["spec.cloudLabels=x=1,z=2", "spec.kubeAPIServer.env=A=b=c"], &[]).unwrap().to_json();
    assert_eq!(edited["spec"]["cloudLabels"], json!({"x": "1", "z": "2"}));
    assert_eq!(edited["spec"]["kubeAPIServer"]["env"], json!([{"name": "A", "value": "b=c"}]));
}

#[test]
fn a_change_does_not_spread_through_an_anchor() {
    let anchored = CLUSTER.replace("  kubelet:\n", "  masterKubelet: &k\n    maxPods: 5\n  kubelet:\n    <<: *k\n");
    let edited =
        apply(&object(&anchored), &[Edit::Set(Path::from("spec.masterKubelet").key("maxPods"), json!(9))]).unwrap();
    let spec = &edited.to_json()["spec"];
    assert_eq!((&spec["masterKubelet"]["maxPods"], &spec["kubelet"]["maxPods"]), (&json!(9), &json!(5)));
    assert!(edited.text().starts_with("# Owned by the platform team.\n"));
}

#[test]
fn a_bad_flag_is_named_with_its_remedy() {
    for (flag, expected) in [
        ("spec.kubelet.maxPod=5", "did you mean `maxPods`"),
        ("spec.kubelet.maxPods=many", "must be a whole number"),
        ("spec.kubelet.maxPods", "it has no `=`"),
        ("spec.kubelet=5", "that is a section"),
        ("spec.subnets.zone=a", "write [0] or [*]"),
        ("spec.subnets[7].zone=a", "a list of 2 has no item 7"),
        ("spec.kubelet.runtimeRequestTimeout=soon", "must be a duration"),
        ("=5", "is not known"),
    ] {
        let error = flags(&[flag], &[]).unwrap_err();
        assert!(error.contains(expected), "{flag}: {error}");
    }
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_text_arrives_as_it_is_and_moves_nothing_else(
        text in "(\\PC|[\n\t #:'\"-]){1,20}",
        (path, pointer) in prop::sample::select(vec![
            ("spec.kubernetesVersion", "/spec/kubernetesVersion"),
            ("spec.subnets[0].name", "/spec/subnets/0/name"),
            ("spec.subnets[1].zone", "/spec/subnets/1/zone"),
            ("spec.sshAccess[0]", "/spec/sshAccess/0"),
            ("spec.fileAssets[0].content", "/spec/fileAssets/0/content"),
        ]),
    ) {
        let mut expected = object(CLUSTER).to_json();
        *expected.pointer_mut(pointer).unwrap() = json!(text);
        let edited = apply(&object(CLUSTER), &[Edit::Set(path.into(), json!(text))]).unwrap();
        prop_assert_eq!(object(edited.text()).to_json(), expected);
    }

    #[test]
    fn no_flag_panics(flag in "(spec|subnets|kubelet|cloudLabels|[.=,*0{é\\[\\]]){0,10}") {
        for outcome in [flags(&[&flag], &[]), flags(&[], &[&flag])] {
            prop_assert!(outcome.map_or_else(|error| !error.is_empty(), |object| object.name() == "dev.k8s.local"));
        }
    }
}
