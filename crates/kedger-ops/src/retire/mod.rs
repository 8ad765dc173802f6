//! Takes machines out of service: past the gate, drained, and past the gate again.

mod one;

use std::fmt::Display;
use std::time::Duration;

use kedger_cloud::{Instance, Provider, World};
use kedger_cluster::drain::{await_budgets, budgets_at_stake, drain};
use kedger_cluster::nodes::{delete_nodes, uncordon};
use kedger_rollout::gate::{self, Act, Danger, Dangers, Permit, Sight};
use kedger_spec::Role;
pub use one::{instance, preview_instance};

use crate::fence::{DRAIN_TIMEOUT, Fence};
use crate::{Error, backups, kubeconfig, sight};

/// An override must not wait long for an API that may be the very trouble.
const GLANCE_TIME: Duration = Duration::from_secs(3);

/// How machines are taken away.
#[derive(Debug, Clone, Default)]
pub struct Manner {
    /// By default 15 minutes.
    pub drain_timeout: Option<Duration>,
    /// Where the API is, if not at the provider's address.
    pub api_server: Option<String>,
    /// Overrules the gate, and drains nothing.
    pub is_abrupt: bool,
}

pub(crate) fn shut(what: &str, dangers: &impl Display) -> Error {
    Error::refused(
        format!("it is not safe to {what}: {dangers}"),
        "nothing was terminated; `kedger validate cluster` says what is wrong",
    )
}

fn termination(machines: &[&Instance]) -> Act {
    let control_plane = machines.iter().filter(|it| it.role == Role::ControlPlane);
    Act::Terminate { control_plane: control_plane.map(|it| it.group.clone()).collect() }
}

/// A bastion has none.
fn nodes(machines: &[&Instance]) -> Vec<String> {
    machines.iter().filter(|it| it.role != Role::Bastion).map(|it| it.id.clone()).collect()
}

/// What it would risk to end the machines now, undrained.
async fn risks(
    store: &kedger_state::ClusterStore,
    world: &World,
    machines: &[&Instance],
    manner: &Manner,
) -> (Permit, Option<Dangers>) {
    let nodes = nodes(machines);
    let budgets = async {
        budgets_at_stake(&kubeconfig::client(store, world, manner.api_server.clone()).await.ok()?, &nodes).await.ok()
    };
    let budgets = if nodes.is_empty() {
        Some(Vec::new())
    } else {
        tokio::time::timeout(GLANCE_TIME, budgets).await.ok().flatten()
    };
    gate::overrule(&termination(machines), &Sight { budgets, ..sight::glance(store, world).await })
}

/// Machines on their way out.
pub(crate) struct Retirement<'a> {
    fence: &'a Fence<'a>,
    world: &'a World,
    machines: Vec<&'a Instance>,
    manner: &'a Manner,
}

impl<'a> Retirement<'a> {
    pub fn new(
        fence: &'a Fence<'a>,
        world: &'a World,
        manner: &'a Manner,
        is_doomed: impl Fn(&Instance) -> bool,
    ) -> Self {
        Self { fence, world, machines: world.instances.iter().filter(|it| is_doomed(it)).collect(), manner }
    }

    fn names(&self) -> String {
        Vec::from_iter(self.machines.iter().map(|it| it.id.as_str())).join(", ")
    }

    async fn client(&self) -> Result<kube::Client, Error> {
        kubeconfig::client(self.fence.store, self.world, self.manner.api_server.clone()).await
    }

    async fn judge(&self, budgets: Vec<gate::Budget>) -> Result<Permit, Error> {
        let has_members = self.machines.iter().any(|it| it.role == Role::ControlPlane);
        let sight = if has_members { sight::ask(self.fence, self.world).await? } else { Sight::default() };
        let verdict = gate::judge(&termination(&self.machines), &Sight { budgets: Some(budgets), ..sight });
        verdict.map_err(|dangers| shut(&format!("terminate {}", self.names()), &dangers))
    }

    /// Drains the machines and runs `then`. If either fails, their Nodes take pods again.
    pub async fn drained<T>(&self, then: impl Future<Output = Result<T, Error>>) -> Result<T, Error> {
        let (nodes, Fence { context, lease, .. }) = (nodes(&self.machines), self.fence);
        if nodes.is_empty() {
            return then.await;
        }
        let (client, task) = (self.client().await?, format!("drain {}", self.names()));
        let (within, holds_lease) =
            (self.manner.drain_timeout.unwrap_or(DRAIN_TIMEOUT), async || Ok(lease.check().await?));
        let draining = async {
            self.fence.announce_drain(&nodes).await?;
            match drain(&client, &nodes, within, |reason| context.progress.waiting(&task, reason), holds_lease).await {
                Err(Error::Api(error)) => {
                    // To a command that has slept, the API seems not to have answered.
                    lease.check().await?;
                    let help = "no machine was deleted, and the Nodes take pods again; make room elsewhere, or relax the budget";
                    Err(Error::refused(error.to_string(), help))
                }
                outcome => outcome,
            }
        };
        let outcome = async {
            context.task(&task, draining).await?;
            then.await
        }
        .await;
        if outcome.is_err() {
            self.reopen().await;
        }
        outcome
    }

    /// Lets the Nodes take pods again. A failure here must neither hide an earlier one, nor hold up a repair.
    pub async fn reopen(&self) {
        // Without the lease, the cordon may be its new holder's.
        if self.fence.lease.check().await.is_ok()
            && let Ok(client) = self.client().await
        {
            let _ = uncordon(&client, &nodes(&self.machines)).await;
        }
    }

    /// The gate's word on machines that have been drained.
    pub async fn permit(&self) -> Result<Permit, Error> {
        let nodes = nodes(&self.machines);
        if nodes.is_empty() {
            return self.judge(Vec::new()).await;
        }
        let (context, client, task) = (self.fence.context, self.client().await?, "read the disruption budgets");
        let read = async {
            await_budgets(&client, &nodes, |reason| context.progress.waiting(task, reason)).await.map_err(|error| {
                let unseen = Danger::Unseen("the pods and their budgets".to_owned());
                shut(&format!("terminate {}", self.names()), &format!("{unseen}: {error}"))
            })
        };
        self.judge(context.task(task, read).await?).await
    }

    /// Makes the machines safe to end, and says what an override risks.
    pub async fn prepare(&self) -> Result<(Permit, Option<Dangers>), Error> {
        if self.manner.is_abrupt {
            return Ok(risks(self.fence.store, self.world, &self.machines, self.manner).await);
        }
        let rolling = crate::roll::unfinished(self.fence.store).await?;
        if let Some(group) = rolling.filter(|group| self.machines.iter().any(|it| it.group == *group)) {
            return Err(crate::roll::is_unfinished(&group));
        }
        if self.machines.iter().any(|it| it.role == Role::ControlPlane) {
            sight::refuse_old_agents(self.fence.store, self.world).await?;
        }
        // Before any pod is moved. The drain itself keeps to the budgets.
        drop(self.judge(Vec::new()).await?);
        if self.machines.iter().any(|it| it.role == Role::ControlPlane) {
            backups::before_change(self.fence.context, self.fence.store).await?;
        }
        Ok((self.drained(self.permit()).await?, None))
    }

    pub async fn terminate(&self, provider: &dyn Provider, shrinks: bool) -> Result<Option<Dangers>, Error> {
        let (permit, risks) = self.prepare().await?;
        for machine in &self.machines {
            self.fence.terminate(provider, &machine.id, shrinks, &permit).await?;
        }
        self.forget_nodes().await;
        Ok(risks)
    }

    /// The control plane would delete them too, a little later, so a failure here loses nothing.
    pub async fn forget_nodes(&self) {
        if !self.manner.is_abrupt
            && let Ok(client) = self.client().await
        {
            let _ = delete_nodes(&client, &nodes(&self.machines)).await;
        }
    }
}
