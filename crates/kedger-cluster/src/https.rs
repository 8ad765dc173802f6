//! HTTPS clients that trust only the cluster's own authorities.

use std::time::Duration;

use kedger_pki::Identity;

/// Far above any answer within a cluster, even on a machine that is busy booting.
const TIMEOUT: Duration = Duration::from_secs(10);
const CONNECT_TIMEOUT: Duration = Duration::from_secs(3);

/// A client builder that trusts `authorities` alone, uses no proxy and follows no redirect.
pub fn https_client(authorities: &str, identity: Option<&Identity>) -> reqwest::Result<reqwest::ClientBuilder> {
    kedger_assets::install_crypto();
    let mut builder = reqwest::Client::builder()
        .tls_certs_only(reqwest::Certificate::from_pem_bundle(authorities.as_bytes())?)
        .no_proxy()
        .redirect(reqwest::redirect::Policy::none())
        .connect_timeout(CONNECT_TIMEOUT)
        .timeout(TIMEOUT);
    if let Some(identity) = identity {
        let pem = format!("{}\n{}", identity.certificate, identity.key.pem());
        builder = builder.identity(reqwest::Identity::from_pem(pem.as_bytes())?);
    }
    Ok(builder)
}

/// The innermost cause, which for a network error is the only one that says anything.
pub fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source()).last().unwrap_or(error).to_string()
}
