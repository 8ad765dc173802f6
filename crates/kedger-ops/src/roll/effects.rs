//! Carries out what a roll has decided.

use std::time::Duration;

use jiff::Timestamp;
use kedger_assets::Digest;
use kedger_cloud::{Instance, Launch, World};
use kedger_cluster::{drain, nodes};
use kedger_rollout::{Effect, Failure, Orders, Roll};
use kedger_spec::Role;
use kedger_state::{ControlPlaneAddresses, Event, Groups, MemberRecord, Remains, Roster, Succession};

use super::drive::Driver;
use super::record;
use crate::{Error, backups, dump, revisions, update};

/// An agent looks for such requests every 5 s.
const LOG_TIME: Duration = Duration::from_secs(12);

pub(super) fn digest(text: &str) -> Result<Digest, Error> {
    text.parse().map_err(|_| {
        Error::refused(
            format!("the stored roll names {text:?} as a revision"),
            "restore kedger/roll.json from a copy of the state store",
        )
    })
}

impl Driver<'_> {
    /// `next` is the record to store afterwards, which takes in what came of the effect.
    pub(super) async fn carry_out(&mut self, effect: Effect, world: &World, next: &mut Roll) -> Result<(), Error> {
        let (fence, store, group) = (self.fence, self.fence.store, &next.group.clone());
        fence.lease.check_cheaply().await?;
        match effect {
            Effect::BackUp => {
                if let Err(error) = backups::before_change(fence.context, store).await {
                    next.replacements.clear();
                    next.failure = Some(Failure { machine: None, cause: error.to_string() });
                }
            }
            Effect::Start { token, zone } => {
                let launch = self.launch(group, digest(&next.target)?).await?;
                let outcome = match self.provider.roller().start(&token, group, &zone, &launch).await {
                    Err(error) if error.transient => return Err(error.into()),
                    outcome => outcome.map_err(|error| error.message),
                };
                next.started(&token, outcome, Timestamp::now().as_millisecond());
            }
            Effect::Order(Some(orders)) => self.order(group, orders).await?,
            Effect::Order(None) => self.end_orders(group).await?,
            Effect::Flip => {
                if let Some(succession) = store.roster().await?.unwrap_or_default().succession_in(group) {
                    fence.lease.check().await?;
                    store.store().modify(&store.member_key(group)?, |_| Some(succession.to)).await?;
                }
            }
            Effect::Launch(revision) => self.move_group(group, digest(&revision)?).await?,
            Effect::Attach(machine) => self.provider.roller().attach(&machine).await?,
            Effect::Mark(doomed) => {
                let client = self.client(world).await?;
                let is_doomed = |name: &str| doomed.iter().any(|it| it == name) || self.later.contains(name);
                nodes::mark(&client, |name| is_doomed(name).then_some(true)).await?;
            }
            Effect::Open(machine) => nodes::uncordon(&self.client(world).await?, &[machine]).await?,
            // The API may be what is broken, and must not keep a roll from going back.
            Effect::Release(_) if self.memory.client.is_none() && next.is_winding_down() => {}
            Effect::Release(machine) => {
                let client = self.client(world).await?;
                nodes::shield(&client, &machine, false).await?;
                nodes::uncordon(&client, &[machine]).await?;
            }
            Effect::KeepLogs(machine) => self.keep_logs(&machine, world).await?,
            Effect::Terminate { machine, shrinks, permit } => {
                if let Some(refusal) = self.memory.refusals.remove(&machine).filter(|_| self.options.forces_drain) {
                    self.watcher
                        .overruled(&format!("{machine} is terminated though its drain has not ended: {refusal}"));
                }
                fence.terminate(self.provider, &machine, shrinks, &permit).await?;
                // The control plane would delete it too, a little later.
                let _ = nodes::delete_nodes(&self.client(world).await?, &[machine]).await;
            }
            Effect::Limit(max_size) => self.provider.roller().set_limit(group, max_size).await?,
        }
        Ok(())
    }

    pub(super) async fn evict(&mut self, machine: &str, roll: &Roll, world: &World) -> Result<(), Error> {
        self.fence.lease.check_cheaply().await?;
        let client = self.client(world).await?;
        let round = async {
            nodes::close(&client, machine).await?;
            drain::evict_all(&client, machine, Some(roll.began_at)).await
        };
        // A budget says more than a pod that is merely on its way out.
        let obstacles = round.await.unwrap_or_else(|error| vec![error.to_string()]);
        match obstacles.into_iter().find(|it| !it.ends_with("is stopping")) {
            Some(refusal) => self.memory.refusals.insert(machine.to_owned(), refusal),
            None => self.memory.refusals.remove(machine),
        };
        Ok(())
    }

    pub(super) async fn role(&self, group: &str) -> Result<Option<Role>, Error> {
        Ok(self.fence.store.get::<Groups>().await?.and_then(|it| Some(it.groups.get(group)?.role)))
    }

    async fn launch(&self, group: &str, hash: Digest) -> Result<Launch, Error> {
        let store = self.fence.store;
        let revision = record::revision(store, self.role(group).await?.unwrap_or(Role::Node), hash).await?;
        let launch = update::launch_of(store, &store.get().await?.unwrap_or_default(), &revision)?;
        if launch.aws.is_none() || launch.machine_type.is_some() {
            return Ok(launch);
        }
        let manifest = self.manifest_of(group).await?;
        let mixed = manifest.as_ref().and_then(|it| it.aws.as_ref()?.mixed.clone());
        Ok(Launch { mixed, usual_type: manifest.and_then(|it| it.machine_type), ..launch })
    }

    pub(super) async fn move_group(&self, group: &str, revision: Digest) -> Result<(), Error> {
        let (store, launch) = (self.fence.store, self.launch(group, revision).await?);
        self.fence.lease.check().await?;
        self.provider.roller().set_launch(group, &launch).await?;
        let prove = |groups: Option<Groups>| {
            let mut groups = groups?;
            groups.groups.get_mut(group)?.proven = revision;
            Some(groups)
        };
        store.modify(prove).await?;
        revisions::note(store, &[(group, revision, Event::Launched)]).await
    }

    async fn order(&self, group: &str, orders: Orders) -> Result<(), Error> {
        let store = self.fence.store;
        let from = store.live_side(group).await?;
        // With two machines published, only the record can tell the live side.
        store
            .store()
            .modify(&store.member_key(group)?, |stored: Option<MemberRecord>| stored.is_none().then_some(from))
            .await?;
        let give = |roster: &mut Roster| {
            // Higher than that of any earlier attempt, whose volumes are thereby stale.
            let to = MemberRecord {
                live: from.live.other(),
                generation: from.generation.max(roster.epoch).saturating_add(1),
            };
            let (from, to) = roster.succession_in(group).map_or((from, to), |it| (it.from, it.to));
            roster.succession = Some(Succession { group: group.to_owned(), from, to, orders: orders.clone() });
            roster.end_dismissal(group);
        };
        self.fence.change_roster(give).await.map(drop)
    }

    async fn end_orders(&self, group: &str) -> Result<(), Error> {
        let store = self.fence.store;
        let live = store.live_side(group).await?.live;
        let unlist = |addresses: Option<ControlPlaneAddresses>| {
            let mut addresses = addresses?;
            addresses.machines.retain(|_, it| it.group != group || it.side == live);
            Some(addresses)
        };
        self.fence.lease.check().await?;
        store.modify(unlist).await?;
        self.fence.change_roster(|roster| drop(roster.succession.take_if(|it| it.group == group))).await.map(drop)
    }

    async fn keep_logs(&self, machine: &str, world: &World) -> Result<(), Error> {
        let (store, live) = (self.fence.store, world.instances.iter().find(|it| it.id == machine));
        let folder = live.map(Instance::folder).or(self.memory.folders.get(machine).map(String::as_str));
        let status = store.status(folder.unwrap_or(machine)).await.ok().flatten();
        let console = self.provider.console(machine).await.ok();
        let asked = Vec::from_iter(live.filter(|_| status.is_some()));
        let logs = dump::logs::collect(store, asked, LOG_TIME).await.0.remove(machine);
        let remains = Remains {
            status,
            console: console.unwrap_or_default(),
            units: logs.map(|it| it.units).unwrap_or_default(),
        };
        Ok(store.store().modify(&store.remains_key(machine)?, |_| Some(remains.clone())).await.map(drop)?)
    }
}
