//! Gives each new subnet its share of the VPC's range, as kOps does.

use ipnet::Ipv4Net;
use serde_json::Value;

use super::refusal;
use crate::Diagnostics;

const DEFAULT_NETWORK: &str = "172.20.0.0/16";
/// Utility subnets hold only gateways and load balancers, so this many fit in one share.
const UTILITIES_IN_A_SHARE: usize = 8;
/// AWS's smallest subnet.
const LONGEST_PREFIX: u8 = 28;

/// Sets `networkCIDR`, and the `cidr` of each subnet that has neither one nor an id. `spec` is an object.
pub(super) fn assign(spec: &mut Value) -> Result<(), Diagnostics> {
    if spec["networkCIDR"].is_null() && spec["networkID"].is_null() {
        spec["networkCIDR"] = DEFAULT_NETWORK.into();
    }
    let written = spec["networkCIDR"].clone();
    let Some(subnets) = spec["subnets"].as_array_mut() else { return Ok(()) };
    let taken: Vec<Ipv4Net> = subnets.iter().filter_map(|subnet| range(&subnet["cidr"])).collect();
    let is_open = |subnet: &&mut Value| subnet.is_object() && subnet["cidr"].is_null() && subnet["id"].is_null();
    let mut open: Vec<&mut Value> = subnets.iter_mut().filter(is_open).collect();
    if !open.is_empty() && written.is_null() {
        return Err(refusal(
            "new subnets need the range of the shared VPC, and `create cluster` does not ask AWS for it",
            "pass --network-cidr, or name existing subnets with --subnets and --utility-subnets",
        )
        .into());
    }
    // A range that is none is refused with the rest of the manifest.
    let Some(network) = range(&written) else { return Ok(()) };
    open.sort_by_cached_key(|subnet| subnet["zone"].as_str().map(str::to_owned));
    let (utilities, mut others): (Vec<_>, Vec<_>) = open.into_iter().partition(|subnet| subnet["type"] == "Utility");

    let too_small = || {
        let help = "pass a larger --network-cidr, or fewer zones";
        refusal(format!("{network} has no room for each subnet to get a /{LONGEST_PREFIX} or more"), help)
    };
    let taken: Vec<Ipv4Net> = taken.into_iter().filter(|range| network.contains(range)).collect();
    let count = others.len() + taken.len() + usize::from(!utilities.is_empty());
    let is_free = |share: &Ipv4Net| !taken.iter().any(|range| range.contains(share) || share.contains(range));
    let mut shares = split(network, count).filter(is_free);
    if !utilities.is_empty() {
        let mut parts = split(shares.next().ok_or_else(too_small)?, utilities.len().max(UTILITIES_IN_A_SHARE));
        for subnet in utilities {
            subnet["cidr"] = parts.next().ok_or_else(too_small)?.to_string().into();
        }
    }
    for subnet in &mut others {
        subnet["cidr"] = shares.next().ok_or_else(too_small)?.to_string().into();
    }
    Ok(())
}

fn range(value: &Value) -> Option<Ipv4Net> {
    value.as_str()?.parse().ok().as_ref().map(Ipv4Net::trunc)
}

/// At least `count` equal parts, or none if they would be too small for AWS.
fn split(range: Ipv4Net, count: usize) -> impl Iterator<Item = Ipv4Net> {
    let prefix = u8::try_from(u32::from(range.prefix_len()) + count.next_power_of_two().ilog2()).ok();
    prefix
        .filter(|prefix| *prefix <= LONGEST_PREFIX)
        .and_then(|prefix| range.subnets(prefix).ok())
        .into_iter()
        .flatten()
}
