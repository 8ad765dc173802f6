//! The loops that watch this machine's members and the roster.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use futures::future::join_all;
use kedger_revision::layout::{Etcd, unit};
use kedger_rollout::Duty;
use kedger_state::{EtcdHealth, EtcdReport, HighWater, Roster};

use super::corruption::Doctor;
use super::{PERIOD, upkeep, volumes};
use crate::Machine;
use crate::api_health::ReadinessProbe;
use crate::control_plane::{HAND_OVER_PERIOD, READERS};
use crate::system::flags::{PROBATION, STOPPED};
use crate::system::{gates, systemctl};

const REPORT_PERIOD: Duration = Duration::from_secs(2);
const MARK_PERIOD: Duration = Duration::from_secs(10);

/// The boot knows what to do with any volume, so whatever needs that again starts it over.
async fn boot_again() -> anyhow::Result<()> {
    systemctl(["restart", "--no-block", "kedger-agent.service"]).await?;
    std::future::pending().await
}

/// Stops serving a history that a restore has ended, and a cluster that this group is leaving.
pub(super) async fn follow_roster(machine: &Machine, history: u64) -> Infallible {
    let group = &machine.facts.instance.group;
    let mut has_withdrawn = false;
    let pass = async || {
        // Without the store the last orders stand, and the status says that it cannot be reached.
        let Ok(Some(roster)) = machine.store.roster().await else { return Ok(()) };
        if roster.history > history {
            let members = Vec::from_iter(super::clusters(machine).iter().map(|etcd| etcd.unit()));
            gates::hold(&READERS).await?;
            gates::hold(&Vec::from_iter(members.iter().map(String::as_str))).await?;
            return boot_again().await;
        }
        match (roster.groups.contains(group), has_withdrawn) {
            // Only on a written order: a store that was restored from an early copy has none.
            (false, _) if roster.epoch > 0 && (gates::is_open(unit::API_SERVER) || STOPPED.is_set()) => {
                gates::hold(&READERS).await?;
                // Its members go next, so only a boot may start the API server again.
                STOPPED.set(false)?;
                has_withdrawn = true;
            }
            (true, true) => return boot_again().await,
            _ => {}
        }
        Ok(())
    };
    machine.reporter.every(PERIOD, "roster", pass).await
}

pub(super) async fn restart_if_corrupt(machine: &Machine) -> Infallible {
    let mut doctors = BTreeMap::new();
    let pass = async || {
        let is_dropped =
            machine.store.roster().await.ok().flatten().is_none_or(|it| {
                !it.groups.contains(&machine.facts.instance.group) || machine.duty(&it).is_departing()
            });
        for etcd in super::clusters(machine).into_iter().filter(|_| !is_dropped) {
            if super::client(etcd)?.status().await.is_ok() {
                doctors.remove(etcd.name);
            } else if doctors.entry(etcd.name).or_insert_with(|| Doctor::new(etcd)).diagnose().await.is_some() {
                return boot_again().await;
            }
        }
        Ok(())
    };
    machine.reporter.every(REPORT_PERIOD, "corruption", pass).await
}

/// Notes how far the members have got, so that an old copy of a volume is known for one.
pub(super) async fn mark_high_water(machine: &Machine, history: u64) -> Infallible {
    let pass = async || {
        let mut seen = Vec::new();
        for etcd in super::clusters(machine) {
            seen.extend(super::client(etcd)?.status().await.ok().map(|it| (etcd.name.to_owned(), it.header.revision)));
        }
        let raise = |mark: Option<HighWater>| {
            let mut mark =
                mark.filter(|it| it.history == history).unwrap_or(HighWater { history, ..HighWater::default() });
            for (etcd, revision) in &seen {
                let highest = mark.revisions.entry(etcd.clone()).or_default();
                *highest = (*highest).max(*revision);
            }
            Some(mark)
        };
        // A mark that is behind only tells less.
        let _ =
            machine.store.store().modify(&machine.store.high_water_key(&machine.facts.instance.group)?, raise).await;
        Ok(())
    };
    machine.reporter.every(MARK_PERIOD, "high-water", pass).await
}

/// The CLI never talks to etcd, so this report is how it knows of it.
pub(super) async fn keep_reporting(machine: &Machine, history: u64) -> Infallible {
    loop {
        // Read first, so that what answers a roster was seen after that roster was written.
        let roster = machine.store.roster().await.ok().flatten().filter(|it| it.history == history);
        let (hash, roster) = (roster.as_ref().map(Roster::hash), roster.unwrap_or_default());
        let api = async { !PROBATION.is_set() && async { ReadinessProbe::new()?.check().await }.await.is_ok() };
        let reports = join_all(super::clusters(machine).into_iter().map(|etcd| report(machine, etcd, &roster)));
        let (reports, serves_api) = tokio::join!(reports, api);
        machine.reporter.control_plane(|report| {
            (report.etcd, report.serves_api, report.roster) = (reports, serves_api, hash);
            report.seat = machine.side.get().map(|_| machine.seat(&roster));
            report.takes_dismissal = report.seat.is_some();
        });
        let is_moving = roster.succession.is_some_and(|it| it.orders.successor != Duty::Learn);
        tokio::time::sleep(if is_moving { HAND_OVER_PERIOD * 2 } else { REPORT_PERIOD }).await;
    }
}

async fn report(machine: &Machine, etcd: Etcd, roster: &Roster) -> EtcdReport {
    let health = EtcdHealth::Failing { reason: String::new() };
    let mut report = EtcdReport {
        cluster: etcd.name.to_owned(),
        health,
        members: Vec::new(),
        is_leader: false,
        alarms: Vec::new(),
        percent_full: 0,
    };
    let ask = async {
        report.percent_full = if volumes::is_mounted(etcd) { upkeep::volume_percent(etcd) } else { 0 };
        let client = super::client(etcd)?;
        let status = client.status().await?;
        report.percent_full = report.percent_full.max(upkeep::quota_percent(machine, etcd, status.db_size));
        report.is_leader = status.leader == status.header.member_id;
        report.alarms =
            status.errors.iter().filter_map(|it| Some(it.split_once("alarm:")?.1.trim().to_owned())).collect();
        anyhow::ensure!(!status.is_learner, "it is a learner");
        report.members = client
            .members()
            .await
            .map_err(|error| anyhow::anyhow!("it has no quorum: {error}"))?
            .iter()
            .map(|it| it.report(roster))
            .collect();
        anyhow::ensure!(status.errors.is_empty(), "{}", status.errors.join("; "));
        let voters = report.members.iter().filter(|it| !it.is_learner).count();
        Ok(EtcdHealth::Serving { cluster_id: status.header.cluster_id, member_id: status.header.member_id, voters })
    };
    report.health = ask.await.unwrap_or_else(|error| EtcdHealth::Failing { reason: format!("{error:#}") });
    report
}
