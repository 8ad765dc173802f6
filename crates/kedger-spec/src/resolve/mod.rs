//! A manifest to a [`Cluster`].
use crate::{Cloud, Cluster, Diagnostics, Manifest, Version};
/// The newest release that kedger knows.
pub const NEWEST_KUBERNETES: Version = Version::new(1, 36, 3);
/// The oldest release that kedger runs.
pub const OLDEST_KUBERNETES: Version = Version::new(1, 32, 0);
/// What a manifest comes to.
#[derive(Debug, Clone)]
pub struct Resolution {
    pub cluster: Option<Cluster>,
    pub diagnostics: Diagnostics,
}
/// Fills in defaults and checks the manifest as a whole.
pub fn resolve(manifest: &Manifest, _run_on: Option<Cloud>) -> Resolution {
    Resolution { cluster: None, diagnostics: manifest.cluster.error("this build cannot resolve manifests", "").into() }
}
