//! What cannot change once a cluster has been built.

use super::{check_objects, cluster};
use crate::cursor::Cursor;
use crate::{Cloud, Diagnostics, Manifest};

/// An error for each change from `before` to `after` that a running cluster cannot follow.
/// Values are compared after defaults, so spelling a default out is no change.
pub fn immutable_changes(before: &Manifest, after: &Manifest, run_on: Option<Cloud>) -> Diagnostics {
    let mut faults = Diagnostics::default();
    check_objects(before, &mut faults);
    check_objects(after, &mut faults);
    if faults.has_errors() {
        return Diagnostics::default();
    }
    let (old, new) = (cluster(before, run_on, &mut faults), cluster(after, run_on, &mut faults));
    let (old_spec, spec) = (before.cluster.spec(), after.cluster.spec());
    let mut found = Found::default();

    found.written(&old_spec, &spec, &["cloudProvider", "networkID"]);
    found.resolved(spec.get("networkCIDR"), old.machine_cidr, new.machine_cidr);
    found.resolved(spec.get("nonMasqueradeCIDR"), old.network.non_masquerade_cidr, new.network.non_masquerade_cidr);
    // The rest of the address plan follows from that range, and would only repeat its error.
    if old.network.non_masquerade_cidr == new.network.non_masquerade_cidr {
        found.resolved(spec.get("podCIDR"), old.network.pod_cidr, new.network.pod_cidr);
        found.resolved(spec.get("serviceClusterIPRange"), old.network.service_cidr, new.network.service_cidr);
        if old.network.service_cidr == new.network.service_cidr {
            found.resolved(spec.get("kubeDNS").get("serverIP"), old.network.dns_address, new.network.dns_address);
        }
    }
    found.resolved(spec.get("clusterDNSDomain"), &old.network.dns_domain, &new.network.dns_domain);
    let network = |is_kubenet| if is_kubenet { "kubenet" } else { "another network" };
    found.resolved(spec.get("networking"), network(old.network.kubenet), network(new.network.kubenet));

    for (old, new) in namesakes(&old_spec.get("subnets"), &spec.get("subnets")) {
        found.written(&old, &new, &["zone", "cidr", "id"]);
    }
    for (old, new) in namesakes(&old_spec.get("etcdClusters"), &spec.get("etcdClusters")) {
        for (old, new) in namesakes(&old.get("etcdMembers"), &new.get("etcdMembers")) {
            found.written(&old, &new, &["instanceGroup", "encryptedVolume", "kmsKeyId"]);
        }
    }
    for object in &after.groups {
        let named = |group: &&crate::Group| group.name == object.name();
        let Some((old, new)) = old.groups.iter().find(named).zip(new.groups.iter().find(named)) else { continue };
        found.resolved(object.spec().get("role"), old.role, new.role);
        if old.role == crate::Role::ControlPlane {
            // Its etcd volumes cannot leave their zone.
            found.resolved(object.spec().get("subnets"), old.zones.join(", "), new.zones.join(", "));
        }
    }
    found.0
}

/// The items of two lists that have the same `name`.
fn namesakes<'a>(old: &Cursor<'a>, new: &Cursor<'a>) -> Vec<(Cursor<'a>, Cursor<'a>)> {
    let old = old.items();
    let pair =
        |new: Cursor<'a>| Some((old.iter().find(|old| old.get("name").text() == new.get("name").text())?.clone(), new));
    new.items().into_iter().filter_map(pair).collect()
}

#[derive(Default)]
struct Found(Diagnostics);

impl Found {
    fn resolved<T: PartialEq + std::fmt::Display>(&mut self, field: Cursor, old: T, new: T) {
        if old != new {
            let predicate = format!("cannot change from {old} to {new} in a running cluster");
            self.0.push(field.error("immutable", predicate, "put the old value back, or make a new cluster"));
        }
    }

    /// Fields whose default only the cloud knows, so that only two written values can be compared.
    fn written(&mut self, old: &Cursor, new: &Cursor, keys: &[&str]) {
        for key in keys {
            if let Some((before, after)) =
                old.find(key).and_then(|it| it.scalar()).zip(new.find(key).and_then(|it| it.scalar()))
            {
                self.resolved(new.get(key), before, after);
            }
        }
    }
}
