//! Changes of etcd's members. A machine adds its own, and the leader's removes those that the roster has dropped.

use anyhow::Context;
use kedger_cluster::Peer;
use kedger_revision::layout::Etcd;
use kedger_rollout::gate::{self, Act, Permit};
use kedger_state::Roster;

use super::quorum::Quorum;
use super::{leadership, volumes};
use crate::Machine;
use crate::system::gates;

fn removal(etcd: Etcd, seat: &str) -> Act {
    Act::RemoveMember { etcd: etcd.name.to_owned(), seat: seat.to_owned() }
}

fn may_wipe(machine: &Machine, quorum: &Quorum) -> Result<Permit, gate::Dangers> {
    let act = Act::DiscardVolume { etcd: quorum.etcd.name.to_owned(), seat: machine.seat(&quorum.roster) };
    gate::judge(&act, &quorum.sight())
}

/// Takes this seat's dead member out, and returns the permission to wipe its volume.
///
/// It goes first, since etcd adds no learner while a voter is missing.
pub(super) async fn forget_own(machine: &Machine, etcd: Etcd, quorum: Quorum) -> anyhow::Result<(Quorum, Permit)> {
    let seat = machine.seat(&quorum.roster);
    let mut quorum = quorum;
    if let Some(old) = quorum.members.iter().find(|it| it.seat(&quorum.roster) == seat) {
        let permit = gate::judge(&removal(etcd, &seat), &quorum.sight())?;
        tracing::warn!(etcd = etcd.name, member = old.id, "removing this group's old member");
        quorum.through_others(&seat, async |client| client.remove(&old.id, &permit).await).await?;
        quorum = Quorum::find(machine, etcd).await?.context("the quorum is gone")?;
    }
    let permit = may_wipe(machine, &quorum)?;
    Ok((quorum, permit))
}

/// Returns the members, with the new learner among them.
pub(super) async fn add_own(machine: &Machine, quorum: &Quorum, url: &str) -> anyhow::Result<Vec<Peer>> {
    if let Some(learner) = quorum.members.iter().find(|it| it.is_learner) {
        anyhow::bail!("it is the turn of {}, which is a learner", learner.seat(&quorum.roster));
    }
    quorum.through_others(&machine.seat(&quorum.roster), async |client| client.add_learner(url).await).await
}

pub(super) async fn promote_own(machine: &Machine, etcd: Etcd, id: &str) -> anyhow::Result<()> {
    let quorum = Quorum::find(machine, etcd).await?.context("it is a learner, and the voters have no quorum")?;
    quorum.through_others(&machine.seat(&quorum.roster), async |client| client.promote(id).await).await
}

/// Makes each of this machine's members a voter.
pub(crate) async fn promote(machine: &Machine) -> anyhow::Result<()> {
    for etcd in super::clusters(machine) {
        let status = super::client(etcd)?.status().await?;
        if status.is_learner {
            promote_own(machine, etcd, &status.header.member_id).await?;
        }
    }
    Ok(())
}

/// Wipes each volume whose member a quorum no longer has. Returns whether none is left.
pub(crate) async fn wipe_if_removed(machine: &Machine) -> anyhow::Result<bool> {
    for etcd in super::clusters(machine).into_iter().filter(|etcd| volumes::holds_own_data(machine, *etcd)) {
        let Ok(Some(quorum)) = Quorum::find(machine, etcd).await else { return Ok(false) };
        let Ok(permit) = may_wipe(machine, &quorum) else { return Ok(false) };
        gates::hold(&[&etcd.unit()]).await?;
        volumes::erase(etcd, permit).await?;
    }
    Ok(true)
}

fn is_dropped(member: &Peer, roster: &Roster) -> bool {
    let (group, side) = member.place();
    !roster.groups.contains(group) || roster.duty(group, side).has_no_member()
}

/// On the leader, removes one member that the roster has dropped.
pub(super) async fn remove_strangers(machine: &Machine) -> anyhow::Result<()> {
    for etcd in super::clusters(machine) {
        let client = super::client(etcd)?;
        let Some(status) = client.status().await.ok().filter(|it| it.leader == it.header.member_id) else { continue };
        let Ok(members) = client.members().await else { continue };
        // After the members: a group is in the roster before it joins, so no new member looks like a stranger.
        let Ok(Some(roster)) = machine.store.get::<Roster>().await else { return Ok(()) };
        let Some(stranger) = members.iter().find(|it| is_dropped(it, &roster)) else { continue };
        let Some(quorum) = Quorum::find(machine, etcd).await?.filter(|it| it.roster == roster) else { continue };
        let seat = stranger.seat(&roster);
        // One that was not dismissed first stops by itself, and needs its member while it gets clients.
        if quorum.serves_api(&seat) {
            continue;
        }
        let permit =
            gate::judge(&removal(etcd, &seat), &quorum.sight()).with_context(|| format!("{seat} cannot leave"))?;
        if stranger.id != status.header.member_id {
            tracing::info!(etcd = etcd.name, seat, "removing a member");
            quorum.through_others(&seat, async |client| client.remove(&stranger.id, &permit).await).await?;
            continue;
        }
        let stays = |id: &String| members.iter().any(|it| it.id == *id && !is_dropped(it, &roster));
        let heir = quorum.witnesses.iter().find(|it| stays(&it.status.header.member_id));
        let heir =
            heir.with_context(|| format!("no member of etcd {} that stays can take over the leadership", etcd.name))?;
        leadership::hand_over(machine, &quorum, heir).await?;
    }
    Ok(())
}
