//! Kubeconfigs: writing one, and editing a user's own without losing anything of theirs.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Map, Value, json};

use crate::certificate::blocks;
use crate::{Identity, PkiError};

type Object = Map<String, Value>;

/// Each list of a kubeconfig, and the field that holds the body of its entries.
const SECTIONS: [(&str, &str); 3] = [("clusters", "cluster"), ("contexts", "context"), ("users", "user")];

/// kubectl refuses these beside an embedded CA.
const OTHER_TRUST: &[&str] = &["certificate-authority", "insecure-skip-tls-verify"];

/// Ways to sign in, which would conflict with a new credential or outrank it.
const SIGN_IN: &[&str] = &[
    "client-certificate",
    "client-certificate-data",
    "client-key",
    "client-key-data",
    "token",
    "tokenFile",
    "username",
    "password",
    "exec",
    "auth-provider",
];

/// A client certificate and its key.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Credential {
    /// Held in the kubeconfig.
    Embedded(Identity),
    /// Paths, which clients read again after a renewal.
    Files { certificate: String, key: String },
}

/// How to reach one cluster.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Kubeconfig {
    /// The name of the cluster, context and user entries.
    pub name: String,
    pub server: String,
    pub ca_certificate: String,
    pub credential: Option<Credential>,
}

impl Kubeconfig {
    /// A document with this cluster alone.
    pub fn to_json(&self) -> Value {
        let name = &self.name;
        json!({
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{ "name": name, "cluster": self.cluster() }],
            "contexts": [{ "name": name, "context": { "cluster": name, "user": name } }],
            "users": [{ "name": name, "user": self.user() }],
            "current-context": name,
        })
    }

    /// The name to merge this cluster into `existing` under: its own, unless entries for something
    /// else have that. A rehearsal shares its name with the production cluster, whose entries must stay.
    pub fn name_in(&self, existing: &Value) -> String {
        let Some(document) = existing.as_object() else { return self.name.clone() };
        let alternative = alternative_name(&self.name, &self.ca_certificate);
        let is_ours = |name| body(document, SECTIONS[0], name).is_some_and(|it| trusts(it, &self.ca_certificate));
        let is_free = SECTIONS.iter().all(|&section| body(document, section, &self.name).is_none());
        if is_ours(&self.name) || (is_free && !is_ours(&alternative)) { self.name.clone() } else { alternative }
    }

    /// Puts this cluster into `existing` (`Null` if there is none) and makes it current. Other entries,
    /// unknown fields and the context's namespace stay; without a credential, so does the context's user.
    pub fn merge_into(&self, existing: Value) -> Result<Value, PkiError> {
        let mut document = match existing {
            Value::Null => return Ok(self.to_json()),
            Value::Object(document) => document,
            _ => return Err(PkiError::NotKubeconfig("it is not a mapping".into())),
        };
        check(&document).map_err(PkiError::NotKubeconfig)?;
        let name = self.name.as_str();
        let [clusters, contexts, users] = SECTIONS;
        let kept_user = body(&document, contexts, name)
            .and_then(|context| context.get("user")?.as_str())
            .filter(|user| self.credential.is_none() && body(&document, users, user).is_some())
            .map(str::to_owned);

        document.insert("apiVersion".into(), "v1".into());
        document.insert("kind".into(), "Config".into());
        update(&mut document, clusters, name, OTHER_TRUST, self.cluster());
        let context = fields([("cluster", name), ("user", kept_user.as_deref().unwrap_or(name))]);
        update(&mut document, contexts, name, &[], context);
        if kept_user.is_none() {
            let stale = if self.credential.is_some() { SIGN_IN } else { &[] };
            update(&mut document, users, name, stale, self.user());
        }
        document.insert("current-context".into(), name.into());
        Ok(document.into())
    }

    fn cluster(&self) -> Object {
        fields([
            ("server", &self.server),
            ("certificate-authority-data", &BASE64_STANDARD.encode(&self.ca_certificate)),
        ])
    }

    fn user(&self) -> Object {
        match &self.credential {
            None => Object::new(),
            Some(Credential::Embedded(identity)) => fields([
                ("client-certificate-data", &BASE64_STANDARD.encode(&identity.certificate)),
                ("client-key-data", &BASE64_STANDARD.encode(identity.key.pem())),
            ]),
            Some(Credential::Files { certificate, key }) => {
                fields([("client-certificate", certificate), ("client-key", key)])
            }
        }
    }
}

/// Removes a cluster's entries, and tells whether it did. It acts only if the cluster entry trusts
/// this CA, since a name alone is no proof. A user entry that another context needs stays.
pub fn remove_from_kubeconfig(existing: &mut Value, name: &str, ca_certificate: &str) -> bool {
    remove_named(existing, name, ca_certificate)
        | remove_named(existing, &alternative_name(name, ca_certificate), ca_certificate)
}

fn alternative_name(name: &str, ca_certificate: &str) -> String {
    let digest = ring::digest::digest(&ring::digest::SHA256, ca_certificate.as_bytes());
    digest.as_ref().iter().take(3).fold(format!("{name}-"), |name, byte| format!("{name}{byte:02x}"))
}

fn remove_named(existing: &mut Value, name: &str, ca_certificate: &str) -> bool {
    let [clusters, contexts, users] = SECTIONS;
    let Some(document) = existing.as_object_mut() else {
        return false;
    };
    if !body(document, clusters, name).is_some_and(|cluster| trusts(cluster, ca_certificate)) {
        return false;
    }
    remove(document, clusters.0, name);
    if body(document, contexts, name).is_some_and(|context| context["cluster"] == name) {
        remove(document, contexts.0, name);
        if let Some(current) = document.get_mut("current-context").filter(|current| **current == name) {
            *current = "".into();
        }
    }
    if !entries(document, contexts.0).any(|entry| entry["context"]["user"] == name) {
        remove(document, users.0, name);
    }
    true
}

fn trusts(cluster: &Value, ca_certificate: &str) -> bool {
    let embedded = cluster["certificate-authority-data"].as_str();
    let Some(bundle) = embedded.and_then(|data| BASE64_STANDARD.decode(data).ok()) else {
        return false;
    };
    blocks(ca_certificate.as_bytes(), "CERTIFICATE")
        .any(|ours| blocks(&bundle, "CERTIFICATE").any(|trusted| trusted.contents == ours.contents))
}

/// Refuses whatever an edit would have to overwrite without understanding it.
fn check(document: &Object) -> Result<(), String> {
    for (field, expected) in [("kind", "Config"), ("apiVersion", "v1")] {
        if let Some(found) = document.get(field).filter(|found| **found != expected && **found != "") {
            return Err(format!("its {field} is {found}, not {expected:?}"));
        }
    }
    let known = ["kind", "clusters", "contexts", "users", "current-context", "preferences"];
    if document.keys().any(|field| field != "apiVersion") && !known.iter().any(|field| document.contains_key(*field)) {
        return Err("it has none of a kubeconfig's fields".into());
    }
    for (list, field) in SECTIONS {
        if document.get(list).is_some_and(|value| !value.is_array() && !value.is_null()) {
            return Err(format!("{list} is not a list"));
        }
        let is_entry = |entry: &Value| entry.is_object() && (entry[field].is_object() || entry[field].is_null());
        if let Some(index) = entries(document, list).position(|entry| !is_entry(entry)) {
            return Err(format!("{list}[{index}] is not a {field} entry"));
        }
    }
    Ok(())
}

fn fields<const N: usize>(pairs: [(&str, &str); N]) -> Object {
    pairs.into_iter().map(|(field, value)| (field.to_owned(), value.into())).collect()
}

fn entries<'a>(document: &'a Object, list: &str) -> impl Iterator<Item = &'a Value> + use<'a> {
    document.get(list).and_then(Value::as_array).into_iter().flatten()
}

fn body<'a>(document: &'a Object, (list, field): (&str, &str), name: &str) -> Option<&'a Value> {
    entries(document, list).find(|entry| entry["name"] == name).map(|entry| &entry[field])
}

/// Sets `fresh` and drops `stale` in the named entry of a checked document, adding the entry if need be.
fn update(document: &mut Object, (list, field): (&str, &str), name: &str, stale: &[&str], fresh: Object) {
    let mut all: Vec<Value> = entries(document, list).cloned().collect();
    if !all.iter().any(|entry| entry["name"] == name) {
        all.push(json!({ "name": name }));
    }
    for entry in all.iter_mut().filter(|entry| entry["name"] == name).filter_map(Value::as_object_mut) {
        let mut body = entry.get(field).and_then(Value::as_object).cloned().unwrap_or_default();
        body.retain(|field, _| !stale.contains(&field.as_str()) || fresh.contains_key(field));
        body.extend(fresh.clone());
        entry.insert(field.to_owned(), body.into());
    }
    document.insert(list.to_owned(), all.into());
}

fn remove(document: &mut Object, list: &str, name: &str) {
    if let Some(entries) = document.get_mut(list).and_then(Value::as_array_mut) {
        entries.retain(|entry| entry["name"] != name);
    }
}
