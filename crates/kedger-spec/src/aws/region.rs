//! Zones, their regions, and the regions' partitions.

use std::collections::BTreeMap;
use std::fmt;

use crate::cursor::Cursor;
use crate::names::check_short_name;
use crate::{Diagnostics, Manifest};

/// How the names of regions begin outside the partition `aws`.
const PARTITIONS: [(&str, &str); 7] = [
    ("us-gov-", "aws-us-gov"),
    ("cn-", "aws-cn"),
    ("eusc-", "aws-eusc"),
    ("us-iso-", "aws-iso"),
    ("us-isob-", "aws-iso-b"),
    ("eu-isoe-", "aws-iso-e"),
    ("us-isof-", "aws-iso-f"),
];

/// A region, known by the form of its name, so that a new one needs no new kedger.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Region<'a>(pub &'a str);

impl<'a> Region<'a> {
    /// The region of a zone such as `eu-west-1a`, `us-west-2-lax-1a` or `us-east-1-wl1-bos-wlz-1`.
    pub fn of_zone(zone: &'a str) -> Option<Self> {
        let (area, numbered) = zone.split_at(zone.find(|c: char| c.is_ascii_digit())?);
        let words: Vec<&str> = area.strip_suffix('-')?.split('-').collect();
        let is_word = |word: &str| !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_lowercase());
        let suffix = numbered.trim_start_matches(|c: char| c.is_ascii_digit());
        let is_zone = match suffix.strip_prefix('-') {
            Some(edge) => edge.contains('-') && check_short_name(edge).is_ok(),
            None => suffix.len() == 1 && is_word(suffix),
        };
        (is_zone && words.len() >= 2 && words.into_iter().all(is_word)).then_some(Self(zone.strip_suffix(suffix)?))
    }

    pub fn partition(self) -> &'static str {
        PARTITIONS.iter().find(|(start, _)| self.0.starts_with(start)).map_or("aws", |(_, partition)| partition)
    }
}

impl fmt::Display for Region<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.0)
    }
}

/// The cluster's region: that of most zones, so that the error points at the odd one out.
pub(super) fn check<'a>(manifest: &'a Manifest, found: &mut Diagnostics) -> Option<Region<'a>> {
    let of_subnets = manifest.cluster.spec().get("subnets").items().into_iter().map(|subnet| subnet.get("zone"));
    let of_groups = manifest.groups.iter().flat_map(|group| group.spec().get("zones").items());
    let mut zones: Vec<(Cursor, Region)> = Vec::new();
    for field in of_subnets.chain(of_groups) {
        // A name that no cloud could have is reported with the subnets.
        let Some(text) = field.text().filter(|text| check_short_name(text).is_ok()) else { continue };
        match Region::of_zone(text) {
            Some(region) => zones.push((field, region)),
            None => found.push(field.invalid("an AWS zone", "write the region and a letter, such as eu-west-1a")),
        }
    }
    let mut counts = BTreeMap::new();
    zones.iter().for_each(|(_, region)| *counts.entry(*region).or_insert(0) += 1);
    let (first, region) = zones.iter().rev().max_by_key(|(_, region)| counts.get(region))?;
    for (field, other) in zones.iter().filter(|(_, other)| other != region) {
        let predicate = format!("is in {other}, but {} is in {region}", first.subject());
        found.push(field.error("two-regions", predicate, "a cluster lives in one region: use zones of that one"));
    }
    Some(*region)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_zone_gives_its_region_and_partition() {
        for (zone, region, partition) in [
            ("eu-west-1a", "eu-west-1", "aws"),
            ("us-west-2-lax-1b", "us-west-2", "aws"),
            ("us-east-1-wl1-bos-wlz-1", "us-east-1", "aws"),
            ("us-gov-west-1c", "us-gov-west-1", "aws-us-gov"),
            ("cn-northwest-1a", "cn-northwest-1", "aws-cn"),
            ("eusc-de-east-1a", "eusc-de-east-1", "aws-eusc"),
            ("us-isob-east-1a", "us-isob-east-1", "aws-iso-b"),
        ] {
            assert_eq!(Region::of_zone(zone).map(|it| (it.0, it.partition())), Some((region, partition)));
        }
        for other in ["", "eu-west-1", "eu-west-1ab", "eu-west-1-a", "us-central1-a", "use1-az1", "nbg1", "é-é-1é"] {
            assert_eq!(Region::of_zone(other), None, "{other}");
        }
    }
}
