//! Kernel parameters, and the proxy's variables for every unit.

use kedger_spec::{Sysctl, System};

use super::unit::quoted;
use super::{File, Machine, Rendering};

/// The values that kOps gives every machine, which workloads have come to rely on.
const TUNING: [(&str, &str); 16] = [
    ("vm/max_map_count", "262144"),
    ("kernel/softlockup_panic", "1"),
    ("kernel/softlockup_all_cpu_backtrace", "1"),
    ("fs/file-max", "2097152"),
    ("fs/inotify/max_user_instances", "8192"),
    ("fs/inotify/max_user_watches", "524288"),
    ("net/core/somaxconn", "32768"),
    ("net/core/rmem_max", "16777216"),
    ("net/core/wmem_max", "16777216"),
    ("net/core/netdev_max_backlog", "16384"),
    ("net/ipv4/tcp_rmem", "4096 87380 16777216"),
    ("net/ipv4/tcp_wmem", "4096 87380 16777216"),
    ("net/ipv4/tcp_max_syn_backlog", "8096"),
    ("net/ipv4/tcp_slow_start_after_idle", "0"),
    ("net/ipv4/tcp_tw_reuse", "1"),
    ("net/ipv4/neigh/default/gc_thresh1", "0"),
];

pub(super) fn render(system: &System, machine: &Machine, out: &mut Rendering) {
    let mut add = |path: &str, content| out.files.push(File { mode: 0o644, ..File::config(path, content) });
    if let Some(proxy) = &system.proxy {
        let variables = proxy.variables().into_iter();
        let lines =
            variables.map(|(name, value)| format!("DefaultEnvironment={}\n", quoted(&format!("{name}={value}"))));
        add("/etc/systemd/system.conf.d/kedger-proxy.conf", format!("[Manager]\n{}", lines.collect::<String>()));
    }
    if machine.shares_kernel {
        out.sysctls = system.sysctls.iter().filter(|sysctl| sysctl.is_namespaced()).cloned().collect();
        return;
    }
    // Outgoing connections must not take a port that a Service may be given.
    let node_ports = system.node_ports.as_deref().unwrap_or(System::DEFAULT_NODE_PORTS);
    let defaults = TUNING.into_iter().chain([("net/ipv4/ip_local_reserved_ports", node_ports)]);
    let sysctls: Vec<Sysctl> = defaults
        .filter(|(path, _)| system.sysctls.iter().all(|own| own.path != *path))
        .map(|(path, value)| Sysctl { path: path.to_owned(), value: value.to_owned(), optional: true })
        .chain(system.sysctls.iter().cloned())
        .collect();
    // The agent sets them. The file keeps `sysctl --system` from putting the distribution's values back.
    let line = |it: &Sysctl| format!("{}{} = {}\n", if it.optional { "-" } else { "" }, it.path, it.value);
    add("/etc/sysctl.d/99-zz-kedger.conf", sysctls.iter().map(line).collect());
    out.sysctls = sysctls;
}
