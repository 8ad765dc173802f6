//! The load balancers of the API and the bastions.

use std::collections::{HashMap, HashSet};
use std::net::Ipv4Addr;

use ipnet::Ipv4Net;

use super::Region;
use super::syntax::{arn, id, security_groups, within};
use crate::cursor::Cursor;
use crate::typing::did_you_mean;
use crate::{Diagnostics, Severity};

pub(super) fn check(spec: &Cursor, region: Option<Region>, found: &mut Diagnostics) {
    security_groups(&spec.get("topology").get("bastion").get("loadBalancer"), found);
    let balancer = spec.get("api").get("loadBalancer");
    security_groups(&balancer, found);
    let (certificate, policy) = (balancer.get("sslCertificate"), balancer.get("sslPolicy"));
    arn(&certificate, &[("acm", "certificate"), ("iam", "server-certificate")], region, found);
    if policy.is_set() && !certificate.is_set() {
        found.push(policy.error("conflict", "is set without sslCertificate", "name a certificate, or remove it"));
    }

    let log = balancer.get("accessLog");
    if !log.entries().is_empty() && !log.get("bucket").is_set() {
        found.push(log.get("bucket").invalid("a bucket", "name the S3 bucket that is to hold the log"));
    }
    let (timeout, interval) = (balancer.get("idleTimeoutSeconds"), log.get("interval"));
    if is_network(&balancer) {
        for field in [timeout, interval].iter().filter(|field| field.int().is_some_and(|number| number != 0)) {
            let warning = field.about_key(Severity::Warning, "no-effect", "has no effect on a Network load balancer");
            found.push(warning.with_help("remove it"));
        }
    } else {
        within(&timeout, 1..=4000, found);
        if interval.int().is_some_and(|minutes| ![0, 5, 60].contains(&minutes)) {
            found.push(interval.invalid("an interval that AWS offers", "write 5 or 60 minutes"));
        }
    }
    check_subnets(spec, &balancer, found);
}

pub(super) fn is_network(balancer: &Cursor) -> bool {
    balancer.get("class").text() == Some("Network")
}

fn check_subnets(spec: &Cursor, balancer: &Cursor, found: &mut Diagnostics) {
    let subnets = spec.get("subnets").items();
    let known: HashMap<&str, &Cursor> = subnets.iter().filter_map(|it| Some((it.get("name").text()?, it))).collect();
    let is_internal = balancer.get("type").text() == Some("Internal");
    let mut zones = HashSet::new();
    for item in balancer.get("subnets").items() {
        let (name, allocation, address) = (item.get("name"), item.get("allocationId"), item.get("privateIPv4Address"));
        id(&allocation, "an Elastic IP", &["eipalloc"], found);
        for (field, kind, fits) in [(&allocation, "Public", !is_internal), (&address, "Internal", is_internal)] {
            if field.is_set() && !(fits && is_network(balancer)) {
                let predicate = format!("needs a load balancer of the class Network and the type {kind}");
                found.push(field.error("conflict", predicate, "remove it, or change the load balancer"));
            }
        }
        let text = name.text().unwrap_or_default();
        let Some(subnet) = known.get(text) else {
            let help = did_you_mean(text, subnets.iter().filter_map(|subnet| subnet.get("name").text()));
            let predicate = format!("names {text:?}, and the cluster has no such subnet");
            found.push(name.error(
                "unknown-subnet",
                predicate,
                help.unwrap_or_else(|| "add it to spec.subnets".into()),
            ));
            continue;
        };
        if let Some(zone) = subnet.get("zone").text().filter(|zone| !zones.insert(*zone)) {
            let help = "a load balancer has one subnet in each zone: keep one";
            found.push(name.error("conflict", format!("names a second subnet in {zone}"), help));
        }
        let range = subnet.get("cidr").text().and_then(|text| text.parse::<Ipv4Net>().ok());
        let is_inside = |address: Ipv4Addr| range.is_none_or(|range| range.contains(&address));
        if address.text().is_some_and(|text| !text.parse().is_ok_and(is_inside)) {
            found.push(address.invalid(&format!("an IPv4 address in the subnet {text}"), "choose a free one there"));
        }
    }
}
