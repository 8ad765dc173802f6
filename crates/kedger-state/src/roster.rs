//! What the operator wants of etcd. The CLI writes it under the lease, and the control plane carries it out.

use std::collections::{BTreeMap, BTreeSet};

use kedger_assets::Digest;
use kedger_cloud::Side;
use kedger_rollout::{Duty, Orders, successor_seat};
use kedger_store::Record;
use serde::{Deserialize, Serialize};

use crate::{Folder, Genesis, MemberRecord, Singleton};

/// Which groups hold etcd's members, and which history they serve.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Roster {
    /// Each has one member of every etcd cluster.
    pub groups: BTreeSet<String>,
    /// Those of them that no command has yet seen to have joined.
    #[serde(default)]
    pub unconfirmed: BTreeSet<String>,
    /// How many restores the cluster has had. Data from before the last one is stale.
    pub history: u64,
    /// The restore that began this history.
    pub restore: Option<Restore>,
    /// The planned replacement of a machine that is under way.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub succession: Option<Succession>,
    /// The group whose API server is being taken out of service, before its members go.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub dismissal: Option<Dismissal>,
    /// Grows with each write, and when a lease is taken over, so that a sleeper's late write finds it changed.
    pub epoch: u64,
}

impl Roster {
    /// The roster of a cluster that has never changed its members.
    pub fn of_founders(genesis: &Genesis) -> Self {
        Self { groups: genesis.members.iter().map(|it| it.group.clone()).collect(), ..Self::default() }
    }

    /// The succession, if it is in this group.
    pub fn succession_in(&self, group: &str) -> Option<&Succession> {
        self.succession.as_ref().filter(|it| it.group == group)
    }

    /// The gate's name for one side of a group.
    pub fn seat(&self, group: &str, side: Side) -> String {
        let is_successor = self.succession_in(group).is_some_and(|it| it.to.live == side);
        if is_successor { successor_seat(group) } else { group.to_owned() }
    }

    /// What the machine on one side of a group is to be doing.
    pub fn duty(&self, group: &str, side: Side) -> Duty {
        let of = |it: &Succession| if it.to.live == side { it.orders.successor } else { it.orders.predecessor };
        let dismissal = self.dismissal.as_ref().filter(|it| it.group == group);
        self.succession_in(group).map(of).or(dismissal.map(|it| it.duty)).unwrap_or(Duty::Serve)
    }

    /// Ends the dismissal, if it is this group's.
    pub fn end_dismissal(&mut self, group: &str) {
        self.dismissal.take_if(|it| it.group == group);
    }

    /// Names this intent, so that a report can say which it answers.
    pub fn hash(&self) -> Digest {
        Digest::of(format!("{} {} {:?}", self.epoch, self.history, self.groups).as_bytes())
    }
}

/// A group's move from one side of its volumes to the other.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Succession {
    pub group: String,
    pub from: MemberRecord,
    pub to: MemberRecord,
    pub orders: Orders,
}

/// The order to a group that leaves the control plane, and so has no successor.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Dismissal {
    pub group: String,
    pub duty: Duty,
}

/// The permission to start etcd from a backup. Like a genesis token, each member uses it once.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Restore {
    /// The backup's id.
    pub backup: String,
    /// By etcd cluster.
    pub snapshots: BTreeMap<String, RestoreSource>,
    /// Where the new history begins: so far ahead that every cache and watch from before is known to be void.
    pub first_revision: u64,
    /// The groups that found the new history.
    pub founders: BTreeSet<String>,
    /// The members that have used the permission, as `ETCD/GROUP`.
    pub used_by: BTreeSet<String>,
}

impl Restore {
    /// Whether every founder has used it, for every etcd cluster.
    pub fn is_spent(&self) -> bool {
        let is_used = |etcd| self.founders.iter().all(|group| self.used_by.contains(&format!("{etcd}/{group}")));
        self.snapshots.keys().all(is_used)
    }
}

/// A snapshot in the store.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct RestoreSource {
    pub key: String,
    pub sha256: Digest,
    pub revision: u64,
}

impl Record for Roster {
    const KIND: &'static str = "Roster";
}

impl Singleton for Roster {
    const FOLDER: Folder = Folder::Control;
    const FILE: &'static str = "roster.json";
}

/// How far one group's members have been seen to get. A volume that holds less is an old copy.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct HighWater {
    pub history: u64,
    /// By etcd cluster.
    pub revisions: BTreeMap<String, u64>,
}

impl Record for HighWater {
    const KIND: &'static str = "HighWater";
}
