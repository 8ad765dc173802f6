//! Policies that the manifest adds to the machines' roles.

use serde_json::{Map, Value};

use super::Region;
use super::syntax::{Arn, arn};
use crate::cursor::Cursor;
use crate::{Diagnostics, Severity};

const ROLES: [&str; 5] = ["master", "control-plane", "node", "bastion", "apiserver"];
const ELEMENTS: [&str; 7] = ["Sid", "Effect", "Action", "NotAction", "Resource", "NotResource", "Condition"];
/// IAM's limit on a role's inline policies together, white space aside.
const MOST_CHARACTERS: usize = 10_240;
const SHAPE: &str = r#"write a list such as [{"Effect": "Allow", "Action": ["s3:GetObject"], "Resource": ["*"]}]"#;

pub(super) fn check(spec: &Cursor, region: Option<Region>, found: &mut Diagnostics) {
    let (inline, attached) = (spec.get("additionalPolicies").entries(), spec.get("externalPolicies").entries());
    for (_, field) in inline.iter().chain(&attached).filter(|(role, _)| !ROLES.contains(role)) {
        let error = field.about_key(Severity::Error, "invalid-value", "is not a role");
        found.push(error.with_help("write master, node or bastion"));
    }
    inline.iter().for_each(|(_, policy)| check_policy(policy, region, found));
    let boundary = spec.get("iam").get("permissionsBoundary");
    for policy in attached.iter().flat_map(|(_, list)| list.items()).chain([boundary]) {
        arn(&policy, &[("iam", "policy")], region, found);
    }
}

fn check_policy(field: &Cursor, region: Option<Region>, found: &mut Diagnostics) {
    let Some(text) = field.text() else { return };
    let mut refuse = |predicate: String, help: &str| {
        found.push(field.about_key(Severity::Error, "invalid-policy", predicate).with_help(help));
    };
    let statements = match serde_json::from_str(text) {
        Ok(Value::Array(statements)) => statements,
        Ok(_) => return refuse("is not a list of statements".into(), SHAPE),
        Err(error) => return refuse(format!("is not JSON: {error} of the policy"), SHAPE),
    };
    let length = text.chars().filter(|c| !c.is_whitespace()).count();
    if length > MOST_CHARACTERS {
        let predicate = format!("has {length} characters, and IAM allows a role {MOST_CHARACTERS}");
        refuse(predicate, "make it a managed policy, and name that in externalPolicies");
    }
    for (statement, number) in statements.iter().zip(1..) {
        for fault in statement.as_object().map_or_else(|| vec!["is not an object".into()], faults) {
            refuse(format!("has a statement, number {number}, that {fault}"), SHAPE);
        }
    }

    let Some(region) = region else { return };
    let resources = statements.iter().flat_map(|it| ["Resource", "NotResource"].map(|key| it.get(key))).flatten();
    let is_foreign = |arn: Arn| arn.partition != region.partition() && !arn.partition.contains(['*', '?', '$']);
    if let Some(resource) = resources.filter_map(strings).flatten().find(|it| Arn::parse(it).is_some_and(is_foreign)) {
        let predicate = format!("names {resource:?}, which is outside the partition of {region}");
        let warning = field.about_key(Severity::Warning, "wrong-partition", predicate);
        found.push(warning.with_help(format!("start it with arn:{}:", region.partition())));
    }
}

fn faults(statement: &Map<String, Value>) -> Vec<String> {
    let unknown = statement.keys().filter(|key| !ELEMENTS.contains(&key.as_str()));
    let mut faults: Vec<String> =
        unknown.map(|key| format!("has {key:?}, which a role's policy cannot have")).collect();
    if !matches!(statement.get("Effect").and_then(Value::as_str), Some("Allow" | "Deny")) {
        faults.push("needs an Effect of Allow or Deny".into());
    }
    for element in ["Action", "Resource"] {
        match (statement.get(element), statement.get(&format!("Not{element}"))) {
            (Some(value), None) | (None, Some(value)) if strings(value).is_some_and(|all| !all.is_empty()) => {}
            _ => faults.push(format!("needs either {element} or Not{element}, as a string or a list of strings")),
        }
    }
    if statement.get("Condition").is_some_and(|condition| !condition.is_object()) {
        faults.push("has a Condition that is not an object".into());
    }
    faults
}

/// IAM takes one string for a list of one.
fn strings(value: &Value) -> Option<Vec<&str>> {
    value.as_array().map_or(std::slice::from_ref(value), Vec::as_slice).iter().map(Value::as_str).collect()
}
