//! The address plan: the ranges of machines, pods and Services, and the cluster's DNS.

use std::net::Ipv4Addr;

use ipnet::{IpNet, Ipv4Net};

use super::component::last;
use crate::cursor::Cursor;
use crate::names::is_dns_name;
use crate::{ClusterNetwork, Diagnostics, Severity};

const DEFAULT_MACHINES: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(172, 20, 0, 0), 16);
const DEFAULT_NON_MASQUERADE: Ipv4Net = Ipv4Net::new_assert(Ipv4Addr::new(100, 64, 0, 0), 10);
const DEFAULT_DOMAIN: &str = "cluster.local";
/// The controller-manager gives each node a range of this size.
const DEFAULT_NODE_PREFIX: i64 = 24;

/// The machines' range, and the rest of the plan.
pub(super) fn resolve(spec: &Cursor, found: &mut Diagnostics) -> (Ipv4Net, ClusterNetwork) {
    let choice = choice(&spec.get("networking"), found);
    let (machine_field, whole_field) = (spec.get("networkCIDR"), spec.get("nonMasqueradeCIDR"));
    let machines = range(&machine_field, found).unwrap_or(DEFAULT_MACHINES);
    let non_masquerade_cidr = range(&whole_field, found).unwrap_or(DEFAULT_NON_MASQUERADE);

    // Services take the first eighth, up to a /12, and pods the upper half.
    let whole = if non_masquerade_cidr.prefix_len() == 0 { DEFAULT_NON_MASQUERADE } else { non_masquerade_cidr };
    let part = |address, prefix: u8| Ipv4Net::new(address, prefix).map_or(whole, |part| part.trunc());
    let derived = |address, prefix| {
        (part(address, prefix), if whole_field.is_set() { whole_field.clone() } else { machine_field.clone() })
    };
    let controllers = spec.get("kubeControllerManager");
    let pod_fields = [spec.get("podCIDR"), controllers.get("clusterCIDR"), spec.get("kubeProxy").get("clusterCIDR")];
    let (pod_cidr, pod_field) =
        agreed(pod_fields, range, found).unwrap_or_else(|| derived(whole.broadcast(), whole.prefix_len() + 1));
    let service_fields = [spec.get("serviceClusterIPRange"), spec.get("kubeAPIServer").get("serviceClusterIPRange")];
    let (service_cidr, service_field) = agreed(service_fields, range, found)
        .unwrap_or_else(|| derived(whole.network(), (whole.prefix_len() + 3).max(12)));

    // With amazonvpc, pods take addresses of the machines' network by design.
    if choice != "amazonvpc" {
        let (pods, services) = (("pods", pod_cidr, &pod_field), ("Services", service_cidr, &service_field));
        let machines = ("machines", machines, &machine_field);
        for ((one, first, at), (other, second, or_at)) in [(pods, services), (pods, machines), (services, machines)] {
            if overlap(first, second) {
                let predicate = format!("makes the range of {one}, {first}, overlap that of {other}, {second}");
                let at = if at.is_set() && at.path != machine_field.path { at } else { or_at };
                found.push(at.error("overlap", predicate, "give machines, pods and Services ranges that are apart"));
            }
        }
    }
    if !(12..=28).contains(&service_cidr.prefix_len()) {
        found.push(service_field.error(
            "invalid-value",
            format!("gives Services {service_cidr}"),
            "they need a range from /12 to /28",
        ));
    }
    let kubenet = choice == "kubenet";
    if kubenet {
        check_node_ranges(&controllers, pod_cidr, &pod_field, found);
    }

    let dns = spec.get("kubeDNS");
    let domain_fields = [spec.get("clusterDNSDomain"), dns.get("domain"), spec.get("kubelet").get("clusterDomain")];
    let dns_domain = agreed(domain_fields, domain, found).map_or(DEFAULT_DOMAIN, |(domain, _)| domain).to_owned();
    let dns_address = dns_address(&dns.get("serverIP"), service_cidr, found);
    (machines, ClusterNetwork { kubenet, pod_cidr, service_cidr, non_masquerade_cidr, dns_address, dns_domain })
}

/// The plan as one group's kubelet sees it, which may send pods to another DNS server.
pub(super) fn for_kubelet(cluster: &ClusterNetwork, kubelets: &[Cursor], found: &mut Diagnostics) -> ClusterNetwork {
    let mut network = cluster.clone();
    if let Some(field) = last(kubelets, "clusterDomain")
        && domain(&field, found).is_some_and(|domain| domain != cluster.dns_domain)
    {
        let predicate = format!("is not the cluster's domain, {}", cluster.dns_domain);
        found.push(field.error("conflict", predicate, "set it once, in spec.clusterDNSDomain"));
    }
    if let Some(field) = last(kubelets, "clusterDNS")
        && let Some(address) = address(&field, found).filter(|address| *address != cluster.dns_address)
    {
        let predicate = format!("sends pods to {address}, but CoreDNS is at {}", cluster.dns_address);
        let help = "run a DNS server at that address, or move CoreDNS with spec.kubeDNS.serverIP";
        found.push(field.about(Severity::Warning, "conflict", predicate).with_help(help));
        network.dns_address = address;
    }
    network
}

pub(super) fn overlap(one: Ipv4Net, other: Ipv4Net) -> bool {
    one.contains(&other) || other.contains(&one)
}

/// An IPv4 range, if the field is set and valid.
pub(super) fn range(field: &Cursor, found: &mut Diagnostics) -> Option<Ipv4Net> {
    let fault = match field.text()?.parse() {
        // kOps and AWS both drop the host's bits.
        Ok(IpNet::V4(range)) => return Some(range.trunc()),
        Ok(IpNet::V6(_)) => field.blocker("not-supported", "is IPv6, which is not supported yet", "use an IPv4 range"),
        Err(_) => field.invalid("a range of addresses", "write one such as 10.0.0.0/16"),
    };
    found.push(fault);
    None
}

fn address(field: &Cursor, found: &mut Diagnostics) -> Option<Ipv4Addr> {
    let address = field.text()?.parse().ok();
    if address.is_none() {
        found.push(field.invalid("an IPv4 address", "write one such as 100.64.0.10"));
    }
    address
}

fn domain<'a>(field: &Cursor<'a>, found: &mut Diagnostics) -> Option<&'a str> {
    let text = field.text()?;
    let domain = Some(text.strip_suffix('.').unwrap_or(text)).filter(|domain| is_dns_name(domain));
    if domain.is_none() {
        found.push(field.invalid("a DNS name", format!("write one such as {DEFAULT_DOMAIN}")));
    }
    domain
}

/// The one value of several fields that say the same thing, with the first that is set.
fn agreed<'a, T: PartialEq>(
    fields: impl IntoIterator<Item = Cursor<'a>>,
    parse: impl Fn(&Cursor<'a>, &mut Diagnostics) -> Option<T>,
    found: &mut Diagnostics,
) -> Option<(T, Cursor<'a>)> {
    let mut first: Option<(T, Cursor)> = None;
    for field in fields {
        match (parse(&field, found), &first) {
            (Some(value), None) => first = Some((value, field)),
            (Some(value), Some((earlier, at))) if value != *earlier => {
                found.push(field.error("conflict", format!("disagrees with {}", at.path), "keep one of the two"));
            }
            _ => {}
        }
    }
    first
}

fn choice<'a>(networking: &Cursor<'a>, found: &mut Diagnostics) -> &'a str {
    let known = |name: &str| super::section("networking").iter().any(|field| field.name == name);
    let mut chosen = networking.entries().into_iter().filter(|(name, field)| field.is_set() && known(name));
    let first = chosen.next().map_or("kubenet", |(name, _)| name);
    for (_, field) in chosen {
        found.push(field.error(
            "conflict",
            format!("and {first} are both chosen"),
            "a cluster has one network: keep one",
        ));
    }
    first
}

fn check_node_ranges(controllers: &Cursor, pods: Ipv4Net, pod_field: &Cursor, found: &mut Diagnostics) {
    let (allocate, mask) = (controllers.get("allocateNodeCIDRs"), controllers.get("nodeCIDRMaskSize"));
    if allocate.bool() == Some(false) {
        found.push(allocate.error("conflict", "is false, but kubenet needs a range for each node", "remove it"));
    }
    // The controller-manager refuses to cut a range into more than 2^16 parts.
    let (node, whole) = (mask.int().unwrap_or(DEFAULT_NODE_PREFIX), i64::from(pods.prefix_len()));
    if !(whole..=30.min(whole + 16)).contains(&node) {
        let predicate = format!("does not let the pods' range, {pods}, be cut into a /{node} for each node");
        let help = "a node's range must fit in it from 1 to 65536 times: change the range, or nodeCIDRMaskSize";
        found.push(if mask.is_set() { &mask } else { pod_field }.error("conflict", predicate, help));
    }
}

fn dns_address(field: &Cursor, services: Ipv4Net, found: &mut Diagnostics) -> Ipv4Addr {
    let nth = |index| Ipv4Addr::from_bits(services.network().to_bits().saturating_add(index));
    let Some(address) = address(field, found) else { return nth(10) };
    // The first address is the API server's own Service.
    if !(nth(2)..services.broadcast()).contains(&address) {
        found.push(
            field.invalid(&format!("free in the Services' range, {services}"), format!("remove it to use {}", nth(10))),
        );
    }
    address
}
