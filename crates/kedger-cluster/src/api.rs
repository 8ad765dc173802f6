//! Connecting to the Kubernetes API.

use std::time::Duration;

use kedger_pki::Kubeconfig;
use kube::config::KubeConfigOptions;
use tokio::time::Instant;

use crate::root_cause;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);
/// Bounds one request, as a server that has lost etcd may never answer.
const REQUEST_TIMEOUT: Duration = Duration::from_secs(20);
const RETRY_PAUSE: Duration = Duration::from_millis(500);

/// A failed use of the API.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("cannot {action}: {cause}")]
pub struct ApiError {
    action: String,
    cause: String,
}

impl ApiError {
    /// `action` completes "cannot …".
    pub fn new(action: impl Into<String>, cause: impl Into<String>) -> Self {
        Self { action: action.into(), cause: cause.into() }
    }
}

/// Runs one request within a deadline, and names `action` if it fails.
pub(crate) async fn request<T>(action: &str, call: impl Future<Output = kube::Result<T>>) -> Result<T, ApiError> {
    let cause = match tokio::time::timeout(REQUEST_TIMEOUT, call).await {
        Ok(Ok(value)) => return Ok(value),
        Ok(Err(kube::Error::Api(status))) => status.message,
        Ok(Err(error)) => root_cause(&error),
        Err(_) => format!("no answer within {} s", REQUEST_TIMEOUT.as_secs()),
    };
    Err(ApiError::new(action, cause))
}

/// Repeats a call while it fails, until `within` has passed. `waiting` hears each failure but the last.
pub(crate) async fn retry<T, F: Future<Output = Result<T, ApiError>>>(
    within: Duration,
    waiting: impl Fn(&str),
    call: impl Fn() -> F,
) -> Result<T, ApiError> {
    let started = Instant::now();
    loop {
        match call().await {
            Err(error) if started.elapsed() < within => waiting(&error.to_string()),
            outcome => return outcome,
        }
        tokio::time::sleep(RETRY_PAUSE).await;
    }
}

/// A client for the cluster that a kubeconfig describes. It makes no request yet.
pub async fn connect(kubeconfig: &Kubeconfig) -> Result<kube::Client, ApiError> {
    kedger_assets::install_crypto();
    let failed = |error: &(dyn std::error::Error + 'static)| {
        ApiError::new(format!("make a client for {}", kubeconfig.server), root_cause(error))
    };
    let document = serde_json::from_value(kubeconfig.to_json()).map_err(|error| failed(&error))?;
    let mut config = kube::Config::from_custom_kubeconfig(document, &KubeConfigOptions::default())
        .await
        .map_err(|error| failed(&error))?;
    // Callers retry on their own terms: to an eviction, 429 is an answer and not a fault.
    config.default_retry = false;
    config.connect_timeout = Some(CONNECT_TIMEOUT);
    if matches!(config.cluster_url.host(), Some("127.0.0.1" | "localhost")) {
        config.proxy_url = None;
    }
    kube::Client::try_from(config).map_err(|error| failed(&error))
}
