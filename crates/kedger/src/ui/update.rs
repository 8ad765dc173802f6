//! An update as text.

use std::fmt::Write;

use kedger_cloud::{Action, FieldChange, field_changes};
use kedger_ops::update::{GroupChange, Update};
use serde_json::Value;

use super::one_line;

/// The line that scripts look for.
pub const NO_CHANGES: &str = "No changes need to be applied";
const LONGEST_VALUE: usize = 100;

/// Everything that the update would do.
pub fn preview(update: &Update) -> String {
    let mut sections = Vec::new();
    for (title, verb) in
        [("Will create resources", "create"), ("Will modify resources", "update"), ("Will delete resources", "delete")]
    {
        let steps = update.plan.steps.iter().filter(|step| step.action.verb() == verb);
        let entries = steps.map(|step| {
            let fields = match &step.action {
                Action::Create => field_changes(&Value::Null, &step.resource.fields).iter().map(new_value).collect(),
                Action::Update { changes, .. } => changes.iter().map(change).collect(),
                Action::Delete { .. } => Vec::new(),
            };
            entry(&step.resource.key.to_string(), &fields)
        });
        sections.push(section(title, entries));
    }
    sections
        .push(section("Will write to the state store", update.store_changes().iter().map(|change| entry(change, &[]))));
    let revised = update.groups.iter().filter(|group| group.before.is_some() && group.changes_record());
    sections.push(section("Will change revisions", revised.map(revision_change)));
    sections.concat()
}

/// What is still to do once the update is applied.
pub fn leftovers(update: &Update) -> String {
    let stale = update.groups.iter().filter(|group| group.stale_machines > 0).map(|group| {
        let reasons: Vec<String> = group.reasons.iter().map(change).collect();
        entry(&format!("{}: {} to replace", group.name, group.stale_machines), &reasons)
    });
    let withheld = update.plan.withheld.iter().map(|key| entry(&key.to_string(), &[]));
    section("Machines that differ from the manifest keep running (replacing them is not supported yet)", stale)
        + &section("No longer in the manifest, but kept, as they hold machines or data", withheld)
}

fn revision_change(group: &GroupChange) -> String {
    let (wanted, proven) = (group.after.wanted.short(), group.after.proven.short());
    let launches =
        if wanted == proven { "and launches it".to_owned() } else { format!("but launches the proven {proven}") };
    let reasons: Vec<String> = group.reasons.iter().filter(|_| group.stale_machines == 0).map(change).collect();
    entry(&format!("{} wants {wanted}, {launches}", group.name), &reasons)
}

fn section(title: &str, entries: impl Iterator<Item = String>) -> String {
    let body: String = entries.collect();
    if body.is_empty() { body } else { format!("{title}:\n{body}\n") }
}

fn entry(name: &str, fields: &[String]) -> String {
    fields.iter().fold(format!("  {name}\n"), |mut text, field| {
        let _ = writeln!(text, "    {field}");
        text
    })
}

fn new_value(change: &FieldChange) -> String {
    format!("{}: {}", change.field, value(&change.to))
}

fn change(change: &FieldChange) -> String {
    let (from, to) = (value(&change.from), value(&change.to));
    // Long values can differ only in what was cut off.
    if from == to { format!("{}: changed", change.field) } else { format!("{}: {from} -> {to}", change.field) }
}

fn value(value: &Value) -> String {
    let text = match value {
        Value::Null => "(none)".to_owned(),
        Value::String(text) => one_line(text),
        other => other.to_string(),
    };
    match text.char_indices().nth(LONGEST_VALUE) {
        Some((end, _)) => format!("{}...", &text[..end]),
        None => text,
    }
}
