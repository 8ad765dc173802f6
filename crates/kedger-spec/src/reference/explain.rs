//! One field, described for a terminal.

use super::{KINDS, facts, status_name, stem, type_name};
use crate::Kind;
use crate::table::{self, Field};
use crate::typing::did_you_mean;

/// A path that names no field.
#[derive(Debug, thiserror::Error)]
#[error("there is no field {path:?}")]
pub struct UnknownField {
    path: String,
    /// Likely names, or how to find one.
    pub help: String,
}

/// Describes the field at a dotted path, in each kind that has it. The kind, `spec.`, indexes and case are optional.
pub fn explain(path: &str) -> Result<String, UnknownField> {
    let mut names: Vec<&str> = path.split('.').filter_map(|name| name.split('[').next()).collect();
    names.retain(|name| !name.is_empty());
    let named_kind = names.first().and_then(|name| kind(name));
    let names = names.get(usize::from(named_kind.is_some())..).unwrap_or_default();
    let kinds = named_kind.map_or(KINDS.to_vec(), |kind| vec![kind]);
    let in_spec = [&["spec"], names].concat();
    let found: Vec<String> = kinds
        .iter()
        .filter_map(|kind| {
            let (path, field) = find(kind, names).or_else(|| find(kind, &in_spec))?;
            Some(describe(kind, &path, field))
        })
        .collect();
    if found.is_empty() {
        let help = likely(&kinds, names).unwrap_or_else(|| "`kedger explain cluster` lists the fields".to_owned());
        return Err(UnknownField { path: path.to_owned(), help });
    }
    Ok(found.join("\n"))
}

fn kind(name: &str) -> Option<Kind> {
    match name.to_lowercase().trim_end_matches('s') {
        "cluster" => Some(Kind::Cluster),
        "instancegroup" | "ig" => Some(Kind::InstanceGroup),
        "sshcredential" => Some(Kind::SshCredential),
        _ => None,
    }
}

/// The field, with its path as the table spells it.
fn find(kind: &Kind, names: &[&str]) -> Option<(String, &'static Field)> {
    let (mut fields, mut prefix, mut found) = (table::fields(kind)?, String::new(), None);
    for name in names {
        let exact = fields.iter().find(|field| field.name == *name);
        let field = exact.or_else(|| fields.iter().find(|field| field.name.eq_ignore_ascii_case(name)))?;
        let path = format!("{prefix}{}", field.name);
        (fields, prefix) = (&field.children, stem(&path, field));
        found = Some((path, field));
    }
    found
}

/// Names beside the last one, if the rest of the path is right; otherwise paths that end in a name like it.
fn likely(kinds: &[Kind], names: &[&str]) -> Option<String> {
    let (last, parents) = names.split_last()?;
    let mut everywhere = Vec::new();
    kinds.iter().filter_map(table::fields).for_each(|fields| paths(fields, "", &mut everywhere));
    everywhere.sort_by_key(|(path, _)| (path.len(), path.clone()));
    everywhere.dedup();
    let elsewhere = everywhere.iter().filter(|(_, name)| name.eq_ignore_ascii_case(last));
    let elsewhere: Vec<String> = elsewhere.take(3).map(|(path, _)| format!("`{path}`")).collect();
    if !elsewhere.is_empty() {
        return Some(format!("did you mean {}?", elsewhere.join(" or ")));
    }
    let in_spec = [&["spec"], parents].concat();
    let sections = kinds.iter().filter_map(|kind| find(kind, parents).or_else(|| find(kind, &in_spec)));
    let mut beside: Vec<&str> = sections.flat_map(|(_, section)| &section.children).map(|field| field.name).collect();
    beside.sort_unstable();
    beside.dedup();
    let all = || everywhere.iter().map(|(path, _)| path.trim_start_matches("spec."));
    did_you_mean(last, beside.into_iter()).or_else(|| did_you_mean(&names.join("."), all()))
}

fn paths(fields: &'static [Field], prefix: &str, all: &mut Vec<(String, &'static str)>) {
    for field in fields {
        let path = format!("{prefix}{}", field.name);
        paths(&field.children, &stem(&path, field), all);
        all.push((path, field.name));
    }
}

fn describe(kind: &Kind, path: &str, field: &Field) -> String {
    let head = [
        ("kind", kind.to_string()),
        ("field", path.to_owned()),
        ("type", type_name(&field.shape)),
        ("status", status_name(field).to_owned()),
    ];
    let line = |(label, text): (&str, String)| format!("{:<11}{text}\n", format!("{}:", label.to_uppercase()));
    let mut text: String = head.into_iter().chain(facts(field)).map(line).collect();
    if let Some(width) = field.children.iter().map(|child| child.name.len()).max() {
        text += "FIELDS:\n";
        for child in &field.children {
            text += &format!("  {:<width$}  {:<18}  {}\n", child.name, type_name(&child.shape), status_name(child));
        }
    }
    text
}
