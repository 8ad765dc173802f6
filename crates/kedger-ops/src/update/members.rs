//! Grows and shrinks the control plane. The agents change etcd's members; this says which, and clears up after them.

use std::collections::BTreeSet;
use std::time::Duration;

use kedger_cloud::{Observed, Provider, World};
use kedger_rollout::gate::{self, Act, Sight};
use kedger_spec::{Cluster, Role};
use kedger_state::{ControlPlaneAddresses, Dismissal, Groups, Roster};

use super::dismissal;
use crate::fence::Fence;
use crate::retire::{Manner, Retirement, shut};
use crate::{Error, backups, sight};

/// For machines to boot, and for each in turn to get a copy of the data.
const GROWTH_TIME: Duration = Duration::from_secs(20 * 60);
const REMOVAL_TIME: Duration = Duration::from_secs(3 * 60);

/// The control-plane groups that come and go.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct MemberChange {
    pub joining: BTreeSet<String>,
    /// Their machines and volumes are deleted.
    pub leaving: BTreeSet<String>,
}

impl MemberChange {
    /// Without a roster the cluster has not been founded, and has no members to change. Pure.
    pub(super) fn of(cluster: &Cluster, roster: Option<&Roster>, previous: &Groups) -> Self {
        let Some(roster) = roster else { return Self::default() };
        let wanted = BTreeSet::from_iter(
            cluster.groups.iter().filter(|it| it.role == Role::ControlPlane).map(|it| it.name.clone()),
        );
        // A group's record goes last, so it marks a removal that was cut short.
        let recorded =
            previous.groups.iter().filter(|(_, it)| it.role == Role::ControlPlane).map(|(name, _)| name.clone());
        // One whose dismissal was cut short, and which is to stay after all, has to be called back.
        let mut settled = &roster.groups - &roster.unconfirmed;
        settled.retain(|group| roster.dismissal.as_ref().is_none_or(|it| it.group != *group));
        Self { joining: &wanted - &settled, leaving: &(&BTreeSet::from_iter(recorded) | &roster.groups) - &wanted }
    }

    pub fn is_empty(&self) -> bool {
        self.joining.is_empty() && self.leaving.is_empty()
    }

    /// Before the new machines start.
    pub(super) async fn begin(&self, fence: &Fence<'_>, world: &World, manner: &Manner) -> Result<(), Error> {
        let Roster { groups: members, dismissal, .. } = fence.store.roster().await?.unwrap_or_default();
        if !self.joining.is_subset(&members) || !self.leaving.is_disjoint(&members) {
            sight::refuse_old_agents(fence.store, world).await?;
            backups::before_change(fence.context, fence.store).await?;
        }
        if !self.joining.is_empty() {
            let admit = |roster: &mut Roster| {
                roster.groups.extend(self.joining.iter().cloned());
                roster.unconfirmed.clone_from(&self.joining);
            };
            fence.change_roster(admit).await?;
        }
        if let Some(Dismissal { group, .. }) = dismissal.filter(|it| self.joining.contains(&it.group)) {
            dismissal::recall(fence, world, &group, manner).await?;
        }
        Ok(())
    }

    /// Make before break: no member leaves until all that stay are voters.
    pub(super) async fn finish(
        &self,
        fence: &Fence<'_>,
        provider: &dyn Provider,
        manner: &Manner,
    ) -> Result<(), Error> {
        if self.is_empty() {
            return Ok(());
        }
        let staying = &fence.store.roster().await?.unwrap_or_default().groups - &self.leaving;
        let has_joined = |sight: &Sight| {
            let is_voter = |group: &String| {
                sight
                    .etcd
                    .iter()
                    .all(|etcd| etcd.members.iter().flatten().any(|it| it.seat == *group && !it.is_learner))
            };
            let is_done =
                |group: &&String| is_voter(group) && (!self.joining.contains(*group) || sight.serving.contains(*group));
            staying
                .iter()
                .find(|group| !is_done(group))
                .map(|group| format!("{group} is not yet known to be a voter that serves"))
        };
        let (_, sight) = sight::await_until(fence, provider, "confirm etcd's members", GROWTH_TIME, has_joined).await?;
        if !self.joining.is_empty() {
            fence.change_roster(|roster| roster.unconfirmed.clear()).await?;
        }
        // The dead go first: each that leaves makes the quorum easier to keep.
        let mut leaving = Vec::from_iter(&self.leaving);
        leaving.sort_by_key(|group| (sight.is_healthy(group), sight.serving.contains(*group)));
        for group in leaving {
            remove(fence, provider, group, manner).await?;
        }
        Ok(())
    }
}

/// A group's volumes, among the resources.
pub(super) fn volumes_of(world: &World, group: &str) -> Vec<Observed> {
    let is_its = |it: &&Observed| world.volumes.iter().any(|volume| volume.id == it.id && volume.role.group == group);
    world.resources.iter().filter(is_its).cloned().collect()
}

async fn remove(fence: &Fence<'_>, provider: &dyn Provider, group: &str, manner: &Manner) -> Result<(), Error> {
    let (store, world) = (fence.store, provider.observe().await?);
    let names = BTreeSet::from_iter(world.volumes.iter().map(|it| it.role.etcd.clone()));
    let acts =
        |act: fn(String, String) -> Act| Vec::from_iter(names.iter().map(|etcd| act(etcd.clone(), group.to_owned())));
    let may_leave = async || {
        let sight = sight::ask(fence, &provider.observe_machines().await?).await?;
        let removals = acts(|etcd, seat| Act::RemoveMember { etcd, seat });
        let dangers = removals.iter().find_map(|act| gate::judge(act, &sight).err());
        dangers.map_or(Ok(()), |dangers| Err(shut(&format!("remove the members of {group}"), &dangers)))
    };
    may_leave().await?;
    let retirement = Retirement::new(fence, &world, manner, |it| it.group == group);
    // Its kubelet needs its own API server to end pods, so the drain comes first. Each step can take long.
    let leave = async {
        may_leave().await?;
        dismissal::dismiss(fence, provider, group).await?;
        may_leave().await?;
        fence.change_roster(|roster| roster.groups.retain(|it| it != group)).await
    };
    dismissal::begin(fence, group).await?;
    if let Err(error) = retirement.drained(leave).await {
        // The first error is the one to report.
        let _ = dismissal::end(fence, group).await;
        return Err(error);
    }
    let discards = acts(|etcd, seat| Act::DiscardVolume { etcd, seat });
    let is_member =
        |sight: &Sight| discards.iter().find_map(|act| gate::judge(act, sight).err()).map(|it| it.to_string());
    let (_, sight) =
        sight::await_until(fence, provider, &format!("remove the members of {group}"), REMOVAL_TIME, is_member).await?;

    let keys = provider.resources_of(group);
    let machines = Vec::from_iter(world.resources.iter().filter(|it| keys.contains(&it.resource.key)).cloned());
    fence.tear_down(provider, &machines, &retirement.permit().await?).await?;
    retirement.forget_nodes().await;
    let permits = discards.iter().map(|act| gate::judge(act, &sight)).collect::<Result<Vec<_>, _>>();
    if let Some(permit) = permits.map_err(|dangers| shut(&format!("delete the volumes of {group}"), &dangers))?.first()
    {
        fence.tear_down(provider, &volumes_of(&world, group), permit).await?;
    }

    let unlist = |addresses: Option<ControlPlaneAddresses>| {
        let mut addresses = addresses?;
        addresses.machines.retain(|_, it| it.group != group);
        Some(addresses)
    };
    fence.lease.check().await?;
    store.modify(unlist).await?;
    dismissal::end(fence, group).await?;
    for key in [store.member_key(group)?, store.high_water_key(group)?] {
        fence.lease.check_cheaply().await?;
        store.store().delete(&key, None).await?;
    }
    crate::remove::forget_group(store, group).await
}
