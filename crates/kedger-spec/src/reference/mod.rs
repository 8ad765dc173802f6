//! The field table for people and editors: `explain`, the JSON Schema and the reference page.

mod explain;
mod page;
mod schema;

pub use explain::{UnknownField, explain};
pub use page::page;
pub use schema::schema;

use crate::Version;
use crate::read::KINDS;
use crate::table::{Field, Status, Target, Type};

fn type_name(shape: &Type) -> String {
    match shape {
        Type::String => "string".into(),
        Type::Bool => "boolean".into(),
        Type::Int => "integer".into(),
        Type::IntOrString => "integer or string".into(),
        Type::Duration => "duration".into(),
        Type::Quantity => "quantity".into(),
        Type::Number => "number".into(),
        Type::Any => "anything".into(),
        Type::Object => "object".into(),
        Type::List(item) => format!("list of {}", type_name(item)),
        Type::Map(value) => format!("map of {}", type_name(value)),
    }
}

fn status_name(field: &Field) -> &'static str {
    match field.status {
        Status::Honoured if field.waits.is_some() => "honoured, no effect yet",
        Status::Honoured => "honoured",
        Status::AwsOnly if field.waits.is_some() => "honoured on AWS, no effect yet",
        Status::AwsOnly => "honoured on AWS",
        Status::Obsolete(_) => "obsolete",
        Status::NotSupported(_) => "not supported yet",
    }
}

/// What the table knows of a field besides its type and status, as labels and texts.
fn facts(field: &Field) -> Vec<(&'static str, String)> {
    let minor = |version: Version| format!("{}.{}", version.major, version.minor);
    let listed = |values: &[&str]| (!values.is_empty()).then(|| values.join(", "));
    let reason = match field.status {
        Status::Obsolete(reason) => ("reason", Some(reason)),
        Status::NotSupported(way_round) => ("way round", Some(way_round)),
        Status::Honoured | Status::AwsOnly => ("reason", field.waits),
    };
    let target = match field.target {
        Some(Target::Flag(flag)) => ("flag", Some(format!("`--{flag}`"))),
        Some(Target::Config(path)) => ("config", Some(format!("`{path}`"))),
        Some(_) => ("sets", Some("the unit's resource controls".to_owned())),
        None => ("", None),
    };
    let versions = match (field.since.map(minor), field.until.map(minor)) {
        (Some(since), Some(until)) => Some(format!("Kubernetes {since} to {until}")),
        (Some(since), None) => Some(format!("Kubernetes {since} and newer")),
        (None, Some(until)) => Some(format!("Kubernetes {until} and older")),
        (None, None) => field.gone.then(|| "none that kedger runs".to_owned()),
    };
    let has_switch = field.children.iter().any(|child| child.name == "enabled");
    let is_refused = matches!(field.status, Status::NotSupported(_));
    let facts = [
        (reason.0, reason.1.map(str::to_owned)),
        ("accepted", listed(&field.accepts).or((has_switch && is_refused).then(|| "`enabled: false`".to_owned()))),
        ("one of", listed(&field.choices)),
        target,
        ("versions", versions),
        ("default", field.default.map(|default| format!("`{default}`"))),
    ];
    facts.into_iter().filter_map(|(label, text)| Some((label, text?))).collect()
}

/// The facts as one line.
fn facts_in_line(field: &Field) -> String {
    let fact = |(label, text)| if label == "reason" { text } else { format!("{label}: {text}") };
    facts(field).into_iter().map(fact).collect::<Vec<_>>().join("; ")
}

/// The path of a field, as its own fields continue it.
fn stem(path: &str, field: &Field) -> String {
    format!("{path}{}.", if matches!(field.shape, Type::List(_)) { "[]" } else { "" })
}
