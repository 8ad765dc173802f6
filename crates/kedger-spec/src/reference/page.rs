//! The reference page, docs/fields.md.

use std::collections::HashMap;

use super::{KINDS, facts, facts_in_line, status_name, stem, type_name};
use crate::table::{self, Field, Status};

const HEAD: &str = "# Fields

Every field of a [manifest](manifests.md), with its status. A row that ends in `.*` stands for a whole section, and
`kedger explain FIELD` lists what is in it.

This page is generated from the field table in `crates/kedger-spec/fields`. To rewrite it, run
`KEDGER_REWRITE=1 cargo test -p kedger-spec reference`.
";

/// A section with more fields than this is listed once, however many places have it.
const SMALL_SECTION: usize = 5;

/// The page, in Markdown.
pub fn page() -> String {
    let mut page = Page { text: HEAD.to_owned(), listed: HashMap::new() };
    for kind in &KINDS {
        page.text += &format!("\n## {kind}\n\n| field | type | status | notes |\n|---|---|---|---|\n");
        let sections = table::fields(kind).unwrap_or_default().iter().filter(|field| !field.children.is_empty());
        sections.for_each(|field| page.field(kind.as_str(), field.name, field));
    }
    page.text
}

struct Page {
    text: String,
    /// Where each large section was first listed, by its content.
    listed: HashMap<String, String>,
}

impl Page {
    fn field(&mut self, kind: &str, path: &str, field: &Field) {
        let (stem, notes) = (stem(path, field), facts_in_line(field));
        if field.children.is_empty() {
            return self.row(path, field, &notes);
        }
        if field.children.iter().all(|child| adds_nothing(child, field.status)) {
            return self.row(&format!("{stem}*"), field, &notes);
        }
        if field.children.len() > SMALL_SECTION {
            let content = format!("{:?}", field.children);
            if let Some(first) = self.listed.get(&content) {
                let notes = format!("as {first}");
                return self.row(&format!("{stem}*"), field, &notes);
            }
            self.listed.insert(content, format!("`{path}` of {kind}"));
        }
        if !notes.is_empty() {
            self.row(path, field, &notes);
        }
        field.children.iter().for_each(|child| self.field(kind, &format!("{stem}{}", child.name), child));
    }

    fn row(&mut self, path: &str, field: &Field, notes: &str) {
        let (shape, notes) = (type_name(&field.shape), notes.replace('|', "\\|"));
        self.text += &format!("| `{path}` | {shape} | {} | {notes} |\n", status_name(field));
    }
}

/// Whether a field and all below it have its section's status, with no flag, default or reason of their own.
fn adds_nothing(field: &Field, status: Status) -> bool {
    let has_effect = matches!(status, Status::Honoured | Status::AwsOnly);
    field.status == status
        && (!has_effect || facts(field).iter().all(|(label, _)| *label == "one of"))
        && field.children.iter().all(|child| adds_nothing(child, status))
}
