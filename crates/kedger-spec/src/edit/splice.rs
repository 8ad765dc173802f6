//! Turns a document's text into another document by touching only the lines that differ.
//!
//! It understands block style. Its caller checks the result, so a wrong guess costs only the layout.

use std::ops::Range;

use serde_json::{Map, Value as Json, json};

use crate::yaml::{Entry, Node, Value};
use crate::{Object, to_yaml};

type Splice = (Range<usize>, String);

/// `object` must be the only document of its source.
pub(super) fn splice(object: &Object, target: &Json) -> Option<String> {
    let text = &object.source().text;
    let mut splices = Text(text).node(object.tree(), target)?;
    splices.sort_by_key(|(range, _)| range.start);
    let (mut result, mut copied) = (String::new(), 0);
    for (range, replacement) in splices {
        result.extend([text.get(copied..range.start)?, &replacement]);
        copied = range.end;
    }
    Some(result + text.get(copied..)?)
}

/// Its methods give `None` for a value that must be written anew as a whole.
struct Text<'a>(&'a str);

impl Text<'_> {
    fn node(&self, node: &Node, target: &Json) -> Option<Vec<Splice>> {
        if node.to_json() == *target {
            return Some(Vec::new());
        }
        let span = node.position.start..node.position.end;
        if self.0.get(span.start..)?.starts_with(['{', '[', '*']) {
            return None;
        }
        match (&node.value, target) {
            (Value::Map(entries), Json::Object(map)) if !map.is_empty() => self.map(entries, map),
            (Value::List(items), Json::Array(wanted)) if items.len() == wanted.len() => {
                let each = items.iter().zip(wanted).map(|(item, wanted)| self.node(item, wanted));
                Some(each.collect::<Option<Vec<_>>>()?.concat())
            }
            (Value::Map(_) | Value::List(_) | Value::Null, _) | (_, Json::Object(_) | Json::Array(_)) => None,
            _ => {
                let written = self.0.get(span.start..span.end)?;
                let is_block = node.text().is_some_and(|text| text.contains('\n')) || written.contains('\n');
                // A quoted scalar's span can run on over its comment.
                let end = span.start
                    + written.find(" #").filter(|_| written.starts_with(['"', '\''])).unwrap_or(written.len());
                let end = span.start + self.0.get(span.start..end)?.trim_end().len();
                (!is_block).then(|| vec![(span.start..end, to_yaml(target).trim_end().to_owned())])
            }
        }
    }

    fn map(&self, entries: &[Entry], target: &Map<String, Json>) -> Option<Vec<Splice>> {
        let mut splices = Vec::new();
        for entry in entries {
            let (start, margin) = (entry.position.start, entry.position.column.saturating_sub(1));
            match target.get(&entry.key) {
                Some(wanted) => splices.extend(self.node(&entry.node, wanted).unwrap_or_else(|| {
                    vec![(start..self.end_of(entry), written(&entry.key, wanted, margin).trim_start().to_owned())]
                })),
                // The first key of a list's item shares its line with the dash.
                None if !self.0.get(start.checked_sub(margin)?..start)?.trim().is_empty() => return None,
                None => splices.push((start - margin..self.end_of(entry), String::new())),
            }
        }
        let last = entries.iter().max_by_key(|entry| entry.position.start)?;
        let (end, margin) = (self.end_of(last), last.position.column.saturating_sub(1));
        let added = target.iter().filter(|(key, _)| !entries.iter().any(|entry| entry.key == **key));
        splices.push((end..end, added.map(|(key, value)| written(key, value, margin)).collect()));
        Some(splices)
    }

    /// The end of an entry's last line. Comments and blank lines after it belong to what follows.
    fn end_of(&self, entry: &Entry) -> usize {
        let margin = entry.position.column.saturating_sub(1);
        let mut lines = self.0.get(entry.position.start..).unwrap_or_default().split_inclusive('\n');
        let mut offset = entry.position.start + lines.next().map_or(0, str::len);
        let mut end = offset;
        for line in lines {
            offset += line.len();
            let content = line.trim_start_matches(' ');
            let indent = line.len() - content.len();
            let is_own_item = indent == margin && (content.starts_with("- ") || content.starts_with("-\n"));
            if content.trim().is_empty() || (indent <= margin && content.starts_with('#')) {
                continue;
            }
            if indent <= margin && !is_own_item {
                break;
            }
            end = offset;
        }
        end
    }
}

fn written(key: &str, value: &Json, margin: usize) -> String {
    let indent = |line: &str| if line == "\n" { line.to_owned() } else { " ".repeat(margin) + line };
    to_yaml(&json!({ key: value })).split_inclusive('\n').map(indent).collect()
}
