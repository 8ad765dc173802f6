//! Where images and files come from.

use crate::cursor::Cursor;
use crate::{Diagnostics, Images};

pub(super) const PAUSE: &str = "registry.k8s.io/pause:3.10.1";
pub(super) const COREDNS: &str = "registry.k8s.io/coredns/coredns:v1.14.2";

impl Images {
    pub(super) fn new(spec: &Cursor, found: &mut Diagnostics) -> Self {
        let assets = spec.get("assets");
        let mut host = |name| reference(&assets.find(name)?, found).map(|text| text.trim_end_matches('/'));
        match (host("containerProxy"), host("containerRegistry")) {
            (Some(_), Some(_)) => {
                found.push(assets.get("containerProxy").error(
                    "conflict",
                    "and containerRegistry are both set",
                    "keep one of the two",
                ));
                Self::Unchanged
            }
            (Some(proxy), None) => Self::Proxy(proxy.to_owned()),
            (None, Some(registry)) => Self::Registry(registry.to_owned()),
            (None, None) => Self::Unchanged,
        }
    }

    /// The image that `field` names, or else `default`, under the name that machines pull.
    pub(super) fn resolve(&self, field: Option<Cursor>, default: &str, found: &mut Diagnostics) -> String {
        self.rewrite(field.and_then(|field| reference(&field, found)).unwrap_or(default))
    }
}

/// The image or registry that a field names, if it is set and valid.
pub(crate) fn reference<'a>(field: &Cursor<'a>, found: &mut Diagnostics) -> Option<&'a str> {
    let text = field.text()?;
    let valid = text.starts_with(|c: char| c.is_ascii_alphanumeric())
        && !text.contains("//")
        && text.chars().all(|c| c.is_ascii_alphanumeric() || "-_./:@".contains(c));
    if !valid {
        found.push(
            field.invalid("an image or a registry", "write it without a scheme, such as registry.example.com/team"),
        );
    }
    valid.then_some(text)
}

pub(super) fn file_repository(spec: &Cursor, found: &mut Diagnostics) -> Option<String> {
    let field = spec.get("assets").get("fileRepository");
    let text = field.text()?;
    let rest = text.strip_prefix("https://").or_else(|| text.strip_prefix("http://"));
    if rest.is_none_or(|rest| rest.is_empty() || rest.starts_with('/') || rest.contains(char::is_whitespace)) {
        found.push(field.invalid("an HTTP or HTTPS address", "write one such as https://files.example.com/kubernetes"));
    } else if text.contains(['?', '#']) {
        found.push(field.invalid("an address to which paths can be added", "end it before the `?` or `#`"));
    }
    Some(text.to_owned())
}
