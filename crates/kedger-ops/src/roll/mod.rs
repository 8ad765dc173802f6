//! Replaces machines, group by group. `kedger-rollout` decides each step; this looks, acts and stores.

mod abrupt;
mod drive;
mod effects;
mod faults;
mod observe;
mod options;
mod plan;
mod preflight;
mod progress;
mod record;

use std::collections::BTreeSet;

use futures::future::try_join_all;
use kedger_cloud::Provider;
use kedger_spec::Role;
use kedger_state::{ClusterStore, Groups, StoredRoll};

pub use options::{Options, Watcher};
pub(crate) use plan::Basis;
pub use plan::{GroupPlan, Plan, Reason, Stale};
pub use progress::{Line, Snapshot, Summary};
pub(crate) use record::{discard, is_unfinished, unfinished};

use crate::context::exclusively;
use crate::fence::Fence;
use crate::update::known::{self, Known};
use crate::{Context, Error, catalog};
use drive::Driver;

fn provider(
    context: &Context,
    store: &ClusterStore,
    record: &kedger_state::ClusterRecord,
) -> Result<Box<dyn Provider>, Error> {
    catalog::refuse_if_deleting(store, record)?;
    let name = store.name();
    context.existing_provider(store, record)?.ok_or_else(|| {
        Error::refused(format!("{name} has not been applied"), format!("run `kedger update cluster {name} --yes`"))
    })
}

/// What [`apply`] would do, by what the last update has recorded.
pub async fn preview(context: &Context, name: &str, options: &Options) -> Result<Plan, Error> {
    let stored = catalog::load(&context.store, name).await?;
    let (store, resolution) = (&stored.store, stored.resolve());
    // This refuses the flags, gates and plugins that the manifest's version of Kubernetes has removed.
    let cluster = resolution.cluster.ok_or(resolution.diagnostics)?;
    let provider = provider(context, store, &stored.record)?;
    let recorded = async {
        let groups: Groups = store.get().await?.unwrap_or_default();
        let pending = groups.groups.values().filter(|it| it.wanted != it.proven);
        let (mut known, wanted) = tokio::try_join!(
            known::complete(store, Known::new(), known::launched(&groups).collect()),
            try_join_all(Vec::from_iter(pending.map(|it| record::revision(store, it.role, it.wanted)))),
        )?;
        known.extend(wanted.into_iter().map(|it| (it.hash(), it)));
        Ok::<_, Error>((groups, known))
    };
    let (world, recorded) = tokio::join!(provider.observe_machines(), recorded);
    let (mut world, (groups, known)) = (world?, recorded?);
    let is_control_plane = |name: &str| groups.groups.get(name).is_some_and(|it| it.role == Role::ControlPlane);
    crate::validate::explain_shortages(&*provider, &mut world, is_control_plane).await;
    let known = known::complete(store, known, known::running(&world).collect()).await?;
    Basis { store, cluster: &cluster, provider: &*provider, world: &world, known: &known, groups: &groups }
        .plan(options)
        .await
}

/// The group whose roll has begun and not ended.
pub async fn unfinished_group(context: &Context, name: &str) -> Result<Option<String>, Error> {
    let store = catalog::own_store(&context.store, name).await?;
    unfinished(&store).await
}

/// Finishes the roll that an earlier command left, and then rolls every group that needs it.
pub async fn apply(context: &Context, name: &str, options: &Options, watcher: &dyn Watcher) -> Result<Summary, Error> {
    let store = catalog::own_store(&context.store, name).await?;
    let command = if options.instance.is_some() { "delete instance" } else { "rolling-update cluster" };
    exclusively(&store, command, async |lease| run(&Fence::take(context, &store, lease).await?, options, watcher).await)
        .await
}

/// A roll for a command that holds the lease.
pub(crate) async fn run(fence: &Fence<'_>, options: &Options, watcher: &dyn Watcher) -> Result<Summary, Error> {
    let Fence { context, store, .. } = fence;
    let provider = provider(context, store, &catalog::record(store).await?)?;
    let mut driver = Driver::new(fence, &*provider, options, watcher);
    let left = store.get::<StoredRoll>().await?.map(|it| it.roll);
    // The override may be what brings the API back, without which that roll cannot end.
    if let Some(left) = left.filter(|_| !options.is_cloud_only) {
        let has_asked_before = options.instance.as_ref().is_some_and(|id| left.named.contains(id));
        if driver.take_up(left).await? && has_asked_before {
            return Ok(driver.summary());
        }
    }
    if options.aborts {
        return Ok(driver.summary());
    }
    let plan = preview(context, store.name(), options).await?;
    if let Some(group) = plan.due().find(|it| plan.unfinished.as_ref() == Some(&it.name)) {
        return Err(is_unfinished(&group.name));
    }
    watcher.planned(&plan);
    plan.refuse_if_hindered()?;
    let mut later = BTreeSet::from_iter(plan.due().flat_map(|it| &it.stale).map(|it| it.id.clone()));
    driver.expect(later.len());
    for group in plan.due() {
        later.retain(|id| group.stale.iter().all(|it| it.id != *id));
        if options.is_cloud_only {
            abrupt::roll(&mut driver, group).await?;
        } else if !driver.roll(group, if group.role == Role::Node { later.clone() } else { BTreeSet::new() }).await? {
            break;
        }
    }
    Ok(driver.summary())
}
