//! Rewrites a stored manifest for another version of Kubernetes. It calls no cloud.

use kedger_assets::{Arch, Sources};
use kedger_spec::upgrade::{self, Change, Running};
use kedger_spec::{Diagnostics, Role, Version};
use kedger_state::Groups;

use crate::catalog::{self, Stored};
use crate::context::exclusively;
use crate::{Context, Error, replace};

/// What an upgrade changes, and what it leaves.
pub struct Upgraded {
    pub changes: Vec<Change>,
    /// What was left alone though it may need a change.
    pub notes: Diagnostics,
    /// The findings about the upgraded manifest.
    pub remaining: Diagnostics,
}

/// What [`apply`] would do. Without `asked`, the release is the newest at hand that the cluster may go to.
pub async fn preview(context: &Context, name: &str, asked: Option<Version>) -> Result<Upgraded, Error> {
    let stored = catalog::load(&context.store, name).await?;
    let plan = plan(context, &stored, asked).await?;
    let remaining = kedger_spec::resolve(&plan.manifest, stored.record.run_on).diagnostics;
    Ok(Upgraded { changes: plan.changes, notes: plan.notes, remaining })
}

/// Stores the upgraded objects. If it is interrupted, running it again changes the rest.
pub async fn apply(context: &Context, name: &str, asked: Option<Version>) -> Result<Upgraded, Error> {
    let store = catalog::own_store(&context.store, name).await?;
    exclusively(&store, "upgrade", async |_| {
        let stored = catalog::load(&context.store, name).await?;
        let plan = plan(context, &stored, asked).await?;
        let remaining = replace::replace_in(stored, &plan.rewritten, false).await?;
        Ok(Upgraded { changes: plan.changes, notes: plan.notes, remaining })
    })
    .await
}

async fn plan(context: &Context, stored: &Stored, asked: Option<Version>) -> Result<upgrade::Upgrade, Error> {
    catalog::refuse_if_deleting(&stored.store, &stored.record)?;
    let at_hand = match (&context.assets, Arch::host()) {
        (Some(folder), Some(architecture)) if asked.is_none() => {
            Sources::new(Some(folder.clone()), None)?.kubernetes_versions(architecture)?
        }
        _ => upgrade::known_releases(),
    };
    let target = upgrade::target(&stored.manifest, asked, &at_hand, running(stored).await?)
        .map_err(|refusal| Error::refused(refusal.message, refusal.help))?;
    Ok(upgrade::plan(&stored.manifest, target)?)
}

/// The versions that control-plane machines are built with, whatever the manifest says by now.
async fn running(stored: &Stored) -> Result<Option<Running>, Error> {
    if stored.record.built_on.is_none() {
        return Ok(None);
    }
    let store = &stored.store;
    let groups = store.get::<Groups>().await?.unwrap_or_default();
    let mut versions = Vec::new();
    for group in groups.groups.values().filter(|group| group.role == Role::ControlPlane) {
        let Some(version) = store.revision(group.role, group.proven).await?.and_then(|it| it.kubernetes()) else {
            let place = store.store().place(&store.revision_key(group.role, group.proven)?);
            return Err(Error::refused(
                format!("{place} is missing or damaged, so the version that the cluster runs is not known"),
                "restore it from a copy of the state store",
            ));
        };
        versions.push(version);
    }
    // Groups are recorded before their first machine starts, so without them nothing runs.
    Ok(versions.iter().min().zip(versions.iter().max()).map(|(&oldest, &newest)| Running { oldest, newest }))
}
