//! Changes an object's fields, and keeps the rest of its text as the user wrote it.

mod flags;
mod path;
mod splice;

use serde_json::{Value, json};

pub use flags::apply_flags;
pub use path::Path;

use crate::table::Field;
use crate::{Diagnostic, Diagnostics, Input, Object, Severity, UnknownFields, read, to_yaml};
use path::Step;

/// One change.
#[derive(Debug, Clone, PartialEq)]
pub enum Edit {
    Set(Path, Value),
    /// Also removes the sections that it leaves empty, unless they select something by being there.
    Unset(Path),
}

/// The object after the edits, read again, so that it is typed and checked.
///
/// Comments and layout stay. Where anchors or flow style are in the way, the object is written anew
/// with its comment lines on top.
pub fn apply(object: &Object, edits: &[Edit]) -> Result<Object, Diagnostics> {
    let mut document = object.to_json();
    for edit in edits {
        match edit {
            Edit::Set(path, value) => change(&mut document, &path.resolve(object.kind())?.steps, &|_| value.clone()),
            Edit::Unset(path) => unset(&mut document, &path.resolve(object.kind())?.steps),
        }
        .map_err(|reason| fault(reason, "list items are numbered from 0"))?;
    }
    rewrite(object, &document)
}

fn rewrite(object: &Object, document: &Value) -> Result<Object, Diagnostics> {
    let comments = object.text().lines().filter(|line| line.starts_with('#')).map(|line| format!("{line}\n"));
    let anew = reread(object, comments.collect::<String>() + &to_yaml(document))?;
    // Splicing guesses from the layout, so its result counts only if it means the same.
    let spliced = reread(object, object.text().to_owned())
        .ok()
        .and_then(|alone| splice::splice(&alone, document))
        .and_then(|text| reread(object, text).ok());
    Ok(spliced.filter(|spliced| spliced.to_json() == anew.to_json()).unwrap_or(anew))
}

fn reread(object: &Object, text: String) -> Result<Object, Diagnostics> {
    let input = Input { name: object.source().name.clone(), bytes: text.into_bytes() };
    // Paths are checked against the table, so an unknown field here was accepted before.
    let mut reading = read(&[input], UnknownFields::Warn);
    match reading.objects.pop() {
        Some(object) if !reading.diagnostics.has_errors() => Ok(object),
        _ if reading.diagnostics.has_errors() => Err(reading.diagnostics),
        _ => Err(fault("the edit leaves nothing of the object".to_owned(), "delete the object instead")),
    }
}

fn fault(message: String, help: &str) -> Diagnostics {
    Diagnostic::new(Severity::Error, "invalid-edit", message, None).with_help(help).into()
}

/// Replaces the value at `steps` by what `new` makes of it, and makes the sections on the way.
fn change(value: &mut Value, steps: &[Step], new: &dyn Fn(&Value) -> Value) -> Result<(), String> {
    let Some((step, rest)) = steps.split_first() else {
        *value = new(value);
        return Ok(());
    };
    match (step, value) {
        (Step::Key(key, _), Value::Object(map)) => change(map.entry(key).or_insert(Value::Null), rest, new),
        (Step::Every, Value::Array(items)) => items.iter_mut().try_for_each(|item| change(item, rest, new)),
        (&Step::Index(index), Value::Array(items)) => {
            let length = items.len();
            if index == length {
                items.push(Value::Null);
            }
            change(items.get_mut(index).ok_or_else(|| format!("a list of {length} has no item {index}"))?, rest, new)
        }
        (_, other) => {
            *other = if matches!(step, Step::Key(..)) { json!({}) } else { json!([]) };
            change(other, steps, new)
        }
    }
}

fn unset(value: &mut Value, steps: &[Step]) -> Result<(), String> {
    let Some((step, rest)) = steps.split_first() else { return Ok(()) };
    match (step, value) {
        (Step::Key(key, field), Value::Object(map)) => {
            let Some(child) = map.get_mut(key) else { return Ok(()) };
            let was_empty = is_empty(child);
            unset(child, rest)?;
            let may_go = !field.is_some_and(|field: &Field| field.selects || field.name == "spec");
            if rest.is_empty() || (is_empty(child) && !was_empty && may_go) {
                map.shift_remove(key);
            }
        }
        (Step::Every, Value::Array(items)) if rest.is_empty() => items.clear(),
        (Step::Every, Value::Array(items)) => items.iter_mut().try_for_each(|item| unset(item, rest))?,
        (&Step::Index(index), Value::Array(items)) => {
            let length = items.len();
            unset(items.get_mut(index).ok_or_else(|| format!("a list of {length} has no item {index}"))?, rest)?;
            if rest.is_empty() {
                items.remove(index);
            }
        }
        _ => {}
    }
    Ok(())
}

fn is_empty(value: &Value) -> bool {
    value.as_object().is_some_and(|map| map.is_empty()) || value.as_array().is_some_and(Vec::is_empty)
}
