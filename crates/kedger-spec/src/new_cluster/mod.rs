//! From the flags of `create cluster` to a manifest.
//!
//! Only how flags combine is checked here. The manifest is resolved like any other, which is where a bad value is refused.

mod aws;
mod cloud_labels;
mod conflicts;
mod layout;
mod local;
mod options;
mod ranges;

pub use options::*;
use serde_json::{Map, Value, json};

use self::layout::Layout;
use crate::manifest::{API_VERSION, CLUSTER_LABEL};
use crate::{Cloud, Diagnostic, Diagnostics, Manifest, Object, Severity, edit, to_yaml};

const GATED_COMPONENTS: [&str; 5] = ["kubeAPIServer", "kubeControllerManager", "kubeProxy", "kubeScheduler", "kubelet"];

impl NewCluster {
    /// The Cluster, and its groups sorted by name.
    pub fn manifest(&self) -> Result<Manifest, Diagnostics> {
        let cloud = conflicts::check(self)?;
        let (spec, groups) = match cloud {
            Cloud::Aws => aws::draft(self)?,
            Cloud::Local => local::draft(self),
        };
        let mut cluster = edit::apply_flags(&object(self.cluster_document(spec))?, &self.set, &self.unset)?.to_json();
        // Last, so that what follows from a field also follows when `--set` gave it.
        if let Some(spec) = cluster.get_mut("spec").filter(|spec| cloud == Cloud::Aws && spec.is_object()) {
            aws::complete(spec)?;
        }
        let groups = groups.into_iter().map(object).collect::<Result<_, _>>()?;
        Ok(Manifest { cluster: object(cluster)?, groups, others: Vec::new() })
    }

    /// The documents of a local cluster, unchecked and without `set` and `unset`.
    pub(crate) fn local_yaml(&self) -> String {
        let (spec, groups) = local::draft(self);
        let documents = [self.cluster_document(spec)].into_iter().chain(groups);
        documents.map(text).collect::<Vec<_>>().join("\n---\n\n")
    }

    fn cluster_document(&self, spec: Value) -> Value {
        json!({"apiVersion": API_VERSION, "kind": "Cluster", "metadata": {"name": self.name}, "spec": spec})
    }

    /// The part of the Cluster's `spec` that is the same on every cloud.
    fn spec(&self, cloud: Cloud) -> Value {
        let mut spec = json!({
            "authorization": self.authorization.map(|mode| match mode {
                Authorization::Rbac => json!({"rbac": {}}),
                Authorization::AlwaysAllow => json!({"alwaysAllow": {}}),
            }),
            "channel": self.channel,
            "cloudProvider": cloud,
            "kubernetesVersion": self.kubernetes_version,
            "masterPublicName": self.api_public_name,
            "networkCIDR": self.network_cidrs.first().map(ToString::to_string),
            "networking": {self.networking.unwrap_or_default().field(): {}},
        });
        let gates = self.feature_gates.iter().map(|gate| match gate.strip_prefix('-') {
            Some(name) => (name.to_owned(), json!("false")),
            None => (gate.strip_prefix('+').unwrap_or(gate).to_owned(), json!("true")),
        });
        let gates: Map<String, Value> = gates.collect();
        for component in GATED_COMPONENTS.into_iter().filter(|_| !gates.is_empty()) {
            spec[component] = json!({"featureGates": gates});
        }
        spec
    }

    /// The etcd clusters, each with a member in every control-plane group.
    fn etcd(&self, layout: &Layout, member: &Value) -> Vec<Value> {
        let members = layout.control_plane.iter();
        let members: Vec<Value> = members
            .map(|seat| with(member.clone(), json!({"instanceGroup": seat.group, "name": seat.member})))
            .collect();
        let usual = ["main".to_owned(), "events".to_owned()];
        let names = if self.etcd_clusters.is_empty() { &usual[..] } else { &self.etcd_clusters };
        names.iter().map(|name| json!({"etcdMembers": members, "name": name})).collect()
    }

    /// A group of `size` machines, with the fields of `rest` besides.
    fn group(&self, name: &str, role: &str, size: u32, image: Option<&String>, rest: Value) -> Value {
        let spec = json!({"image": image.or(self.image.as_ref()), "maxSize": size, "minSize": size, "role": role});
        json!({
            "apiVersion": API_VERSION,
            "kind": "InstanceGroup",
            "metadata": {"labels": {CLUSTER_LABEL: self.name}, "name": name},
            "spec": with(spec, rest),
        })
    }
}

/// `base`, with the fields of `more` that it does not set itself.
fn with(mut base: Value, more: Value) -> Value {
    if let (Some(base), Value::Object(more)) = (base.as_object_mut(), more) {
        for (key, value) in more {
            let slot = base.entry(key).or_insert(Value::Null);
            *slot = if slot.is_null() { value } else { with(slot.take(), value) };
        }
    }
    base
}

/// The document in kOps' order, without the fields that no flag has filled.
fn text(mut document: Value) -> String {
    fn prune(value: &mut Value) {
        match value {
            Value::Object(fields) => {
                fields.retain(|_, value| !value.is_null() && value.as_array().is_none_or(|items| !items.is_empty()));
                fields.values_mut().for_each(prune);
            }
            Value::Array(items) => items.iter_mut().for_each(prune),
            _ => {}
        }
    }
    prune(&mut document);
    document.sort_all_objects();
    to_yaml(&document)
}

fn object(document: Value) -> Result<Object, Diagnostics> {
    crate::read::read_one("<the manifest made from the flags>", text(document))
}

fn refusal(message: impl Into<String>, help: impl Into<String>) -> Diagnostic {
    Diagnostic::new(Severity::Error, "invalid-flag", message, None).with_help(help)
}
