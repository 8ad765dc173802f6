//! kOps' smallest AWS manifest runs as a rehearsal, with only its version and network changed.

use std::path::Path;

use lab::{KUBERNETES, Sandbox};

use super::files::text_of;

const MANIFEST: &str = "kops/update/minimal-aws/manifest.yaml";

pub fn run(kedger: &Path, reference: &Path) {
    let path = reference.join(MANIFEST);
    let original = text_of(&path);
    let manifest = replace_line(&original, "kubernetesVersion:", &format!("kubernetesVersion: {KUBERNETES}"));
    let manifest = replace_line(&manifest, "cni:", "kubenet: {}");

    let sandbox = Sandbox::new(kedger);
    let cluster = sandbox.cluster("minimal-aws.example.com");
    cluster.launch(&manifest).says("spec.configBase has no meaning").says("spec.machineType");
    assert_eq!((cluster.control_plane().len(), cluster.workers().len()), (1, 2));
    assert_eq!(cluster.ready_nodes(), cluster.machine_ids());
    cluster.kedger("update cluster").ok().prints("No changes need to be applied");
}

/// Replaces the one line that begins with `key`, and keeps its indentation.
fn replace_line(text: &str, key: &str, new: &str) -> String {
    let found: Vec<_> = text.lines().map(str::trim).filter(|line| line.starts_with(key)).collect();
    let [line] = found[..] else { panic!("{MANIFEST} has {} lines with {key}, not one", found.len()) };
    text.replacen(line, new, 1)
}
