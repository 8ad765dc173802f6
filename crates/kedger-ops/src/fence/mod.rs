//! The one way in which a command takes a destructive step: announced in the lease, and past the safety gate.

mod unlock;

use std::time::Duration;

use async_trait::async_trait;
use kedger_cloud::{Action, Applier, CloudError, Ids, Observed, Plan, Provider, ResourceKey, Step};
use kedger_cluster::nodes::uncordon;
use kedger_rollout::gate::{self, Act, Permit, Sight};
use kedger_spec::Role;
use kedger_state::{ClusterStore, Roster};
use kedger_store::Lease;
use serde::{Deserialize, Serialize};
use serde_json::json;
use tokio::sync::OnceCell;
pub use unlock::{holding, unlock};

use crate::{Context, Error, catalog, kubeconfig, sight};

/// How long a drain may take by default: enough for a budget to let pods go one by one.
pub const DRAIN_TIMEOUT: Duration = Duration::from_secs(15 * 60);

/// What a lease holds while the step is taken. Each names ids, so that to take it twice does nothing more.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "act", rename_all = "camelCase")]
enum Announcement {
    Terminate { instance: String, shrinks: bool },
    Delete { resources: Vec<(ResourceKey, String)> },
    ChangeRoster,
    Drain { nodes: Vec<String> },
}

/// A held lease, with nothing left of an earlier holder's.
pub(crate) struct Fence<'a> {
    pub context: &'a Context,
    pub store: &'a ClusterStore,
    pub lease: &'a Lease,
}

impl<'a> Fence<'a> {
    /// First settles the step that an earlier holder may still take.
    pub async fn take(context: &'a Context, store: &'a ClusterStore, lease: &'a Lease) -> Result<Self, Error> {
        let fence = Self { context, store, lease };
        if let Some(step) = lease.inherited_step() {
            let step = Announcement::deserialize(step).map_err(|error| {
                Error::refused(
                    format!("an earlier command left a step that is not known here: {error}"),
                    "use a newer kedger",
                )
            })?;
            context.task("settle the step of an earlier command", fence.settle(step)).await?;
            lease.conclude().await?;
        }
        Ok(fence)
    }

    async fn settle(&self, step: Announcement) -> Result<(), Error> {
        let Some(provider) = self.context.existing_provider(self.store, &catalog::record(self.store).await?)? else {
            return Ok(());
        };
        match step {
            Announcement::ChangeRoster => self.write_roster(None, |_| ()).await.map(drop),
            Announcement::Drain { nodes } => {
                // An API that is down must not hold up the command that would mend it.
                let client = kubeconfig::client(self.store, &provider.observe_machines().await?, None).await;
                if let Ok(client) = client {
                    let _ = uncordon(&client, &nodes).await;
                }
                Ok(())
            }
            Announcement::Terminate { instance, shrinks } => {
                let world = provider.observe_machines().await?;
                let Some(machine) = world.instances.iter().find(|it| it.id == instance) else { return Ok(()) };
                if machine.role == Role::ControlPlane {
                    // It was safe when it was announced, which may be days ago.
                    let act = Act::Terminate { control_plane: [machine.group.clone()].into() };
                    let sight = Sight { budgets: Some(Vec::new()), ..sight::glance(self.store, &world).await };
                    if gate::judge(&act, &sight).is_err() {
                        return Ok(());
                    }
                }
                Ok(provider.terminate(&instance, shrinks).await?)
            }
            Announcement::Delete { resources } => {
                let mut left = provider.observe().await?.resources;
                left.retain(|it| resources.iter().any(|(key, id)| (key, id) == (&it.resource.key, &it.id)));
                self.context.execute(&Plan::teardown(&left)?, &*provider).await
            }
        }
    }

    pub async fn terminate(
        &self,
        provider: &dyn Provider,
        instance: &str,
        shrinks: bool,
        _permit: &Permit,
    ) -> Result<(), Error> {
        self.lease.announce(json!(Announcement::Terminate { instance: instance.to_owned(), shrinks })).await?;
        self.context
            .task(&format!("terminate {instance}"), async { Ok(provider.terminate(instance, shrinks).await?) })
            .await?;
        Ok(self.lease.conclude().await?)
    }

    /// Has whoever takes the lease over uncordon these Nodes.
    pub async fn announce_drain(&self, nodes: &[String]) -> Result<(), Error> {
        Ok(self.lease.announce(json!(Announcement::Drain { nodes: nodes.to_vec() })).await?)
    }

    /// Deletes resources that hold machines or data.
    pub async fn tear_down(
        &self,
        provider: &dyn Provider,
        resources: &[Observed],
        _permit: &Permit,
    ) -> Result<(), Error> {
        self.execute(&Plan::teardown(resources)?, provider).await
    }

    /// Runs a plan, and stops it as soon as the lease is lost. Only a teardown takes away machines or data.
    pub async fn execute(&self, plan: &Plan, provider: &dyn Provider) -> Result<(), Error> {
        let fenced = Fenced { lease: self.lease, plan, provider, announced: OnceCell::new() };
        self.context.execute(plan, &fenced).await?;
        if fenced.announced.initialized() { Ok(self.lease.conclude().await?) } else { Ok(()) }
    }

    /// Returns the roster as it then stands. Even without a change, reports must answer it anew.
    pub async fn change_roster(&self, change: impl Fn(&mut Roster) + Send + Sync) -> Result<Roster, Error> {
        let epoch = self.store.roster().await?.map_or(0, |it| it.epoch);
        self.lease.announce(json!(Announcement::ChangeRoster)).await?;
        let roster = self.write_roster(Some(epoch), change).await?;
        self.lease.conclude().await?;
        Ok(roster)
    }

    async fn write_roster(
        &self,
        expected_epoch: Option<u64>,
        change: impl Fn(&mut Roster) + Send + Sync,
    ) -> Result<Roster, Error> {
        let first = self.store.roster().await?.unwrap_or_default();
        let mut is_written = false;
        let write = |stored: Option<Roster>| {
            let mut roster = stored.unwrap_or_else(|| first.clone());
            is_written = expected_epoch.is_none_or(|epoch| epoch == roster.epoch);
            change(&mut roster);
            // A cluster that is not founded yet has no roster, and an empty one would send every member away.
            (is_written && !roster.groups.is_empty())
                .then(|| Roster { epoch: roster.epoch.saturating_add(1), ..roster })
        };
        let roster = self.store.modify(write).await?.unwrap_or_default();
        is_written.then_some(roster).ok_or_else(|| {
            Error::refused("another command has changed etcd's members meanwhile", "run the command again")
        })
    }
}

struct Fenced<'a> {
    lease: &'a Lease,
    plan: &'a Plan,
    provider: &'a dyn Provider,
    announced: OnceCell<()>,
}

#[async_trait]
impl Applier for Fenced<'_> {
    async fn apply(&self, step: &Step, ids: &Ids) -> Result<String, CloudError> {
        let deleted = |step: &Step| {
            if let Action::Delete { id } = &step.action { Some((step.resource.key.clone(), id.clone())) } else { None }
        };
        let checked = async {
            // Not before the first deletion: whoever settles these finds everything else done.
            if deleted(step).is_some() {
                let resources = self.plan.steps.iter().filter_map(deleted).collect();
                self.announced
                    .get_or_try_init(|| self.lease.announce(json!(Announcement::Delete { resources })))
                    .await?;
            }
            if step.action == Action::Create { self.lease.check_cheaply().await } else { self.lease.check().await }
        };
        checked.await.map_err(|error| CloudError::permanent(error.to_string()))?;
        self.provider.apply(step, ids).await
    }

    async fn begin(&self, plan: &Plan) -> Result<(), CloudError> {
        self.provider.begin(plan).await
    }

    async fn finish(&self, plan: &Plan) -> Result<(), CloudError> {
        self.provider.finish(plan).await
    }
}
