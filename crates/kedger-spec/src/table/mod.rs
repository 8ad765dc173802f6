//! Every field of every kind: its type, its status, and where its value goes.
//!
//! The table is data, in the crate's `fields` folder. Its README gives the format.

mod parse;

use std::sync::LazyLock;

use crate::{Kind, Version};

/// What a field holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Type {
    String,
    Bool,
    Int,
    IntOrString,
    /// In Go's syntax.
    Duration,
    /// In Kubernetes' syntax.
    Quantity,
    /// Written as a quantity, and handed on as a decimal number.
    Number,
    /// Not looked into.
    Any,
    /// A section, whose fields are [`Field::children`].
    Object,
    List(Box<Type>),
    Map(Box<Type>),
}

/// What kedger does about a field.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Status {
    Honoured,
    /// It has no meaning on local machines.
    AwsOnly,
    /// Accepted without effect, for this reason.
    Obsolete(&'static str),
    /// Stored, but it stands in the way of running. This is the way round.
    NotSupported(&'static str),
}

/// Where a component's setting goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Target {
    /// A flag, without its dashes.
    Flag(&'static str),
    /// A dotted path in the component's configuration file.
    Config(&'static str),
    CpuRequest,
    CpuLimit,
    MemoryRequest,
    MemoryLimit,
}

/// How a value is written as a flag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Encoding {
    /// A scalar as it is, a list joined by commas, a map as sorted `key=value` pairs.
    Plain,
    /// The flag once for each item.
    Repeat,
    /// Items joined by commas, sorted and without repeats. Fields that share the flag add to its default.
    Set,
    /// `key=true` and `key=false` pairs.
    Switches,
    /// `key=amount` pairs, from a map or from text.
    Amounts,
    /// `signal<amount` pairs, from text.
    Thresholds,
    /// `key=duration` pairs, from text.
    Periods,
    /// A duration as whole milliseconds.
    Millis,
}

/// One row of the table.
#[derive(Debug, Clone)]
pub struct Field {
    pub name: &'static str,
    pub shape: Type,
    /// Its own, or else its section's.
    pub status: Status,
    /// Whether passing over an obsolete or waiting value could surprise, so that it earns a warning and not a note.
    pub warns: bool,
    /// What an honoured field waits for, when it is kept and checked for a job that kedger does not have yet.
    pub waits: Option<&'static str>,
    /// Values that ask for what kedger does anyway, and so are honoured whatever the status.
    pub accepts: Vec<&'static str>,
    /// The only values allowed, if any are listed.
    pub choices: Vec<&'static str>,
    /// Whether the section chooses something by being there, as `kubenet: {}` does.
    pub selects: bool,
    pub target: Option<Target>,
    pub encoding: Encoding,
    /// The value of the flag when the field is not set.
    pub default: Option<&'static str>,
    /// The first minor version of Kubernetes that has the setting, with patch 0.
    pub since: Option<Version>,
    /// The last one, likewise.
    pub until: Option<Version>,
    /// Whether Kubernetes removed the setting before the oldest version that kedger runs.
    pub gone: bool,
    /// The fields of a section, or of each item of a list of sections.
    pub children: Vec<Field>,
}

impl Field {
    /// Whether `kubernetes` is from before the setting existed.
    pub fn is_ahead_of(&self, kubernetes: Version) -> bool {
        self.since.is_some_and(|since| kubernetes < since)
    }

    /// Whether the setting was removed in or before `kubernetes`.
    pub fn is_gone_from(&self, kubernetes: Version) -> bool {
        self.gone || self.until.is_some_and(|until| Version { patch: 0, ..kubernetes } > until)
    }
}

const FILES: [&str; 16] = [
    include_str!("../../fields/add-ons.fields"),
    include_str!("../../fields/api-server.fields"),
    include_str!("../../fields/cloud.fields"),
    include_str!("../../fields/cluster.fields"),
    include_str!("../../fields/controller-manager.fields"),
    include_str!("../../fields/dns.fields"),
    include_str!("../../fields/etcd.fields"),
    include_str!("../../fields/group.fields"),
    include_str!("../../fields/kube-proxy.fields"),
    include_str!("../../fields/kubelet.fields"),
    include_str!("../../fields/networking.fields"),
    include_str!("../../fields/objects.fields"),
    include_str!("../../fields/reasons.fields"),
    include_str!("../../fields/runtime.fields"),
    include_str!("../../fields/scheduler.fields"),
    include_str!("../../fields/shared.fields"),
];

static KINDS: LazyLock<[Vec<Field>; 3]> = LazyLock::new(|| {
    let sections = parse::Sections::new(&FILES);
    ["Cluster", "InstanceGroup", "SSHCredential"]
        .map(|kind| sections.fields(kind).unwrap_or_else(|fault| panic!("the built-in field table is wrong: {fault}")))
});

/// The top-level fields of a kind, or `None` for a kind that kedger does not look into.
pub fn fields(kind: &Kind) -> Option<&'static [Field]> {
    let [cluster, group, credential] = &*KINDS;
    match kind {
        Kind::Cluster => Some(cluster),
        Kind::InstanceGroup => Some(group),
        Kind::SshCredential => Some(credential),
        Kind::Other(_) => None,
    }
}

/// The field at a dotted path, such as `spec.kubelet.maxPods` or `spec.subnets[].zone`.
pub fn find(kind: &Kind, path: &str) -> Option<&'static Field> {
    let mut names = path.split('.').map(|name| name.trim_end_matches("[]"));
    let named = |fields: &'static [Field], name: &str| fields.iter().find(|field| field.name == name);
    let first = named(fields(kind)?, names.next()?)?;
    names.try_fold(first, |section, name| named(&section.children, name))
}

#[cfg(test)]
pub(crate) fn parse_for_test(text: &'static str) -> Vec<Field> {
    parse::Sections::new(&[text]).fields("test").unwrap()
}
