//! The forms that many fields share: ids, ARNs, ranges of addresses, and numbers within limits.

use std::ops::RangeInclusive;

use ipnet::IpNet;

use super::Region;
use crate::cursor::Cursor;
use crate::{Diagnostics, Severity};

/// Whether `text` is the id of a resource of this kind, such as `sg`.
pub(super) fn is_id(text: &str, kind: &str) -> bool {
    let rest = text.strip_prefix(kind).and_then(|rest| rest.strip_prefix('-'));
    rest.is_some_and(|rest| !rest.is_empty() && rest.chars().all(|c| c.is_ascii_alphanumeric() || c == '-'))
}

/// Checks that the field, if set, is the id of `what`, which is of one of `kinds`.
pub(super) fn id(field: &Cursor, what: &str, kinds: &[&str], found: &mut Diagnostics) {
    if field.text().is_some_and(|text| !kinds.iter().any(|kind| is_id(text, kind))) {
        let help = format!("write an id that starts with {}-", kinds.join("- or "));
        found.push(field.invalid(&format!("the id of {what}"), help));
    }
}

/// Checks the two fields by which a section names security groups.
pub(super) fn security_groups(section: &Cursor, found: &mut Diagnostics) {
    for field in section.get("additionalSecurityGroups").items().iter().chain([&section.get("securityGroupOverride")]) {
        id(field, "a security group", &["sg"], found);
    }
}

pub(super) struct Arn<'a> {
    pub partition: &'a str,
    service: &'a str,
    region: &'a str,
    resource: &'a str,
}

impl<'a> Arn<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let parts: Vec<&str> = text.splitn(6, ':').collect();
        let ["arn", partition, service, region, _account, resource] = parts[..] else { return None };
        Some(Self { partition, service, region, resource })
    }
}

/// Checks that the field, if set, is the ARN of one of `kinds` (a service and a type) that the cluster can reach.
pub(super) fn arn(field: &Cursor, kinds: &[(&str, &str)], region: Option<Region>, found: &mut Diagnostics) {
    let (Some(text), Some((service, kind))) = (field.text(), kinds.first()) else { return };
    let fits = |arn: &Arn| {
        let named = arn.resource.split_once('/').filter(|(_, name)| !name.is_empty());
        named.is_some_and(|(kind, _)| kinds.contains(&(arn.service, kind)))
    };
    let Some(arn) = Arn::parse(text).filter(fits) else {
        let partition = region.map_or("aws", Region::partition);
        let place = if *service == "iam" { "" } else { region.map_or("REGION", |region| region.0) };
        let help = format!("write arn:{partition}:{service}:{place}:ACCOUNT:{kind}/NAME");
        return found.push(field.invalid(&format!("an ARN of the type {kind}"), help));
    };
    let Some(region) = region else { return };
    if arn.partition != region.partition() {
        let predicate = format!("is in the partition {}, but {region} is in {}", arn.partition, region.partition());
        found.push(field.error("wrong-partition", predicate, format!("start it with arn:{}:", region.partition())));
    } else if !arn.region.is_empty() && arn.region != region.0 {
        let predicate = format!("is in {}, but the cluster is in {region}", arn.region);
        found.push(field.error("two-regions", predicate, format!("name one in {region}")));
    }
}

/// The field's range without host bits, of which it warns. The caller reports what is no range.
pub(super) fn normal_range(field: &Cursor, found: &mut Diagnostics) -> Option<IpNet> {
    let written: IpNet = field.text()?.parse().ok()?;
    let range = written.trunc();
    if range != written {
        let warning = field.about(Severity::Warning, "host-bits", format!("is {written}, which is read as {range}"));
        found.push(warning.with_help(format!("write {range}, or the range that you meant")));
    }
    Some(range)
}

/// Checks that the field, if set, is within AWS's limits.
pub(super) fn within(field: &Cursor, limits: RangeInclusive<i64>, found: &mut Diagnostics) {
    if field.int().is_some_and(|number| !limits.contains(&number)) {
        let help = format!("write a number from {} to {}", limits.start(), limits.end());
        found.push(field.invalid("within AWS's limits", help));
    }
}
