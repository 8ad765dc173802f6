//! The four incidents, replayed on their reporters' manifests once `upgrade cluster` has rewritten them.

use std::path::Path;

use super::files::text_of;
use crate::incidents::{self, INCIDENTS};

const FILES: [&str; INCIDENTS.len()] =
    ["1-dhcp-domain.yaml", "2-govcloud.yaml", "3-mixed-instances.yaml", "4-unbootable-control-plane.yaml"];

pub fn run(kedger: &Path, reference: &Path) {
    // Calico's images cannot be had here.
    let read = |file| text_of(&reference.join("incidents").join(file)).replace("calico: {}", "kubenet: {}");
    let manifests = FILES.map(read);
    assert!(
        incidents::replay(kedger, INCIDENTS.iter().zip(manifests.iter().map(String::as_str))),
        "not all are prevented"
    );
}
