//! The value of `--cloud-labels`.

use std::collections::BTreeMap;

use super::refusal;
use crate::Diagnostics;

const HELP: &str = r#"write pairs such as Team=shop,Note="a, b=c""#;

/// Reads `key=value` pairs, joined by commas or line breaks. Within double quotes these are text, and `""` is a quote.
pub(super) fn parse(text: &str) -> Result<BTreeMap<String, String>, Diagnostics> {
    let mut labels = BTreeMap::new();
    let (mut key, mut word, mut is_quoted) = (None::<String>, String::new(), false);
    let mut characters = text.chars().chain([',']).peekable();
    while let Some(character) = characters.next() {
        match character {
            '"' if is_quoted && characters.next_if_eq(&'"').is_some() => word.push('"'),
            '"' => is_quoted = !is_quoted,
            _ if is_quoted => word.push(character),
            '=' if key.is_none() => key = Some(std::mem::take(&mut word)),
            ',' | '\n' => match key.take() {
                Some(key) => drop(labels.insert(key, std::mem::take(&mut word))),
                None if word.is_empty() => {}
                None => {
                    return Err(refusal(format!("--cloud-labels has {word:?}, which is not key=value"), HELP).into());
                }
            },
            _ if word.is_empty() && character.is_whitespace() => {}
            _ => word.push(character),
        }
    }
    if is_quoted { Err(refusal("--cloud-labels has a quote that is never closed", HELP).into()) } else { Ok(labels) }
}
