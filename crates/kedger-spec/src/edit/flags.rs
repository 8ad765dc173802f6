//! kOps' `--set` and `--unset`.

use serde_json::{Value, json};

use super::{Path, change, fault, rewrite, unset};
use crate::table::Type;
use crate::yaml::{boolean, integer};
use crate::{Diagnostics, Input, Object, yaml_to_json};

/// kOps' flags name fields as its internal API does. These differ from the manifest's names.
const INTERNAL_NAMES: [(&str, &str); 18] = [
    ("spec.cloudProvider.aws.ebsCSIDriver", "spec.cloudConfig.awsEBSCSIDriver"),
    ("spec.cloudProvider.aws.loadBalancerController", "spec.awsLoadBalancerController"),
    ("spec.api.access", "spec.kubernetesApiAccess"),
    ("spec.api.additionalSANs", "spec.additionalSans"),
    ("spec.api.publicName", "spec.masterPublicName"),
    ("spec.configStore.base", "spec.configBase"),
    ("spec.controlPlaneKubelet", "spec.masterKubelet"),
    ("spec.networking.additionalNetworkCIDRs", "spec.additionalNetworkCIDRs"),
    ("spec.networking.egressProxy", "spec.egressProxy"),
    ("spec.networking.networkCIDR", "spec.networkCIDR"),
    ("spec.networking.networkID", "spec.networkID"),
    ("spec.networking.nonMasqueradeCIDR", "spec.nonMasqueradeCIDR"),
    ("spec.networking.podCIDR", "spec.podCIDR"),
    ("spec.networking.serviceClusterIPRange", "spec.serviceClusterIPRange"),
    ("spec.networking.subnets", "spec.subnets"),
    ("spec.networking.topology", "spec.topology"),
    ("spec.cloudProvider.aws.nodeTerminationHandler", "spec.nodeTerminationHandler"),
    ("spec.rootVolume.", "spec.rootVolume"),
];
const PATH_STARTS: [&str; 2] = ["spec.", "metadata."];

/// Applies `--unset a.b`, and then `--set a.b=c`. As in kOps, setting a list adds to it, and
/// `a.b=key=value` sets one key of a map.
pub fn apply_flags(object: &Object, set: &[String], unsets: &[String]) -> Result<Object, Diagnostics> {
    let mut document = object.to_json();
    for flag in unsets.iter().flat_map(|flag| split(flag)) {
        let steps = path(&flag).resolve(object.kind())?.steps;
        unset(&mut document, &steps)
            .map_err(|reason| fault(format!("--unset {flag}: {reason}"), "items are numbered from 0"))?;
    }
    for flag in set.iter().flat_map(|flag| split(flag)) {
        let refused = |reason: String| {
            fault(
                format!("--set {flag}: {reason}"),
                "write --set spec.FIELD=VALUE; `kedger explain FIELD` gives its type",
            )
        };
        let (name, text) = flag.split_once('=').ok_or_else(|| refused("it has no `=`".to_owned()))?;
        let target = path(name).resolve(object.kind())?;
        let is_env = name.ends_with(".env") && !text.starts_with('[');
        let value = match text.split_once('=').filter(|_| is_env) {
            Some((name, value)) => json!([{ "name": name, "value": value }]),
            None => parse(text, target.shape).map_err(refused)?,
        };
        change(&mut document, &target.steps, &|old| merged(old, &value)).map_err(refused)?;
    }
    rewrite(object, &document)
}

/// A comma starts another assignment only before a path, since values hold commas too.
fn split(flag: &str) -> Vec<String> {
    let mut parts: Vec<String> = Vec::new();
    for piece in flag.split(',') {
        match parts.last_mut() {
            Some(last) if !starts_a_path(piece) => last.extend([",", piece]),
            _ => parts.push(piece.to_owned()),
        }
    }
    parts
}

fn starts_a_path(text: &str) -> bool {
    let text = text.strip_prefix("cluster.").unwrap_or(text);
    PATH_STARTS.iter().any(|start| text.starts_with(start))
}

fn path(name: &str) -> Path {
    let name = name.strip_prefix("cluster.").unwrap_or(name);
    let renamed = INTERNAL_NAMES.iter().find_map(|(internal, ours)| {
        let (head, rest) = name.split_at_checked(internal.len())?;
        head.eq_ignore_ascii_case(internal).then(|| format!("{ours}{rest}"))
    });
    renamed.as_deref().unwrap_or(name).into()
}

fn parse(text: &str, shape: &Type) -> Result<Value, String> {
    let is_flow =
        text.starts_with(['{', '[']) && matches!(shape, Type::Object | Type::Map(_) | Type::List(_) | Type::Any);
    if is_flow {
        let input = Input { name: "the value".to_owned(), bytes: text.into() };
        return yaml_to_json(&input).map_err(|faults| faults.to_string());
    }
    Ok(match shape {
        Type::Bool => boolean(text).ok_or("the value must be true or false")?.into(),
        Type::Int => integer(text).ok_or("the value must be a whole number")?.into(),
        Type::IntOrString => integer(text).map_or_else(|| text.into(), Value::from),
        Type::Object if text.is_empty() => json!({}),
        Type::Object => return Err("that is a section; set one of its fields, or write {}".to_owned()),
        Type::List(item) if **item == Type::Object => {
            return Err("that is a list of sections; write [{KEY: VALUE}]".to_owned());
        }
        Type::List(item) => {
            text.split(',').filter(|part| !part.is_empty()).map(|part| parse(part, item)).collect::<Result<_, _>>()?
        }
        Type::Map(item) if !matches!(**item, Type::List(_)) => {
            let pair = |pair: &str| {
                let (key, value) = pair
                    .split_once('=')
                    .ok_or("that is a map; write KEY=VALUE,KEY=VALUE, or put one key in the path")?;
                Ok((key.to_owned(), parse(value, item)?))
            };
            Value::Object(text.split(',').map(pair).collect::<Result<_, String>>()?)
        }
        Type::Map(item) => {
            let (key, value) = text.split_once('=').ok_or("that is a map; write KEY=VALUE as the value")?;
            json!({ key: parse(value, item)? })
        }
        Type::String | Type::Duration | Type::Quantity | Type::Number | Type::Any => text.into(),
    })
}

/// An item that is there already is not added again, so that a command can be repeated.
fn merged(old: &Value, new: &Value) -> Value {
    match (old, new) {
        (Value::Array(old), Value::Array(new)) => {
            old.iter().chain(new.iter().filter(|item| !old.contains(item))).cloned().collect()
        }
        (Value::Object(old), Value::Object(new)) => {
            let mut map = old.clone();
            map.extend(
                new.iter().map(|(key, value)| (key.clone(), merged(old.get(key).unwrap_or(&Value::Null), value))),
            );
            map.into()
        }
        _ => new.clone(),
    }
}
