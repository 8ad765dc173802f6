//! Reads an EncryptionConfiguration. A fault is named by its place, and never quoted. Pure.

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use kedger_spec::{Input, yaml_to_json};
use serde_json::Value;

const API_VERSION: &str = "apiserver.config.k8s.io/v1";
const PROVIDERS: [&str; 5] = ["aescbc", "aesgcm", "secretbox", "kms", "identity"];

/// How an API server stores each resource. The default encrypts nothing.
#[derive(Default)]
pub(super) struct Encryption {
    rules: Vec<Rule>,
}

struct Rule {
    resources: Vec<Resource>,
    /// The first writes, and all of them read.
    ciphers: Vec<Cipher>,
}

/// A resource, or with `*` many.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Resource {
    name: String,
    group: String,
}

/// One way of storing data. What one has written, only an equal one can read.
#[derive(PartialEq)]
pub(super) enum Cipher {
    Identity,
    Key { provider: String, name: String, secret: Vec<u8> },
    Kms { version: String, name: String },
}

impl Resource {
    /// As kubectl takes it.
    pub fn label(&self) -> String {
        if self.group.is_empty() && self.name != "*" {
            self.name.clone()
        } else {
            format!("{}.{}", self.name, self.group)
        }
    }

    fn covers(&self, other: &Self) -> bool {
        self == other || (self.name == "*" && (self.group == "*" || self.group == other.group))
    }
}

impl Encryption {
    pub fn parse(text: &str) -> Result<Self, String> {
        let config = yaml_to_json(&Input { name: String::new(), bytes: text.into() }).map_err(|faults| {
            let place = faults.iter().find_map(|fault| fault.place.as_ref());
            let place = place.map(|place| format!(" at line {}, column {}", place.line, place.column));
            format!("it is not one YAML document{}", place.unwrap_or_default())
        })?;
        let is_current = config["kind"] == "EncryptionConfiguration" && config["apiVersion"] == API_VERSION;
        let is_legacy = config["kind"] == "EncryptionConfig" && config["apiVersion"] == "v1";
        if !is_current && !is_legacy {
            return Err(format!("it needs `kind: EncryptionConfiguration` and `apiVersion: {API_VERSION}`"));
        }
        only_fields(&config, "the document", &["apiVersion", "kind", "resources"])?;
        let rules = items(&config["resources"], "resources")?;
        Ok(Self { rules: rules.iter().map(|(place, value)| rule(value, place)).collect::<Result<_, _>>()? })
    }

    /// The resources that it names.
    pub fn resources(&self) -> impl Iterator<Item = &Resource> {
        self.rules.iter().flat_map(|rule| &rule.resources)
    }

    /// The ciphers that read a resource. The first also writes it.
    pub fn ciphers(&self, resource: &Resource) -> &[Cipher] {
        const PLAIN: &[Cipher] = &[Cipher::Identity];
        let rule = self.rules.iter().find(|rule| rule.resources.iter().any(|listed| listed.covers(resource)));
        rule.map_or(PLAIN, |rule| &rule.ciphers)
    }
}

fn rule(value: &Value, place: &str) -> Result<Rule, String> {
    only_fields(value, place, &["resources", "providers"])?;
    let mut rule = Rule { resources: Vec::new(), ciphers: Vec::new() };
    for (place, value) in items(&value["resources"], &format!("{place}.resources"))? {
        let fault = || format!("{place} is not a resource such as secrets, deployments.apps, *.apps or *.*");
        rule.resources.push(value.as_str().and_then(resource).ok_or_else(fault)?);
    }
    for (place, value) in items(&value["providers"], &format!("{place}.providers"))? {
        only_fields(value, &place, &PROVIDERS)?;
        let chosen: Vec<&str> = PROVIDERS.into_iter().filter(|provider| !value[provider].is_null()).collect();
        let [provider] = chosen[..] else {
            return Err(format!("{place} must hold exactly one provider, such as `identity: {{}}`"));
        };
        rule.ciphers.extend(ciphers(provider, &value[provider], &format!("{place}.{provider}"))?);
    }
    Ok(rule)
}

fn resource(text: &str) -> Option<Resource> {
    let (name, group) = text.split_once('.').unwrap_or((text, ""));
    let is_plain = |part: &str| part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || "-.".contains(c));
    let is_valid = match name {
        "*" => text != "*" && (group == "*" || is_plain(group)),
        _ => !name.is_empty() && is_plain(text),
    };
    is_valid.then(|| Resource { name: name.to_owned(), group: group.to_owned() })
}

fn ciphers(provider: &str, value: &Value, place: &str) -> Result<Vec<Cipher>, String> {
    match provider {
        "identity" if value.as_object().is_some_and(|fields| fields.is_empty()) => Ok(vec![Cipher::Identity]),
        "identity" => Err(format!("{place} must be {{}}")),
        "kms" => {
            only_fields(value, place, &["apiVersion", "name", "endpoint", "cachesize", "timeout"])?;
            if !text(value, place, "endpoint")?.starts_with("unix://") {
                return Err(format!("{place}.endpoint must start with unix://"));
            }
            let version = value["apiVersion"].as_str().unwrap_or("v1");
            if !matches!(version, "v1" | "v2") {
                return Err(format!("{place}.apiVersion must be v1 or v2"));
            }
            Ok(vec![Cipher::Kms { version: version.to_owned(), name: text(value, place, "name")?.to_owned() }])
        }
        _ => {
            only_fields(value, place, &["keys"])?;
            let keys = items(&value["keys"], &format!("{place}.keys"))?;
            keys.iter().map(|(place, value)| key(provider, value, place)).collect()
        }
    }
}

fn key(provider: &str, value: &Value, place: &str) -> Result<Cipher, String> {
    only_fields(value, place, &["name", "secret"])?;
    let (lengths, wording): (&[usize], _) =
        if provider == "secretbox" { (&[32], "32") } else { (&[16, 24, 32], "16, 24 or 32") };
    let secret = STANDARD.decode(text(value, place, "secret")?.replace(['\r', '\n'], "")).ok();
    let secret = secret.filter(|secret| lengths.contains(&secret.len()));
    let secret = secret.ok_or_else(|| format!("{place}.secret is not {wording} bytes in base64"))?;
    Ok(Cipher::Key { provider: provider.to_owned(), name: text(value, place, "name")?.to_owned(), secret })
}

/// The API server does not start on a field that it does not know.
fn only_fields(value: &Value, place: &str, known: &[&str]) -> Result<(), String> {
    match value.as_object() {
        Some(fields) if fields.keys().all(|field| known.contains(&field.as_str())) => Ok(()),
        _ => Err(format!("{place} must be a map with no other fields than {}", known.join(", "))),
    }
}

fn items<'a>(value: &'a Value, place: &str) -> Result<Vec<(String, &'a Value)>, String> {
    let items = value.as_array().filter(|items| !items.is_empty());
    let items = items.ok_or_else(|| format!("{place} must be a list with at least one item"))?;
    Ok(items.iter().enumerate().map(|(index, item)| (format!("{place}[{index}]"), item)).collect())
}

fn text<'a>(value: &'a Value, place: &str, field: &str) -> Result<&'a str, String> {
    value[field]
        .as_str()
        .filter(|text| !text.is_empty())
        .ok_or_else(|| format!("{place}.{field} is missing, or is not text"))
}
