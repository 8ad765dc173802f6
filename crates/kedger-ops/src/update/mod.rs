//! Brings a cluster's stored state and resources in line with its manifest.
//!
//! [`preview`] and [`apply`] share one [`Update`], so what is shown is what is done. An update
//! terminates only the machines that the manifest no longer has room for.

mod addons;
mod agent;
mod apply;
mod blueprint;
pub(crate) mod custom_releases;
mod dismissal;
mod genesis;
mod groups;
mod keys;
pub(crate) mod known;
mod members;
mod part_versions;
mod pinning;
mod prepare;
mod records;
mod refusals;
mod restoring;
mod shrinking;
#[cfg(test)]
mod tests;
mod uploads;

use kedger_assets::Digest;
use kedger_cloud::{Plan, Provider};
use kedger_pki::Kubeconfig;
use kedger_revision::{Revision, SecretName};
use kedger_spec::{Cluster, Diagnostics};
use kedger_state::{Addons, BackupPolicy, ClusterRecord, ClusterStore, Groups, Pins};

use crate::{Error, kubeconfig};

pub use apply::apply;
pub(crate) use apply::{Reach, apply_under, run};
pub(crate) use blueprint::launch_of;
pub use groups::GroupChange;
pub use members::MemberChange;
pub(crate) use part_versions::choose_version;
pub use prepare::preview;
pub(crate) use prepare::{preflight, work_out};

/// How to update.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Makes groups launch their wanted revision at once, unproven, as kOps does.
    pub launch_now: bool,
    /// Also reads back what the provider describes only one group at a time.
    pub deep: bool,
    /// Makes this binary the agent of new machines, in place of the one that the cluster has kept.
    pub new_agent: bool,
    /// Leaves out the new groups of workers that the control plane is still too old for.
    pub defers_new_groups: bool,
    /// How machines are taken away.
    pub manner: crate::retire::Manner,
}

/// One change to the state store.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum StoreChange {
    /// The certificate authorities and the service-account key are made.
    Keys,
    /// The token that lets etcd start empty is written.
    GenesisToken,
    /// An asset's copy, or its source, is written.
    Asset { name: String, sha256: Digest },
    /// What the control plane applies of an add-on changes.
    Addon(String),
    /// The interval or the retention of backups changes.
    BackupPolicy(BackupPolicy),
    /// A version of a secret that nothing is built with is erased.
    UnusedSecret { name: SecretName, version: String },
}

/// What an update does.
pub struct Update {
    /// What the user should know about the manifest.
    pub diagnostics: Diagnostics,
    /// The changes at the provider.
    pub plan: Plan,
    /// The groups whose revisions change, or whose machines are stale.
    pub groups: Vec<GroupChange>,
    /// The control-plane groups that come and go.
    pub members: MemberChange,
    /// The machines that are drained and terminated, since their groups shrink.
    pub surplus: Vec<kedger_cloud::Instance>,
    /// With a surplus, the plan that leaves room for it.
    first_plan: Option<Plan>,
    cluster: Cluster,
    store: ClusterStore,
    record: ClusterRecord,
    provider: Box<dyn Provider>,
    world: kedger_cloud::World,
    pins: Pins,
    revisions: Vec<Revision>,
    /// Those, and the ones that groups launch or machines run.
    known: std::collections::BTreeMap<Digest, Revision>,
    group_records: Groups,
    uploads: Vec<uploads::Upload>,
    /// The add-ons, if they differ from the stored ones, with the names of those that do.
    addons: Option<(Addons, Vec<String>)>,
    /// The settings of backups, if they differ from those in force.
    backup_policy: Option<BackupPolicy>,
    needs_keys: bool,
    /// Versions of secrets that nothing is built with any more.
    unused_secrets: Vec<crate::secrets::versions::Version>,
}

impl Update {
    /// What it changes in the state store, apart from the groups' revisions.
    pub fn store_changes(&self) -> Vec<StoreChange> {
        let mut changes = Vec::new();
        changes.extend(self.needs_keys.then_some(StoreChange::Keys));
        changes.extend((!self.record.genesis_issued).then_some(StoreChange::GenesisToken));
        let assets = self.uploads.iter().map(|upload| &upload.asset);
        changes.extend(assets.map(|asset| StoreChange::Asset { name: asset.name.clone(), sha256: asset.sha256 }));
        changes.extend(self.addons.iter().flat_map(|(_, names)| names).cloned().map(StoreChange::Addon));
        changes.extend(self.backup_policy.map(StoreChange::BackupPolicy));
        let erasures = self.unused_secrets.iter().cloned();
        changes.extend(erasures.map(|(name, version)| StoreChange::UnusedSecret { name, version }));
        changes
    }

    /// A kubeconfig for the cluster once this update is applied, unless the API has no address yet.
    pub async fn kubeconfig(&self, request: &kubeconfig::Request) -> Result<Option<Kubeconfig>, Error> {
        let fresh = if self.plan.steps.is_empty() { None } else { Some(self.provider.observe_machines().await?) };
        let world = fresh.as_ref().unwrap_or(&self.world);
        if request.api_server.is_none() && world.api_endpoint.is_none() {
            return Ok(None);
        }
        kubeconfig::build_for(&self.store, world, request).await.map(Some)
    }

    /// What a roll would start from, once this update is applied.
    pub(crate) fn basis(&self) -> crate::roll::Basis<'_> {
        let Self { store, cluster, provider, world, known, .. } = self;
        crate::roll::Basis { store, cluster, provider: &**provider, world, known, groups: &self.group_records }
    }

    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.plan.steps.is_empty()
            && self.members.is_empty()
            && self.surplus.is_empty()
            && self.store_changes().is_empty()
            && !self.groups.iter().any(GroupChange::changes_record)
    }
}
