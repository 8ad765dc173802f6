//! `hooks`: systemd units of the user's own.

use std::collections::{BTreeMap, BTreeSet};

use super::files::ForRoles;
use crate::cursor::Cursor;
use crate::names::unit_name;
use crate::{Diagnostics, Hook, Kind, Role};

/// The valid items of `spec.hooks`.
pub(super) fn list<'a>(spec: &Cursor<'a>, found: &mut Diagnostics) -> Vec<ForRoles<'a, Hook>> {
    let suffix = if *spec.object.kind() == Kind::InstanceGroup { "-ig" } else { "" };
    let item = |(index, at): (usize, Cursor<'a>)| {
        let unit = match at.find("name") {
            Some(name) => own_unit(&name, found),
            None => Some(format!("kops-hook-{index}{suffix}.service")),
        };
        let hook = hook(&at, found);
        Some(ForRoles::new(Hook { unit: unit?, ..hook }, at, found))
    };
    spec.get("hooks").items().into_iter().enumerate().filter_map(item).collect()
}

/// The hooks of one group, sorted by unit. A later list's hook replaces an earlier one's.
pub(super) fn merge(lists: [&[ForRoles<Hook>]; 2], role: Role, found: &mut Diagnostics) -> Vec<Hook> {
    let mut hooks = BTreeMap::new();
    for (layer, list) in lists.into_iter().enumerate() {
        for hook in list.iter().filter(|hook| hook.reaches(role)) {
            let unit = &hook.item.unit;
            if hooks.insert(unit, (layer, &hook.item)).is_some_and(|(earlier, _)| earlier == layer) {
                let name = hook.at.get("name");
                found.push(name.error(
                    "duplicate-name",
                    format!("names {unit} a second time"),
                    "rename one of the two",
                ));
            }
        }
    }
    hooks.into_values().map(|(_, hook)| hook.clone()).collect()
}

fn unit(field: &Cursor, found: &mut Diagnostics) -> Option<String> {
    let unit = field.text().and_then(unit_name);
    if unit.is_none() {
        found.push(
            field.invalid("a systemd unit's name", "use letters, digits, `-`, `_` and `.`, such as tune-disks.service"),
        );
    }
    unit
}

fn own_unit(field: &Cursor, found: &mut Diagnostics) -> Option<String> {
    let unit = unit(field, found)?;
    let reserved = |stem: &str| {
        ["kubelet", "containerd"].contains(&stem)
            || ["kube-", "etcd-", "kedger-"].iter().any(|prefix| stem.starts_with(prefix))
    };
    if unit.strip_suffix(".service").is_some_and(reserved) {
        let help = "choose a name other than kubelet, containerd, kube-*, etcd-* and kedger-*";
        found.push(field.error(
            "reserved-name",
            format!("is {unit}, a name that kedger keeps for its own units"),
            help,
        ));
    }
    Some(unit)
}

/// All of a hook but its unit's name.
fn hook(at: &Cursor, found: &mut Diagnostics) -> Hook {
    let is = |name| at.get(name).bool() == Some(true);
    let mut hook = Hook {
        unit: String::new(),
        disabled: is("disabled"),
        raw: false,
        manifest: String::new(),
        requires: Vec::new(),
        before: Vec::new(),
    };
    if hook.disabled {
        return hook;
    }
    hook.raw = is("useRawManifest");
    let manifest = at.get("manifest");
    hook.manifest = manifest.text().unwrap_or_default().to_owned();
    if !manifest.is_set() && !at.get("execContainer").is_set() {
        found.push(manifest.invalid("a unit", "give the unit's [Service] lines, or set `disabled: true`"));
    }
    for (name, units) in [("requires", &mut hook.requires), ("before", &mut hook.before)] {
        let list = at.get(name);
        let sorted: BTreeSet<String> = list.items().iter().filter_map(|item| unit(item, found)).collect();
        if hook.raw && !sorted.is_empty() {
            found.push(list.error(
                "conflict",
                "cannot be used with useRawManifest",
                "move it into the manifest's [Unit] section",
            ));
        }
        units.extend(sorted);
    }
    hook
}
