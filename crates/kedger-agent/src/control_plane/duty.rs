//! Does this machine's part in a planned replacement or a dismissal, and says when it is done.

use std::convert::Infallible;
use std::time::Duration;

use futures::future::join_all;
use kedger_revision::layout::unit;
use kedger_rollout::Duty;
use kedger_state::Roster;

use super::etcd::{self, serves_api};
use super::{HAND_OVER_PERIOD, READERS, probation};
use crate::system::flags::{PROBATION, STOPPED, WITHDRAWN};
use crate::system::gates;
use crate::{Machine, peers};

const PERIOD: Duration = Duration::from_secs(1);

pub(super) async fn keep(machine: &Machine) -> Infallible {
    loop {
        // Without the store the last orders stand.
        let roster = machine.store.roster().await.ok().flatten().filter(|_| machine.side.get().is_some());
        let is_concerned = roster.as_ref().is_some_and(|it| it.succession_in(&machine.facts.instance.group).is_some());
        if let Some(roster) = roster {
            let outcome = carry_out(machine, &roster, is_concerned).await;
            let is_done = machine.reporter.outcome("duty", outcome) == Some(true);
            machine.reporter.control_plane(|report| report.duty_done = is_done.then(|| roster.hash()));
        }
        tokio::time::sleep(if is_concerned { HAND_OVER_PERIOD } else { PERIOD }).await;
    }
}

async fn carry_out(machine: &Machine, roster: &Roster, is_concerned: bool) -> anyhow::Result<bool> {
    let is_member = roster.groups.contains(&machine.facts.instance.group);
    match machine.duty(roster) {
        Duty::Learn => Ok(probation::is_sound().await),
        Duty::Vote => etcd::promote(machine).await.map(|()| true),
        Duty::Serve => Ok(serve().await.map(|()| is_concerned)? && probation::is_sound().await),
        Duty::Yield => etcd::yield_to_successor(machine).await.map(|()| true),
        Duty::Withdraw => {
            // Looked at again and again, since the command that ordered it may be gone.
            let may_go = has_stand_in(machine).await?;
            WITHDRAWN.set(may_go).map(|()| may_go)
        }
        // A dismissed server has no successor, and for as long as it has its members it can stand in for the others.
        Duty::Stop if !is_concerned && is_member && !has_stand_in(machine).await? => serve().await.map(|()| false),
        Duty::Stop => stop(machine).await,
        Duty::Leave | Duty::Gone => Ok(stop(machine).await? && etcd::wipe_if_removed(machine).await?),
    }
}

async fn serve() -> anyhow::Result<()> {
    probation::end().await?;
    if STOPPED.is_set() {
        gates::open(&READERS)?;
        STOPPED.set(false)?;
    }
    WITHDRAWN.set(false)
}

async fn has_stand_in(machine: &Machine) -> anyhow::Result<bool> {
    let mut others = peers::refresh(machine).await?.machines;
    others.remove(&machine.facts.instance.id);
    Ok(join_all(others.values().map(|it| serves_api(it.address))).await.contains(&true))
}

async fn stop(machine: &Machine) -> anyhow::Result<bool> {
    if !gates::is_open(unit::API_SERVER) {
        return Ok(true);
    }
    let may_go = PROBATION.is_set() || has_stand_in(machine).await?;
    WITHDRAWN.set(may_go)?;
    if may_go {
        STOPPED.set(true)?;
        gates::hold(&READERS).await?;
    }
    Ok(may_go)
}
