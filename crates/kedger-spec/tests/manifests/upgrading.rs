use kedger_spec::lifecycle::Topic;
use kedger_spec::upgrade::{Running, known_releases, plan, target};
use kedger_spec::{Cloud, Manifest, Version, resolve, yaml_to_json};
use proptest::prelude::*;
use serde_json::json;

use crate::{input, manifest, patched, run, seeded, summary};

fn version(text: &str) -> Version {
    text.parse().unwrap()
}

fn from_patch(patch: &str) -> Manifest {
    manifest(&patched(yaml_to_json(&input(patch)).unwrap()))
}

#[test]
fn what_a_component_would_refuse_is_reported() {
    let cases = "\
1.34.3 kubelet: {featureGates: {PodPriority: true}} => blocker removed
1.34.3 kubeProxy: {featureGates: {SidecarContainers: false}} => blocker locked
1.34.3 kubeProxy: {featureGates: {SidecarContainers: true}} =>
1.32.3 kubeProxy: {featureGates: {SidecarContainers: false}} =>
1.33.4 kubeScheduler: {featureGates: {EnvFiles: true}} => blocker too-old
1.34.3 masterKubelet: {featureGates: {NodeSwop: true}} => warning unknown-name
1.34.3 kubeAPIServer: {admissionControl: ['LimitRanger,Initializers']} => blocker removed
1.34.3 kubeAPIServer: {disableAdmissionPlugins: [PodSecurityPolicy]} => blocker removed
1.34.3 kubeAPIServer: {runtimeConfig: {batch/v2alpha1/cronjobs: false}} => blocker removed
1.34.3 kubeAPIServer: {runtimeConfig: {autoscaling/v2beta1: true, api/all: true}} => warning removed
1.34.3 kubelet: {cpuCFSQuotaPeriod: 5ms} => blocker needs-gate
1.34.3 kubelet: {cpuCFSQuotaPeriod: 0.1s} =>
1.34.3 kubelet: {cpuCFSQuotaPeriod: 5ms, featureGates: {CustomCPUCFSQuotaPeriod: true}} =>
1.36.3 kubelet: {cpuCFSQuotaPeriod: 5ms} =>";
    for case in cases.lines() {
        let ((release, patch), expected) =
            case.split_once(" =>").map(|(left, right)| (left.split_once(' ').unwrap(), right)).unwrap();
        let found = run(&format!("cluster: {{kubernetesVersion: {release}, {patch}}}")).diagnostics;
        assert_eq!(
            found.iter().map(|it| format!(" {} {}", it.severity, it.code)).collect::<String>(),
            expected,
            "{case}"
        );
    }
    let found = run("nodes: {kubelet: {featureGates: {NodeSwop: true}}}").diagnostics;
    assert!(found.to_string().contains("did you mean `NodeSwap`"), "{found}");
}

#[test]
fn issuers_and_keys_add_to_kedgers_own() {
    let resolution = run("cluster: {kubeAPIServer: {
        additionalServiceAccountIssuers: ['https://old', 'https://old'],
        serviceAccountKeyFile: [/keys/old.pub, /srv/kubernetes/server.key], serviceAccountSigningKeyFile: /keys/new,
        env: [{name: A, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}}");
    assert_eq!(
        summary(&resolution.diagnostics),
        [
            "warning obsolete spec.kubeAPIServer.env[0].valueFrom",
            "note obsolete spec.kubeAPIServer.serviceAccountKeyFile[1]"
        ]
    );
    let cluster = resolution.cluster.unwrap();
    let server = &cluster.groups[0].settings.control_plane.as_ref().unwrap().api_server;
    assert_eq!(server.flags["service-account-issuer"], ["https://api.internal.cluster", "https://old"]);
    assert_eq!(server.flags["service-account-key-file"], ["/keys/new", "/keys/old.pub"]);
    assert!(server.env.is_empty());
}

#[test]
fn the_target_respects_what_runs() {
    // The manifest's version, those that run, the one asked for, and the outcome.
    for (written, runs, asked, expected) in [
        ("1.10.3", None, None, "1.36.3"),
        ("1.37.0", None, None, "1.37.0"),
        ("1.35.0", None, Some("1.32.3"), "1.32.3"),
        ("1.10.3", None, Some("1.31.9"), "too old"),
        ("1.32.3", Some(["1.32.3"; 2]), None, "1.33.13"),
        ("1.33.13", Some(["1.32.3"; 2]), None, "1.33.13"),
        ("1.36.3", Some(["1.32.3"; 2]), None, "1.33.13"),
        ("1.33.4", Some(["1.32.3", "1.33.4"]), Some("1.34.3"), "one minor version at a time"),
        ("1.33.4", Some(["1.32.3", "1.33.4"]), Some("1.33.3"), "cannot go back"),
        ("1.33.4", Some(["1.33.4"; 2]), Some("2.0.0"), "one minor version at a time"),
    ] {
        let manifest = from_patch(&format!("cluster: {{kubernetesVersion: {written}}}"));
        let running = runs.map(|[oldest, newest]| Running { oldest: version(oldest), newest: version(newest) });
        let outcome = target(&manifest, asked.map(version), &known_releases(), running);
        let outcome = outcome.map_or_else(|refusal| refusal.message, |release| release.to_string());
        assert!(outcome.contains(expected), "{written} {runs:?} {asked:?}: {outcome}");
    }
}

#[test]
fn an_image_is_replaced_only_when_that_is_known_to_be_right() {
    let noble = |owner: &str, arch: &str| {
        format!("{owner}/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{arch}-server-20260714")
    };
    let focal = "ubuntu/ubuntu/images/hvm-ssd/ubuntu-focal-20.04-arm64-server-20220404";
    for (zone, image, new, notes) in [
        ("eu-west-1a", focal, Some(noble("099720109477", "arm64")), 0),
        ("us-gov-east-1a", "amazon/amzn2-ami-hvm-2.0.2021-x86_64-gp2", Some(noble("513442679011", "amd64")), 0),
        ("cn-north-1a", "kope.io/k8s-1.15-debian-stretch-amd64-hvm-ebs", Some(noble("837727238323", "amd64")), 0),
        ("eu-west-1a", "ssm:/aws/service/debian/release/11/latest/arm64", Some(noble("099720109477", "arm64")), 0),
        ("eu-west-1a", "ubuntu/ubuntu/images/hvm-ssd/ubuntu-jammy-22.04-amd64-server-20240101", None, 0),
        ("us-iso-east-1a", focal, None, 1),
        ("eu-west-1a", "111122223333/hardened-focal-20.04", None, 1),
        ("eu-west-1a", "ami-0123456789abcdef0", None, 1),
    ] {
        let patch = json!({"cluster": {"cloudProvider": "aws", "subnets": [{"name": "a", "zone": zone}]}, "nodes": {"image": image}});
        let upgrade = plan(&manifest(&patched(patch)), version("1.34.3")).unwrap();
        assert_eq!(
            (upgrade.changes.first().and_then(|it| it.new.clone()), upgrade.notes.0.len()),
            (new, notes),
            "{image}"
        );
    }
}

#[test]
fn a_network_and_an_audit_policy_are_renewed() {
    let old = from_patch(
        r#"cluster: {networking: {classic: {}}, fileAssets: [{name: a, content: "apiVersion: audit.k8s.io/v1beta1\nkind: Policy\n"}]}"#,
    );
    let spec = &plan(&old, version("1.34.3")).unwrap().manifest.cluster.to_json()["spec"];
    assert_eq!(spec["networking"], json!({"kubenet": {}}));
    assert_eq!(spec["fileAssets"][0]["content"], "apiVersion: audit.k8s.io/v1\nkind: Policy\n");
}

fn some_names(topic: Topic) -> impl Strategy<Value = Vec<&'static str>> {
    let since_the_oldest = topic.names().iter().filter(|(_, life)| life.since.is_none());
    prop::sample::subsequence(since_the_oldest.map(|(name, _)| *name).collect::<Vec<_>>(), 0..8)
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..seeded() })]

    #[test]
    fn an_upgraded_manifest_runs_and_needs_no_more(
        gates in some_names(Topic::FeatureGate),
        plugins in some_names(Topic::AdmissionPlugin),
        apis in some_names(Topic::ApiVersion),
        on: bool,
        minor in 32..=36u32,
    ) {
        let switches = |names: &[&str]| names.iter().map(|name| (name.to_string(), json!(on))).collect::<serde_json::Map<_, _>>();
        let items: Vec<String> = plugins.chunks(if on { 1 } else { 3 }).map(|names| names.join(",")).collect();
        let old = manifest(&patched(json!({
            "cluster": {
                "kubernetesVersion": "1.9.11",
                "kubeAPIServer": {"admissionControl": items, "runtimeConfig": switches(&apis), "insecurePort": 8080},
            },
            "nodes": {"kubelet": {"featureGates": switches(&gates), "registerSchedulable": true}},
        })));
        let release = Version::new(1, minor, 1);
        let new = plan(&old, release).unwrap().manifest;
        prop_assert_eq!(summary(&resolve(&new, Some(Cloud::Local)).diagnostics), [""; 0]);
        prop_assert_eq!(plan(&new, release).unwrap().changes, []);
        for name in plugins.iter().filter(|name| Topic::AdmissionPlugin.names()[**name].until.is_none()) {
            prop_assert!(new.cluster.text().contains(name), "{} was lost", name);
        }
    }
}
