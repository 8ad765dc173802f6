//! Reads from the API what health depends on.

use std::collections::BTreeMap;
use std::fmt::Debug;

use k8s_openapi::api::core::v1::{Node, Pod};
use kube::api::{ApiResource, DynamicObject, GroupVersionKind, ListParams};
use kube::{Api, Client, ResourceExt};
use serde::de::DeserializeOwned;

use super::{ApiView, NodeView, PodView};
use crate::addons::DNS_LABEL;
use crate::api::request;
use crate::{ApiError, NAMESPACE, trial};

/// Bounds memory: only what health needs is kept of each page.
const PAGE: u32 = 500;

/// Looks at Nodes and critical system pods.
pub async fn observe_api(client: &Client) -> Result<ApiView, ApiError> {
    let (nodes, pods) = tokio::try_join!(
        observe_nodes(client),
        list("list system pods", Api::namespaced(client.clone(), NAMESPACE), critical_pod),
    )?;
    Ok(ApiView { nodes, pods })
}

/// Lists the Nodes, by name.
pub async fn observe_nodes(client: &Client) -> Result<BTreeMap<String, NodeView>, ApiError> {
    let nodes = list("list Nodes", Api::all(client.clone()), |node| Some(node_view(node))).await?;
    Ok(nodes.into_iter().collect())
}

/// A kind of object in the API's version `v1` of a group.
#[derive(Debug, Clone, Copy)]
pub struct ObjectKind {
    pub group: &'static str,
    pub kind: &'static str,
    pub plural: &'static str,
}

/// Lists whole objects, in one namespace or in all.
pub async fn observe_objects(
    client: &Client,
    kind: ObjectKind,
    namespace: Option<&str>,
) -> Result<Vec<serde_json::Value>, ApiError> {
    let resource = ApiResource::from_gvk_with_plural(&GroupVersionKind::gvk(kind.group, "v1", kind.kind), kind.plural);
    let api = match namespace {
        Some(namespace) => Api::namespaced_with(client.clone(), namespace, &resource),
        None => Api::all_with(client.clone(), &resource),
    };
    let keep = |mut object: DynamicObject| {
        object.metadata.managed_fields = None;
        serde_json::to_value(object).ok()
    };
    list(&format!("list {}", kind.plural), api, keep).await
}

pub(crate) async fn list<K: Clone + DeserializeOwned + Debug, T>(
    action: &str,
    api: Api<K>,
    keep: impl Fn(K) -> Option<T>,
) -> Result<Vec<T>, ApiError> {
    let mut kept = Vec::new();
    let mut params = ListParams::default().limit(PAGE);
    loop {
        let page = request(action, api.list(&params)).await?;
        kept.extend(page.items.into_iter().filter_map(&keep));
        match page.metadata.continue_.filter(|token| !token.is_empty()) {
            Some(token) => params = params.continue_token(&token),
            None => return Ok(kept),
        }
    }
}

fn node_view(node: Node) -> (String, NodeView) {
    let name = node.name_any();
    let needs_update = node.annotations().contains_key("kops.k8s.io/needs-update");
    let conditions = node.status.and_then(|status| status.conditions).unwrap_or_default();
    let (ready, reason) = match conditions.into_iter().find(|condition| condition.type_ == "Ready") {
        Some(condition) => (condition.status, condition.message.unwrap_or_default()),
        None => ("Unknown".to_owned(), "its kubelet has not reported".to_owned()),
    };
    (name, NodeView { ready, reason, labels: node.metadata.labels.unwrap_or_default(), needs_update })
}

fn critical_pod(pod: Pod) -> Option<PodView> {
    let is_dns = pod.labels().get(DNS_LABEL.0).is_some_and(|value| value == DNS_LABEL.1);
    let name = format!("{NAMESPACE}/{}", pod.name_any());
    let is_ready = trial::is_ready(&pod);
    let (spec, status) = (pod.spec?, pod.status.unwrap_or_default());
    let is_critical =
        matches!(spec.priority_class_name.as_deref(), Some("system-cluster-critical" | "system-node-critical"));
    let conditions = status.conditions.unwrap_or_default();
    // A finished or leaving pod will never be ready; its replacement is the one to watch.
    let is_over =
        matches!(status.phase.as_deref(), Some("Succeeded" | "Failed")) || pod.metadata.deletion_timestamp.is_some();
    if !is_critical || is_over {
        return None;
    }
    let is_pending = status.phase.as_deref() == Some("Pending");
    let waiting = status.container_statuses.into_iter().flatten().find_map(|it| {
        let waiting = it.state?.waiting?;
        Some(waiting.reason? + &waiting.message.map(|message| format!(": {message}")).unwrap_or_default())
    });
    let reason = waiting
        .or_else(|| conditions.into_iter().find_map(|condition| condition.message))
        .unwrap_or_else(|| "nothing says why".to_owned());
    Some(PodView { name, node: spec.node_name, is_dns, is_pending, unready: (!is_ready).then_some(reason) })
}
