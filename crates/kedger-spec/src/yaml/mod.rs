//! YAML, in and out. Nothing here knows what a manifest is.

mod advice;
mod decode;
mod documents;
mod emit;
mod json;
mod parse;
mod tree;

pub(crate) use documents::{Document, documents};
pub use emit::to_yaml;
pub(crate) use tree::{Entry, Node, Position, Value, boolean, integer};
