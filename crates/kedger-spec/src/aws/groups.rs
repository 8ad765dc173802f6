//! What a group asks of its launch template and auto scaling group.

use std::collections::HashSet;

use super::syntax::{arn, security_groups, within};
use super::{Region, volumes};
use crate::cursor::Cursor;
use crate::units::Quantity;
use crate::{Diagnostics, Severity, parse_duration};

const PROCESSES: [&str; 9] = [
    "Launch",
    "Terminate",
    "AddToLoadBalancer",
    "AlarmNotification",
    "AZRebalance",
    "HealthCheck",
    "InstanceRefresh",
    "ReplaceUnhealthy",
    "ScheduledActions",
];
const MOST_TYPES: usize = 40;
const LONGEST_BALANCER_NAME: usize = 32;
const DAY: u64 = 24 * 60 * 60;

pub(super) fn check(spec: &Cursor, region: Option<Region>, found: &mut Diagnostics) {
    security_groups(spec, found);
    arn(&spec.get("iam").get("profile"), &[("iam", "instance-profile")], region, found);
    within(&spec.get("instanceMetadata").get("httpPutResponseHopLimit"), 1..=64, found);
    volumes::check(spec, &volumes::ROOT, region, found);
    spec.get("volumes").items().iter().for_each(|volume| volumes::check(volume, &volumes::EXTRA, region, found));
    check_machine_type(&spec.get("machineType"), found);
    check_mix(&spec.get("mixedInstancesPolicy"), found);
    spec.get("externalLoadBalancers").items().iter().for_each(|balancer| check_balancer(balancer, region, found));

    for process in spec.get("suspendProcesses").items() {
        if !PROCESSES.contains(&process.text().unwrap_or_default()) {
            found.push(process.invalid("a scaling process", format!("write one of {}", PROCESSES.join(", "))));
        }
    }
    let (price, lifetime) = (spec.get("maxPrice"), spec.get("maxInstanceLifetime"));
    if price.text().is_some_and(|text| !text.parse().is_ok_and(|price: f64| price.is_finite() && price > 0.0)) {
        found.push(price.invalid("a price", "write the most to pay for an hour, such as \"0.10\""));
    }
    let seconds = lifetime.scalar().and_then(|text| parse_duration(&text).ok()).map(|duration| duration.as_secs());
    if seconds.is_some_and(|seconds| seconds != 0 && !(DAY..=365 * DAY).contains(&seconds)) {
        found.push(lifetime.invalid("within AWS's limits", "write from 24h to 8760h, or 0 for no limit"));
    }
}

fn check_machine_type(field: &Cursor, found: &mut Diagnostics) {
    let is_part =
        |part: &str| !part.is_empty() && part.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-');
    let is_type =
        |name: &str| name.trim().split_once('.').is_some_and(|(family, size)| is_part(family) && is_part(size));
    // kOps also takes several, joined by commas.
    if field.text().is_some_and(|text| !text.split(',').all(is_type)) {
        found.push(field.invalid("a machine type", "write a family and a size, such as m7i.large"));
    }
}

fn check_mix(policy: &Cursor, found: &mut Diagnostics) {
    let list = policy.get("instances");
    let (types, mut seen) = (list.items(), HashSet::new());
    if types.len() > MOST_TYPES {
        let predicate = format!("has {} types, and AWS allows {MOST_TYPES}", types.len());
        found.push(list.error("invalid-value", predicate, "list fewer, or describe them with instanceRequirements"));
    }
    for field in &types {
        check_machine_type(field, found);
        if let Some(name) = field.text().filter(|name| !seen.insert(*name)) {
            found.push(field.error("duplicate-name", format!("names {name} a second time"), "keep one of the two"));
        }
    }
    within(&policy.get("onDemandBase"), 0..=i32::MAX.into(), found);
    within(&policy.get("onDemandAboveBase"), 0..=100, found);
    let pools = policy.get("spotInstancePools");
    if pools.int().is_some_and(|pools| pools != 0) {
        within(&pools, 1..=20, found);
        if let Some(strategy) = policy.get("spotAllocationStrategy").text().filter(|it| *it != "lowest-price") {
            let warning = pools.about_key(Severity::Warning, "no-effect", format!("has no effect under {strategy}"));
            found.push(warning.with_help("remove it: only lowest-price uses it"));
        }
    }
    for resource in ["cpu", "memory"].map(|name| policy.get("instanceRequirements").get(name)) {
        let [least, most] = ["min", "max"].map(|bound| amount(&resource.get(bound), found));
        if least.zip(most).is_some_and(|(least, most)| least > most) {
            found.push(resource.get("max").error("conflict", "is less than min", "raise it, or lower min"));
        }
    }
}

fn amount(field: &Cursor, found: &mut Diagnostics) -> Option<u64> {
    let amount = Quantity::parse(&field.scalar().filter(|text| !text.is_empty())?);
    if amount.is_none() {
        found.push(field.invalid("an amount", "write one such as 4 or 16Gi"));
    }
    amount.map(Quantity::whole)
}

fn check_balancer(balancer: &Cursor, region: Option<Region>, found: &mut Diagnostics) {
    let (name, targets) = (balancer.get("loadBalancerName"), balancer.get("targetGroupArn"));
    if !name.is_set() && !targets.is_set() {
        found.push(balancer.error("missing-field", "names nothing", "give it a loadBalancerName or a targetGroupArn"));
    }
    let is_name =
        |text: &str| text.len() <= LONGEST_BALANCER_NAME && text.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    if name.text().is_some_and(|text| !is_name(text)) {
        let help = format!("write its name, of at most {LONGEST_BALANCER_NAME} letters, digits and `-`");
        found.push(name.invalid("the name of a Classic load balancer", help));
    }
    arn(&targets, &[("elasticloadbalancing", "targetgroup")], region, found);
}
