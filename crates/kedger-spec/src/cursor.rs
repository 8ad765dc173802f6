//! A field of an object, set or not, that knows its path and where to point a diagnostic.

use crate::yaml::{Entry, Node, Position, Value};
use crate::{Diagnostic, Kind, Object, Severity};

#[derive(Clone)]
pub(crate) struct Cursor<'a> {
    pub object: &'a Object,
    pub path: String,
    /// Absent for a field that is missing or null.
    node: Option<&'a Node>,
    /// The field's key, or that of its nearest parent in the document.
    key: Position,
}

impl<'a> Cursor<'a> {
    pub fn root(object: &'a Object, node: &'a Node) -> Self {
        let key = node.entries().first().map_or(node.position, |entry| entry.position);
        Self { object, path: String::new(), node: Some(node), key }
    }

    fn child(&self, key: &str, entry: Option<&'a Entry>) -> Self {
        Self {
            object: self.object,
            path: if self.path.is_empty() { key.to_owned() } else { [&self.path, ".", key].concat() },
            node: entry.map(|entry| &entry.node).filter(|node| !matches!(node.value, Value::Null)),
            key: entry.map_or(self.key, |entry| entry.position),
        }
    }

    pub fn get(&self, key: &str) -> Self {
        self.child(key, self.node.and_then(|node| node.entry(key)))
    }

    /// The field `key`, if it is set.
    pub fn find(&self, key: &str) -> Option<Self> {
        Some(self.child(key, Some(self.node?.entry(key)?))).filter(Self::is_set)
    }

    /// An empty string is not set, as in kOps.
    pub fn is_set(&self) -> bool {
        self.node.is_some_and(|node| node.text() != Some(""))
    }

    pub fn text(&self) -> Option<&'a str> {
        self.node?.text().filter(|text| !text.is_empty())
    }

    pub fn bool(&self) -> Option<bool> {
        if let Value::Bool(value) = self.node?.value { Some(value) } else { None }
    }

    pub fn int(&self) -> Option<i64> {
        if let Value::Int(value) = self.node?.value { Some(value) } else { None }
    }

    /// Any scalar, as text.
    pub fn scalar(&self) -> Option<String> {
        match &self.node?.value {
            Value::Plain(text) | Value::Text(text) => Some(text.clone()),
            Value::Bool(value) => Some(value.to_string()),
            Value::Int(value) => Some(value.to_string()),
            _ => None,
        }
    }

    pub fn items(&self) -> Vec<Self> {
        let Some(Node { value: Value::List(items), .. }) = self.node else { return Vec::new() };
        let item = |(index, node): (usize, &'a Node)| Self {
            object: self.object,
            path: format!("{}[{index}]", self.path),
            node: Some(node),
            key: node.entries().first().map_or(node.position, |entry| entry.position),
        };
        items.iter().enumerate().map(item).collect()
    }

    pub fn entries(&self) -> Vec<(&'a str, Self)> {
        let entries = self.node.map(Node::entries).unwrap_or_default();
        entries.iter().map(|entry| (entry.key.as_str(), self.child(&entry.key, Some(entry)))).collect()
    }

    /// The field's path, with its group's name where it has one.
    pub fn subject(&self) -> String {
        match self.object.kind() {
            Kind::InstanceGroup => format!("{} of group {}", self.path, self.object.name()),
            _ => self.path.clone(),
        }
    }

    /// A diagnostic at the field's key, whose message is the field's name and then `predicate`.
    pub fn about_key(&self, severity: Severity, code: &'static str, predicate: impl AsRef<str>) -> Diagnostic {
        let message = format!("{} {}", self.subject(), predicate.as_ref());
        let place = Some(self.key.within(self.object.source()));
        Diagnostic { field: Some(self.path.clone()), ..Diagnostic::new(severity, code, message, place) }
    }

    /// The same at the field's value, if that is a scalar.
    pub fn about(&self, severity: Severity, code: &'static str, predicate: impl AsRef<str>) -> Diagnostic {
        let position = match self.node {
            None | Some(Node { value: Value::List(_) | Value::Map(_), .. }) => self.key,
            Some(node) => node.position,
        };
        Diagnostic { place: Some(position.within(self.object.source())), ..self.about_key(severity, code, predicate) }
    }

    pub fn error(&self, code: &'static str, predicate: impl AsRef<str>, help: impl Into<String>) -> Diagnostic {
        self.about(Severity::Error, code, predicate).with_help(help)
    }

    pub fn blocker(&self, code: &'static str, predicate: impl AsRef<str>, help: impl Into<String>) -> Diagnostic {
        self.about(Severity::Blocker, code, predicate).with_help(help)
    }

    /// The error for a field that is missing, or whose value is not `expected`.
    pub fn invalid(&self, expected: &str, help: impl Into<String>) -> Diagnostic {
        match self.scalar().filter(|value| !value.is_empty()) {
            Some(value) => self.error("invalid-value", format!("is {value:?}, which is not {expected}"), help),
            None => self.error("missing-field", "is missing", help),
        }
    }
}
