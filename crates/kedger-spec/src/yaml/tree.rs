//! A document as a tree that remembers where everything was written.

use std::sync::Arc;

use crate::{Place, Source};

/// A [`Place`] without its source.
#[derive(Debug, Clone, Copy)]
pub(crate) struct Position {
    pub start: usize,
    pub end: usize,
    pub line: usize,
    pub column: usize,
}

impl Position {
    pub fn within(self, source: &Arc<Source>) -> Place {
        Place { source: Arc::clone(source), span: self.start..self.end, line: self.line, column: self.column }
    }
}

#[derive(Debug, Clone)]
pub(crate) struct Node {
    pub position: Position,
    pub value: Value,
}

#[derive(Debug, Clone)]
pub(crate) enum Value {
    Null,
    /// An unquoted scalar as it was written. Its field's type decides what it means.
    Plain(String),
    Text(String),
    Bool(bool),
    Int(i64),
    List(Vec<Node>),
    /// Keys are unique.
    Map(Vec<Entry>),
}

#[derive(Debug, Clone)]
pub(crate) struct Entry {
    pub key: String,
    pub position: Position,
    pub node: Node,
}

impl Node {
    pub fn entry(&self, key: &str) -> Option<&Entry> {
        self.entries().iter().find(|entry| entry.key == key)
    }

    pub fn entries(&self) -> &[Entry] {
        if let Value::Map(entries) = &self.value { entries } else { &[] }
    }

    pub fn text(&self) -> Option<&str> {
        if let Value::Plain(text) | Value::Text(text) = &self.value { Some(text) } else { None }
    }

    pub fn to_json(&self) -> serde_json::Value {
        match &self.value {
            Value::Null => serde_json::Value::Null,
            Value::Plain(text) => match (boolean(text), text.parse::<serde_json::Number>()) {
                (Some(value), _) => value.into(),
                (_, Ok(number)) => number.into(),
                _ => text.as_str().into(),
            },
            Value::Text(text) => text.as_str().into(),
            Value::Bool(value) => (*value).into(),
            Value::Int(value) => (*value).into(),
            Value::List(items) => items.iter().map(Self::to_json).collect(),
            Value::Map(entries) => entries.iter().map(|entry| (entry.key.clone(), entry.node.to_json())).collect(),
        }
    }
}

/// A boolean in YAML 1.1, which is what kOps and kubectl read.
pub(crate) fn boolean(text: &str) -> Option<bool> {
    match text {
        "y" | "Y" | "yes" | "Yes" | "YES" | "true" | "True" | "TRUE" | "on" | "On" | "ON" => Some(true),
        "n" | "N" | "no" | "No" | "NO" | "false" | "False" | "FALSE" | "off" | "Off" | "OFF" => Some(false),
        _ => None,
    }
}

/// An integer in YAML 1.1, where a leading zero means octal.
pub(crate) fn integer(text: &str) -> Option<i64> {
    let (sign, digits) = match text.strip_prefix('-') {
        Some(digits) => (-1, digits),
        None => (1, text.strip_prefix('+').unwrap_or(text)),
    };
    if !digits.starts_with(|c: char| c.is_ascii_digit()) || digits.contains(['+', '-']) {
        return None;
    }
    let digits = digits.replace('_', "");
    let (digits, radix) = [("0x", 16), ("0o", 8), ("0b", 2), ("0", 8)]
        .into_iter()
        .find_map(|(prefix, radix)| Some((digits.strip_prefix(prefix).filter(|rest| !rest.is_empty())?, radix)))
        .unwrap_or((&digits, 10));
    Some(sign * i64::from_str_radix(digits, radix).ok()?)
}
