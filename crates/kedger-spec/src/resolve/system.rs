//! `sysctlParameters`, `packages`, `ntp` and `updatePolicy`: a group's over the cluster's.

use super::component::last;
use super::{Context, proxy};
use crate::cursor::Cursor;
use crate::{Cloud, Diagnostics, Severity, Sysctl, System};

/// The Amazon Time Sync Service, which needs no way out of the VPC.
const AWS_TIME_SERVER: &str = "169.254.169.123";

/// What the cluster alone decides.
pub(super) fn of_cluster(context: &Context, found: &mut Diagnostics) -> System {
    let spec = &context.spec;
    let managed = spec.get("ntp").get("managed");
    let unmanaged_clock = managed.bool() == Some(false);
    if managed.bool() == Some(true) {
        note_if_local(context, &managed, "their clock is the host's", found);
    }
    let node_ports = spec.get("kubeAPIServer").get("serviceNodePortRange").text().and_then(port_range);
    System {
        sysctls: sysctls(context, spec, found),
        node_ports: node_ports.filter(|range| range != System::DEFAULT_NODE_PORTS && context.cloud != Cloud::Local),
        packages: packages(spec, found).into_iter().collect(),
        proxy: proxy::resolve(context, found),
        unmanaged_clock,
        time_server: (context.cloud == Cloud::Aws && !unmanaged_clock).then(|| AWS_TIME_SERVER.to_owned()),
        external_updates: false,
    }
}

/// The same with a group's own settings.
pub(super) fn of_group(context: &Context, cluster: &System, spec: &Cursor, found: &mut Diagnostics) -> System {
    let mut system = cluster.clone();
    for sysctl in sysctls(context, spec, found) {
        set(&mut system.sysctls, sysctl);
    }
    for package in packages(spec, found) {
        system.packages.retain(|other| other.split('=').next() != package.split('=').next());
        system.packages.insert(package);
    }
    if let Some(policy) = last(&[context.spec.clone(), spec.clone()], "updatePolicy") {
        system.external_updates = policy.text() == Some("external");
        if policy.text() == Some("automatic") {
            note_if_local(context, &policy, "they never update themselves", found);
        }
    }
    system
}

/// Whether the machines are local, and so the note was made.
fn note_if_local(context: &Context, field: &Cursor, reason: &str, found: &mut Diagnostics) -> bool {
    let is_local = context.cloud == Cloud::Local;
    if is_local {
        let predicate = format!("has no meaning on local machines: {reason}");
        found.push(field.about(Severity::Note, "no-local-meaning", predicate));
    }
    is_local
}

/// Kubernetes' `FIRST-LAST` or `FIRST+MORE`, as the kernel writes it.
fn port_range(text: &str) -> Option<String> {
    let (first, second) = text.trim().split_once(['-', '+'])?;
    let (first, second): (u16, u16) = (first.parse().ok()?, second.parse().ok()?);
    Some(format!("{first}-{}", if text.contains('+') { first.checked_add(second)? } else { second }))
}

fn set(sysctls: &mut Vec<Sysctl>, sysctl: Sysctl) {
    sysctls.retain(|earlier| earlier.path != sysctl.path);
    sysctls.push(sysctl);
}

fn sysctls(context: &Context, spec: &Cursor, found: &mut Diagnostics) -> Vec<Sysctl> {
    let mut sysctls = Vec::new();
    for item in spec.get("sysctlParameters").items() {
        let line = item.text().unwrap_or_default().trim();
        let Some(sysctl) = sysctl(line) else {
            let help = "write one NAME=VALUE in each item, such as net.core.somaxconn=4096";
            found.push(item.invalid("a kernel parameter", help));
            continue;
        };
        let reason = format!("{} belongs to the host's kernel", sysctl.path.replace('/', "."));
        if sysctl.is_namespaced() || !note_if_local(context, &item, &reason, found) {
            set(&mut sysctls, sysctl);
        }
    }
    sysctls
}

/// One line as sysctl.d(5) has it.
fn sysctl(line: &str) -> Option<Sysctl> {
    let (name, value) = line.split_once('=')?;
    let (name, optional) = name.strip_prefix('-').map_or((name, false), |name| (name, true));
    let name = name.trim();
    // Where dots separate the parts, a slash stands for a dot, as in net.ipv4.conf.eth0/100.rp_filter.
    let is_dotted = name.chars().find(|c| matches!(c, '.' | '/'))? == '.';
    let swap = |c| match c {
        '.' if is_dotted => '/',
        '/' if is_dotted => '.',
        c => c,
    };
    let path: String = name.chars().map(swap).collect();
    let is_part = |part: &str| {
        let is_name = part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:@".contains(c));
        is_name || part == "*"
    };
    let valid = path.split('/').all(is_part) && !value.contains(|c: char| c.is_control() && c != '\t');
    valid.then(|| Sysctl { path, value: value.trim().to_owned(), optional })
}

fn packages(spec: &Cursor, found: &mut Diagnostics) -> Vec<String> {
    // To apt, a `-` in front makes an option, and one at the end asks for removal.
    let is_word = |word: &str| {
        word.starts_with(|c: char| c.is_ascii_alphanumeric())
            && !word.ends_with('-')
            && word.chars().all(|c| c.is_ascii_alphanumeric() || "+-._:~".contains(c))
    };
    let package = |item: &Cursor| {
        let text = item.text().filter(|text| text.splitn(2, '=').all(is_word));
        if text.is_none() {
            found.push(item.invalid("a package", "write one NAME or NAME=VERSION in each item, such as nfs-common"));
        }
        text.map(str::to_owned)
    };
    spec.get("packages").items().iter().filter_map(package).collect()
}
