//! A health-checked TCP balancer: each worker's loopback proxy, and the `local` provider's API endpoint.

mod health;
mod relay;

use std::collections::{BTreeMap, BTreeSet};
use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering};
use std::time::Duration;

use tokio::net::TcpListener;
use tokio::sync::watch;
use tokio::task::JoinSet;

/// An accept error such as running out of descriptors repeats at once, so a retry without a pause would spin.
const ACCEPT_PAUSE: Duration = Duration::from_millis(100);

/// A server that connections may be sent to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Target {
    /// Where connections go.
    pub address: SocketAddr,
    /// The target is healthy while a plain `GET /readyz` here answers 200.
    pub health: SocketAddr,
}

/// One stay of a target in the set. A target that is removed and added again starts afresh.
#[derive(Debug)]
struct Member {
    target: Target,
    healthy: AtomicBool,
    removed: watch::Sender<bool>,
}

impl Member {
    fn new(target: Target) -> Self {
        Self { target, healthy: AtomicBool::new(false), removed: watch::Sender::new(false) }
    }

    fn is_healthy(&self) -> bool {
        self.healthy.load(Ordering::Relaxed)
    }

    /// Runs `work` to its end, or gives `None` as soon as the target leaves the set.
    async fn until_removed<T>(&self, work: impl Future<Output = T>) -> Option<T> {
        let mut removed = self.removed.subscribe();
        tokio::select! {
            biased;
            _ = removed.wait_for(|removed| *removed) => None,
            outcome = work => Some(outcome),
        }
    }
}

/// Spreads connections over the healthy members of a changing set of targets. Clones share that set.
#[derive(Clone, Debug, Default)]
pub struct Balancer {
    members: watch::Sender<BTreeMap<Target, Arc<Member>>>,
    turn: Arc<AtomicUsize>,
}

impl Balancer {
    /// A balancer without targets, which closes each connection at once.
    pub fn new() -> Self {
        Self::default()
    }

    /// Replaces the set. A target that stays keeps its health and its connections.
    /// Connections to one that leaves are closed: its machine is gone, and clients would hang.
    pub fn set_targets(&self, targets: BTreeSet<Target>) {
        self.members.send_modify(|members| {
            for (_, gone) in members.extract_if(.., |target, _| !targets.contains(target)) {
                gone.removed.send_replace(true);
            }
            for target in targets {
                members.entry(target).or_insert_with(|| Arc::new(Member::new(target)));
            }
        });
    }

    /// The targets that pass their health checks, in order.
    pub fn healthy(&self) -> Vec<Target> {
        let members = self.members.borrow();
        members.values().filter(|member| member.is_healthy()).map(|member| member.target).collect()
    }

    /// Relays the listener's connections and runs the health checks. Dropping the future ends both.
    pub async fn serve(&self, listener: TcpListener) -> Infallible {
        let mut tasks = JoinSet::new();
        let mut watched = Vec::new();
        let mut changes = self.members.subscribe();
        changes.mark_changed();
        loop {
            tokio::select! {
                Ok(()) = changes.changed() => {
                    let members: Vec<_> = changes.borrow_and_update().values().cloned().collect();
                    for member in &members {
                        if !watched.iter().any(|known| Arc::ptr_eq(known, member)) {
                            tasks.spawn(health::watch(Arc::clone(member)));
                        }
                    }
                    watched = members;
                }
                accepted = listener.accept() => match accepted {
                    Ok((client, _)) => {
                        tasks.spawn(relay::relay(client, self.candidates()));
                    }
                    Err(error) => {
                        tracing::warn!(%error, "cannot accept a connection");
                        tokio::time::sleep(ACCEPT_PAUSE).await;
                    }
                },
                Some(_) = tasks.join_next() => {}
            }
        }
    }

    /// The order in which the next connection tries the targets. Unhealthy ones are the last
    /// resort, since a server may well work while its health check does not.
    fn candidates(&self) -> Vec<Arc<Member>> {
        let turn = self.turn.fetch_add(1, Ordering::Relaxed);
        let (mut healthy, mut others): (Vec<_>, Vec<_>) =
            self.members.borrow().values().cloned().partition(|member| member.is_healthy());
        for group in [&mut healthy, &mut others] {
            if let Some(first) = turn.checked_rem(group.len()) {
                group.rotate_left(first);
            }
        }
        healthy.append(&mut others);
        healthy
    }
}
