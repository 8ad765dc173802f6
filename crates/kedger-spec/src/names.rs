//! The syntax of names that become paths, labels, DNS names and units.

/// Names a Node's instance group, as under kOps.
pub const GROUP_LABEL: &str = "kops.k8s.io/instancegroup";

/// Leaves room for `api.internal.` within a DNS name's 253 characters.
const MAX_CLUSTER_NAME: usize = 240;
const MAX_LABEL: usize = 63;

const UNIT_SUFFIXES: [&str; 11] =
    ["service", "socket", "device", "mount", "automount", "swap", "target", "path", "timer", "slice", "scope"];

/// Checks that `name` can name a cluster. The error says why not.
pub fn check_cluster_name(name: &str) -> Result<(), String> {
    check_name(name, MAX_CLUSTER_NAME).map_err(|rule| format!("{name:?} cannot name a cluster: {rule}"))
}

/// For groups, zones and etcd members, whose names are also the values of labels.
pub(crate) fn check_short_name(name: &str) -> Result<(), String> {
    check_name(name, MAX_LABEL)
}

fn check_name(name: &str, longest: usize) -> Result<(), String> {
    if name.len() > longest {
        Err(format!("use at most {longest} characters"))
    } else if is_dns_name(name) {
        Ok(())
    } else {
        Err(format!(
            "use lower-case letters, digits and `-`, in parts of 1 to {MAX_LABEL} characters that are joined by dots and \
             neither start nor end with `-`"
        ))
    }
}

pub(crate) fn is_dns_name(name: &str) -> bool {
    let is_part = |part: &str| is_word(part, "-") && !part.contains(|c: char| c.is_ascii_uppercase());
    name.len() <= 253 && name.split('.').all(is_part)
}

/// 1 to 63 letters and digits, with `inner` allowed between the ends.
fn is_word(text: &str, inner: &str) -> bool {
    let alphanumeric = |c: char| c.is_ascii_alphanumeric();
    text.len() <= MAX_LABEL
        && text.starts_with(alphanumeric)
        && text.ends_with(alphanumeric)
        && text.chars().all(|c| alphanumeric(c) || inner.contains(c))
}

pub(crate) fn is_label_key(key: &str) -> bool {
    match key.split_once('/') {
        Some((prefix, name)) => is_dns_name(prefix) && is_word(name, "-_."),
        None => is_word(key, "-_."),
    }
}

pub(crate) fn is_label_value(value: &str) -> bool {
    value.is_empty() || is_word(value, "-_.")
}

pub(crate) fn is_variable_name(name: &str) -> bool {
    name.starts_with(|c: char| !c.is_ascii_digit()) && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}

/// `name` as a systemd unit, with `.service` added unless it has a unit's suffix.
pub(crate) fn unit_name(name: &str) -> Option<String> {
    let has_suffix = name.rsplit_once('.').is_some_and(|(_, suffix)| UNIT_SUFFIXES.contains(&suffix));
    let unit = if has_suffix { name.to_owned() } else { format!("{name}.service") };
    let valid = unit.len() <= 255
        && !unit.starts_with(['.', '-', '@'])
        && unit.matches('@').count() <= 1
        && unit.chars().all(|c| c.is_ascii_alphanumeric() || ":-_.\\@".contains(c));
    valid.then_some(unit)
}

/// `path` without empty and `.` parts, if it is absolute and never climbs.
pub(crate) fn clean_path(path: &str) -> Option<String> {
    let parts: Vec<&str> = path.strip_prefix('/')?.split('/').filter(|part| !matches!(*part, "" | ".")).collect();
    let valid = !parts.is_empty()
        && path.len() < 4096
        && !path.ends_with('/')
        && !path.contains(char::is_control)
        && parts.iter().all(|part| *part != ".." && part.len() <= 255);
    valid.then(|| format!("/{}", parts.join("/")))
}
