//! A JSON Schema of manifests, for editors.

use serde_json::{Map, Value, json};

use super::{KINDS, facts_in_line, status_name};
use crate::manifest::API_VERSION;
use crate::table::{self, Field, Status, Type};

/// Editors read YAML 1.2, in which these are text.
const OLD_BOOLEANS: &str = "^([yYnN]|[yY]es|YES|[nN]o|NO|[oO]n|ON|[oO]ff|OFF)$";

/// The schema, in draft 7, which editors know best. Objects of other kinds pass unchecked.
pub fn schema() -> Value {
    let (mut definitions, mut cases) = (Map::new(), Vec::new());
    let api_versions = json!({"enum": [API_VERSION, "kops/v1alpha2"]});
    for kind in &KINDS {
        definitions.insert(kind.to_string(), section(table::fields(kind).unwrap_or_default()));
        let properties = json!({"apiVersion": api_versions, "kind": {"const": kind.as_str()}});
        cases.push(json!({
            "if": {"required": ["apiVersion", "kind"], "properties": properties},
            "then": {"$ref": format!("#/definitions/{kind}")},
        }));
    }
    json!({
        "$schema": "http://json-schema.org/draft-07/schema#",
        "title": "kedger manifest",
        "type": ["object", "null"],
        "required": ["apiVersion", "kind"],
        "allOf": cases,
        "definitions": definitions,
    })
}

fn section(fields: &[Field]) -> Value {
    let properties: Map<String, Value> = fields.iter().map(|field| (field.name.to_owned(), property(field))).collect();
    json!({"type": ["object", "null"], "properties": properties, "additionalProperties": false})
}

fn property(field: &Field) -> Value {
    let mut schema = value(&field.shape, field);
    let facts = facts_in_line(field);
    schema["description"] = format!("{}{}{facts}", status_name(field), if facts.is_empty() { "" } else { "; " }).into();
    if matches!(field.status, Status::Obsolete(_)) {
        schema["deprecated"] = true.into();
    }
    schema
}

/// A null leaves any field unset, and an unquoted number or boolean in a text field is text.
fn value(shape: &Type, field: &Field) -> Value {
    match shape {
        Type::String if !field.choices.is_empty() => {
            let choices = field.choices.iter().map(|choice| json!(choice));
            json!({"enum": Vec::from_iter(choices.chain([json!(""), Value::Null]))})
        }
        Type::String | Type::IntOrString => json!({"type": ["string", "number", "boolean", "null"]}),
        Type::Duration | Type::Quantity | Type::Number => json!({"type": ["string", "number", "null"]}),
        Type::Bool => json!({"type": ["boolean", "string", "null"], "pattern": OLD_BOOLEANS}),
        Type::Int => json!({"type": ["integer", "null"]}),
        Type::Any => json!({}),
        Type::Object => section(&field.children),
        Type::List(item) => json!({"type": ["array", "null"], "items": value(item, field)}),
        Type::Map(item) => json!({"type": ["object", "null"], "additionalProperties": value(item, field)}),
    }
}
