use kedger_spec::{LocalTemplate, NEWEST_KUBERNETES, resolve, to_yaml, yaml_to_json};
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::{input, manifest, seeded};

fn values() -> impl Strategy<Value = Value> {
    let text = || prop_oneof!["(?s).{0,6}", "[-a0-9:#. \t\n]{0,8}", "[a#-]{1,3}(\n[ a#.-]{0,3}){1,3}", "k{995,1030}"];
    let leaf = prop_oneof![
        Just(Value::Null),
        any::<bool>().prop_map(Value::from),
        any::<i64>().prop_map(Value::from),
        prop::sample::select(vec![0.5, -2.0, 1e21]).prop_map(Value::from),
        text().prop_map(Value::from),
        text().prop_map(Value::from),
    ];
    leaf.prop_recursive(4, 30, 5, move |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Value::from),
            prop::collection::vec((text(), inner), 0..4).prop_map(Value::from_iter),
        ]
    })
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn what_is_written_reads_back(value in values()) {
        prop_assert_eq!(yaml_to_json(&input(to_yaml(&value))), Ok(value));
    }
}

#[test]
fn text_that_older_readers_would_convert_is_quoted() {
    for text in
        ["yes", "Off", "n", "~", "1.30", "0o17", "1_000", "1:30", "1e3", ".inf", "2017-01-01T00:00:00Z", "<<", "=", ""]
    {
        assert_eq!(to_yaml(&json!([text])), format!("- \"{text}\"\n"));
    }
    assert_eq!(
        to_yaml(&json!({"a": [{"b": "10.0.0.0/8", "c": "x\ny\n"}]})),
        "a:\n- b: 10.0.0.0/8\n  c: |\n    x\n    y\n"
    );
}

#[test]
fn the_template_resolves_without_a_word() {
    let template =
        LocalTemplate { name: "demo".into(), kubernetes: NEWEST_KUBERNETES, control_plane_count: 3, node_count: 5 };
    let manifest = manifest(&template.to_yaml());
    let resolution = resolve(&manifest, None);
    assert_eq!(resolution.diagnostics.to_string(), "");
    let groups = resolution.cluster.unwrap().groups;
    assert_eq!(
        groups.iter().map(|it| format!("{} {} {}", it.name, it.min_size, it.zones.join(","))).collect::<Vec<_>>(),
        [
            "control-plane-local-a 1 local-a",
            "control-plane-local-b 1 local-b",
            "control-plane-local-c 1 local-c",
            "nodes 5 local-a,local-b,local-c",
        ]
    );
    assert_eq!(manifest.zones(), ["local-a", "local-b", "local-c"]);
    assert_eq!(manifest.group_summaries()[0].role, "ControlPlane");
}
