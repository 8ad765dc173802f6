//! Replaces what etcd holds with a backup. The roster orders it, and the control plane's agents carry it out.

mod choice;
mod prepare;

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use kedger_rollout::gate::Sight;
use kedger_state::{
    Backup, BackupReason, ClusterStore, Folder, HighWater, Restore, RestoreSource, Shelf, UnfinishedRestore,
};

pub use self::prepare::preview;
use crate::context::exclusively;
use crate::fence::Fence;
use crate::update::{self, Reach, Update};
use crate::{Context, Error, backups, catalog, sight, validate};

/// More writes than a cluster makes between two high-water marks, or in a long outage of the store.
const REVISION_MARGIN: u64 = 2_000_000_000;
/// A leader has just reported, so it answers soon or not at all.
const SAVE_PATIENCE: Duration = Duration::from_secs(20);

/// What a restore does.
pub struct Restoration {
    pub backup: Backup,
    /// The control-plane groups that start from it.
    pub founders: BTreeSet<String>,
    /// Whether an earlier command began it.
    pub is_resumed: bool,
    /// Whether the control plane has been given the order already.
    pub is_ordered: bool,
    /// Whether etcd serves, so that its present state can be saved first.
    pub can_save: bool,
    /// What the safety gate holds against it.
    pub risks: Vec<String>,
    pub warnings: Vec<String>,
    /// What is applied on the way: missing volumes and groups, and any pending edit of the manifest.
    pub update: Update,
    note: UnfinishedRestore,
    shelf: Shelf,
}

/// What a caller hears before the restore ends, since it may not end well.
pub enum Event<'a> {
    /// Nothing has been touched yet.
    Planned(&'a Restoration),
    Saved(&'a Backup),
    NotSaved(&'a Error),
}

/// Restores under the lease, and waits up to `wait` for etcd and then for a cluster that validates.
pub async fn apply(
    context: &Context,
    name: &str,
    asked: &str,
    wait: Duration,
    may_skip_saving: bool,
    tell: impl Fn(Event<'_>),
) -> Result<Backup, Error> {
    let store = catalog::own_store(&context.store, name).await?;
    exclusively(&store, "restore cluster", async |lease| {
        let plan = preview(context, name, asked).await?;
        plan.update.preflight().await?;
        tell(Event::Planned(&plan));
        let fence = Fence::take(context, &store, lease).await?;
        lease.check().await?;
        store.set(&plan.note).await?;
        if plan.can_save {
            match backups::ask(context, &store, BackupReason::BeforeRestore, SAVE_PATIENCE).await {
                Ok(saved) => tell(Event::Saved(&saved)),
                Err(error) if may_skip_saving => tell(Event::NotSaved(&error)),
                Err(error) => {
                    store.store().delete(&store.key_of::<UnfinishedRestore>()?, None).await?;
                    let help =
                        "nothing was changed; mend that, or pass --allow-unsaved to lose the present state for good";
                    return Err(Error::refused(format!("the present state cannot be saved: {error}"), help));
                }
            }
        }
        if !plan.is_ordered {
            context.task("order the restore", order(&fence, &plan)).await?;
        }
        crate::roll::discard(&fence).await?;
        // Nothing can be drained while the API is being replaced.
        update::apply_under(&fence, Reach::AddsOnly).await?;
        await_founders(&fence, &plan, wait).await?;
        // The data is in place, so another command is another restore.
        lease.check().await?;
        store.store().delete(&store.key_of::<UnfinishedRestore>()?, None).await?;
        if !plan.update.surplus.is_empty() || !plan.update.members.leaving.is_empty() {
            update::apply_under(&fence, Reach::Whole).await?;
        }
        match await_health(context, name, wait).await? {
            None => Ok(plan.backup),
            Some(fault) => Err(Error::refused(
                format!("the backup {} is restored, but the cluster does not validate: {fault}", plan.backup.id),
                format!("another restore would not help; `kedger validate cluster {name}` says more"),
            )),
        }
    })
    .await
}

async fn order(fence: &Fence<'_>, plan: &Restoration) -> Result<(), Error> {
    let (store, id) = (fence.store, &plan.backup.id);
    // Retention has spared it only since the note was written.
    if plan.shelf.get(id).await?.is_none() {
        store.store().delete(&store.key_of::<UnfinishedRestore>()?, None).await?;
        return Err(Error::refused(format!("the backup {id} has just expired"), "nothing was changed; choose another"));
    }
    let mut snapshots = BTreeMap::new();
    for etcd in &plan.update.cluster().etcd {
        let key = plan.shelf.snapshot_key(id, &etcd.name)?.to_string();
        let source = plan.backup.snapshots.get(&etcd.name).map(|it| RestoreSource {
            key,
            sha256: it.sha256,
            revision: it.revision,
        });
        snapshots.extend(source.map(|source| (etcd.name.clone(), source)));
    }
    let highest = snapshots.values().map(|it| it.revision).fold(highest_revision(store).await?, u64::max);
    let restore = Restore {
        backup: id.clone(),
        snapshots,
        first_revision: highest.saturating_add(REVISION_MARGIN),
        founders: plan.founders.clone(),
        used_by: BTreeSet::new(),
    };
    let written = fence.change_roster(|roster| {
        roster.history = plan.note.history;
        roster.groups = plan.founders.clone();
        roster.unconfirmed.clear();
        (roster.succession, roster.dismissal) = (None, None);
        roster.restore = Some(restore.clone());
    });
    written.await.map(drop)
}

/// The highest revision that any client can have seen, as far as the store knows.
async fn highest_revision(store: &ClusterStore) -> Result<u64, Error> {
    // A history that was short has no mark, and began at this.
    let mut highest = store.roster().await?.and_then(|it| it.restore).map_or(0, |it| it.first_revision);
    for key in store.store().list(&store.folder(Folder::Control)?.join("high-water")?).await? {
        let mark = store.store().read::<HighWater>(&key).await?;
        highest = mark.into_iter().flat_map(|it| it.value.revisions.into_values()).fold(highest, u64::max);
    }
    Ok(highest)
}

/// A member gives up its permission before it runs, so one that serves this roster has used it.
async fn await_founders(fence: &Fence<'_>, plan: &Restoration, wait: Duration) -> Result<(), Error> {
    let record = catalog::record(fence.store).await?;
    let Some(provider) = fence.context.existing_provider(fence.store, &record)? else {
        return Err(Error::refused("the cluster has no machines", "run the command again"));
    };
    let lacks = |sight: &Sight| {
        let mut places =
            plan.update.cluster().etcd.iter().flat_map(|etcd| plan.founders.iter().map(move |it| (etcd, it)));
        places.find_map(|(etcd, group)| {
            let members =
                sight.etcd.iter().filter(|it| it.name == etcd.name).flat_map(|it| it.members.iter().flatten());
            let serves = members.into_iter().any(|it| it.seat == *group && it.is_healthy);
            (!serves || sight.serving.is_empty())
                .then(|| format!("the member of etcd {} in {group} does not serve it yet", etcd.name))
        })
    };
    sight::await_until(fence, &*provider, "start etcd from the backup", wait, lacks).await?;
    match fence.store.roster().await?.and_then(|it| it.restore) {
        Some(restore) if restore.is_spent() => Ok(()),
        _ => Err(Error::refused("etcd serves, but not every member has used the backup", "run the command again")),
    }
}

/// Returns what is still wrong when time is up.
async fn await_health(context: &Context, name: &str, wait: Duration) -> Result<Option<String>, Error> {
    let options = validate::Options {
        wait: Some(wait),
        count: 2,
        interval: sight::POLL * 2,
        max_unready_nodes: 0,
        api_server: None,
    };
    let verdict = validate::validate(context, &catalog::load(&context.store, name).await?, &options).await?;
    Ok(verdict.failures.first().map(|it| format!("{} {}: {} [{}]", it.kind, it.name, it.message, it.id)))
}
