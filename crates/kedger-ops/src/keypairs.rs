//! A cluster's authorities and its signing key, without their private halves.

use kedger_pki::CertificateInfo;
use kedger_revision::layout::leaf;
use kedger_state::Keys;

use crate::{Context, Error, catalog};

/// One long-lived key.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Keypair {
    pub name: String,
    /// Absent for the key that signs service-account tokens, which never expires.
    pub certificate: Option<CertificateInfo>,
}

/// The key pairs of these names. No name, or `all`, means every one.
pub async fn list(context: &Context, cluster: &str, names: &[String]) -> Result<Vec<Keypair>, Error> {
    let store = catalog::own_store(&context.store, cluster).await?;
    let keys: Keys = store.get().await?.ok_or_else(|| {
        Error::refused(format!("{cluster} has no key pairs yet"), "`kedger update cluster --yes` makes them")
    })?;
    let mut pairs = Vec::new();
    for (name, authority) in keys.authorities {
        pairs.push(Keypair { name, certificate: Some(CertificateInfo::parse(&authority.certificate)?) });
    }
    pairs.push(Keypair { name: leaf::SERVICE_ACCOUNT.to_owned(), certificate: None });

    let known = Vec::from_iter(pairs.iter().map(|it| it.name.as_str()));
    if let Some(name) = names.iter().find(|name| *name != "all" && !known.contains(&name.as_str())) {
        return Err(Error::refused(
            format!("{cluster} has no key pair {name}"),
            format!("it has {}", known.join(", ")),
        ));
    }
    pairs.retain(|it| names.is_empty() || names.iter().any(|name| name == "all" || *name == it.name));
    Ok(pairs)
}
