//! Which release an upgrade goes to.

use crate::{Manifest, NEWEST_KUBERNETES, OLDEST_KUBERNETES, Version};

/// What a cluster's control plane really runs. The two differ while it is being rolled.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Running {
    pub oldest: Version,
    pub newest: Version,
}

/// Why a cluster cannot go to a release.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("{message}")]
pub struct Refusal {
    pub message: String,
    pub help: String,
}

/// The newest release that kedger knows of each minor version that a cluster can move to.
pub fn known_releases() -> Vec<Version> {
    vec![Version::new(1, 33, 13), Version::new(1, 34, 10), Version::new(1, 35, 7), NEWEST_KUBERNETES]
}

/// The release that was `asked` for, or else the newest that the cluster may go to: of those `at_hand`,
/// the manifest's own and the one that it runs. `running` is `None` for a cluster that was never applied.
pub fn target(
    manifest: &Manifest,
    asked: Option<Version>,
    at_hand: &[Version],
    running: Option<Running>,
) -> Result<Version, Refusal> {
    if let Some(asked) = asked {
        return allow(asked, running).map(|()| asked);
    }
    let offered = at_hand.iter().copied().chain(manifest.kubernetes()).chain(running.map(|running| running.newest));
    offered.filter(|release| allow(*release, running).is_ok()).max().ok_or_else(|| Refusal {
        message: "no release of Kubernetes that the cluster can move to is at hand".to_owned(),
        help: "fill the folder that KEDGER_ASSETS names, or pass --kubernetes-version".to_owned(),
    })
}

fn allow(target: Version, running: Option<Running>) -> Result<(), Refusal> {
    let (message, help) = match running {
        Some(Running { newest, .. }) if target < newest => (
            format!("the cluster runs Kubernetes {newest}, and cannot go back to {target}"),
            format!("name {newest} or a newer release"),
        ),
        Some(Running { oldest, .. }) if (target.major, target.minor) > (oldest.major, oldest.minor + 1) => (
            format!("the cluster runs Kubernetes {oldest}, and moves one minor version at a time, so not to {target}"),
            format!("first go to {}.{}, and replace the control plane's machines", oldest.major, oldest.minor + 1),
        ),
        _ if target < OLDEST_KUBERNETES => {
            (format!("Kubernetes {target} is too old to run"), format!("name {OLDEST_KUBERNETES} or a newer release"))
        }
        _ => return Ok(()),
    };
    Err(Refusal { message, help })
}
