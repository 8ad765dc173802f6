//! The control plane's side of a join.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::net::Ipv4Addr;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use axum::body::Bytes;
use axum::extract::{DefaultBodyLimit, State};
use axum::http::{HeaderMap, StatusCode};
use axum::{Json, Router};
use hyper_util::rt::TokioIo;
use hyper_util::service::TowerToHyperService;
use jiff::Timestamp;
use k8s_openapi::api::core::v1::Node;
use kedger_assets::Digest;
use kedger_cloud::{Host, Instance};
use kedger_pki::{Authority, SigningRequest, Usage};
use kedger_revision::SecretName;
use kedger_revision::layout::{JOIN_PORT, internal_api_name};
use kedger_spec::Role;
use kedger_state::{ClusterStore, Secret};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio::net::TcpListener;
use tokio_rustls::TlsAcceptor;

use super::{PATH, PROOF_HEADER, Request, Response};
use crate::{credentials, secrets};

/// Three signing requests take about 2 KiB.
const LARGEST_BODY: usize = 32 * 1024;
/// Callers are unauthenticated at first, so none may hold a connection for long.
const CONNECTION_TIMEOUT: Duration = Duration::from_secs(30);
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

/// What a join is decided with.
pub(crate) struct Issuer {
    pub host: Arc<dyn Host>,
    pub store: ClusterStore,
    pub authority: Authority,
    pub client: kube::Client,
}

/// Why a join gets no certificates.
#[derive(Debug, PartialEq, Eq)]
enum Denial {
    Refused(String),
    /// The worker should try again.
    Undecided(String),
}

/// A join server that is listening.
pub(crate) struct Server {
    listener: TcpListener,
    tls: TlsAcceptor,
    router: Router,
}

impl Server {
    pub async fn bind(cluster: &str, issuer: Issuer) -> anyhow::Result<Self> {
        let profile = credentials::profile(Usage::Server, "kedger-join", &[internal_api_name(cluster)]);
        let identity = issuer.authority.issue(&profile, Timestamp::now())?;
        let chain = vec![CertificateDer::from_pem_slice(identity.certificate.as_bytes())?];
        let key = PrivateKeyDer::from_pem_slice(identity.key.pem().as_bytes())?;
        let tls = rustls::ServerConfig::builder_with_provider(Arc::new(kedger_assets::crypto()))
            .with_safe_default_protocol_versions()?
            .with_no_client_auth()
            .with_single_cert(chain, key)?;
        let listener = TcpListener::bind((Ipv4Addr::UNSPECIFIED, JOIN_PORT))
            .await
            .with_context(|| format!("the join server cannot listen on port {JOIN_PORT}"))?;
        let router = Router::new()
            .route(PATH, axum::routing::post(handle))
            .layer(DefaultBodyLimit::max(LARGEST_BODY))
            .with_state(Arc::new(issuer));
        Ok(Self { listener, tls: TlsAcceptor::from(Arc::new(tls)), router })
    }

    pub async fn serve(self) -> Infallible {
        loop {
            let Ok((stream, _)) = self.listener.accept().await else {
                tokio::time::sleep(ACCEPT_RETRY).await;
                continue;
            };
            let (tls, service) = (self.tls.clone(), TowerToHyperService::new(self.router.clone()));
            tokio::spawn(tokio::time::timeout(CONNECTION_TIMEOUT, async move {
                let stream = TokioIo::new(tls.accept(stream).await?);
                hyper::server::conn::http1::Builder::new().serve_connection(stream, service).await?;
                anyhow::Ok(())
            }));
        }
    }
}

async fn handle(
    State(issuer): State<Arc<Issuer>>,
    headers: HeaderMap,
    body: Bytes,
) -> Result<Json<Response>, (StatusCode, String)> {
    let proof = headers.get(PROOF_HEADER).and_then(|value| value.to_str().ok());
    let outcome = issuer.decide(proof, &body).await;
    match &outcome {
        Ok(response) => tracing::info!(node = response.node_name, "joined"),
        Err(denial) => tracing::warn!(?denial, "join denied"),
    }
    outcome.map(Json).map_err(|denial| match denial {
        Denial::Refused(reason) => (StatusCode::FORBIDDEN, reason),
        Denial::Undecided(reason) => (StatusCode::SERVICE_UNAVAILABLE, reason),
    })
}

impl Issuer {
    async fn decide(&self, proof: Option<&str>, body: &[u8]) -> Result<Response, Denial> {
        let proof = proof.ok_or_else(|| Denial::Refused("the request has no proof of identity".to_owned()))?;
        let instance = self.host.verify(proof, Digest::of(body)).await.map_err(|error| match error.transient {
            true => Denial::Undecided(error.message),
            false => Denial::Refused(format!("the proof of identity is not valid: {error}")),
        })?;
        let response = sign(&self.authority, &instance, body, Timestamp::now())?;
        // Whatever can reach a machine's credentials must not become its kubelet later on.
        if self.has_joined(&instance.id).await? {
            return Err(Denial::Refused(format!("{} has joined already", instance.id)));
        }
        let secrets = self.secrets_of(&instance).await.map_err(|error| Denial::Undecided(format!("{error:#}")))?;
        Ok(Response { secrets, ..response })
    }

    /// The provider says which revision a machine has, so the machine cannot ask for another's secrets.
    async fn secrets_of(&self, instance: &Instance) -> anyhow::Result<BTreeMap<SecretName, Secret>> {
        let missing = || format!("the revision {} is missing or damaged in the state store", instance.revision.short());
        let revision = self.store.revision(instance.role, instance.revision).await?.with_context(missing)?;
        secrets::read(&self.store, &revision).await
    }

    async fn has_joined(&self, node: &str) -> Result<bool, Denial> {
        let found = kube::Api::<Node>::all(self.client.clone()).get_metadata_opt(node).await;
        Ok(found.map_err(|error| Denial::Undecided(format!("cannot look for the Node: {error}")))?.is_some())
    }
}

/// Signs what a proven machine asks for, if all of it is that machine's own.
fn sign(authority: &Authority, instance: &Instance, body: &[u8], now: Timestamp) -> Result<Response, Denial> {
    let id = &instance.id;
    if instance.role != Role::Node {
        return Err(Denial::Refused(format!("{id} is a {} machine, and only workers join here", instance.role)));
    }
    let request: Request =
        serde_json::from_slice(body).map_err(|error| Denial::Refused(format!("the request is malformed: {error}")))?;
    let profiles = credentials::node_profiles(instance);
    let mut response = Response { node_name: id.clone(), certificates: BTreeMap::new(), secrets: BTreeMap::new() };
    for (name, pem) in request.signing_requests {
        let Some((_, profile)) = profiles.iter().find(|(known, _)| *known == name) else {
            return Err(Denial::Refused(format!("a worker gets no certificate called {name:?}")));
        };
        let signing = SigningRequest::parse(&pem).map_err(|error| Denial::Refused(format!("{name}: {error}")))?;
        if signing.common_name() != profile.common_name {
            let (asked, own) = (signing.common_name(), &profile.common_name);
            return Err(Denial::Refused(format!(
                "{id} asked for the certificate of {asked:?}, but may only have {own:?}"
            )));
        }
        let certificate =
            authority.sign(&signing, profile, now).map_err(|error| Denial::Undecided(error.to_string()))?;
        response.certificates.insert(name, certificate);
    }
    Ok(response)
}

#[cfg(test)]
mod tests {
    use kedger_pki::{CertificateInfo, PrivateKey};

    use super::*;

    fn ask(role: Role, leaf: &str, common_name: &str) -> Result<Response, Denial> {
        let now: Timestamp = "2026-01-01T00:00:00Z".parse().unwrap();
        let instance = Instance {
            id: "i-1".into(),
            group: "nodes".into(),
            role,
            zone: "a".into(),
            address: Ipv4Addr::new(10, 0, 0, 5),
            machine_type: None,
            revision: Digest::of(b""),
            launched_at: now,
        };
        let pem = PrivateKey::generate().unwrap().signing_request(common_name).unwrap();
        let body = serde_json::to_vec(&Request { signing_requests: [(leaf.to_owned(), pem)].into() }).unwrap();
        sign(&Authority::generate("ca", now).unwrap(), &instance, &body, now)
    }

    #[test]
    fn a_worker_is_named_by_its_instance_id() {
        let response = ask(Role::Node, "kubelet", "system:node:i-1").unwrap();
        let client = CertificateInfo::parse(&response.certificates["kubelet"]).unwrap();
        assert_eq!((&*client.common_name, client.organization.as_deref()), ("system:node:i-1", Some("system:nodes")));

        let response = ask(Role::Node, "kubelet-serving", "system:node:i-1").unwrap();
        let serving = CertificateInfo::parse(&response.certificates["kubelet-serving"]).unwrap();
        assert_eq!(serving.names, ["i-1", "10.0.0.5"]);
    }

    #[test]
    fn nothing_else_is_signed() {
        for (role, leaf, name) in [
            (Role::Node, "kubelet", "system:node:i-2"),
            (Role::Node, "kube-proxy", "admin"),
            (Role::Node, "kube-apiserver", "system:node:i-1"),
            (Role::Bastion, "kubelet", "system:node:i-1"),
        ] {
            assert!(matches!(ask(role, leaf, name), Err(Denial::Refused(_))), "{role} {leaf} {name}");
        }
    }
}
