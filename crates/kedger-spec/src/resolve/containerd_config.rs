//! `containerd.configAdditions` and `configOverride`: the user's own TOML.

use std::collections::BTreeMap;

use serde_json::Value;

use crate::cursor::Cursor;
use crate::{ConfigAddition, ConfigFormat, Diagnostics, Severity};

/// The additions of all layers, sorted by key. A later layer's value replaces an earlier one's.
pub(super) fn additions(layers: &[Cursor], has_mirrors: bool, found: &mut Diagnostics) -> Vec<ConfigAddition> {
    let mut refuse = |at: &Cursor, code, predicate: &str, help: &str| {
        found.push(at.about_key(Severity::Error, code, predicate).with_help(help));
    };
    let mut merged: BTreeMap<Vec<String>, (usize, Value, Cursor)> = BTreeMap::new();
    for (layer, section) in layers.iter().enumerate() {
        for (written, at) in section.get("configAdditions").entries() {
            let Some(key) = split_key(written) else {
                let help =
                    r#"join names with dots, and quote those that hold one: plugins."io.containerd.grpc.v1.cri".x"#;
                refuse(&at, "invalid-value", "is not a dotted key", help);
                continue;
            };
            let value = match (at.int(), at.scalar()) {
                (Some(number), _) => Value::from(number),
                (_, Some(text)) => text.parse().map_or(Value::String(text), Value::Bool),
                _ => continue,
            };
            if key == ["version"] && value.as_u64().is_none_or(|version| version < 2) {
                refuse(
                    &at,
                    "invalid-value",
                    "is not a format that kedger writes",
                    "write the number 2, or a later one",
                );
            }
            if merged.insert(key, (layer, value, at.clone())).is_some_and(|(earlier, ..)| earlier == layer) {
                refuse(&at, "duplicate-name", "is another spelling of a key above it", "keep one of the two");
            }
        }
    }
    let named = merged.get(&["version".to_owned()][..]).and_then(|(_, value, _)| value.as_u64()).map(ConfigFormat);
    let all: Vec<_> = merged.into_iter().map(|(key, (_, value, at))| (ConfigAddition { key, value }, at)).collect();
    let format = named.or(all.iter().filter_map(|(addition, _)| addition.format()).max());
    for (addition, at) in &all {
        let key = &addition.key;
        if all.iter().any(|(other, _)| other.key.len() < key.len() && key.starts_with(&other.key)) {
            refuse(at, "conflict", "is inside a key that is itself given a value", "keep one of the two");
        }
        if addition.format().zip(format).is_some_and(|(own, all)| own.needs_containerd_2() != all.needs_containerd_2())
        {
            let help =
                "use either io.containerd.grpc.v1.cri (version 2) or io.containerd.cri.v1.* (version 3) throughout";
            refuse(at, "conflict", "is for another version of containerd's configuration than the rest", help);
        }
        if has_mirrors && key.get(2..4).is_some_and(|parts| parts == ["registry", "mirrors"]) {
            refuse(at, "conflict", "cannot be used with registryMirrors", "move it into registryMirrors");
        }
    }
    all.into_iter().map(|(addition, _)| addition).collect()
}

/// The parts of a dotted key. A part may be in either kind of quotes; otherwise it runs to the next dot.
fn split_key(text: &str) -> Option<Vec<String>> {
    let (mut parts, mut rest) = (Vec::new(), text);
    loop {
        let (part, after) = match rest.chars().next()? {
            quote @ ('"' | '\'') => rest.strip_prefix(quote)?.split_once(quote)?,
            _ => Some(rest.split_at(rest.find('.').unwrap_or(rest.len()))).filter(|(part, _)| !part.contains('"'))?,
        };
        if part.is_empty() || part.contains(char::is_control) {
            return None;
        }
        parts.push(part.to_owned());
        if after.is_empty() {
            return Some(parts);
        }
        rest = after.strip_prefix('.')?;
    }
}

/// The text of the field, if it is TOML.
pub(super) fn config_override(field: &Cursor, found: &mut Diagnostics) -> Option<String> {
    let text = field.text()?;
    let Err(error) = toml::from_str::<Value>(text) else { return Some(text.to_owned()) };
    let before = text.get(..error.span().map_or(0, |span| span.start)).unwrap_or_default();
    let predicate = format!("is not TOML: on its line {}, {}", before.matches('\n').count() + 1, error.message());
    found.push(field.error("invalid-value", predicate, "mend it, or set single values with configAdditions"));
    None
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quotes_keep_dots_inside_a_part() {
        assert_eq!(split_key(r#"a."b.c".'d."e'.f:1/g"#).unwrap(), ["a", "b.c", "d.\"e", "f:1/g"]);
        for bad in ["", ".", "a.", ".a", "a..b", "\"a", "\"a\"b", "a\"b", "\"\"", "a\nb"] {
            assert_eq!(split_key(bad), None, "{bad:?}");
        }
    }
}
