//! Carries out an update. Each write can be repeated, and comes before whatever depends on it.

use futures::future::try_join_all;
use kedger_cloud::Instance;
use kedger_state::ClusterRecord;

use super::{Options, Update, genesis, keys, preview, uploads};
use crate::context::exclusively;
use crate::fence::Fence;
use crate::retire::Retirement;
use crate::{Context, Error, catalog, secrets};

/// Works out the update under the cluster's lease, lets `announce` show it, and carries it out.
pub async fn apply(
    context: &Context,
    name: &str,
    options: Options,
    announce: impl FnOnce(&Update),
) -> Result<Update, Error> {
    let store = catalog::own_store(&context.store, name).await?;
    exclusively(&store, "update cluster", async |lease| {
        run(&Fence::take(context, &store, lease).await?, options, Reach::Whole, announce).await
    })
    .await
}

/// How much of an update is carried out.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    Whole,
    /// No machine is taken away.
    AddsOnly,
}

/// An update for a command that holds the lease.
pub(crate) async fn apply_under(fence: &Fence<'_>, reach: Reach) -> Result<Update, Error> {
    run(fence, Options::default(), reach, |_| ()).await
}

pub(crate) async fn run(
    fence: &Fence<'_>,
    options: Options,
    reach: Reach,
    announce: impl FnOnce(&Update),
) -> Result<Update, Error> {
    let Fence { context, store, lease } = fence;
    let mut update = preview(context, store.name(), options.clone()).await?;
    if reach == Reach::AddsOnly {
        update.surplus.clear();
        update.members.leaving.clear();
    }
    announce(&update);
    if !update.plan.steps.is_empty() {
        update.provider.preflight(&update.cluster, &update.world).await?;
    }
    let outcome = carry_out(fence, &update, &options).await;
    let failed_update = outcome.as_ref().err().map(ToString::to_string);
    let note = |record: Option<ClusterRecord>| {
        let record = record?;
        Some(ClusterRecord {
            applied: record.applied || outcome.is_ok(),
            failed_update: failed_update.clone(),
            ..record
        })
    };
    // A command that has lost the lease has no say in how the cluster is.
    let noted = async { Ok::<_, Error>(lease.check().await.map(|()| store.modify(note))?.await?) }.await;
    outcome?;
    noted?;
    Ok(update)
}

async fn carry_out(fence: &Fence<'_>, update: &Update, options: &Options) -> Result<(), Error> {
    let (Fence { context, store, lease }, provider) = (fence, &*update.provider);
    // First, so that a bad asset stops the update before anything is pinned or made.
    try_join_all(update.uploads.iter().map(|upload| uploads::provide(context, store, upload))).await?;
    lease.check().await?;
    store.set(&ClusterRecord { failed_update: None, ..update.record.clone() }).await?;
    lease.check_cheaply().await?;
    store.set(&update.pins).await?;
    if update.needs_keys {
        keys::create(store).await?;
    }
    try_join_all(update.revisions.iter().map(|revision| store.put_revision(revision))).await?;
    lease.check_cheaply().await?;
    if let Some((addons, _)) = &update.addons {
        store.set(addons).await?;
    }
    if let Some(policy) = &update.backup_policy {
        store.set(policy).await?;
    }
    update.members.begin(fence, &update.world, &options.manner).await?;
    lease.check().await?;
    crate::revisions::note_changes(store, &update.groups).await?;
    store.set(&update.group_records).await?;
    fence.execute(update.first_plan.as_ref().unwrap_or(&update.plan), provider).await?;
    update.members.finish(fence, provider, &options.manner).await?;
    if !update.surplus.is_empty() {
        let world = provider.observe_machines().await?;
        let is_surplus = |machine: &Instance| update.surplus.iter().any(|it| it.id == machine.id);
        Retirement::new(fence, &world, &options.manner, is_surplus).terminate(provider, true).await?;
    }
    // The groups' new limits, and whatever only the machines that have gone were using.
    if !update.surplus.is_empty() || !update.members.leaving.is_empty() {
        let rest = preview(context, store.name(), options.clone()).await?;
        if !rest.surplus.is_empty() {
            return Err(Error::refused("a group has grown while it was being shrunk", "run the command again"));
        }
        fence.execute(&rest.plan, &*rest.provider).await?;
    }
    lease.check().await?;
    secrets::versions::erase(store, &update.unused_secrets).await?;
    if !update.record.genesis_issued {
        genesis::issue(store, &update.cluster, &update.provider.observe_machines().await?).await?;
    }
    Ok(())
}
