//! Where an object names feature gates, admission plugins and API versions, and how they suit a version.

use crate::cursor::Cursor;
use crate::lifecycle::{Standing, Topic};
use crate::yaml::boolean;
use crate::{Object, Version};

/// The sections of `spec` that configure a Kubernetes component. A group has only `kubelet`.
pub(crate) const COMPONENTS: [&str; 6] =
    ["kubeAPIServer", "kubeControllerManager", "kubeScheduler", "kubelet", "masterKubelet", "kubeProxy"];
const PLUGIN_LISTS: [&str; 4] =
    ["admissionControl", "enableAdmissionPlugins", "appendAdmissionPlugins", "disableAdmissionPlugins"];

/// One name in a manifest.
pub(crate) struct Mention<'a> {
    pub topic: Topic,
    pub name: &'a str,
    /// A map's value, or a list's item, which may hold several names joined by commas.
    pub at: Cursor<'a>,
}

/// Why a name does not suit a version.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Misfit {
    Unknown,
    Ahead(Version),
    Gone,
    Inert,
    /// The gate is locked to this value, and is given the other.
    Locked(bool),
}

/// Every name in `object`. The items of a list come in their order.
pub(crate) fn mentions(object: &Object) -> Vec<Mention<'_>> {
    let (spec, mut all) = (object.spec(), Vec::new());
    for (key, at) in COMPONENTS.iter().flat_map(|component| spec.get(component).get("featureGates").entries()) {
        all.push(Mention { topic: Topic::FeatureGate, name: key.strip_prefix("kube:").unwrap_or(key), at });
    }
    let server = spec.get("kubeAPIServer");
    for at in PLUGIN_LISTS.iter().flat_map(|list| server.get(list).items()) {
        all.extend(plugins(&at).map(|name| Mention { topic: Topic::AdmissionPlugin, name, at: at.clone() }));
    }
    for (key, at) in server.get("runtimeConfig").entries() {
        // A third part picks one resource.
        let end = key.match_indices('/').nth(1).map_or(key.len(), |(at, _)| at);
        all.push(Mention { topic: Topic::ApiVersion, name: key.split_at(end).0, at });
    }
    all
}

/// The names in one item of a list of admission plugins.
pub(crate) fn plugins<'a>(item: &Cursor<'a>) -> impl Iterator<Item = &'a str> + use<'a> {
    item.text().unwrap_or_default().split(',').map(str::trim).filter(|name| !name.is_empty())
}

impl Mention<'_> {
    pub fn misfit(&self, kubernetes: Version) -> Option<Misfit> {
        let Some(life) = self.topic.names().get(self.name) else { return Some(Misfit::Unknown) };
        match life.standing(kubernetes) {
            Standing::Present => None,
            Standing::Locked(only) => (self.at.text().and_then(boolean) == Some(!only)).then_some(Misfit::Locked(only)),
            Standing::Inert => Some(Misfit::Inert),
            Standing::Ahead(since) => Some(Misfit::Ahead(since)),
            Standing::Gone => Some(Misfit::Gone),
        }
    }

    /// The misfit in words, complete in themselves.
    pub fn reason(&self, misfit: Misfit, kubernetes: Version) -> String {
        let (topic, name, release) = (self.topic, self.name, kubernetes.minor_name());
        match misfit {
            Misfit::Unknown => format!("kedger knows no {topic} {name:?}"),
            Misfit::Ahead(since) => format!("the {topic} {name} needs Kubernetes {} or newer", since.minor_name()),
            Misfit::Inert => format!("Kubernetes {release} does not serve {name}"),
            Misfit::Locked(only) => format!("Kubernetes {release} locks {name} to {only}"),
            Misfit::Gone => {
                let advice = topic.names().get(name).and_then(|life| life.advice);
                let advice = advice.map(|advice| format!(": {advice}")).unwrap_or_default();
                format!("Kubernetes {release} no longer has the {topic} {name}{advice}")
            }
        }
    }
}
