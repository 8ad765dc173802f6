//! Empties Nodes through the eviction API, so that disruption budgets hold.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::try_join_all;
use k8s_openapi::api::core::v1::Pod;
use k8s_openapi::api::policy::v1::PodDisruptionBudget;
use k8s_openapi::jiff::{SignedDuration, Timestamp};
use kedger_rollout::gate::Budget;
use kedger_rollout::{Drain, Millis};
use kube::api::{DeleteParams, EvictParams, ListParams, Preconditions};
use kube::core::{Selector, SelectorExt};
use kube::{Api, Client, ResourceExt};
use tokio::time::Instant;

use crate::ApiError;
use crate::api::{request, retry};
use crate::health::list;
use crate::nodes::{self, close};
use crate::trial::is_ready;

const HAS_CLIENTS: &str = "it is leaving the load balancers of Services";
const POLL: Duration = Duration::from_millis(500);
/// How long requests may keep failing. One may hang for 20 s, at an API server that has just lost etcd.
const RETRY_TIME: Duration = Duration::from_secs(30);
/// A pod that outlives its grace period by this much has a dead kubelet, which will never report its end.
const OVERDUE: SignedDuration = SignedDuration::from_secs(30);

/// Moves every pod off the Nodes, and leaves them cordoned, whatever the outcome: see [`nodes::uncordon`].
/// `waiting` hears what is in the way, and `may_go_on` is asked before each round of evictions.
pub async fn drain<E: From<ApiError>>(
    client: &Client,
    nodes: &[String],
    within: Duration,
    waiting: impl Fn(&str),
    may_go_on: impl AsyncFn() -> Result<(), E>,
) -> Result<(), E> {
    let (started, mut answered, mut are_closed) = (Instant::now(), Instant::now(), false);
    loop {
        may_go_on().await?;
        let round = async {
            // All of them first, so that no pod moves to a Node that is about to go.
            for name in nodes.iter().filter(|_| !are_closed) {
                close(client, name).await?;
            }
            are_closed = true;
            let mut obstacles = try_join_all(nodes.iter().map(|node| evict_all(client, node, None))).await?.concat();
            if obstacles.is_empty() && started.elapsed() < within {
                let left = try_join_all(nodes.iter().map(|node| inspect(client, node))).await?;
                obstacles.extend(left.into_iter().filter_map(|it| it.obstacle).filter(|it| it == HAS_CLIENTS));
            }
            Ok::<_, ApiError>(obstacles)
        };
        let obstacles = match round.await.inspect(|_| answered = Instant::now()) {
            Err(error) if answered.elapsed() < RETRY_TIME => vec![error.to_string()],
            outcome => outcome?,
        };
        // A budget says more than a pod that is merely on its way out.
        let Some(first) = obstacles.iter().min_by_key(|obstacle| !obstacle.contains("budget")) else {
            return Ok(());
        };
        if started.elapsed() >= within {
            return Err(ApiError::new(format!("drain within {} s", within.as_secs()), obstacles.join("; ")).into());
        }
        waiting(first);
        tokio::time::sleep(POLL).await;
    }
}

/// What is left on a Node. One that does not exist has nothing.
pub async fn inspect(client: &Client, node: &str) -> Result<Drain, ApiError> {
    let Some(found) = nodes::read(client, node).await? else { return Ok(Drain::default()) };
    let obstacle = match pods_to_move(client, node).await?.first() {
        Some(pod) => format!("{}/{} is still there", pod.namespace().unwrap_or_default(), pod.name_any()),
        None if !nodes::is_cordoned(&found) => "it is not cordoned yet".to_owned(),
        None if nodes::gets_clients(client, &found).await? => HAS_CLIENTS.to_owned(),
        None => return Ok(Drain::default()),
    };
    Ok(Drain { obstacle: Some(obstacle), budgets: budgets_at_stake(client, &[node.to_owned()]).await? })
}

async fn pods_to_move(client: &Client, node: &str) -> Result<Vec<Pod>, ApiError> {
    let on_node = ListParams::default().fields(&format!("spec.nodeName={node}"));
    let pods = request(&format!("list the pods of {node}"), Api::<Pod>::all(client.clone()).list(&on_node)).await?;
    Ok(pods.into_iter().filter(|pod| must_leave(pod, Timestamp::now())).collect())
}

/// The budgets that would lose pods if the Nodes ended now.
pub async fn budgets_at_stake(client: &Client, nodes: &[String]) -> Result<Vec<Budget>, ApiError> {
    let pods = try_join_all(nodes.iter().map(|node| pods_to_move(client, node))).await?.concat();
    let all = budgets(client).await?;
    let weigh = |budget: &PodDisruptionBudget| {
        let is_covered = |pod: &&Pod| covers(budget, pod);
        let at_stake = pods.iter().filter(|pod| pod.metadata.deletion_timestamp.is_none()).filter(is_covered).count();
        Some(Budget {
            name: format!("{}/{}", budget.namespace()?, budget.name_any()),
            allowed: figure(budget, "disruptionsAllowed"),
            at_stake: at_stake.try_into().ok().filter(|count| *count > 0)?,
        })
    };
    Ok(all.iter().filter_map(weigh).collect())
}

/// The same, asked again while the API fails. `waiting` hears each failure.
pub async fn await_budgets(client: &Client, nodes: &[String], waiting: impl Fn(&str)) -> Result<Vec<Budget>, ApiError> {
    retry(RETRY_TIME, waiting, || budgets_at_stake(client, nodes)).await
}

async fn budgets(client: &Client) -> Result<Vec<PodDisruptionBudget>, ApiError> {
    list("list the disruption budgets", Api::all(client.clone()), Some).await
}

fn covers(budget: &PodDisruptionBudget, pod: &Pod) -> bool {
    let selector = budget.spec.as_ref().and_then(|it| Selector::try_from(it.selector.clone()?).ok());
    pod.namespace() == budget.namespace() && selector.is_some_and(|it| it.matches(pod.labels()))
}

fn figure(budget: &PodDisruptionBudget, name: &str) -> u32 {
    let number = budget.status.as_ref().and_then(|it| serde_json::to_value(it).ok()?[name].as_u64());
    number.and_then(|it| it.try_into().ok()).unwrap_or(0)
}

/// The healthy pods on these Nodes that no eviction would ever move, each with the reason.
pub async fn immovable(client: &Client, nodes: &BTreeSet<&str>) -> Result<Vec<String>, ApiError> {
    let budgets = budgets(client).await?;
    if budgets.is_empty() {
        return Ok(Vec::new());
    }
    let judge = |pod: Pod| {
        let node = pod.spec.as_ref()?.node_name.as_deref().filter(|it| nodes.contains(it))?;
        let reason = why_immovable(&budgets, &pod).filter(|_| is_ready(&pod) && must_leave(&pod, Timestamp::now()))?;
        Some(format!("{}/{} could never leave {node}: {reason}", pod.namespace()?, pod.name_any()))
    };
    list("list the pods", Api::all(client.clone()), judge).await
}

fn why_immovable(budgets: &[PodDisruptionBudget], pod: &Pod) -> Option<String> {
    match Vec::from_iter(budgets.iter().filter(|it| covers(it, pod)))[..] {
        [] => None,
        [only] => {
            let (needed, expected) = (figure(only, "desiredHealthy"), figure(only, "expectedPods"));
            let reason = format!("the budget {} needs {needed} of its {expected} pods", only.name_any());
            (expected > 0 && needed >= expected).then_some(reason)
        }
        [first, second, ..] => {
            Some(format!("the budgets {} and {} both cover it", first.name_any(), second.name_any()))
        }
    }
}

fn is_unready_since(pod: &Pod, time: Millis) -> bool {
    let mut conditions = pod.status.iter().flat_map(|it| &it.conditions).flatten();
    conditions.any(|it| {
        it.type_ == "Ready"
            && it.status != "True"
            && it.last_transition_time.as_ref().is_some_and(|at| at.0.as_millisecond() <= time)
    })
}

/// Asks once for every pod of a Node to go, and says which are still there, and why.
///
/// A pod that has been unready since `broken_before` counts towards no budget, so it is deleted if one holds it.
pub async fn evict_all(client: &Client, node: &str, broken_before: Option<Millis>) -> Result<Vec<String>, ApiError> {
    evict_each(client, node, broken_before, None).await
}

/// The same with a grace period in place of each pod's own. A Node's own kubelet may do this.
pub async fn evict_within(client: &Client, node: &str, grace_seconds: Option<u32>) -> Result<Vec<String>, ApiError> {
    evict_each(client, node, None, grace_seconds).await
}

async fn evict_each(
    client: &Client,
    node: &str,
    broken_before: Option<Millis>,
    grace_seconds: Option<u32>,
) -> Result<Vec<String>, ApiError> {
    let delete_options = grace_seconds.map(|seconds| DeleteParams::default().grace_period(seconds));
    let (params, mut obstacles) = (EvictParams { delete_options, ..EvictParams::default() }, Vec::new());
    for pod in pods_to_move(client, node).await? {
        let (namespace, name) = (pod.namespace().unwrap_or_default(), pod.name_any());
        let api = Api::<Pod>::namespaced(client.clone(), &namespace);
        let evict = async {
            match api.evict(&name, &params).await {
                Err(kube::Error::Api(_)) if broken_before.is_some_and(|time| is_unready_since(&pod, time)) => {
                    // Only as it was seen: it may have become ready since.
                    let seen = Preconditions { uid: pod.uid(), resource_version: pod.resource_version() };
                    let outcome = api.delete(&name, &DeleteParams::default().preconditions(seen)).await;
                    Ok(outcome.err().map(|error| error.to_string()))
                }
                Err(kube::Error::Api(status)) if status.is_not_found() => Ok(None),
                // A budget's or a webhook's refusal of one pod must not keep the next from leaving.
                Err(kube::Error::Api(status)) => {
                    let causes = status.details.iter().flat_map(|details| &details.causes);
                    Ok(Some(causes.map(|cause| cause.message.clone()).next().unwrap_or(status.message)))
                }
                outcome => outcome.map(|_| None),
            }
        };
        let is_leaving = pod.metadata.deletion_timestamp.is_some();
        let refusal = if is_leaving { None } else { request(&format!("evict {namespace}/{name}"), evict).await? };
        obstacles.push(match refusal {
            Some(reason) => format!("{namespace}/{name} may not be evicted: {reason}"),
            None => format!("{namespace}/{name} is stopping"),
        });
    }
    Ok(obstacles)
}

/// Pods of DaemonSets and static pods would only come back, and finished ones disrupt nothing.
fn must_leave(pod: &Pod, now: Timestamp) -> bool {
    let is_daemon = pod.owner_references().iter().any(|owner| owner.kind == "DaemonSet");
    let is_mirror = pod.annotations().contains_key("kubernetes.io/config.mirror");
    let is_finished =
        matches!(pod.status.as_ref().and_then(|status| status.phase.as_deref()), Some("Succeeded" | "Failed"));
    let is_overdue = pod.metadata.deletion_timestamp.as_ref().is_some_and(|due| now.duration_since(due.0) > OVERDUE);
    !(is_daemon || is_mirror || is_finished || is_overdue)
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn only_a_budget_with_no_slack_or_a_second_one_holds_a_pod_for_ever() {
        let pod = serde_json::from_value(json!({ "metadata": { "labels": { "app": "web" } } })).unwrap();
        let budget = |app, needed, healthy| {
            let status = json!({ "desiredHealthy": needed, "expectedPods": 3, "currentHealthy": healthy, "disruptionsAllowed": 0 });
            let spec = json!({ "selector": { "matchLabels": { "app": app } } });
            serde_json::from_value(json!({ "metadata": { "name": app }, "spec": spec, "status": status })).unwrap()
        };
        assert_eq!(why_immovable(&[budget("web", 2, 1), budget("db", 3, 3)], &pod), None);
        assert!(why_immovable(&[budget("web", 3, 3)], &pod).unwrap().contains("needs 3 of its 3"));
        assert!(why_immovable(&[budget("web", 1, 3), budget("web", 1, 3)], &pod).unwrap().contains("both"));
    }

    #[test]
    fn only_pods_that_can_move_are_waited_for() {
        let now = "2026-01-01T00:01:00Z".parse().unwrap();
        let owned_by = |kind| json!({ "metadata": { "ownerReferences": [{ "apiVersion": "apps/v1", "kind": kind, "name": "x", "uid": "1" }] } });
        for (pod, expected) in [
            (json!({}), true),
            (owned_by("ReplicaSet"), true),
            (json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:50Z" } }), true),
            (json!({ "metadata": { "deletionTimestamp": "2026-01-01T00:00:00Z" } }), false),
            (owned_by("DaemonSet"), false),
            (json!({ "metadata": { "annotations": { "kubernetes.io/config.mirror": "x" } } }), false),
            (json!({ "status": { "phase": "Succeeded" } }), false),
        ] {
            assert_eq!(must_leave(&serde_json::from_value(pod.clone()).unwrap(), now), expected, "{pod}");
        }
    }
}
