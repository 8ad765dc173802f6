//! An input, cut into documents that are parsed one by one, so that a fault in one hides no other.

use std::ops::Range;
use std::sync::Arc;

use serde::de::IgnoredAny;

use super::decode::decode;
use super::parse::{Parsed, Stream};
use super::{Node, Value};
use crate::{Diagnostics, Input, Source};

/// One document that is not empty.
pub(crate) struct Document {
    pub source: Arc<Source>,
    /// Gives `root` again when it is read alone.
    pub text: String,
    pub root: Node,
}

pub(crate) fn documents(input: &Input, found: &mut Diagnostics) -> Vec<Document> {
    let source = match decode(input) {
        Ok(source) => source,
        Err(fault) => {
            found.push(*fault);
            return Vec::new();
        }
    };
    let mut stream = Stream::new(&source);
    let mut documents = Vec::new();
    // Comments above a `---` stay with the document below it.
    let mut comments = String::new();
    for range in cut(&source.text).into_iter().flat_map(|range| cut_json(&source.text, range)) {
        let written = source.text.get(range.clone()).unwrap_or_default();
        if written.lines().all(|line| line.starts_with('%') || is_comment(line) || line.trim().is_empty()) {
            comments.extend(written.split_inclusive('\n').filter(|line| is_comment(line)));
            continue;
        }
        match stream.parse(range, found) {
            Some(Parsed { root, keeps_blank_lines }) if !matches!(root.value, Value::Null) => {
                let body = written.trim_start_matches('\n');
                let body = if keeps_blank_lines {
                    body.strip_suffix('\n').unwrap_or(body)
                } else {
                    body.trim_end_matches('\n')
                };
                let text = format!("{}{body}\n", std::mem::take(&mut comments));
                documents.push(Document { source: Arc::clone(&source), text, root });
            }
            _ if stream.is_exhausted() => break,
            _ => {}
        }
    }
    documents
}

fn is_comment(line: &str) -> bool {
    line.trim_start().starts_with('#')
}

/// YAML allows `---` and `...` at the start of a line nowhere but between documents, not even in a string.
fn cut(text: &str) -> Vec<Range<usize>> {
    let mut ranges = Vec::new();
    let (mut start, mut offset) = (0, 0);
    for line in text.split_inclusive('\n') {
        let rest = line.strip_prefix("---").or_else(|| line.strip_prefix("..."));
        if let Some(rest) = rest.filter(|rest| rest.starts_with([' ', '\t', '\n'])) {
            ranges.push(start..offset);
            start = offset + line.len() - rest.trim_start_matches([' ', '\t']).len();
        }
        offset += line.len();
    }
    ranges.push(start..text.len());
    ranges
}

/// Cuts JSON values that follow each other, as `jq` prints them. Anything else stays whole.
fn cut_json(text: &str, range: Range<usize>) -> Vec<Range<usize>> {
    let part = text.get(range.clone()).unwrap_or_default();
    if !part.trim_start().starts_with('{') {
        return vec![range];
    }
    let mut values = serde_json::Deserializer::from_str(part).into_iter::<IgnoredAny>();
    let mut ranges = Vec::new();
    let mut start = range.start;
    while let Some(value) = values.next() {
        if value.is_err() {
            return vec![range];
        }
        let end = range.start + values.byte_offset();
        ranges.push(start..end);
        start = end;
    }
    ranges
}
