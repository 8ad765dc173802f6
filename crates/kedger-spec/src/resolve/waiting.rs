//! Checks the settings of rolling updates and etcd backups, which are kept until kedger has those jobs.

use super::count;
use crate::cursor::Cursor;
use crate::{Diagnostics, Manifest, parse_duration};

pub(super) fn check(manifest: &Manifest, found: &mut Diagnostics) {
    for object in [&manifest.cluster].into_iter().chain(&manifest.groups) {
        let settings = object.spec().get("rollingUpdate");
        let [surge, unavailable] = ["maxSurge", "maxUnavailable"].map(|name| share(&settings.get(name), found));
        if (surge, unavailable) == (Some(0), Some(0)) {
            let predicate = "is 0 and so is maxSurge, so no machine could ever be replaced";
            found.push(settings.get("maxUnavailable").error("conflict", predicate, "raise one of the two"));
        }
    }
    for etcd in manifest.cluster.spec().get("etcdClusters").items() {
        let (manager, store) = (etcd.get("manager"), etcd.get("backups").get("backupStore"));
        count(&manager.get("backupRetentionDays"), 0, found);
        let interval = manager.get("backupInterval");
        if interval.text().is_some_and(|text| parse_duration(text).is_ok_and(|interval| interval.is_zero())) {
            found.push(interval.invalid("longer than zero", "write a time such as 15m"));
        }
        let is_url =
            |text: &str| text.split_once("://").is_some_and(|(scheme, rest)| !scheme.is_empty() && !rest.is_empty());
        if store.text().is_some_and(|text| !is_url(text) && !text.starts_with('/')) {
            found.push(store.invalid("a store's URL", "write one such as s3://BUCKET/backups/etcd/main"));
        }
    }
}

/// The number in a count of machines or a percentage of them, if the field is set and valid.
fn share(field: &Cursor, found: &mut Diagnostics) -> Option<u32> {
    let text = field.scalar().filter(|text| !text.is_empty())?;
    let number = text.strip_suffix('%').unwrap_or(&text).parse().ok();
    if number.is_none() {
        found.push(field.invalid("a number of machines", "write a number such as 2, or a share such as 25%"));
    }
    number
}
