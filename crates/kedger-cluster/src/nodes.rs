//! What kedger sets on Nodes that come and go. It takes back only what it has set itself.

use std::time::Duration;

use jiff::Timestamp;
use k8s_openapi::api::core::v1::{Node, Service, Taint};
use kedger_cloud::Notice;
use kedger_revision::UNBALANCED_LABEL;
use kube::api::{DeleteParams, ListParams, Patch, PatchParams};
use kube::{Api, Client, ResourceExt};
use serde_json::{Value, json};

use crate::ApiError;
use crate::api::{request, retry};
use crate::health::list;

/// These mark a cordon and a shield as kedger's, so that a later command may lift what a killed one left.
const CORDONED: &str = "kedger.io/cordoned";
const SHIELDED: &str = "kedger.io/shielded";
/// The same for the label that takes a Node out of load balancers, with the time of that.
const UNBALANCED_AT: &str = "kedger.io/unbalanced-at";
/// How long a Node gets to leave the load balancers of Services. Kubernetes does not tell when it has.
pub const DEREGISTRATION: Duration = Duration::from_secs(20);
/// Enough for etcd to elect a leader. An API that is down for longer must not hold up a repair.
const DELETION_RETRY_TIME: Duration = Duration::from_secs(5);
const NO_SCALE_DOWN: &str = "cluster-autoscaler.kubernetes.io/scale-down-disabled";
/// Tells why a Node's own agent has closed it.
const LEAVING: &str = "kedger.io/leaving";
/// What that agent has set, so that it lifts no cordon and no label of someone else's.
const LEAVING_SET: &str = "kedger.io/leaving-set";
/// kOps' taint, which other tools know.
const DOOMED: &str = "kops.k8s.io/scheduled-for-update";

pub(crate) async fn read(client: &Client, name: &str) -> Result<Option<Node>, ApiError> {
    request("read a Node", Api::<Node>::all(client.clone()).get_opt(name)).await
}

pub(crate) fn is_cordoned(node: &Node) -> bool {
    node.spec.as_ref().and_then(|spec| spec.unschedulable) == Some(true)
}

async fn patch(client: &Client, name: &str, patch: Value) -> Result<(), ApiError> {
    let api = Api::<Node>::all(client.clone());
    request(&format!("change the Node {name}"), api.patch(name, &PatchParams::default(), &Patch::Merge(patch)))
        .await
        .map(drop)
}

/// Patches a Node, if it exists and `change` has something for it.
async fn edit(client: &Client, name: &str, change: impl Fn(&Node) -> Option<Value>) -> Result<(), ApiError> {
    match read(client, name).await?.as_ref().and_then(change) {
        Some(change) => patch(client, name, change).await,
        None => Ok(()),
    }
}

fn cordoning(is_on: bool) -> Value {
    json!({"metadata": {"annotations": {CORDONED: is_on.then_some("true")}}, "spec": {"unschedulable": is_on}})
}

/// Keeps new pods off a Node.
pub async fn cordon(client: &Client, name: &str) -> Result<(), ApiError> {
    edit(client, name, |node| (!is_cordoned(node)).then(|| cordoning(true))).await
}

/// Cordons a Node that is to go, and takes it out of the load balancers of Services, which ignore a cordon.
pub async fn close(client: &Client, name: &str) -> Result<(), ApiError> {
    cordon(client, name).await?;
    let Some(node) = read(client, name).await? else { return Ok(()) };
    if !is_balanced(client, &node).await? {
        return Ok(());
    }
    patch(client, name, unbalancing(Some(Timestamp::now()))).await
}

fn unbalancing(at: Option<Timestamp>) -> Value {
    json!({"metadata": {"annotations": {UNBALANCED_AT: at}, "labels": {UNBALANCED_LABEL: at.map(|_| "")}}})
}

async fn is_balanced(client: &Client, node: &Node) -> Result<bool, ApiError> {
    if node.labels().contains_key(UNBALANCED_LABEL) {
        return Ok(false);
    }
    let (api, balanced) = (Api::<Service>::all(client.clone()), ListParams::default().fields("spec.type=LoadBalancer"));
    Ok(!request("list the Services with load balancers", api.list_metadata(&balanced)).await?.items.is_empty())
}

/// Whether the load balancers of Services may still send clients to a Node.
pub(crate) async fn gets_clients(client: &Client, node: &Node) -> Result<bool, ApiError> {
    let closed_at = node.annotations().get(UNBALANCED_AT).and_then(|it| it.parse().ok());
    let is_recent = closed_at.is_some_and(|at| Timestamp::now().duration_since(at).unsigned_abs() < DEREGISTRATION);
    Ok(is_recent || is_balanced(client, node).await?)
}

/// Lets the Nodes take pods and clients again, unless someone else has closed them.
pub async fn uncordon(client: &Client, nodes: &[String]) -> Result<(), ApiError> {
    for name in nodes {
        edit(client, name, |node| node.annotations().contains_key(CORDONED).then(|| cordoning(false))).await?;
        edit(client, name, |node| node.annotations().contains_key(UNBALANCED_AT).then(|| unbalancing(None))).await?;
    }
    Ok(())
}

/// Closes a Node whose machine has been given notice, or opens it again without one. Its own kubelet may do this.
pub async fn follow_notice(client: &Client, name: &str, notice: Option<&Notice>) -> Result<(), ApiError> {
    edit(client, name, |node| {
        let has_set = |word| node.annotations().get(LEAVING_SET).is_some_and(|it| it.contains(word));
        let Some(notice) = notice else {
            node.annotations().get(LEAVING)?;
            let mut patch = json!({"metadata": {"annotations": {LEAVING: null, LEAVING_SET: null}}});
            if has_set("cordon") {
                patch["spec"]["unschedulable"] = json!(false);
            }
            if has_set("label") {
                patch["metadata"]["labels"] = json!({UNBALANCED_LABEL: null});
            }
            return Some(patch);
        };
        let (cordons, labels) =
            (!is_cordoned(node), notice.leaves_balancers && !node.labels().contains_key(UNBALANCED_LABEL));
        let set =
            [("cordon", cordons), ("label", labels)].into_iter().filter(|(word, is_new)| *is_new || has_set(word));
        let set = Vec::from_iter(set.map(|(word, _)| word)).join(",");
        let mut patch = json!({
            "metadata": {"annotations": {LEAVING: notice.reason, LEAVING_SET: set}},
            "spec": {"unschedulable": true},
        });
        if labels {
            patch["metadata"]["labels"] = json!({UNBALANCED_LABEL: ""});
        }
        (cordons || labels || node.annotations().get(LEAVING) != Some(&notice.reason)).then_some(patch)
    })
    .await
}

/// Keeps the cluster autoscaler from removing a Node for being empty, or lets it again.
pub async fn shield(client: &Client, name: &str, is_on: bool) -> Result<(), ApiError> {
    let value = is_on.then_some("true");
    let change = |node: &Node| {
        let has = |key| node.annotations().contains_key(key);
        let is_due = if is_on { !has(NO_SCALE_DOWN) } else { has(SHIELDED) };
        is_due.then(|| json!({"metadata": {"annotations": {SHIELDED: value, NO_SCALE_DOWN: value}}}))
    };
    edit(client, name, change).await
}

/// Makes the scheduler avoid the Nodes that `is_doomed` says yes to, and no longer those that it says no to.
pub async fn mark(client: &Client, is_doomed: impl Fn(&str) -> Option<bool>) -> Result<(), ApiError> {
    let change = |node: Node| {
        let (name, version) = (node.name_any(), node.resource_version());
        let mut taints = node.spec?.taints.unwrap_or_default();
        let is_marked = taints.iter().any(|it| it.key == DOOMED);
        match is_doomed(&name).filter(|is_doomed| *is_doomed != is_marked)? {
            true => {
                taints.push(Taint { key: DOOMED.to_owned(), effect: "PreferNoSchedule".to_owned(), ..Taint::default() })
            }
            false => taints.retain(|it| it.key != DOOMED),
        }
        // The list is replaced whole, so only if nobody else has changed it.
        Some((name, json!({"metadata": {"resourceVersion": version}, "spec": {"taints": taints}})))
    };
    let mut outcome = Ok(());
    for (name, change) in list("list Nodes", Api::all(client.clone()), change).await? {
        outcome = outcome.and(patch(client, &name, change).await);
    }
    outcome
}

/// Deletes the Nodes of machines that are gone.
pub async fn delete_nodes(client: &Client, nodes: &[String]) -> Result<(), ApiError> {
    let api = &Api::<Node>::all(client.clone());
    for name in nodes {
        let delete = move || async move {
            match api.delete(name, &DeleteParams::default()).await {
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(()),
                outcome => outcome.map(drop),
            }
        };
        let action = format!("delete the Node {name}");
        retry(DELETION_RETRY_TIME, |_| (), || request(&action, delete())).await?;
    }
    Ok(())
}
