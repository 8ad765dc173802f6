//! The worker's side of a renewal. It reads nothing from the store, which may be away.

use std::convert::Infallible;

use anyhow::{Context, ensure};
use jiff::Timestamp;
use kedger_pki::CertificateInfo;
use kedger_revision::layout::{API_TARGETS, authority, certificate};
use kedger_state::Trust;

use super::client::ask_any;
use super::{RENEWAL_PATH, Renewal};
use crate::renewal::{self, Certificates};
use crate::system::files;
use crate::{Machine, credentials};

/// Keeps a joined worker's certificates fresh.
pub(crate) async fn keep(machine: &Machine) -> Infallible {
    let leaves = credentials::node_profiles(&machine.facts.instance).map(|(name, _)| name.to_owned());
    renewal::keep(machine, &leaves, async || renew(machine).await).await
}

async fn renew(machine: &Machine) -> anyhow::Result<Certificates> {
    let mut request = Renewal::default();
    for (name, profile) in credentials::node_profiles(&machine.facts.instance) {
        let held = credentials::load(name)?;
        request.signing_requests.insert(name.to_owned(), held.key.signing_request(&profile.common_name)?);
        request.certificates.insert(name.to_owned(), held.certificate);
    }
    let trust = Trust { ca_certificate: files::read(certificate(authority::KUBERNETES))? };
    let servers = serde_json::from_str(&files::read(API_TARGETS)?)?;
    let mut response = ask_any(machine, &trust, servers, RENEWAL_PATH, &serde_json::to_value(&request)?).await?;
    let now = Timestamp::now();
    let take = |name: String| {
        let pem = response.certificates.remove(&name).with_context(|| format!("the join server sent no {name}"))?;
        let is_due = CertificateInfo::parse(&pem)?.is_due(now);
        ensure!(!is_due, "a new one is unfit at {now}: correct this machine's clock, or the control plane's");
        Ok((name, pem))
    };
    request.certificates.into_keys().map(take).collect()
}
