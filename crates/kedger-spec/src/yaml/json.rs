//! The one thing that JSON has and YAML lacks: characters escaped as surrogate pairs.

/// `text` with each escape from `\uD000` up made harmless and every position kept, if it is JSON that has one.
pub(super) fn mask_surrogates(text: &str) -> Option<String> {
    let is_affected = text.contains("\\ud") || text.contains("\\uD");
    (is_affected && serde_json::from_str::<serde_json::Value>(text).is_ok())
        .then(|| text.replace("\\ud", "\\ue").replace("\\uD", "\\ue"))
}

/// The JSON string that `text` starts with.
pub(super) fn leading_string(text: &str) -> Option<String> {
    serde_json::Deserializer::from_str(text).into_iter().next()?.ok()
}
