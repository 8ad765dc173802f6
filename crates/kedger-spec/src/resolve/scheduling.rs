//! An add-on's affinity and tolerations, checked as the API server would check them.

use serde_json::Value;

use super::labels::{EFFECTS, SYNTAX};
use crate::Diagnostics;
use crate::cursor::Cursor;
use crate::names::{is_label_key, is_label_value};
use crate::table::{Field, Type};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const PREFERRED: &str = "preferredDuringSchedulingIgnoredDuringExecution";
const LABEL_OPERATORS: [&str; 4] = ["In", "NotIn", "Exists", "DoesNotExist"];
const NODE_OPERATORS: [&str; 6] = ["In", "NotIn", "Exists", "DoesNotExist", "Gt", "Lt"];

/// The field `name` of a section whose fields are `fields`, as Kubernetes takes it.
pub(super) fn as_json(section: &Cursor, fields: &[Field], name: &str) -> Option<Value> {
    let field = fields.iter().find(|field| field.name == name)?;
    Some(json(&section.find(name)?, &field.shape, &field.children))
}

fn json(value: &Cursor, shape: &Type, children: &[Field]) -> Value {
    match shape {
        Type::List(item) => value.items().iter().map(|it| json(it, item, children)).collect(),
        Type::Map(item) => value.entries().iter().map(|(key, it)| (*key, json(it, item, children))).collect(),
        Type::Object => children.iter().filter_map(|it| Some((it.name, as_json(value, children, it.name)?))).collect(),
        Type::Int => value.int().into(),
        _ => value.scalar().unwrap_or_default().into(),
    }
}

pub(super) fn check_tolerations(list: &Cursor, found: &mut Diagnostics) {
    for item in list.items() {
        let [key, operator, value, effect, seconds] =
            ["key", "operator", "value", "effect", "tolerationSeconds"].map(|name| item.get(name));
        if operator.is_set() {
            check_choice(&operator, &["Equal", "Exists"], found);
        }
        if effect.is_set() {
            check_choice(&effect, &EFFECTS, found);
        }
        let any_value = operator.text() == Some("Exists");
        if key.is_set() || !any_value {
            check_key(&key, found);
        }
        if any_value && value.is_set() {
            found.push(value.error("conflict", "is set, but the operator is Exists", "remove it, or write Equal"));
        }
        check_value(&value, found);
        if seconds.is_set() && effect.text() != Some("NoExecute") {
            found.push(seconds.error("conflict", "needs the effect NoExecute", "set that effect, or remove the field"));
        }
    }
}

pub(super) fn check_affinity(affinity: &Cursor, found: &mut Diagnostics) {
    let nodes = affinity.get("nodeAffinity");
    let required = nodes.get(REQUIRED).get("nodeSelectorTerms");
    if nodes.get(REQUIRED).is_set() && required.items().is_empty() {
        found.push(required.invalid("a list of terms", "add a term, or remove the section"));
    }
    for term in required.items().into_iter().chain(preferred(&nodes, "preference", found)) {
        check_requirements(&term.get("matchExpressions"), &NODE_OPERATORS, found);
        for requirement in term.get("matchFields").items() {
            check_choice(&requirement.get("key"), &["metadata.name"], found);
            check_choice(&requirement.get("operator"), &["In", "NotIn"], found);
            if requirement.get("values").items().len() != 1 {
                found.push(requirement.get("values").error(
                    "invalid-value",
                    "needs exactly one value",
                    "name one Node",
                ));
            }
        }
    }
    for pods in [affinity.get("podAffinity"), affinity.get("podAntiAffinity")] {
        for term in pods.get(REQUIRED).items().into_iter().chain(preferred(&pods, "podAffinityTerm", found)) {
            check_key(&term.get("topologyKey"), found);
            for selector in [term.get("labelSelector"), term.get("namespaceSelector")] {
                check_requirements(&selector.get("matchExpressions"), &LABEL_OPERATORS, found);
                check_keys_of(&selector.get("matchLabels"), found);
                selector.get("matchLabels").entries().iter().for_each(|(_, value)| check_value(value, found));
            }
        }
    }
}

/// Checks the keys of a map of labels or annotations.
pub(crate) fn check_keys_of(map: &Cursor, found: &mut Diagnostics) {
    for (_, field) in map.entries().iter().filter(|(key, _)| !is_label_key(key)) {
        let fault = field.about_key(crate::Severity::Error, "invalid-value", "is not a valid key");
        found.push(fault.with_help(format!("after an optional DNS name and `/`, {SYNTAX}")));
    }
}

/// The terms of a section's preferences, whose weights are checked on the way.
fn preferred<'a>(section: &Cursor<'a>, term: &str, found: &mut Diagnostics) -> Vec<Cursor<'a>> {
    let items = section.get(PREFERRED).items();
    for weight in items.iter().map(|item| item.get("weight")) {
        if !weight.int().is_some_and(|weight| (1..=100).contains(&weight)) {
            found.push(weight.invalid("a weight", "write a number from 1 to 100"));
        }
    }
    items.iter().map(|item| item.get(term)).collect()
}

fn check_requirements(list: &Cursor, operators: &[&str], found: &mut Diagnostics) {
    for requirement in list.items() {
        let (operator, values) = (requirement.get("operator"), requirement.get("values"));
        check_key(&requirement.get("key"), found);
        check_choice(&operator, operators, found);
        values.items().iter().for_each(|value| check_value(value, found));
        let needs = match (operator.text(), values.items().len()) {
            (Some("In" | "NotIn"), 0) => "at least one value",
            (Some("Exists" | "DoesNotExist"), 1..) => "no values",
            (Some("Gt" | "Lt"), 0 | 2..) => "exactly one value",
            _ => continue,
        };
        found.push(values.error("conflict", "does not suit the operator", format!("that operator takes {needs}")));
    }
}

fn check_choice(field: &Cursor, choices: &[&str], found: &mut Diagnostics) {
    if !field.text().is_some_and(|text| choices.contains(&text)) {
        found.push(field.invalid("one of its choices", format!("write one of {}", choices.join(", "))));
    }
}

fn check_key(field: &Cursor, found: &mut Diagnostics) {
    if !field.text().is_some_and(is_label_key) {
        found.push(field.invalid("a label's key", format!("after an optional DNS name and `/`, {SYNTAX}")));
    }
}

fn check_value(field: &Cursor, found: &mut Diagnostics) {
    if !field.text().is_none_or(is_label_value) {
        found.push(field.invalid("a label's value", SYNTAX));
    }
}
