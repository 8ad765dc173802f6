//! Checks a Docker `config.json` the way the kubelet reads it. Pure.

use base64::Engine;
use base64::engine::general_purpose::{STANDARD, STANDARD_NO_PAD};
use serde_json::Value;

/// Warnings, or why the kubelet could pull nothing with it. Entries are named by number only.
pub(super) fn check(text: &str) -> Result<Vec<String>, String> {
    let config: Value = serde_json::from_str(text)
        .map_err(|error| format!("it is not JSON at line {}, column {}", error.line(), error.column()))?;
    let registries = config["auths"].as_object().ok_or("it has no `auths` object")?;
    let mut warnings = Vec::new();
    for (number, entry) in (1..).zip(registries.values()) {
        if !has_credentials(entry).map_err(|fault| format!("entry {number} of `auths` {fault}"))? {
            warnings.push(format!(
                "entry {number} of `auths` holds no password, and the kubelet asks no credential helper"
            ));
        }
    }
    if warnings.len() == registries.len() {
        return Err(
            "no entry of `auths` holds a password, and the kubelet does not use `credsStore` or `credHelpers`".into()
        );
    }
    Ok(warnings)
}

/// One bad entry makes the kubelet drop the whole file.
fn has_credentials(entry: &Value) -> Result<bool, String> {
    let entry = entry.as_object().ok_or("is not an object")?;
    let field = |name: &str| match entry.get(name) {
        None | Some(Value::Null) => Ok(""),
        Some(value) => value.as_str().ok_or(format!("has a `{name}` that is not text")),
    };
    let (auth, username, password) = (field("auth")?, field("username")?, field("password")?);
    field("email")?;
    if auth.is_empty() {
        return Ok(!username.is_empty() && !password.is_empty());
    }
    let auth = auth.replace(['\r', '\n'], "");
    match STANDARD.decode(&auth).or_else(|_| STANDARD_NO_PAD.decode(&auth)) {
        Ok(pair) if pair.contains(&b':') => Ok(true),
        _ => Err("has an `auth` that is not USER:PASSWORD in base64".to_owned()),
    }
}
