//! The worker's side of a join.

use std::collections::BTreeMap;
use std::net::{Ipv4Addr, SocketAddr};
use std::time::Duration;

use anyhow::{Context, anyhow, ensure};
use kedger_assets::Digest;
use kedger_cluster::https_client;
use kedger_pki::{Identity, PrivateKey};
use kedger_revision::layout::{self, JOIN_PORT, authority};
use kedger_state::{Trust, problem};
use serde_json::{Value, json};

use super::{PATH, PROOF_HEADER, Request, Response, SERVER_FIELD};
use crate::report::{Diagnosed, diagnosed, wait_for};
use crate::system::files;
use crate::{Machine, credentials, peers, reach, secrets};

/// A server that cannot decide may be facing a crowd, so each pause is this much longer than the last.
const PAUSE_STEP: Duration = Duration::from_millis(100);

#[derive(Debug, thiserror::Error)]
#[error("the join server at {server} cannot decide: {reason}")]
struct Undecided {
    server: Ipv4Addr,
    reason: String,
}

/// Gets the Node's certificates, unless it has them.
pub(crate) async fn join(machine: &Machine) -> anyhow::Result<()> {
    let profiles = credentials::node_profiles(&machine.facts.instance);
    if profiles.iter().all(|(name, _)| credentials::exists(name)) {
        return Ok(());
    }
    let trust: Trust = machine.store.get().await?.context("the state store has no CA certificate")?;
    files::write(layout::certificate(authority::KUBERNETES), &trust.ca_certificate, 0o644)?;

    let mut keys = BTreeMap::new();
    let mut signing_requests = BTreeMap::new();
    for (name, profile) in profiles {
        let key = PrivateKey::generate()?;
        signing_requests.insert(name.to_owned(), key.signing_request(&profile.common_name)?);
        keys.insert(name, key);
    }
    let body = serde_json::to_value(Request { signing_requests })?;
    let mut pause = Duration::ZERO;
    let response = wait_for(async || {
        let servers = peers::refresh(machine).await?.machines.values().map(|peer| peer.address).collect();
        let answer = ask_any(machine, &trust, servers, PATH, &body).await;
        if answer.as_ref().is_err_and(anyhow::Error::is::<Undecided>) {
            tokio::time::sleep(pause).await;
            pause += PAUSE_STEP;
        }
        answer
    })
    .await;
    let mut response = response.map_err(|error| reach::or_diagnosed(problem::JOIN_REACH, error))?;

    let own = &machine.facts.instance.id;
    ensure!(response.node_name == *own, "the join server named this machine {}, but it is {own}", response.node_name);
    // Before the certificates, which mark the join as done.
    secrets::install(&machine.revision, &response.secrets)?;
    for (name, key) in keys {
        let certificate = response
            .certificates
            .remove(name)
            .with_context(|| format!("the join server sent no {name} certificate"))?;
        credentials::save(name, &Identity { certificate, key })?;
    }
    Ok(())
}

/// The first grant that one of the servers gives.
pub(super) async fn ask_any(
    machine: &Machine,
    trust: &Trust,
    servers: Vec<Ipv4Addr>,
    path: &str,
    body: &Value,
) -> anyhow::Result<Response> {
    let mut failure = anyhow!("no control-plane machine has published its address");
    for server in servers {
        match ask(machine, trust, server, path, body).await {
            Ok(response) => return Ok(response),
            // A refusal says more than another server's silence.
            Err(error) if !failure.is::<Diagnosed>() => failure = error,
            Err(_) => {}
        }
    }
    Err(failure)
}

async fn ask(machine: &Machine, trust: &Trust, server: Ipv4Addr, path: &str, body: &Value) -> anyhow::Result<Response> {
    let name = layout::internal_api_name(&machine.revision.cluster);
    let client =
        https_client(&trust.ca_certificate, None)?.resolve(&name, SocketAddr::from((server, JOIN_PORT))).build()?;
    let mut body = body.clone();
    body[SERVER_FIELD] = json!(server);
    let body = body.to_string();
    let proof = machine.host.prove(Digest::of(body.as_bytes())).await?;
    let request = client.post(format!("https://{name}:{JOIN_PORT}{path}")).header(PROOF_HEADER, proof).body(body);
    let response = request
        .send()
        .await
        .map_err(|error| reach::unanswered(&error).context(format!("cannot ask the join server at {server}")))?;
    let status = response.status();
    if status.is_success() {
        return Ok(response.json().await?);
    }
    let reason = response.text().await.unwrap_or_default();
    Err(if status.is_client_error() {
        diagnosed(problem::JOIN_REFUSED, format!("the join server at {server} refused: {reason}"))
    } else {
        Undecided { server, reason }.into()
    })
}
