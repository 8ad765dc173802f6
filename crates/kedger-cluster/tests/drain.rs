//! A drain, and the deletion of its Node, against an API that fails for a while, on a paused clock.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use axum::http::{StatusCode, Uri};
use axum::{Json, Router};
use kedger_cluster::ApiError;
use kedger_cluster::drain::{await_budgets, drain};
use kedger_cluster::nodes::delete_nodes;
use serde_json::json;

/// It has one cordoned Node and no pods. The requests whose numbers `fails` says yes to hang, or get an error.
fn api(hangs: bool, fails: impl Fn(usize) -> bool + Clone + Send + Sync + 'static) -> kube::Client {
    let count = Arc::new(AtomicUsize::new(0));
    let answer = move |uri: Uri| async move {
        if fails(count.fetch_add(1, Ordering::Relaxed)) {
            if hangs {
                std::future::pending::<()>().await;
            }
            let status = json!({"status": "Failure", "message": "etcdserver: leader changed", "code": 500});
            return (StatusCode::INTERNAL_SERVER_ERROR, Json(status));
        }
        let node = json!({"metadata": {"name": "a"}, "spec": {"unschedulable": true}});
        let is_node = uri.path().ends_with("/nodes/a");
        (StatusCode::OK, Json(if is_node { node } else { json!({"metadata": {}, "items": []}) }))
    };
    kube::Client::new(Router::new().fallback(answer), "default")
}

async fn drained(client: &kube::Client) -> Result<(), ApiError> {
    drain(client, &["a".to_owned()], Duration::from_secs(900), |_| (), async || Ok(())).await
}

async fn budgets(client: &kube::Client) -> Result<usize, ApiError> {
    Ok(await_budgets(client, &["a".to_owned()], |_| ()).await?.len())
}

#[tokio::test(start_paused = true)]
async fn no_single_failed_request_stops_a_drain_or_shuts_the_gate() {
    for (hangs, failing) in (0..12).flat_map(|number| [(false, number), (true, number)]) {
        let client = || api(hangs, move |number| number == failing);
        assert_eq!((drained(&client()).await, budgets(&client()).await), (Ok(()), Ok(0)), "{hangs} {failing}");
    }
}

#[tokio::test(start_paused = true)]
async fn an_api_that_keeps_failing_is_given_up_with_its_own_words() {
    let client = api(false, |_| true);
    for error in [drained(&client).await.unwrap_err(), budgets(&client).await.unwrap_err()] {
        let text = error.to_string();
        assert!(text.ends_with("leader changed") && !text.contains("900"), "{text}");
    }
}

#[tokio::test(start_paused = true)]
async fn the_deletion_of_a_node_outlasts_an_election_but_not_an_outage() {
    let nodes = ["a".to_owned()];
    assert_eq!(delete_nodes(&api(false, |number| number < 6), &nodes).await, Ok(()));
    let error = delete_nodes(&api(false, |number| number < 20), &nodes).await.unwrap_err();
    assert_eq!(error.to_string(), "cannot delete the Node a: etcdserver: leader changed");
}
