//! Credentials and clients for a cluster.

mod file;

use std::time::Duration;

pub use file::{KubeconfigFile, Merged};
use jiff::Timestamp;
use kedger_cloud::World;
pub use kedger_pki::Kubeconfig;
use kedger_pki::{Credential, Profile, Usage};
use kedger_revision::layout::authority;
use kedger_state::{ClusterStore, Keys, Trust};

use crate::{Context, Error, catalog};

/// What a kubeconfig should hold.
#[derive(Debug, Clone, Default)]
pub struct Request {
    /// How long an admin certificate lasts. Without it there is no credential.
    pub admin: Option<Duration>,
    /// Another way to the API than the provider's endpoint.
    pub api_server: Option<String>,
}

/// A kubeconfig for a cluster that has been applied.
pub async fn build(context: &Context, name: &str, request: &Request) -> Result<Kubeconfig, Error> {
    let store = catalog::cluster_store(&context.store, name)?;
    let record = catalog::record(&store).await?;
    let Some(provider) = context.existing_provider(&store, &record)? else {
        return Err(not_applied(name));
    };
    build_for(&store, &provider.observe_machines().await?, request).await
}

pub(crate) async fn build_for(store: &ClusterStore, world: &World, request: &Request) -> Result<Kubeconfig, Error> {
    let name = store.name();
    let server = request.api_server.clone().or_else(|| world.api_endpoint.clone()).ok_or_else(|| not_applied(name))?;
    let trust: Trust = store.get().await?.ok_or_else(|| not_applied(name))?;
    let mut credential = None;
    if let Some(lifetime) = request.admin {
        let keys: Option<Keys> = store.get().await?;
        let signer = keys
            .as_ref()
            .and_then(|keys| keys.authorities.get(authority::KUBERNETES))
            .ok_or_else(|| not_applied(name))?;
        let profile = Profile {
            // The audit log names this user.
            common_name: format!("kubecfg-{}", std::env::var("USER").unwrap_or_else(|_| "admin".to_owned())),
            organization: Some("system:masters".to_owned()),
            usage: Usage::Client,
            names: Vec::new(),
            lifetime,
        };
        credential = Some(Credential::Embedded(signer.issue(&profile, Timestamp::now())?));
    }
    Ok(Kubeconfig { name: name.to_owned(), server, ca_certificate: trust.ca_certificate, credential })
}

/// A client with a credential of its own, so that a command does not depend on the user's kubeconfig.
pub(crate) async fn client(
    store: &ClusterStore,
    world: &World,
    api_server: Option<String>,
) -> Result<kube::Client, Error> {
    let request = Request { admin: Some(Duration::from_secs(3600)), api_server };
    Ok(kedger_cluster::connect(&build_for(store, world, &request).await?).await?)
}

fn not_applied(name: &str) -> Error {
    Error::refused(
        format!("the cluster {name} has no API endpoint yet"),
        format!("run `kedger update cluster {name} --yes`"),
    )
}
