//! The labels and taints that a group's Nodes register with.

use std::collections::BTreeMap;

use super::component::last;
use crate::cursor::Cursor;
use crate::names::{is_label_key, is_label_value};
use crate::{Diagnostics, GROUP_LABEL, Role, Severity, Taint};

pub(super) const EFFECTS: [&str; 3] = ["NoSchedule", "PreferNoSchedule", "NoExecute"];
pub(super) const SYNTAX: &str = "use at most 63 letters, digits, `-`, `_` and `.`, with a letter or digit at each end";

pub(super) fn labels(group: &Cursor, kubelets: &[Cursor], found: &mut Diagnostics) -> BTreeMap<String, String> {
    let mut labels = BTreeMap::new();
    for (key, field) in kubelets.iter().chain([group]).flat_map(|layer| layer.get("nodeLabels").entries()) {
        let value = field.text().unwrap_or_default();
        if !is_label_key(key) {
            let help = format!("after an optional DNS name and `/`, {SYNTAX}");
            found.push(field.about_key(Severity::Error, "invalid-value", "is not a label's key").with_help(help));
        } else if !is_label_value(value) {
            found.push(field.invalid("a label's value", SYNTAX));
        }
        labels.insert(key.to_owned(), value.to_owned());
    }
    labels.retain(|key, value| key != GROUP_LABEL || value != group.object.name());
    labels
}

pub(super) fn taints(group: &Cursor, kubelets: &[Cursor], role: Role, found: &mut Diagnostics) -> Vec<Taint> {
    let mut taints = BTreeMap::new();
    for field in last(kubelets, "taints").into_iter().chain([group.get("taints")]).flat_map(|list| list.items()) {
        let Some(taint) = field.text().and_then(parse) else {
            let help =
                format!("write key=value:effect or key:effect, where the effect is one of {}", EFFECTS.join(", "));
            found.push(field.invalid("a taint", help));
            continue;
        };
        let identity = (taint.key.clone(), taint.effect.clone());
        if taints.insert(identity, taint.clone()).is_some_and(|earlier| earlier != taint) {
            found.push(field.error(
                "conflict",
                format!("gives the taint {} a second value", taint.key),
                "keep one of the two",
            ));
        }
    }
    if taints.is_empty() && role == Role::ControlPlane {
        let key = "node-role.kubernetes.io/control-plane".into();
        return vec![Taint { key, value: String::new(), effect: "NoSchedule".into() }];
    }
    taints.into_values().collect()
}

fn parse(text: &str) -> Option<Taint> {
    let (label, effect) = text.split_once(':')?;
    let (key, value) = label.split_once('=').unwrap_or((label, ""));
    let valid = is_label_key(key) && is_label_value(value) && EFFECTS.contains(&effect);
    valid.then(|| Taint { key: key.to_owned(), value: value.to_owned(), effect: effect.to_owned() })
}
