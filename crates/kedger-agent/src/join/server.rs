//! The control plane's side of a join.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::{IpAddr, Ipv4Addr};
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::routing::post;
use axum::{Extension, Json, Router};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kedger_assets::Digest;
use kedger_cloud::{Host, Instance};
use kedger_pki::{Identity, Usage};
use kedger_revision::SecretName;
use kedger_revision::layout::{JOIN_PORT, internal_api_name};
use kedger_state::{ClusterStore, Secret};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::callers::Callers;
use super::desks::Desks;
use super::signing::{Denial, renew, sign};
use super::{PATH, PROOF_HEADER, RENEWAL_PATH, Response, SERVER_FIELD};
use crate::control_plane::signer::{Admin, Renewing, Signer};
use crate::metrics::{Answer, Asked};
use crate::{credentials, secrets};

/// Three signing requests and their certificates take about 4 KiB.
const LARGEST_BODY: usize = 32 * 1024;
/// Callers are unauthenticated at first, so none may hold a connection for long.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
const CONNECTIONS_AN_ADDRESS: usize = 32;
/// For the API and the store. The worker has given up by then, and nobody else needs their answers.
const LOOK_UP_TIME: Duration = Duration::from_secs(10);
const RENEWAL_CHECK: Duration = Duration::from_secs(5);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// What a join is decided with.
pub(crate) struct Issuer {
    pub address: Ipv4Addr,
    pub host: Arc<dyn Host>,
    pub store: ClusterStore,
    pub signer: Signer,
    pub admin: Admin,
}

/// A join server that is listening.
pub(crate) struct Server {
    listener: TcpListener,
    tls: Renewing<TlsAcceptor>,
    router: Router,
}

impl Server {
    pub async fn bind(cluster: &str, issuer: Issuer) -> anyhow::Result<Self> {
        let profile = credentials::profile(Usage::Server, "kedger-join", &[internal_api_name(cluster)]);
        let tls = Renewing::new(&issuer.signer, profile);
        tls.get(acceptor).await?;
        let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, JOIN_PORT))
            .await
            .with_context(|| format!("the join server cannot listen on port {JOIN_PORT}"))?;
        let issuer = Arc::new(issuer);
        // Each has desks of its own, so that a crowd of joins keeps no renewal out.
        let route = |asked| post(handle).with_state((asked, issuer.clone(), Arc::new(Desks::default())));
        let router = Router::new()
            .route(PATH, route(Asked::Join))
            .route(RENEWAL_PATH, route(Asked::Renewal))
            .layer(DefaultBodyLimit::max(LARGEST_BODY));
        Ok(Self { listener, tls, router })
    }

    pub async fn serve(self) -> Infallible {
        let mut callers = Callers::<CONNECTIONS_AN_ADDRESS>::default();
        loop {
            // The certificate is renewed on time even while nobody calls.
            let accepted = tokio::time::timeout(RENEWAL_CHECK, self.listener.accept()).await;
            let tls = self.tls.get(acceptor).await;
            let tls = tls.inspect_err(|error| tracing::warn!("the join server has no certificate: {error:#}"));
            let (Ok(Ok((stream, caller))), Ok(tls)) = (accepted, tls) else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            let Some(place) = callers.admit(caller.ip()) else { continue };
            let service = TowerToHyperService::new(self.router.clone().layer(Extension(caller.ip())));
            tokio::spawn(tokio::time::timeout(CONNECTION_TIMEOUT, async move {
                let _place = place;
                let stream = TokioIo::new(tls.accept(stream).await?);
                hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await?;
                anyhow::Ok(())
            }));
        }
    }
}

async fn acceptor(identity: Identity) -> anyhow::Result<TlsAcceptor> {
    let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?];
    let key = PrivateKeyDer::from_pem_slice(identity.key.pem().as_bytes())?;
    let tls = rustls::ServerConfig::builder_with_provider(Arc::new(kedger_assets::crypto()))
        .with_safe_default_protocol_versions()?
        .with_no_client_auth()
        .with_single_cert(chain, key)?;
    Ok(TlsAcceptor::from(Arc::new(tls)))
}

async fn handle(
    State((asked, issuer, desks)): State<(Asked, Arc<Issuer>, Arc<Desks>)>,
    Extension(caller): Extension<IpAddr>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<Response>, (StatusCode, String)> {
    let decider = issuer.clone();
    let decision = async move {
        let proof = headers.get(PROOF_HEADER).and_then(|value| value.to_str().ok());
        decider.decide(asked, proof, &body).await
    };
    let (answer, status, reason) = match desks.decide(caller, decision).await {
        Ok(response) => {
            issuer.signer.metrics.count(asked, Answer::Granted);
            tracing::info!(node = response.node_name, "{}", if asked == Asked::Join { "joined" } else { "renewed" });
            return Ok(Json(response));
        }
        Err(Denial::Refused(reason)) => (Answer::Refused, StatusCode::FORBIDDEN, reason),
        Err(Denial::Undecided(reason)) => (Answer::Undecided, StatusCode::SERVICE_UNAVAILABLE, reason),
    };
    issuer.signer.metrics.count(asked, answer);
    tracing::warn!(?asked, ?answer, reason, "join denied");
    Err((status, reason))
}

impl Issuer {
    async fn decide(&self, asked: Asked, proof: Option<&str>, body: &[u8]) -> Result<Response, Denial> {
        let proof = proof.ok_or_else(|| Denial::Refused("the request has no proof of identity".to_owned()))?;
        // Older agents name none.
        let fields: serde_json::Value = serde_json::from_slice(body).unwrap_or_default();
        if fields[SERVER_FIELD].as_str().is_some_and(|server| server != self.address.to_string()) {
            return Err(Denial::Refused("the request is for another server".to_owned()));
        }
        let instance = self.host.verify(proof, Digest::of(body)).await.map_err(|error| match error.transient {
            true => Denial::Undecided(error.message),
            false => Denial::Refused(format!("the proof of identity is not valid: {error}")),
        })?;
        if asked == Asked::Renewal {
            return renew(&self.signer, &instance, body, Timestamp::now());
        }
        let response = sign(&self.signer, &instance, body, Timestamp::now())?;
        let secrets = tokio::time::timeout(LOOK_UP_TIME, self.secrets_of_newcomer(&instance)).await;
        let late = |_| Denial::Undecided("the API or the state store has not answered in time".to_owned());
        Ok(Response { secrets: secrets.map_err(late)??, ..response })
    }

    async fn secrets_of_newcomer(&self, instance: &Instance) -> Result<BTreeMap<SecretName, Secret>, Denial> {
        // Whatever can reach a machine's credentials must not become its kubelet later on.
        if self.has_joined(&instance.id).await? {
            return Err(Denial::Refused(format!("{} has joined already", instance.id)));
        }
        self.secrets_of(instance).await.map_err(|error| Denial::Undecided(format!("{error:#}")))
    }

    /// The provider says which revision a machine has, so the machine cannot ask for another's secrets.
    async fn secrets_of(&self, instance: &Instance) -> anyhow::Result<BTreeMap<SecretName, Secret>> {
        let missing = || format!("the revision {} is missing or damaged in the state store", instance.revision.short());
        let revision = self.store.revision(instance.role, instance.revision).await?.with_context(missing)?;
        secrets::read(&self.store, &revision).await
    }

    async fn has_joined(&self, node: &str) -> Result<bool, Denial> {
        let found =
            async { anyhow::Ok(kube::Api::<Node>::all(self.admin.client().await?).get_metadata_opt(node).await?) }
                .await;
        Ok(found.map_err(|error| Denial::Undecided(format!("cannot look for the Node: {error}")))?.is_some())
    }
}
