//! The cluster's authorities and its service-account key, made once.

use jiff::Timestamp;
use kedger_pki::{Authority, PrivateKey};
use kedger_revision::layout::{Etcd, authority};
use kedger_state::{ClusterRecord, ClusterStore, Keys, Trust};

use crate::Error;

/// Whether keys must be made. A running cluster whose keys are lost never gets new ones.
pub(super) async fn are_missing(store: &ClusterStore, record: &ClusterRecord) -> Result<bool, Error> {
    let (keys, trust) = (store.key_of::<Keys>()?, store.key_of::<Trust>()?);
    let (has_keys, has_trust) = tokio::try_join!(store.store().exists(&keys), store.store().exists(&trust))?;
    if !has_keys && record.genesis_issued {
        return Err(Error::refused(
            format!("{} is missing, and new keys would lock every machine out", store.store().place(&keys)),
            "restore it from a copy of the state store",
        ));
    }
    Ok(!has_keys || !has_trust)
}

/// Makes the keys unless they exist, and publishes the CA that workers trust.
pub(super) async fn create(store: &ClusterStore) -> Result<(), Error> {
    let now = Timestamp::now();
    let shared = [authority::KUBERNETES, authority::FRONT_PROXY, authority::ETCD_CLIENTS].map(str::to_owned);
    let names = shared.into_iter().chain([Etcd::MAIN, Etcd::EVENTS].map(|etcd| authority::etcd(etcd.name)));
    let authorities =
        names.map(|name| Ok((name.clone(), Authority::generate(&name, now)?))).collect::<Result<_, Error>>()?;
    let fresh = Keys { authorities, service_account: PrivateKey::generate()? };

    let keys = store.modify(|found: Option<Keys>| found.is_none().then(|| fresh.clone())).await?;
    if let Some(ca) = keys.as_ref().and_then(|keys| keys.authorities.get(authority::KUBERNETES)) {
        store.set(&Trust { ca_certificate: ca.certificate.clone() }).await?;
    }
    Ok(())
}
