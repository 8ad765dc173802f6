//! What the safety gate is shown of the control plane: its machines' reports.

use std::collections::BTreeSet;
use std::time::Duration;

use futures::future::join_all;
use jiff::Timestamp;
use kedger_assets::Digest;
use kedger_cloud::{Instance, Provider, World};
use kedger_rollout::gate::{EtcdSight, Member, Sight};
use kedger_spec::Role;
use kedger_state::{ClusterStore, EtcdHealth, EtcdReport, MachineStatus};
use tokio::time::Instant;

use crate::Error;
use crate::fence::Fence;

pub(crate) const POLL: Duration = Duration::from_millis(500);
/// A machine that has not answered by then counts as down.
pub(crate) const ANSWER_TIME: Duration = Duration::from_secs(15);

type Reports<'a> = Vec<(&'a Instance, MachineStatus)>;

/// The reports that are fresh and, if there is a `roster`, answer it.
pub(crate) async fn reports<'a>(store: &ClusterStore, world: &'a World, roster: Option<Digest>) -> Reports<'a> {
    let machines = world.instances.iter().filter(|it| it.role == Role::ControlPlane);
    let read = join_all(machines.map(async |it| Some((it, store.status(it.folder()).await.ok()??)))).await;
    let counts = |status: &MachineStatus| {
        status.is_fresh(Timestamp::now()) && roster.is_none_or(|it| status.control_plane.roster == Some(it))
    };
    read.into_iter().flatten().filter(|(_, status)| counts(status)).collect()
}

fn seat(machine: &Instance, status: &MachineStatus) -> String {
    status.control_plane.seat.clone().unwrap_or_else(|| machine.group.clone())
}

pub(crate) fn of(world: &World, reports: &Reports<'_>) -> Sight {
    let etcd = |name: &String| {
        let answers = reports.iter().filter_map(|(machine, status)| {
            let report = status.control_plane.etcd.iter().find(|it| it.cluster == *name && !it.members.is_empty())?;
            Some((seat(machine, status), &report.members))
        });
        let answers = Vec::from_iter(answers);
        let member = |it: &kedger_state::MemberReport| Member {
            seat: it.seat.clone(),
            is_learner: it.is_learner,
            is_healthy: answers.iter().any(|(seat, _)| *seat == it.seat),
        };
        // Answers that differ were given across a change, and none of them is known to be the last.
        let roll = |members: &[kedger_state::MemberReport]| {
            BTreeSet::from_iter(members.iter().map(|it| (it.id.clone(), it.is_learner)))
        };
        let agreed = answers.first().filter(|first| answers.iter().all(|it| roll(it.1) == roll(first.1)));
        EtcdSight { name: name.clone(), members: agreed.map(|(_, members)| members.iter().map(member).collect()) }
    };
    let names = BTreeSet::from_iter(world.volumes.iter().map(|it| &it.role.etcd));
    let serving = reports
        .iter()
        .filter(|(_, status)| status.control_plane.serves_api)
        .map(|(machine, status)| seat(machine, status));
    Sight { etcd: names.into_iter().map(etcd).collect(), serving: serving.collect(), ..Sight::default() }
}

/// By the latest reports. It writes nothing, and is for previews and overrides.
pub(crate) async fn glance(store: &ClusterStore, world: &World) -> Sight {
    of(world, &reports(store, world, None).await)
}

/// An agent from before the roster reports a member that serves, and neither a list of members nor its API server.
fn is_old(report: &EtcdReport) -> bool {
    report.members.is_empty() && matches!(report.health, EtcdHealth::Serving { .. })
}

/// Whether a group's API server serves, as far as an agent of any age tells.
pub(crate) async fn seems_to_serve(store: &ClusterStore, world: &World, group: &str) -> bool {
    reports(store, world, None).await.iter().any(|(machine, status)| {
        machine.group == group && (status.control_plane.serves_api || status.control_plane.etcd.iter().any(is_old))
    })
}

pub(crate) async fn refuse_old_agents(store: &ClusterStore, world: &World) -> Result<(), Error> {
    match reports(store, world, None).await.iter().find(|(_, status)| status.control_plane.etcd.iter().any(is_old)) {
        Some((machine, _)) => Err(Error::refused(
            format!("the agent of {} is too old to report or change etcd's members", machine.id),
            "`kedger update cluster --yes --new-agent`, then `kedger rolling-update cluster --yes --cloudonly` \
             for the control plane, gives it a new one; each machine is then away while it boots",
        )),
        None => Ok(()),
    }
}

/// By what the machines see from now on.
pub(crate) async fn ask(fence: &Fence<'_>, world: &World) -> Result<Sight, Error> {
    let (roster, deadline) = (fence.change_roster(|_| ()).await?.hash(), Instant::now() + ANSWER_TIME);
    let machines = world.instances.iter().filter(|it| it.role == Role::ControlPlane).count();
    loop {
        let reports = reports(fence.store, world, Some(roster)).await;
        let sight = of(world, &reports);
        if (reports.len() == machines && sight.etcd.iter().all(|it| it.members.is_some())) || Instant::now() >= deadline
        {
            return Ok(sight);
        }
        tokio::time::sleep(POLL).await;
    }
}

/// Waits until `lacks` has nothing to say of the reports that answer the present roster.
pub(crate) async fn await_until(
    fence: &Fence<'_>,
    provider: &dyn Provider,
    task: &str,
    patience: Duration,
    lacks: impl Fn(&Sight) -> Option<String>,
) -> Result<(World, Sight), Error> {
    let roster = fence.store.roster().await?.map(|it| it.hash());
    let look = async || {
        let world = provider.observe_machines().await?;
        let sight = of(&world, &reports(fence.store, &world, roster).await);
        Ok(lacks(&sight).map_or(Ok((world, sight)), Err))
    };
    keep_looking(fence, task, patience, look).await
}

/// Waits until `look` gives a value, and not a reason to wait.
pub(crate) async fn keep_looking<T>(
    fence: &Fence<'_>,
    task: &str,
    patience: Duration,
    mut look: impl AsyncFnMut() -> Result<Result<T, String>, Error>,
) -> Result<T, Error> {
    let deadline = Instant::now() + patience;
    let wait = async {
        let mut pause = POLL;
        loop {
            let reason = match look().await? {
                Ok(value) => return Ok(value),
                Err(reason) => reason,
            };
            if Instant::now() >= deadline {
                let help =
                    "`kedger validate cluster` says what is wrong; then run the command again, which goes on from here";
                return Err(Error::refused(format!("cannot {task} within {} s: {reason}", patience.as_secs()), help));
            }
            fence.context.progress.waiting(task, &reason);
            tokio::time::sleep(pause).await;
            pause = (pause + POLL / 10).min(POLL * 10);
            fence.lease.check_cheaply().await?;
        }
    };
    fence.context.task(task, wait).await
}
