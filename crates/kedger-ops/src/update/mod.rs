//! Brings a cluster's stored state and resources in line with its manifest.
//!
//! [`preview`] and [`apply`] share one [`Update`], so what is shown is what is done. An update
//! never terminates a machine.

mod apply;
pub(crate) mod custom_releases;
mod genesis;
mod groups;
mod keys;
mod part_versions;
mod pinning;
mod prepare;
mod refusals;
#[cfg(test)]
mod tests;
mod uploads;

use kedger_cloud::{Plan, Provider};
use kedger_revision::Revision;
use kedger_spec::{Cluster, Diagnostics};
use kedger_state::{Addons, ClusterRecord, ClusterStore, Groups, Pins};

pub use apply::apply;
pub use groups::GroupChange;
pub(crate) use part_versions::choose_version;
pub(crate) use prepare::preflight;
pub use prepare::preview;

/// How to update.
#[derive(Debug, Clone, Copy, Default)]
pub struct Options {
    /// Makes groups launch their wanted revision at once, unproven, as kOps does.
    pub launch_now: bool,
}

/// What an update does.
pub struct Update {
    /// What the user should know about the manifest.
    pub diagnostics: Diagnostics,
    /// The changes at the provider.
    pub plan: Plan,
    /// The groups whose revisions change, or whose machines are stale.
    pub groups: Vec<GroupChange>,
    cluster: Cluster,
    store: ClusterStore,
    record: ClusterRecord,
    provider: Box<dyn Provider>,
    world: kedger_cloud::World,
    pins: Pins,
    revisions: Vec<Revision>,
    group_records: Groups,
    /// Assets that the store has neither a copy nor a source of.
    uploads: Vec<kedger_assets::Located>,
    /// The add-ons, if they differ from the stored ones, with the names of those that do.
    addons: Option<(Addons, Vec<String>)>,
    needs_keys: bool,
    /// Versions of secrets that nothing is built with any more.
    unused_secrets: Vec<crate::secrets::versions::Version>,
}

impl Update {
    /// What it writes to the state store, apart from the groups' revisions.
    pub fn store_changes(&self) -> Vec<String> {
        let mut changes = Vec::new();
        if self.needs_keys {
            changes.push("certificate authorities and the service-account key".to_owned());
        }
        if !self.record.genesis_issued {
            changes.push("the token that lets etcd start empty, once".to_owned());
        }
        changes.extend(self.uploads.iter().map(|upload| format!("asset {}", upload.name)));
        changes.extend(self.addons.iter().flat_map(|(_, names)| names).map(|name| format!("add-on {name}")));
        let erasures = self.unused_secrets.iter();
        changes.extend(erasures.map(|(name, version)| format!("erasure of the unused version {version} of {name}")));
        changes
    }

    /// Whether there is nothing to do.
    pub fn is_empty(&self) -> bool {
        self.plan.steps.is_empty()
            && self.store_changes().is_empty()
            && !self.groups.iter().any(GroupChange::changes_record)
    }
}
