//! Which feature gates, admission plugins and API versions each version of Kubernetes has.
//!
//! The lists are data, in the crate's `lifecycle` folder. Its README gives the format.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::LazyLock;

use crate::Version;

/// A kind of name that components refuse to start with unless they know it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Topic {
    FeatureGate,
    AdmissionPlugin,
    ApiVersion,
}

/// The minor versions in which one name counts. Each has patch 0.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Life {
    pub since: Option<Version>,
    pub until: Option<Version>,
    /// The last version whose components start with the name though they lack the thing.
    pub tolerated: Option<Version>,
    /// From this version on, a gate takes only this value.
    pub locked: Option<(Version, bool)>,
    /// What to do without it.
    pub advice: Option<&'static str>,
}

/// What one version makes of a name.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Standing {
    Present,
    /// Present, with this value only.
    Locked(bool),
    /// Accepted, without effect.
    Inert,
    /// Refused before this version.
    Ahead(Version),
    /// Refused.
    Gone,
}

impl Life {
    /// What `kubernetes` makes of the name.
    pub fn standing(&self, kubernetes: Version) -> Standing {
        let minor = Version { patch: 0, ..kubernetes };
        let absent = match self.since.filter(|since| minor < *since) {
            Some(since) => Standing::Ahead(since),
            None if self.until.is_some_and(|until| minor > until) => Standing::Gone,
            None => {
                let lock = self.locked.filter(|(since, _)| minor >= *since);
                return lock.map_or(Standing::Present, |(_, value)| Standing::Locked(value));
            }
        };
        if self.tolerated.is_some_and(|last| minor <= last) { Standing::Inert } else { absent }
    }
}

type Names = BTreeMap<&'static str, Life>;

static NAMES: LazyLock<[Names; 3]> = LazyLock::new(|| {
    [
        include_str!("../lifecycle/feature-gates.names"),
        include_str!("../lifecycle/admission-plugins.names"),
        include_str!("../lifecycle/api-versions.names"),
    ]
    .map(|text| parse(text).unwrap_or_else(|line| panic!("a built-in list of names is wrong at `{line}`")))
});

impl Topic {
    /// Every name that kedger knows, past ones included.
    pub fn names(self) -> &'static BTreeMap<&'static str, Life> {
        let [gates, plugins, apis] = &*NAMES;
        match self {
            Self::FeatureGate => gates,
            Self::AdmissionPlugin => plugins,
            Self::ApiVersion => apis,
        }
    }
}

impl fmt::Display for Topic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::FeatureGate => "feature gate",
            Self::AdmissionPlugin => "admission plugin",
            Self::ApiVersion => "API version",
        })
    }
}

/// Fails with the line that is wrong.
fn parse(text: &'static str) -> Result<Names, &'static str> {
    let mut names = Names::new();
    for line in text.lines() {
        let (head, advice) = line.split_once(" | ").map_or((line, None), |(head, advice)| (head, Some(advice)));
        let minor = |text: &str| format!("{text}.0").parse::<Version>().map_err(|_| line);
        let mut life = Life { advice, ..Life::default() };
        for attribute in head.split_whitespace().filter_map(|word| word.split_once('=')) {
            match attribute {
                ("since", version) => life.since = Some(minor(version)?),
                ("until", version) => life.until = Some(minor(version)?),
                ("tolerated", version) => life.tolerated = Some(minor(version)?),
                ("locked", lock) => {
                    let (version, value) = lock.split_once(':').ok_or(line)?;
                    life.locked = Some((minor(version)?, value.parse().map_err(|_| line)?));
                }
                _ => return Err(line),
            }
        }
        for name in head.split_whitespace().filter(|word| !word.contains('=')) {
            if names.insert(name, life).is_some() {
                return Err(line);
            }
        }
    }
    Ok(names)
}
