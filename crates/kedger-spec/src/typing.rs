//! Gives each value of a document its field's type, and reports what does not fit.

use std::sync::Arc;

use crate::table::{self, Field, Type};
use crate::units::Quantity;
use crate::yaml::{Document, Entry, Node, Position, Value, boolean, integer};
use crate::{Diagnostic, Diagnostics, Kind, Severity, Source, UnknownFields, parse_duration};

pub(crate) fn type_document(document: &mut Document, kind: &Kind, unknown: UnknownFields, found: &mut Diagnostics) {
    if let (Some(fields), Value::Map(entries)) = (table::fields(kind), &mut document.root.value) {
        Typing { source: &document.source, unknown, found }.object(entries, fields, "");
    }
}

/// Help that offers up to three of `known`: ignoring case, those that contain `given` first, then near misses.
pub(crate) fn did_you_mean<'a>(given: &str, known: impl Iterator<Item = &'a str>) -> Option<String> {
    // Comparing costs the product of two lengths, and no name is this long.
    if given.is_empty() || given.len() > 100 {
        return None;
    }
    let given = given.to_lowercase();
    let rank = |name: &'a str| {
        let lower = name.to_lowercase();
        if lower.contains(&given) {
            return Some((0, lower.len(), name));
        }
        let distance = strsim::osa_distance(&given, &lower);
        let near = distance <= given.len().div_ceil(3);
        (near || (lower.len() > 3 && given.contains(&lower))).then_some((1, distance, name))
    };
    let mut ranked: Vec<_> = known.filter_map(rank).collect();
    ranked.sort_unstable();
    let names: Vec<String> = ranked.iter().take(3).map(|(.., name)| format!("`{name}`")).collect();
    match names.split_last()? {
        (only, []) => Some(format!("did you mean {only}?")),
        (last, others) => Some(format!("did you mean {} or {last}?", others.join(", "))),
    }
}

struct Typing<'a> {
    source: &'a Arc<Source>,
    unknown: UnknownFields,
    found: &'a mut Diagnostics,
}

impl Typing<'_> {
    fn report(
        &mut self,
        severity: Severity,
        code: &'static str,
        (path, position): (&str, Position),
        predicate: &str,
        help: &str,
    ) {
        let found = Diagnostic::new(severity, code, format!("{path} {predicate}"), Some(position.within(self.source)));
        self.found.push(Diagnostic { field: Some(path.to_owned()), ..found.with_help(help) });
    }

    fn object(&mut self, entries: &mut [Entry], fields: &[Field], parent: &str) {
        for entry in entries {
            let path = join(parent, &entry.key);
            let place = (path.as_str(), entry.position);
            match fields.iter().find(|field| field.name == entry.key) {
                None => {
                    let severity =
                        if self.unknown == UnknownFields::Warn { Severity::Warning } else { Severity::Error };
                    let help = did_you_mean(&entry.key, fields.iter().map(|field| field.name));
                    let help = help.as_deref().unwrap_or("check its indentation, or remove it");
                    self.report(severity, "unknown-field", place, "is not a known field", help);
                }
                Some(field) if matches!(entry.node.value, Value::Null) => {
                    if field.selects {
                        let help = format!("write `{}: {{}}` to choose it", field.name);
                        self.report(Severity::Warning, "empty-choice", place, "is null, which chooses nothing", &help);
                    }
                }
                Some(field) => {
                    if let Some(number) = unquoted_fraction(&entry.node.value, field) {
                        let predicate = format!("is an unquoted number, which is read as the text {number:?}");
                        let help = "quote it: other tools take it for a number, and may refuse or rewrite it";
                        let place = (path.as_str(), entry.node.position);
                        self.report(Severity::Warning, "unquoted-number", place, &predicate, help);
                    }
                    self.value(&mut entry.node, &field.shape, field, (&path, entry.position));
                }
            }
        }
    }

    fn value(&mut self, node: &mut Node, shape: &Type, field: &Field, (path, key): (&str, Position)) {
        match (shape, &mut node.value) {
            (Type::Any, _) => {}
            (Type::Object, Value::Map(entries)) => self.object(entries, &field.children, path),
            (Type::List(shape), Value::List(items)) => {
                for (index, item) in items.iter_mut().enumerate() {
                    let position = item.position;
                    self.value(item, shape, field, (&format!("{path}[{index}]"), position));
                }
            }
            (Type::Map(shape), Value::Map(entries)) => {
                for Entry { key, position, node } in entries {
                    match (&**shape, &node.value) {
                        // This is how a label without a value is written.
                        (Type::String, Value::Null) => node.value = Value::Text(String::new()),
                        (Type::List(_), Value::Null) => {}
                        _ => self.value(node, shape, field, (&join(path, key), *position)),
                    }
                }
            }
            (_, value) => match scalar(value, shape) {
                Some(typed) => *value = typed,
                None => {
                    let position = if node.text().is_some() { node.position } else { key };
                    let quoted = matches!(&node.value, Value::Text(text) if scalar(&Value::Plain(text.clone()), shape).is_some());
                    let help = if quoted { "remove the quotes" } else { example(shape) };
                    let predicate = format!("must be {}, but is {}", expected(shape), describe(&node.value));
                    self.report(Severity::Error, "wrong-type", (path, position), &predicate, help);
                }
            },
        }
    }
}

/// A fraction in a text field. Versions are left alone, as everybody writes them so.
fn unquoted_fraction<'a>(value: &'a Value, field: &Field) -> Option<&'a str> {
    let Value::Plain(text) = value else { return None };
    let is_fraction = field.shape == Type::String && text.contains('.') && text.parse::<f64>().is_ok();
    (is_fraction && !field.name.to_lowercase().contains("version")).then_some(text)
}

/// Keys are the user's text, and every fault below one repeats it.
fn join(parent: &str, key: &str) -> String {
    let key: String = key.chars().take(320).map(|c| if c.is_control() { '\u{fffd}' } else { c }).collect();
    if parent.is_empty() { key } else { format!("{parent}.{key}") }
}

fn scalar(value: &Value, shape: &Type) -> Option<Value> {
    let (text, plain) = match value {
        Value::Plain(text) => (text, true),
        Value::Text(text) => (text, false),
        _ => return None,
    };
    let as_text = |valid: bool| (valid || text.is_empty()).then(|| Value::Text(text.clone()));
    let as_int = || integer(text).filter(|_| plain).map(Value::Int);
    match shape {
        Type::String => as_text(true),
        Type::Bool => boolean(text).filter(|_| plain).map(Value::Bool),
        Type::Int => as_int(),
        Type::IntOrString => as_int().or_else(|| as_text(true)),
        Type::Duration => as_text(parse_duration(text).is_ok()),
        Type::Quantity | Type::Number => {
            let quantity =
                Quantity::parse(text).map(|_| text.parse().map_or_else(|_| Value::Text(text.clone()), Value::Int));
            if plain { quantity } else { as_text(quantity.is_some()) }
        }
        Type::Any | Type::Object | Type::List(_) | Type::Map(_) => None,
    }
}

fn expected(shape: &Type) -> &'static str {
    match shape {
        Type::String => "text",
        Type::Bool => "true or false",
        Type::Int => "a whole number",
        Type::IntOrString => "a number or text",
        Type::Duration => "a duration",
        Type::Quantity => "a quantity",
        Type::Number => "a number",
        Type::List(_) => "a list",
        Type::Any | Type::Object | Type::Map(_) => "a map",
    }
}

fn example(shape: &Type) -> &'static str {
    match shape {
        Type::String | Type::IntOrString => "write one value; quote it, or use a `|` block for several lines",
        Type::Bool => "write true or false",
        Type::Int => "write digits only, such as 3",
        Type::Duration => "write numbers with units (ms, s, m, h), such as 90s or 1h30m",
        Type::Quantity => "write an amount such as 250m, 2 or 512Mi",
        Type::Number => "write a number such as 20 or 0.5",
        Type::List(_) => "start each item with `- `",
        Type::Any | Type::Object | Type::Map(_) => "write `key: value` lines below it, or `{}` for none",
    }
}

fn describe(value: &Value) -> String {
    match value {
        Value::Null => "empty".into(),
        Value::Plain(text) | Value::Text(text) if text.len() > 60 => "a long text".into(),
        Value::Plain(text) | Value::Text(text) => format!("{text:?}"),
        Value::Bool(value) => value.to_string(),
        Value::Int(value) => value.to_string(),
        Value::List(_) => "a list".into(),
        Value::Map(_) => "a map".into(),
    }
}
