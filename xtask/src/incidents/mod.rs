//! `cargo xtask incidents`: four ways in which kOps' users have lost machines or clusters, replayed in the lab.

mod dhcp_domain;
mod govcloud;
mod mixed_instances;
mod unbootable;

use std::panic::catch_unwind;
use std::path::Path;
use std::time::Instant;

use anyhow::{Result, ensure};
use lab::{Cluster, PATIENCE, Sandbox, require, wait_for};
use serde_json::Value;

use crate::{cargo, host, moto};

pub struct Incident {
    number: u8,
    title: &'static str,
    region: &'static str,
    /// The project's own.
    manifest: &'static str,
    /// Takes the stored cluster, builds it and deletes it. It fails by panicking, as a test does.
    replay: fn(&Cluster),
}

pub const INCIDENTS: [Incident; 4] = [
    Incident {
        number: 1,
        title: "machines never join under a custom DHCP domain",
        region: "ap-southeast-2",
        manifest: include_str!("dhcp_domain.yaml"),
        replay: dhcp_domain::replay,
    },
    Incident {
        number: 2,
        title: "workers in GovCloud get no role labels",
        region: "us-gov-west-1",
        manifest: include_str!("govcloud.yaml"),
        replay: govcloud::replay,
    },
    Incident {
        number: 3,
        title: "a mixed-instances group is rolled for ever",
        region: "us-east-1",
        manifest: include_str!("mixed_instances.yaml"),
        replay: mixed_instances::replay,
    },
    Incident {
        number: 4,
        title: "the only control-plane machine gives way to one that cannot start",
        region: "ap-northeast-1",
        manifest: include_str!("unbootable.yaml"),
        replay: unbootable::replay,
    },
];

/// Replay four incidents in the AWS lab, and fail unless each is prevented
#[derive(clap::Args)]
pub struct Args {
    /// Only these
    #[arg(value_parser = clap::value_parser!(u8).range(1..=4))]
    numbers: Vec<u8>,
    #[command(flatten)]
    binary: cargo::Binary,
}

impl Args {
    pub fn run(self) -> Result<()> {
        host::prepare_for_one_version()?;
        moto::ensure()?;
        let kedger = self.binary.or_build("dev")?;
        let chosen = INCIDENTS.iter().filter(|it| self.numbers.is_empty() || self.numbers.contains(&it.number));
        ensure!(replay(&kedger, chosen.map(|it| (it, it.manifest))), "not every incident is prevented");
        Ok(())
    }
}

/// Replays each incident on its manifest, and prints a line for it. Returns whether all are prevented.
pub fn replay<'a>(kedger: &Path, incidents: impl Iterator<Item = (&'a Incident, &'a str)>) -> bool {
    let mut are_prevented = true;
    for (Incident { number, title, region, replay, .. }, manifest) in incidents {
        let started = Instant::now();
        let outcome = catch_unwind(|| {
            let sandbox = Sandbox::new(kedger).with_instances(region);
            let cluster = sandbox.store_on_aws(manifest);
            cluster.kedger("upgrade cluster --yes").ok();
            replay(&cluster);
        });
        let verdict = if outcome.is_ok() { "prevented" } else { "NOT PREVENTED" };
        println!("incident {number}, {title}: {verdict} ({:.0?})", started.elapsed());
        are_prevented &= outcome.is_ok();
    }
    are_prevented
}

/// Waits until the cluster is healthy, and has a Ready Node for each machine and no other.
#[track_caller]
fn await_whole(cluster: &Cluster) {
    // Five machines and the lab starve each other on two cores.
    cluster.kedger("validate cluster --wait 10m").within(4 * PATIENCE).ok();
    wait_for("a Ready Node for each machine, and no other", || {
        let (machines, nodes, ready) = (cluster.machine_ids(), cluster.nodes(), cluster.ready_nodes());
        require(nodes == machines && ready == machines, (machines, nodes, ready))
    });
}

#[track_caller]
fn ec2(cluster: &Cluster, operation: &str, params: Value) -> Value {
    cluster.sandbox.moto().call("ec2", operation, params)
}
