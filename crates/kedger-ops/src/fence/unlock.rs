//! `unlock`: looks at a cluster's lease from outside, and ends it.

use kedger_store::{Holding, Lease};

use crate::{Context, Error, catalog};

/// Who holds a cluster's lease.
pub async fn holding(context: &Context, name: &str) -> Result<Option<Holding>, Error> {
    let store = catalog::cluster_store(&context.store, name)?;
    let holding = Lease::holding(store.store(), &store.lease_key()?).await?;
    if holding.is_none() {
        catalog::record(&store).await?;
    }
    Ok(holding)
}

/// Takes the lease from that holder, whose command then stops before its next change.
pub async fn unlock(context: &Context, name: &str, holding: &Holding) -> Result<(), Error> {
    let store = catalog::cluster_store(&context.store, name)?;
    if Lease::end(store.store(), &store.lease_key()?, holding).await? {
        return Ok(());
    }
    Err(Error::refused("another command has taken the lease meanwhile, and keeps it", "`kedger unlock` shows which"))
}
