//! JSON values to YAML that readers of both YAML 1.1 and 1.2 take back unchanged.

use serde_json::{Number, Value};

use super::boolean;

/// Readers look no further than 1,024 characters for a key's colon.
const MAX_SIMPLE_KEY: usize = 1000;

/// One document in block style, with keys in the value's order and without `---`.
pub fn to_yaml(value: &Value) -> String {
    let mut out = String::new();
    match value {
        Value::String(text) => out = format!("{}\n", one_line(text)),
        _ => write(&mut out, value, 0),
    }
    out
}

/// Writes `value` from the current column, which is `indent` for a collection, and ends the line.
fn write(out: &mut String, value: &Value, indent: usize) {
    let margin = " ".repeat(indent);
    match value {
        Value::Array(items) if !items.is_empty() => {
            for (index, item) in items.iter().enumerate() {
                out.extend([if index == 0 { "" } else { &margin }, "- "]);
                write(out, item, indent + 2);
            }
        }
        Value::Object(entries) if !entries.is_empty() => {
            for (index, (key, value)) in entries.iter().enumerate() {
                out.push_str(if index == 0 { "" } else { &margin });
                write_entry(out, key, value, &margin);
            }
        }
        Value::String(text) if fits_block(text) => {
            out.push_str(if text.ends_with('\n') { "|\n" } else { "|-\n" });
            for line in text.lines() {
                out.extend([if line.is_empty() { "" } else { &margin }, line, "\n"]);
            }
        }
        Value::String(text) => out.extend([&one_line(text), "\n"]),
        Value::Number(value) => out.extend([&number(value), "\n"]),
        _ => out.extend([&value.to_string(), "\n"]),
    }
}

fn write_entry(out: &mut String, key: &str, value: &Value, margin: &str) {
    let key = one_line(key);
    if key.len() > MAX_SIMPLE_KEY {
        out.extend(["? ", &key, "\n", margin]);
    } else {
        out.push_str(&key);
    }
    let (lead, deeper) = match value {
        Value::Array(items) if !items.is_empty() => ([":\n", margin, ""], 0),
        Value::Object(entries) if !entries.is_empty() => ([":\n", margin, "  "], 2),
        _ => ([": ", "", ""], 2),
    };
    out.extend(lead);
    write(out, value, margin.len() + deeper);
}

/// YAML 1.1 takes an exponent for a number only after a point and with a sign.
fn number(value: &Number) -> String {
    let text = value.to_string();
    let Some((mantissa, exponent)) = text.split_once('e') else { return text };
    let point = if mantissa.contains('.') { "" } else { ".0" };
    let sign = if exponent.starts_with(['+', '-']) { "" } else { "+" };
    format!("{mantissa}{point}e{sign}{exponent}")
}

fn needs_escape(character: char) -> bool {
    character.is_control() || matches!(character, '\u{2028}' | '\u{2029}' | '\u{feff}' | '\u{fffe}' | '\u{ffff}')
}

/// Whether a block holds `text` exactly, even after an editor has stripped blanks from line ends.
fn fits_block(text: &str) -> bool {
    text.contains('\n')
        && !text.starts_with(char::is_whitespace)
        && !text.ends_with("\n\n")
        && text.split('\n').all(|line| !line.ends_with(' ') && !line.contains(needs_escape))
}

fn fits_plain(text: &str) -> bool {
    let could_be_number_or_date = |c: char| c.is_ascii_hexdigit() || "xXoO_+-.:tTzZ ".contains(c);
    let starts_well = match text.chars().next() {
        Some('0'..='9') => !text.chars().all(could_be_number_or_date),
        Some(first) => first.is_ascii_alphabetic() || first == '/',
        None => false,
    };
    let lower = text.to_ascii_lowercase();
    starts_well
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@+=, ".contains(c))
        && !text.contains(": ")
        && !text.ends_with([':', ' '])
        && lower != "null"
        && boolean(&lower).is_none()
}

fn one_line(text: &str) -> String {
    if fits_plain(text) {
        return text.to_owned();
    }
    let mut quoted = String::from('"');
    for character in text.chars() {
        match character {
            '"' | '\\' => quoted.extend(['\\', character]),
            '\n' => quoted.push_str("\\n"),
            '\t' => quoted.push_str("\\t"),
            _ if needs_escape(character) => quoted.push_str(&format!("\\u{:04X}", u32::from(character))),
            _ => quoted.push(character),
        }
    }
    quoted + "\""
}
