//! Takes the API server of a group that leaves out of service. Without its member it would leave clients hanging.

use std::time::Duration;

use kedger_cloud::{Provider, World};
use kedger_rollout::Duty;
use kedger_state::{Dismissal, Roster};
use tokio::time::Instant;

use crate::fence::Fence;
use crate::retire::{Manner, Retirement};
use crate::{Error, sight};

/// A DNS record takes two minutes to fade, and the requests under way get one more.
const DISMISSAL_TIME: Duration = Duration::from_secs(5 * 60);

/// What is seen of the group.
#[derive(Clone, Copy)]
struct Look {
    /// `None` without a live agent that takes such orders.
    has_obeyed: Option<bool>,
    /// For how long that has been `None`, which one failed read or a restart of the agent causes too.
    silence: Duration,
    gets_clients: bool,
    has_stand_in: bool,
}

#[derive(Debug, PartialEq)]
enum Next {
    Order(Duty),
    Wait(&'static str),
    Done,
}

fn next(ordered: Option<Duty>, look: Look) -> Next {
    let is_busy = look.has_obeyed == Some(false);
    match ordered {
        _ if look.has_obeyed.is_none() && look.silence < sight::ANSWER_TIME => Next::Wait("its agent does not answer"),
        None if look.has_obeyed.is_none() => Next::Done,
        _ if !look.has_stand_in => Next::Wait("no other API server is known to get clients"),
        None => Next::Order(Duty::Withdraw),
        Some(Duty::Withdraw) if is_busy || look.gets_clients => Next::Wait("it may still get clients"),
        Some(Duty::Withdraw) => Next::Order(Duty::Stop),
        Some(_) if is_busy => Next::Wait("it is finishing its requests"),
        Some(_) => Next::Done,
    }
}

async fn look(fence: &Fence<'_>, provider: &dyn Provider, group: &str, heard: &mut Instant) -> Result<Look, Error> {
    let (roster, world) = (fence.store.roster().await?.map(|it| it.hash()), provider.observe_machines().await?);
    let reports = sight::reports(fence.store, &world, None).await;
    let own = reports.iter().find(|(it, status)| it.group == group && status.control_plane.takes_dismissal);
    let balancing = provider.roller().balancing().await?;
    if own.is_some() {
        *heard = Instant::now();
    }
    let mut leaving = world.instances.iter().filter(|it| it.group == group);
    // An endpoint is slow to notice a failure, so its word alone is not enough.
    let mut others = reports.iter().filter(|(it, status)| it.group != group && status.control_plane.serves_api);
    Ok(Look {
        has_obeyed: own.map(|(_, status)| status.control_plane.duty_done == roster),
        silence: heard.elapsed(),
        gets_clients: leaving.any(|it| balancing.serving.contains(&it.id) || balancing.fading.contains(&it.id)),
        has_stand_in: others.any(|(it, _)| balancing.serving.contains(&it.id)),
    })
}

/// Before the drain, so that a later command knows whose Node a killed one has left cordoned.
pub(super) async fn begin(fence: &Fence<'_>, group: &str) -> Result<(), Error> {
    let mark = |roster: &mut Roster| {
        let earlier = roster.dismissal.take().filter(|it| it.group == group);
        roster.dismissal = earlier.or(Some(Dismissal { group: group.to_owned(), duty: Duty::Serve }));
    };
    fence.change_roster(mark).await.map(drop)
}

/// Returns once the group's API server has stopped, with the order still standing. Its Node has been drained.
pub(super) async fn dismiss(fence: &Fence<'_>, provider: &dyn Provider, group: &str) -> Result<(), Error> {
    let (mut ordered, mut heard) = (None, Instant::now());
    let advance = async || loop {
        tokio::time::sleep(provider.roller().pace()).await;
        match next(ordered, look(fence, provider, group, &mut heard).await?) {
            Next::Order(duty) => {
                fence.change_roster(|it| it.dismissal = Some(Dismissal { group: group.to_owned(), duty })).await?;
                ordered = Some(duty);
            }
            Next::Wait(reason) => return Ok(Err(reason.to_owned())),
            Next::Done => return Ok(Ok(())),
        }
    };
    sight::keep_looking(fence, &format!("stop the API server of {group}"), DISMISSAL_TIME, advance).await
}

/// A group that is still a member then serves again.
pub(super) async fn end(fence: &Fence<'_>, group: &str) -> Result<(), Error> {
    fence.change_roster(|roster| roster.end_dismissal(group)).await.map(drop)
}

/// Takes back what a killed command has done to a group that is to stay after all.
pub(super) async fn recall(fence: &Fence<'_>, world: &World, group: &str, manner: &Manner) -> Result<(), Error> {
    Retirement::new(fence, world, manner, |it| it.group == group).reopen().await;
    end(fence, group).await
}

#[cfg(test)]
mod tests {
    use super::*;

    const READY: Look =
        Look { has_obeyed: Some(true), silence: Duration::ZERO, gets_clients: false, has_stand_in: true };
    const WITHDRAWN: Option<Duty> = Some(Duty::Withdraw);
    const STOPPED: Option<Duty> = Some(Duty::Stop);

    #[test]
    fn a_server_stops_only_without_clients_and_is_waited_for() {
        let (busy, balanced) = (Look { has_obeyed: Some(false), ..READY }, Look { gets_clients: true, ..READY });
        assert_eq!(next(None, Look { gets_clients: true, ..busy }), Next::Order(Duty::Withdraw));
        assert_eq!(next(WITHDRAWN, READY), Next::Order(Duty::Stop));
        assert_eq!(next(STOPPED, READY), Next::Done);
        for (ordered, look) in [(WITHDRAWN, busy), (WITHDRAWN, balanced), (STOPPED, busy)] {
            assert!(matches!(next(ordered, look), Next::Wait(_)), "{ordered:?}");
        }
    }

    #[test]
    fn no_step_is_taken_without_a_stand_in() {
        for ordered in [None, WITHDRAWN, STOPPED] {
            assert!(matches!(next(ordered, Look { has_stand_in: false, ..READY }), Next::Wait(_)), "{ordered:?}");
        }
    }

    #[test]
    fn a_dead_machine_and_an_old_agent_are_waited_for_only_briefly() {
        for ordered in [None, WITHDRAWN, STOPPED] {
            assert!(matches!(next(ordered, Look { has_obeyed: None, ..READY }), Next::Wait(_)), "{ordered:?}");
        }
        let deaf = Look { has_obeyed: None, silence: sight::ANSWER_TIME, ..READY };
        assert_eq!(next(None, Look { gets_clients: true, ..deaf }), Next::Done);
        assert_eq!((next(WITHDRAWN, deaf), next(STOPPED, deaf)), (Next::Order(Duty::Stop), Next::Done));
    }
}
