use kedger_spec::{Kind, Manifest, UnknownFields, read, resolve, yaml_to_json};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{input, patched, read_one, seeded, summary};

const HEAD: &str = "apiVersion: kops/v1alpha2\nkind: Cluster\nmetadata:\n  name: a.example\n";

/// The objects of a faultless input, each of which must give itself again from its own text.
fn objects(bytes: impl Into<Vec<u8>>) -> Vec<Value> {
    let reading = read_one(bytes);
    assert_eq!(reading.diagnostics.to_string(), "");
    for object in &reading.objects {
        let again = read_one(object.text()).objects.remove(0);
        assert_eq!((again.to_json(), again.text()), (object.to_json(), object.text()));
    }
    reading.objects.iter().map(|object| object.to_json()).collect()
}

#[test]
fn every_way_of_saving_gives_the_same_object() {
    let clean = format!(
        "{HEAD}spec:\n  kubernetesVersion: 1.30\n  kubelet:\n    failSwapOn: false\n  masterKubelet:\n    failSwapOn: false\n    maxPods: 9\n  fileAssets:\n  - content: |\n      é 🦀\n      ---\n"
    );
    let expected = objects(clean.clone());
    assert_eq!(expected[0]["spec"]["kubernetesVersion"], "1.30");
    assert_eq!(expected[0]["spec"]["fileAssets"][0]["content"], "é 🦀\n---\n");
    let json = expected[0].to_string();
    let marked = format!("\u{feff}{clean}");
    let ways: [Vec<u8>; 13] = [
        marked.clone().into(),
        marked.encode_utf16().flat_map(u16::to_le_bytes).collect(),
        clean.encode_utf16().flat_map(u16::to_be_bytes).collect(),
        clean.replace('\n', "\r\n").into(),
        clean.replace(": ", ":\t").into(),
        clean.replace("false", "no").into(),
        clean.trim_end().into(),
        format!("%YAML 1.1\n---\n---\n# why\n--- # this\n{clean}\n\n...\n---\n~\n").into(),
        clean
            .replace("  kubelet:", "  kubelet: &k")
            .replace("failSwapOn: false\n    max", "<<: [*k, {maxPods: 1}]\n    max")
            .into(),
        json.clone().into(),
        json.replace('🦀', "\\ud83e\\udd80").into(),
        format!("[{json}]").into(),
        serde_json::to_string_pretty(&expected).unwrap().replace("\n  ", "\n\t").into(),
    ];
    for (index, way) in ways.into_iter().enumerate() {
        assert_eq!(objects(way), expected, "way {index}");
    }
    assert_eq!(objects(format!("{json}\n{json}\n")).len(), 2);
}

#[test]
fn text_keeps_comments_and_blank_lines_that_matter() {
    let reading = read_one(format!("# mine\n---\n\n{HEAD}# end\n\n---\napiVersion: v1\nkind: Secret\n"));
    assert_eq!(reading.objects[0].text(), format!("# mine\n{HEAD}# end\n"));
    assert_eq!(*reading.objects[1].kind(), Kind::Other("Secret".into()));
    assert_eq!(objects(format!("{HEAD}spec:\n  channel: |+\n    a\n\n---\n"))[0]["spec"]["channel"], "a\n\n");
}

#[test]
fn all_faults_come_at_once_with_their_places() {
    let text = format!(
        "a: [\n---\n{HEAD}spec:\n  cloudPRovider: aws\n  sshAccess: all\n  kubelet: {{rootDir: é, maxPods: \"9\", rootDir: b}}\n  kubeAPIServer: {{eventTTL: 1d}}\n"
    );
    let reading = read_one(text);
    let place = |found: &kedger_spec::Diagnostic| {
        let place = found.place.as_ref().unwrap();
        format!("{} {place} {}", found.code, &place.source.text[place.span.clone()])
    };
    let places: Vec<String> = reading.diagnostics.iter().map(place).collect();
    assert!(places[0].starts_with("syntax m.yaml:"));
    assert_eq!(
        places[1..],
        [
            "unknown-field m.yaml:8:3 cloudPRovider",
            "wrong-type m.yaml:9:14 all",
            "wrong-type m.yaml:10:34 \"9\"",
            "duplicate-key m.yaml:10:39 rootDir",
            "wrong-type m.yaml:11:29 1d",
        ]
    );
    assert_eq!(reading.diagnostics.0[1].help.as_deref(), Some("did you mean `cloudProvider`?"));
    let manifest = Manifest { cluster: reading.objects[0].clone(), groups: Vec::new(), others: Vec::new() };
    assert_eq!(summary(&resolve(&manifest, None).diagnostics), ["error invalid-object -"]);
}

#[test]
fn unknown_fields_can_be_warnings_and_are_kept() {
    let reading = read(&[input(format!("{HEAD}spec: {{mine: 1, networking: {{cni: }}}}"))], UnknownFields::Warn);
    assert_eq!(
        summary(&reading.diagnostics),
        ["warning unknown-field spec.mine", "warning empty-choice spec.networking.cni"]
    );
    assert_eq!(reading.objects[0].to_json()["spec"]["mine"], 1);
}

#[test]
fn unusable_inputs_give_no_object() {
    let bomb: String = (1..30).map(|n| format!("k{n}: &k{n} [*k{0}, *k{0}, *k{0}]\n", n - 1)).collect();
    let cases: [(Vec<u8>, &str); 10] = [
        (format!("k0: &k0 x\n{bomb}").into(), "limit"),
        ("- ".repeat(10_000).into(), "limit"),
        (vec![b'#'; 9 << 20], "limit"),
        (b"kind: \xff".into(), "encoding"),
        (format!("{HEAD}\0spec: 1").into(), "encoding"),
        ("a: &a [*a]".into(), "syntax"),
        ("just text".into(), "wrong-type"),
        (HEAD.replace("a.example", "../a").into(), "invalid-name"),
        (HEAD.replace("Cluster", "Instancegroup").into(), "unknown-kind"),
        (HEAD.replace("alpha2", "alpha1").into(), "unknown-kind"),
    ];
    for (bytes, code) in cases {
        let reading = read_one(bytes);
        assert_eq!(reading.diagnostics.iter().map(|found| found.code).collect::<Vec<_>>(), [code]);
        assert!(reading.objects.is_empty());
    }
}

#[test]
fn traces_of_pasting_are_named() {
    for (text, cause) in
        [(HEAD.replacen(": ", ":\u{a0}", 1), "no-break"), (format!("```yaml\n{HEAD}```\n"), "Markdown")]
    {
        let found = read_one(text).diagnostics.to_string();
        assert!(found.contains(cause), "{found}");
    }
}

#[test]
fn untyped_input_is_one_document_or_none() {
    assert_eq!(yaml_to_json(&input("# nothing")), Ok(Value::Null));
    assert_eq!(yaml_to_json(&input("{a: yes, b: 007, c: 7}")), Ok(json!({"a": true, "b": "007", "c": 7})));
    assert!(yaml_to_json(&input("a: 1\n---\nb: 2")).is_err());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn damage_never_panics_and_is_placed_within_the_text(
        edits in prop::collection::vec((any::<prop::sample::Index>(), "[-:&*!|>\"'{}\\[\\],#%?\t\n é🦀0-9/]{0,3}", 0..3usize), 1..4),
    ) {
        let patch = json!({"cluster": {"nonMasqueradeCIDR": "10.0.0.0/8", "kubelet": {"evictionHard": "a<1Gi"}}, "nodes": {"minSize": 3}});
        let mut text: Vec<char> = patched(patch).chars().collect();
        for (at, inserted, removed) in edits {
            let at = at.index(text.len() - removed);
            text.splice(at..at + removed, inserted.chars());
        }
        let mut reading = read_one(String::from_iter(text));
        if let Some((cluster, groups)) = reading.objects.split_first() {
            let manifest = Manifest { cluster: cluster.clone(), groups: groups.to_vec(), others: Vec::new() };
            reading.diagnostics.0.extend(resolve(&manifest, None).diagnostics.0);
        }
        for found in &reading.diagnostics {
            let place = found.place.as_ref().unwrap();
            prop_assert!(place.source.text.get(place.span.clone()).is_some());
        }
    }
}
