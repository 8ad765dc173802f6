//! The parser's events to a tree, with aliases and merge keys expanded within limits.

use std::collections::{HashMap, HashSet};
use std::ops::Range;
use std::sync::Arc;

use saphyr_parser::{Event, Marker, Parser, ScalarStyle, Span, StrInput, Tag};

use super::{Entry, Node, Position, Value, json};
use crate::{Diagnostic, Diagnostics, Severity, Source};

/// The deepest field of a manifest is at level 13.
const MAX_DEPTH: usize = 64;
/// For one input, counting each copy that an anchor or alias makes. A group has about 30.
const MAX_VALUES: usize = 1_000_000;
/// For one input, counted in the same way.
const MAX_TEXT_MIB: usize = 64;

/// One input, whose documents are parsed in order and share its limits.
pub(super) struct Stream<'a> {
    source: &'a Arc<Source>,
    /// Where the last document began.
    origin: Position,
    spent: Weight,
}

pub(super) struct Parsed {
    pub root: Node,
    /// Whether blank lines at the end of the document may be part of a value.
    pub keeps_blank_lines: bool,
}

#[derive(Clone, Copy, Default)]
struct Weight {
    values: usize,
    bytes: usize,
    depth: usize,
}

impl Weight {
    fn of(node: &Node) -> Self {
        let mut weight = Self { values: 1, bytes: node.text().map_or(0, str::len), depth: 0 };
        let items = if let Value::List(items) = &node.value { &items[..] } else { &[] };
        let entries = node.entries().iter().map(|entry| (entry.key.len(), &entry.node));
        for (key_bytes, child) in items.iter().map(|item| (0, item)).chain(entries) {
            let child = Self::of(child);
            weight.values += child.values;
            weight.bytes += key_bytes + child.bytes;
            weight.depth = weight.depth.max(child.depth + 1);
        }
        weight
    }

    fn is_too_much(self) -> bool {
        self.values > MAX_VALUES || self.bytes > MAX_TEXT_MIB << 20
    }
}

impl<'a> Stream<'a> {
    pub fn new(source: &'a Arc<Source>) -> Self {
        Self { source, origin: Position { start: 0, end: 0, line: 1, column: 1 }, spent: Weight::default() }
    }

    pub fn is_exhausted(&self) -> bool {
        self.spent.is_too_much()
    }

    pub fn parse(&mut self, range: Range<usize>, found: &mut Diagnostics) -> Option<Parsed> {
        for character in self.source.text.get(self.origin.start..range.start)?.chars() {
            let Position { line, column, .. } = &mut self.origin;
            (*line, *column) = if character == '\n' { (*line + 1, 1) } else { (*line, *column + 1) };
        }
        self.origin.start = range.start;
        let text = self.source.text.get(range)?;
        let masked = json::mask_surrogates(text);
        let mut builder = Builder {
            parser: Parser::new_from_str(masked.as_deref().unwrap_or(text)),
            masked: masked.is_some(),
            locator: Locator::new(text, self.origin),
            source: self.source,
            spent: &mut self.spent,
            anchors: HashMap::new(),
            keeps_blank_lines: false,
            found,
        };
        Some(Parsed { root: builder.document()?, keeps_blank_lines: builder.keeps_blank_lines })
    }
}

/// Turns the parser's lines and characters within a document into bytes within the input.
struct Locator {
    origin: Position,
    /// The byte offset of each character, then of the end.
    offsets: Vec<usize>,
    /// The index in `offsets` of each line's first character.
    lines: Vec<usize>,
}

impl Locator {
    fn new(text: &str, origin: Position) -> Self {
        let offsets = text.char_indices().map(|(offset, _)| offset).chain([text.len()]).collect();
        let breaks = text.chars().enumerate().filter(|(_, c)| *c == '\n').map(|(index, _)| index + 1);
        Self { origin, offsets, lines: [0].into_iter().chain(breaks).collect() }
    }

    fn offset(&self, marker: Marker) -> usize {
        let line = self.lines.get(marker.line().saturating_sub(1));
        let offset = line.and_then(|line| self.offsets.get(line + marker.col())).or(self.offsets.last());
        self.origin.start + offset.copied().unwrap_or_default()
    }

    fn position(&self, span: Span) -> Position {
        let start = self.offset(span.start);
        Position {
            start,
            end: self.offset(span.end).max(start),
            line: self.origin.line + span.start.line().saturating_sub(1),
            column: span.start.col() + if span.start.line() <= 1 { self.origin.column } else { 1 },
        }
    }
}

/// Its methods give `None` after reporting a fault that ends the document.
struct Builder<'a> {
    parser: Parser<'a, StrInput<'a>>,
    /// Whether the parser sees masked JSON, whose strings must be read again from the source.
    masked: bool,
    locator: Locator,
    source: &'a Arc<Source>,
    spent: &'a mut Weight,
    anchors: HashMap<usize, (Node, Weight)>,
    keeps_blank_lines: bool,
    found: &'a mut Diagnostics,
}

impl<'a> Builder<'a> {
    fn report(&mut self, code: &'static str, position: Position, message: String, help: &str) {
        let place = position.within(self.source);
        self.found.push(Diagnostic::new(Severity::Error, code, message, Some(place)).with_help(help));
    }

    fn stop<T>(&mut self, code: &'static str, position: Position, message: String, help: &str) -> Option<T> {
        self.report(code, position, message, help);
        None
    }

    fn next(&mut self) -> Option<(Event<'a>, Position)> {
        match self.parser.next_event()? {
            Ok((event, span)) => Some((event, self.locator.position(span))),
            Err(error) => {
                let position = self.locator.position(Span::empty(*error.marker()));
                let help = super::advice::for_syntax(&self.source.text, position.start);
                self.stop("syntax", position, format!("this is not valid YAML: {}", error.info()), help)
            }
        }
    }

    fn document(&mut self) -> Option<Node> {
        let mut root = None;
        loop {
            match self.next()? {
                (Event::StreamStart | Event::DocumentStart(_) | Event::DocumentEnd, _) => {}
                (Event::StreamEnd, _) => return root,
                (event, position) if root.is_none() => root = Some(self.node(event, position, 0)?),
                (_, position) => {
                    let message = "a second document starts here without a separator".into();
                    return self.stop("syntax", position, message, "put a line of `---` between documents");
                }
            }
        }
    }

    fn spend(&mut self, weight: Weight, position: Position, depth: usize) -> Option<()> {
        self.spent.values += weight.values;
        self.spent.bytes += weight.bytes;
        if depth + weight.depth > MAX_DEPTH {
            let message = format!("nesting is deeper than the limit of {MAX_DEPTH} levels");
            return self.stop("limit", position, message, "no field is that deep: check the brackets and indentation");
        }
        if self.spent.is_too_much() {
            let message = format!("the input expands past the limit of {MAX_VALUES} values or {MAX_TEXT_MIB} MiB");
            return self.stop("limit", position, message, "use fewer aliases, or split the file into several");
        }
        Some(())
    }

    fn node(&mut self, event: Event<'a>, mut position: Position, depth: usize) -> Option<Node> {
        let bytes = if let Event::Scalar(text, ..) = &event { text.len() } else { 0 };
        self.spend(Weight { values: 1, bytes, depth: 0 }, position, depth)?;
        let (value, anchor) = match event {
            Event::Alias(anchor) => return self.alias(anchor, position, depth),
            Event::Scalar(_, ScalarStyle::DoubleQuoted, anchor, _) if self.masked => {
                (Value::Text(json::leading_string(self.source.text.get(position.start..)?)?), anchor)
            }
            Event::Scalar(text, style, anchor, tag) => {
                self.check_tag(tag.as_deref(), position);
                let block = matches!(style, ScalarStyle::Literal | ScalarStyle::Folded);
                self.keeps_blank_lines = block && (text.ends_with("\n\n") || text == "\n");
                (scalar(text.into_owned(), style, tag.as_deref()), anchor)
            }
            Event::SequenceStart(anchor, tag) => {
                self.check_tag(tag.as_deref(), position);
                (self.list(&mut position, depth + 1)?, anchor)
            }
            Event::MappingStart(anchor, tag) => {
                self.check_tag(tag.as_deref(), position);
                (self.map(&mut position, depth + 1)?, anchor)
            }
            _ => return self.stop("syntax", position, "this is not valid YAML: a value is missing".into(), ""),
        };
        let node = Node { position, value };
        if anchor != 0 {
            let weight = Weight::of(&node);
            self.spend(weight, position, depth)?;
            self.anchors.insert(anchor, (node.clone(), weight));
        }
        Some(node)
    }

    fn alias(&mut self, anchor: usize, position: Position, depth: usize) -> Option<Node> {
        let Some(&(_, weight)) = self.anchors.get(&anchor) else {
            let message = "this alias is inside the value that it names".into();
            return self.stop("syntax", position, message, "a value cannot contain itself");
        };
        self.spend(weight, position, depth)?;
        Some(Node { position, value: self.anchors.get(&anchor)?.0.value.clone() })
    }

    fn check_tag(&mut self, tag: Option<&Tag>, position: Position) {
        let known = ["str", "int", "float", "bool", "null", "map", "seq", "merge", "timestamp"];
        if let Some(tag) = tag.filter(|tag| !(tag.is_yaml_core_schema() && known.contains(&tag.suffix.as_str()))) {
            let help = "write the value itself, and quote it if it starts with `!`";
            self.report("syntax", position, format!("the YAML tag `{}` is not understood", tag.suffix), help);
        }
    }

    fn list(&mut self, whole: &mut Position, depth: usize) -> Option<Value> {
        let mut items = Vec::new();
        loop {
            let (event, position) = self.next()?;
            if event == Event::SequenceEnd {
                whole.end = position.end.max(whole.start);
                return Some(Value::List(items));
            }
            items.push(self.node(event, position, depth)?);
        }
    }

    fn map(&mut self, whole: &mut Position, depth: usize) -> Option<Value> {
        let mut entries = Vec::new();
        let mut merged = Vec::new();
        let mut lines = HashMap::new();
        loop {
            let (event, position) = self.next()?;
            if event == Event::MappingEnd {
                whole.end = position.end.max(whole.start);
                break;
            }
            let key = self.node(event, position, depth)?;
            let (event, value_position) = self.next()?;
            let node = self.node(event, value_position, depth)?;
            match key.value {
                Value::Plain(key) if key == "<<" => self.merge(node, &mut merged),
                Value::Plain(key) | Value::Text(key) => match lines.get(&key) {
                    Some(line) => {
                        let help = format!("it is also on line {line}: keep one of the two");
                        self.report("duplicate-key", position, format!("the key {key:?} is given twice"), &help);
                    }
                    None => {
                        lines.insert(key.clone(), position.line);
                        entries.push(Entry { key, position, node });
                    }
                },
                _ => {
                    let help = "quote the key, or fill in the template if this is one";
                    self.report("syntax", key.position, "a key must be text".into(), help);
                }
            }
        }
        // A map's own keys beat merged ones, and an earlier merge beats a later one.
        let mut taken: HashSet<String> = lines.into_keys().collect();
        entries.extend(merged.into_iter().filter(|entry| taken.insert(entry.key.clone())));
        Some(Value::Map(entries))
    }

    fn merge(&mut self, node: Node, merged: &mut Vec<Entry>) {
        match node.value {
            Value::Map(entries) => merged.extend(entries),
            Value::List(items) => items.into_iter().for_each(|item| self.merge(item, merged)),
            _ => self.report("syntax", node.position, "`<<` merges only maps".into(), "give it the alias of a map"),
        }
    }
}

fn scalar(text: String, style: ScalarStyle, tag: Option<&Tag>) -> Value {
    let plain = tag.map_or(style == ScalarStyle::Plain, |tag| tag.suffix != "str");
    match text.as_str() {
        _ if !plain => Value::Text(text),
        "" | "~" | "null" | "Null" | "NULL" => Value::Null,
        _ => Value::Plain(text),
    }
}
