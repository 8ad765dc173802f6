//! The address of a field, as users type it.

use std::convert::Infallible;
use std::fmt;
use std::str::FromStr;

use super::fault;
use crate::table::{self, Field, Type};
use crate::typing::did_you_mean;
use crate::{Diagnostics, Kind};

/// Such as `spec.subnets[0].zone`, `spec.etcdClusters[*].version` or `spec.nodeLabels.example.com/team`,
/// where a map's key is all the rest. Field names are matched ignoring case.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Path {
    dotted: String,
    /// Appended parts, which are taken literally.
    tail: Vec<Part>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
enum Part {
    Key(String),
    Index(usize),
}

/// One move from a value to a part of it.
#[derive(Debug, Clone)]
pub(super) enum Step {
    /// With its field, unless it is a map's key.
    Key(String, Option<&'static Field>),
    Index(usize),
    Every,
}

/// A path that the field table has.
pub(super) struct Resolved {
    pub steps: Vec<Step>,
    pub shape: &'static Type,
    /// The fields of the section that it ends in.
    fields: &'static [Field],
}

impl FromStr for Path {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        Ok(text.into())
    }
}

impl From<&str> for Path {
    fn from(text: &str) -> Self {
        Self { dotted: text.to_owned(), tail: Vec::new() }
    }
}

impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.dotted)?;
        self.tail.iter().try_for_each(|part| match part {
            Part::Key(key) => write!(f, ".{key}"),
            Part::Index(index) => write!(f, "[{index}]"),
        })
    }
}

impl Path {
    /// Appends a field's name or a map's key, dots and all.
    #[must_use]
    pub fn key(mut self, key: &str) -> Self {
        self.tail.push(Part::Key(key.to_owned()));
        self
    }

    /// Appends a position in a list.
    #[must_use]
    pub fn index(mut self, index: usize) -> Self {
        self.tail.push(Part::Index(index));
        self
    }

    pub(super) fn resolve(&self, kind: &Kind) -> Result<Resolved, Diagnostics> {
        let mut at =
            Resolved { steps: Vec::new(), shape: &Type::Object, fields: table::fields(kind).unwrap_or_default() };
        let refused =
            |(reason, help): (String, String)| fault(format!("{self} is not a field of a {kind}: {reason}"), &help);
        let mut rest = self.dotted.as_str();
        while !rest.is_empty() || at.steps.is_empty() {
            rest = match rest.strip_prefix('[').and_then(|rest| rest.split_once(']')) {
                Some(("*", rest)) => at.item(Step::Every).map(|()| rest),
                Some((key, rest)) if matches!(at.shape, Type::Map(_)) => at.key(key).map(|()| rest),
                Some((index, rest)) => match index.parse() {
                    Ok(index) => at.item(Step::Index(index)).map(|()| rest),
                    Err(_) => {
                        Err((format!("{index:?} is no position in a list"), "write [0], or [*] for all".to_owned()))
                    }
                },
                None => {
                    let name = rest.strip_prefix('.').unwrap_or(rest);
                    let end = name.find(['.', '[']).filter(|_| !matches!(at.shape, Type::Map(_)));
                    let (name, rest) = name.split_at(end.unwrap_or(name.len()));
                    at.key(name).map(|()| rest)
                }
            }
            .map_err(refused)?;
        }
        for part in &self.tail {
            match part {
                Part::Key(key) => at.key(key),
                Part::Index(index) => at.item(Step::Index(*index)),
            }
            .map_err(refused)?;
        }
        Ok(at)
    }
}

/// Each fails with a reason and a remedy.
impl Resolved {
    fn key(&mut self, name: &str) -> Result<(), (String, String)> {
        match self.shape {
            Type::Map(shape) if !name.is_empty() => {
                self.steps.push(Step::Key(name.to_owned(), None));
                self.shape = shape;
            }
            Type::Object => {
                let Some(field) = self.fields.iter().find(|field| field.name.eq_ignore_ascii_case(name)) else {
                    let help = did_you_mean(name, self.fields.iter().map(|field| field.name));
                    return Err((
                        format!("{name:?} is not known"),
                        help.unwrap_or("`kedger explain` lists the fields".to_owned()),
                    ));
                };
                self.steps.push(Step::Key(field.name.to_owned(), Some(field)));
                (self.shape, self.fields) = (&field.shape, &field.children);
            }
            Type::List(_) => {
                return Err((format!("{name:?} follows a list"), "write [0] or [*] after the list".to_owned()));
            }
            _ => {
                return Err((format!("there is nothing called {name:?} in that value"), "shorten the path".to_owned()));
            }
        }
        Ok(())
    }

    fn item(&mut self, step: Step) -> Result<(), (String, String)> {
        let Type::List(shape) = self.shape else {
            return Err(("what stands before the brackets is no list".to_owned(), "remove them".to_owned()));
        };
        self.steps.push(step);
        self.shape = shape;
        Ok(())
    }
}
