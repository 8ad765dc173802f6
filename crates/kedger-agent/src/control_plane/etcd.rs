//! Starts this machine's etcd members, and reports on them.

use std::convert::Infallible;
use std::time::Duration;

use anyhow::{bail, ensure};
use futures::future::{join_all, try_join_all};
use kedger_cloud::Side;
use kedger_cluster::EtcdClient;
use kedger_revision::layout::{Etcd, authority, certificate, leaf};
use kedger_state::{EtcdHealth, EtcdReport, Stamp, peer_name};

use super::volumes::{Member, write_stamp};
use crate::report::wait_for;
use crate::system::{files, gates};
use crate::{Machine, credentials, peers};

const REPORT_PERIOD: Duration = Duration::from_secs(2);
/// etcd caches a failed look-up of a peer for 5 s, so founders give each other that long to appear.
const FOUNDERS_WAIT: Duration = Duration::from_secs(5);

/// Starts every member, and returns once each serves and its volume says who it is.
pub(super) async fn start(machine: &Machine, members: &[Member]) -> anyhow::Result<Vec<(Etcd, EtcdClient)>> {
    let founders = members.iter().filter_map(|member| member.founders.as_ref()).map(Vec::len).max().unwrap_or(0);
    let all_published = wait_for(async || {
        ensure!(peers::refresh(machine).await?.machines.len() >= founders, "a founder has no address yet");
        Ok(())
    });
    // A majority can found the cluster without a machine that is late.
    let _ = tokio::time::timeout(FOUNDERS_WAIT, all_published).await;
    try_join_all(members.iter().map(start_member)).await
}

async fn start_member(member: &Member) -> anyhow::Result<(Etcd, EtcdClient)> {
    let etcd = member.etcd;
    files::write(etcd.membership_file(), membership(member, member.founders.as_deref()), 0o600)?;
    gates::open(&[&etcd.unit()])?;

    let authority = files::read(certificate(&authority::etcd(etcd.name)))?;
    let client = EtcdClient::new(etcd.local_url(), &authority, &credentials::load(leaf::API_TO_ETCD)?)?;
    let member_id = wait_for(async || match client.health().await {
        EtcdHealth::Serving { member_id, .. } => Ok(member_id),
        EtcdHealth::Failing { reason } => bail!("etcd {} does not serve: {reason}", etcd.name),
    })
    .await?;
    // From here on, neither a restart of the unit nor a new machine can found the cluster again.
    files::write(etcd.membership_file(), membership(member, None), 0o600)?;
    write_stamp(etcd, &Stamp { member_id: Some(member_id), ..member.stamp.clone() })?;
    Ok((etcd, client))
}

/// etcd's environment. A member with data takes its peers from that data; one that has lost its data
/// finds no peer to join here, and exits instead of starting empty.
fn membership(member: &Member, founders: Option<&[String]>) -> String {
    let Stamp { cluster_id, group, .. } = &member.stamp;
    let url = |group: &str, side: Side| format!("https://{}:{}", peer_name(group, side), member.etcd.peer_port);
    let entry = |group: &str, side: Side| format!("{group}-{side}={}", url(group, side));
    let (state, peers) = match founders {
        Some(groups) => ("new", groups.iter().map(|group| entry(group, Side::A)).collect()),
        None => ("existing", vec![entry(group, member.side)]),
    };
    format!(
        "ETCD_NAME={group}-{}\nETCD_INITIAL_ADVERTISE_PEER_URLS={}\nETCD_INITIAL_CLUSTER={}\n\
         ETCD_INITIAL_CLUSTER_STATE={state}\nETCD_INITIAL_CLUSTER_TOKEN={cluster_id}-{}\n",
        member.side,
        url(group, member.side),
        peers.join(","),
        member.etcd.name,
    )
}

/// The CLI never talks to etcd, so this report is how `validate` knows of it.
pub(super) async fn keep_reporting(machine: &Machine, clients: &[(Etcd, EtcdClient)]) -> Infallible {
    let pass = async || {
        let check = async |(etcd, client): &(Etcd, EtcdClient)| EtcdReport {
            cluster: etcd.name.to_owned(),
            health: client.health().await,
        };
        let reports = join_all(clients.iter().map(check)).await;
        machine.reporter.control_plane(|report| report.etcd = reports);
        Ok(())
    };
    machine.reporter.every(REPORT_PERIOD, "etcd", pass).await
}
