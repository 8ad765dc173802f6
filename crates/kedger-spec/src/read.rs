//! Inputs to objects: syntax, kinds, names, and the names and types of fields.

use std::sync::Arc;

use crate::manifest::API_VERSION;
use crate::names::{check_cluster_name, check_short_name};
use crate::typing::{did_you_mean, type_document};
use crate::yaml::{Document, Node, Value, documents};
use crate::{Diagnostic, Diagnostics, Kind, Object, Severity, to_yaml};

pub(crate) const KINDS: [Kind; 3] = [Kind::Cluster, Kind::InstanceGroup, Kind::SshCredential];

/// The one object of a text that kedger has written itself.
pub(crate) fn read_one(name: &str, text: String) -> Result<Object, Diagnostics> {
    let mut reading = read(&[Input { name: name.to_owned(), bytes: text.into_bytes() }], UnknownFields::Error);
    reading.objects.pop().filter(|_| !reading.diagnostics.has_errors()).ok_or(reading.diagnostics)
}

/// A file's content, and what to call it in messages.
#[derive(Debug, Clone)]
pub struct Input {
    pub name: String,
    pub bytes: Vec<u8>,
}

/// What to make of a field that the table does not have.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum UnknownFields {
    Error,
    Warn,
}

/// What was read.
#[derive(Debug, Clone, Default)]
pub struct Reading {
    /// In the order written. One with faulty fields is here too; one without a usable kind or name is not.
    pub objects: Vec<Object>,
    pub diagnostics: Diagnostics,
}

/// Reads every document of every input, and reports all faults at once.
pub fn read(inputs: &[Input], unknown: UnknownFields) -> Reading {
    read_and_salvage(inputs, unknown).0
}

/// The same, and also the objects without a usable kind or name, whose settings are still worth checking.
pub(crate) fn read_and_salvage(inputs: &[Input], unknown: UnknownFields) -> (Reading, Vec<Object>) {
    let (mut reading, mut salvaged) = (Reading::default(), Vec::new());
    for input in inputs {
        let mut found = Diagnostics::default();
        let documents = documents(input, &mut found);
        let parsed = !found.has_errors();
        for document in documents.into_iter().flat_map(unpack) {
            let mut faults = Diagnostics::default();
            if let Some((mut object, usable)) = object(document, unknown, &mut faults) {
                object.sound = parsed && !faults.has_errors();
                if usable { &mut reading.objects } else { &mut salvaged }.push(object);
            }
            found.0.append(&mut faults.0);
        }
        found.0.sort_by_key(|fault| fault.place.as_ref().map(|place| place.span.start));
        reading.diagnostics.0.append(&mut found.0);
    }
    (reading, salvaged)
}

/// Reads one document that is no manifest, such as a kubeconfig. An empty input gives null.
pub fn yaml_to_json(input: &Input) -> Result<serde_json::Value, Diagnostics> {
    let mut found = Diagnostics::default();
    let documents = documents(input, &mut found);
    if let Some(second) = documents.get(1) {
        found.push(
            fault(second, "", "syntax", "a second document starts here".into())
                .with_help("keep one document in this file"),
        );
    }
    if found.has_errors() {
        return Err(found);
    }
    Ok(documents.first().map(|document| document.root.to_json()).unwrap_or_default())
}

/// Reads every document of a file that is no manifest of kedger's, such as an add-on's objects.
pub fn yaml_to_objects(input: &Input) -> Result<Vec<serde_json::Value>, Diagnostics> {
    let mut found = Diagnostics::default();
    let documents = documents(input, &mut found);
    if found.has_errors() { Err(found) } else { Ok(documents.iter().map(|it| it.root.to_json()).collect()) }
}

/// The items of a JSON array, which is how `get -o json` prints several objects. Anything else stays whole.
fn unpack(document: Document) -> Vec<Document> {
    let Value::List(items) = &document.root.value else { return vec![document] };
    if serde_json::from_str::<serde::de::IgnoredAny>(&document.text).is_err() {
        return vec![document];
    }
    let item = |root: &Node| {
        let written = document.source.text.get(root.position.start..root.position.end);
        let text = written.map_or_else(|| to_yaml(&root.to_json()), |text| format!("{}\n", text.trim_end()));
        Document { source: Arc::clone(&document.source), text, root: root.clone() }
    };
    items.iter().map(item).collect()
}

/// An error at the value of `key`, or else at the start of the document.
fn fault(document: &Document, key: &str, code: &'static str, message: String) -> Diagnostic {
    let root = &document.root;
    let start = root.entries().first().map_or(root.position, |entry| entry.position);
    let position = root.entry(key).map_or(start, |entry| entry.node.position);
    let field = (!key.is_empty()).then(|| key.to_owned());
    Diagnostic { field, ..Diagnostic::new(Severity::Error, code, message, Some(position.within(&document.source))) }
}

/// The object, and whether its kind and name are usable.
fn object(mut document: Document, unknown: UnknownFields, found: &mut Diagnostics) -> Option<(Object, bool)> {
    if !matches!(document.root.value, Value::Map(_)) {
        let help = "a manifest has apiVersion, kind, metadata and spec, and a line of `---` between objects";
        found.push(fault(&document, "", "wrong-type", "this document is not an object".into()).with_help(help));
        return None;
    }
    let Some(kind) = kind(&document, found) else {
        // Its fields are still worth checking where they show what was meant.
        let spec = &document.root.entry("spec")?.node;
        let telltales = [("role", Kind::InstanceGroup), ("kubernetesVersion", Kind::Cluster)];
        let (_, meant) = telltales.iter().find(|(field, _)| spec.entry(field).is_some())?;
        type_document(&mut document, meant, unknown, found);
        return Some((Object::new(meant.clone(), document), false));
    };
    type_document(&mut document, &kind, unknown, found);
    let object = Object::new(kind, document);
    let usable = check_names(&object, found);
    Some((object, usable))
}

fn kind(document: &Document, found: &mut Diagnostics) -> Option<Kind> {
    let mut required = |key: &str, example: &str| {
        let value = document.root.entry(key).and_then(|entry| entry.node.text()).filter(|text| !text.is_empty());
        if value.is_none() {
            let missing = fault(document, key, "missing-field", format!("this document has no {key}"));
            found.push(missing.with_help(format!("add a line such as `{key}: {example}`")));
        }
        value
    };
    let (api_version, name) = required("apiVersion", API_VERSION).zip(required("kind", "Cluster"))?;
    let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
    let known = KINDS.into_iter().find(|kind| kind.as_str() == name);
    let ours = matches!(group, "kops" | "kops.k8s.io");
    match known {
        Some(kind) if ours && version == "v1alpha2" => return Some(kind),
        // Other projects have a kind called Cluster too.
        Some(_) if group.is_empty() || group.contains("kops") => {
            let message = format!("a {name} cannot have the apiVersion {api_version:?}");
            found
                .push(fault(document, "apiVersion", "unknown-kind", message).with_help(format!("write {API_VERSION}")));
        }
        None if ours && name != "Keyset" => {
            let help = did_you_mean(name, KINDS.iter().map(Kind::as_str))
                .unwrap_or_else(|| "write Cluster, InstanceGroup or SSHCredential".into());
            found
                .push(fault(document, "kind", "unknown-kind", format!("{group} has no kind {name:?}")).with_help(help));
        }
        _ => return Some(Kind::Other(name.to_owned())),
    }
    None
}

/// Names become paths in the store, so they are checked before anything else sees the object.
fn check_names(object: &Object, found: &mut Diagnostics) -> bool {
    let name = object.name_field();
    let label = object.cluster_label();
    let own = match object.kind() {
        Kind::Other(_) => Ok(()),
        Kind::SshCredential if !name.is_set() => Ok(()),
        _ if name.text().is_none() => Err("give the object a name".to_owned()),
        Kind::Cluster => check_cluster_name(object.name()),
        Kind::InstanceGroup | Kind::SshCredential => check_short_name(object.name()),
    };
    let mut usable = true;
    for (field, checked) in [(&name, own), (&label, label.text().map_or(Ok(()), check_cluster_name))] {
        if let Err(help) = checked {
            let message = match field.text() {
                Some(text) => format!("{} is {text:?}, which is not a valid name", field.path),
                None => format!("this {} has no metadata.name", object.kind()),
            };
            found.push(Diagnostic { message, ..field.error("invalid-name", "", help) });
            usable = false;
        }
    }
    usable
}
