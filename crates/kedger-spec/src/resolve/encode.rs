//! A setting's value as a flag or in a configuration file, in one spelling for each meaning.

use std::collections::{BTreeMap, BTreeSet};

use crate::cursor::Cursor;
use crate::table::{Encoding, Field, Type};
use crate::units::{Quantity, format_duration};
use crate::yaml::boolean;
use crate::{Diagnostics, parse_duration};

/// The values of `field`'s flag. Maps are merged over `layers`, key by key; otherwise the last layer counts.
pub(super) fn flag(layers: &[Cursor], field: &Field, found: &mut Diagnostics) -> Vec<String> {
    let Some(value) = layers.last() else { return Vec::new() };
    let joined = |items: Vec<String>| if items.is_empty() { items } else { vec![items.join(",")] };
    let values = match (&field.shape, field.encoding) {
        (Type::Map(_), _) | (_, Encoding::Amounts | Encoding::Thresholds | Encoding::Periods) => {
            joined(pairs(layers, field, found))
        }
        (Type::List(_), encoding) => {
            let items = value.items().iter().filter_map(Cursor::text).map(str::to_owned).collect();
            if encoding == Encoding::Repeat { items } else { joined(items) }
        }
        _ => scalar(value, field).into_iter().collect(),
    };
    if values.iter().any(|value| value.contains('\0')) {
        found.push(value.error("invalid-value", "holds a NUL character, which no flag can carry", "remove it"));
    }
    values
}

/// Comma-separated items, sorted and without repeats.
pub(super) fn union<'a>(lists: impl Iterator<Item = &'a String>) -> String {
    let items: BTreeSet<&str> =
        lists.flat_map(|list| list.split(',')).map(str::trim).filter(|item| !item.is_empty()).collect();
    items.into_iter().collect::<Vec<_>>().join(",")
}

pub(super) fn json(value: &Cursor, field: &Field) -> serde_json::Value {
    match (value.bool(), value.int()) {
        (Some(value), _) => value.into(),
        (_, Some(value)) => value.into(),
        _ => scalar(value, field).into(),
    }
}

fn scalar(value: &Cursor, field: &Field) -> Option<String> {
    let text = value.scalar()?;
    Some(match field.shape {
        Type::Duration if field.encoding == Encoding::Millis => parse_duration(&text).ok()?.as_millis().to_string(),
        Type::Duration => format_duration(parse_duration(&text).ok()?),
        Type::Quantity => Quantity::parse(&text)?.canonical(),
        Type::Number => Quantity::parse(&text)?.decimal(),
        _ => text,
    })
}

fn pairs(layers: &[Cursor], field: &Field, found: &mut Diagnostics) -> Vec<String> {
    let (sign, example) = match field.encoding {
        Encoding::Thresholds => ('<', "write pairs such as memory.available<100Mi,nodefs.available<10%"),
        Encoding::Periods => ('=', "write pairs such as memory.available=30s"),
        Encoding::Amounts => ('=', "give each name an amount, such as 100m, 512Mi or 5%"),
        Encoding::Switches => ('=', "give each name true or false"),
        _ => ('=', "leave `,` and `=` out of names, and `,` out of values"),
    };
    let mut written: Vec<(&str, &str, Cursor)> = Vec::new();
    match layers.last().and_then(|last| Some((last, last.text()?))) {
        Some((last, text)) => written.extend(text.split(',').filter(|pair| !pair.trim().is_empty()).map(|pair| {
            let (key, value) = pair.split_once(sign).unwrap_or((pair, ""));
            (key.trim(), value.trim(), last.clone())
        })),
        None => written
            .extend(layers.iter().flat_map(Cursor::entries).map(|(key, at)| (key, at.text().unwrap_or_default(), at))),
    }
    let mut pairs = BTreeMap::new();
    for (key, value, at) in written {
        match pair_value(value, field.encoding).filter(|_| !key.is_empty() && !key.contains([',', '=', '<'])) {
            Some(value) => pairs.extend([(key, value)]),
            None => found.push(at.error("invalid-value", format!("cannot give {key:?} the value {value:?}"), example)),
        }
    }
    pairs.iter().map(|(key, value)| format!("{key}{sign}{value}")).collect()
}

fn pair_value(text: &str, encoding: Encoding) -> Option<String> {
    match encoding {
        Encoding::Switches => boolean(text).map(|on| on.to_string()),
        Encoding::Periods => parse_duration(text).ok().map(format_duration),
        Encoding::Amounts | Encoding::Thresholds => match text.strip_suffix('%') {
            Some(share) => {
                Quantity::parse(share).filter(|share| share.whole() <= 100).map(|share| share.decimal() + "%")
            }
            None => Quantity::parse(text).map(Quantity::canonical),
        },
        _ => (!text.contains(',')).then(|| text.to_owned()),
    }
}
