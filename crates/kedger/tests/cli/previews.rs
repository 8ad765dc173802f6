//! Without `--yes`, nothing changes.

use crate::{NAME, files, sandbox_with_manifest};

#[test]
fn previews_change_nothing() {
    let sandbox = sandbox_with_manifest();
    let (cluster, host, before) = (sandbox.cluster(NAME), sandbox.snapshot(), files(&sandbox));
    cluster.kedger("update cluster").ok().prints("Will create resources").prints("Must specify --yes to apply changes");
    cluster.kedger("delete cluster").ok().prints("Must specify --yes to delete cluster");
    assert_eq!(files(&sandbox), before);
    assert_eq!(host.changes(), []);
}

#[test]
fn a_cluster_that_was_only_previewed_can_be_deleted() {
    let sandbox = sandbox_with_manifest();
    sandbox.cluster(NAME).kedger("update cluster").ok();
    sandbox.cluster(NAME).kedger("delete cluster --yes").ok().prints("Deleted cluster");
    assert_eq!(sandbox.stored_clusters(), [""; 0]);
}
