//! Decides whether this host can run a cluster. Pure: the facts are gathered apart.

mod gather;
#[cfg(test)]
mod tests;

use std::path::PathBuf;

use kedger_cloud::{CloudError, World};
use kedger_spec::{Cluster, Role};

use crate::error::Result;
pub(crate) use gather::gather;

const MIB: u64 = 1 << 20;
const DISK_PER_MACHINE: u64 = 1024 * MIB;
/// What idle machines were measured to use.
const CONTROL_PLANE_MEMORY: u64 = 717 * MIB;
const WORKER_MEMORY: u64 = 256 * MIB;
/// All machines draw on root's one allowance: systemd, journald, containerd and Kubernetes watch files.
const INOTIFY_INSTANCES_PER_MACHINE: u64 = 20;
const INOTIFY_WATCHES_PER_MACHINE: u64 = 1024;

const CAPABILITIES: [&str; 15] = [
    "CHOWN",
    "DAC_OVERRIDE",
    "FOWNER",
    "FSETID",
    "KILL",
    "SETGID",
    "SETUID",
    "SETPCAP",
    "NET_BIND_SERVICE",
    "NET_ADMIN",
    "NET_RAW",
    "SYS_CHROOT",
    "SYS_PTRACE",
    "SYS_ADMIN",
    "MKNOD",
];
const NAMESPACES: [&str; 6] = ["mnt", "pid", "net", "ipc", "uts", "cgroup"];
/// Each module, and the option that builds it.
const MODULES: [(&str, &str); 6] = [
    ("overlay", "OVERLAY_FS"),
    ("loop", "BLK_DEV_LOOP"),
    ("veth", "VETH"),
    ("bridge", "BRIDGE"),
    ("vxlan", "VXLAN"),
    ("nf_tables", "NF_TABLES"),
];
/// Those that kubelet insists on.
const CONTROLLERS_V1: [&str; 7] = ["cpu", "cpuacct", "cpuset", "memory", "pids", "devices", "freezer"];
const CONTROLLERS_V2: [&str; 4] = ["cpu", "cpuset", "memory", "pids"];
/// Each program, and its usual package. The last two are needed only with an uplink.
const PROGRAMS: [(&str, &str); 6] = [
    ("ip", "iproute2"),
    ("losetup", "util-linux"),
    ("tar", "tar"),
    ("cp", "coreutils"),
    ("xz", "xz-utils"),
    ("nft", "nftables"),
];

/// What the host has.
#[derive(Debug, Clone)]
pub(crate) struct Facts {
    is_root: bool,
    capabilities: Vec<&'static str>,
    namespaces: Vec<String>,
    /// Those known to be neither built in nor loadable.
    missing_modules: Vec<&'static str>,
    has_loop_control: bool,
    has_bridge_netfilter: bool,
    cgroups: Cgroups,
    programs: Vec<&'static str>,
    data: PathBuf,
    /// What is wrong with the data folder's file system.
    data_fault: Option<&'static str>,
    free_disk: u64,
    free_memory: u64,
    inotify_instances: u64,
    inotify_watches: u64,
}

#[derive(Debug, Clone)]
struct Cgroups {
    is_v2: bool,
    is_writable: bool,
    /// Those that a new cgroup can have.
    controllers: Vec<String>,
}

/// What the cluster asks of it.
#[derive(Debug, Clone, Default, PartialEq)]
pub(crate) struct Demand {
    machines: u64,
    new_machines: u64,
    new_memory: u64,
    addresses: u64,
    uplink: bool,
}

impl Demand {
    pub(crate) fn of(cluster: &Cluster, world: &World, uplink: bool) -> Self {
        // All but the network's own address, the gateway and the broadcast address.
        let addresses = (1u64 << (32 - cluster.machine_cidr.prefix_len())).saturating_sub(3);
        let mut demand = Self { machines: world.instances.len() as u64, addresses, uplink, ..Self::default() };
        for group in &cluster.groups {
            let desired = world.groups.iter().find(|it| it.name == group.name).map_or(0, |it| it.desired);
            let running = world.instances.iter().filter(|it| it.group == group.name).count() as u64;
            let new = u64::from(desired.min(group.max_size).max(group.min_size)).saturating_sub(running);
            demand.machines += new;
            demand.new_machines += new;
            demand.new_memory +=
                new * if group.role == Role::ControlPlane { CONTROL_PLANE_MEMORY } else { WORKER_MEMORY };
        }
        demand
    }
}

pub(crate) fn check(facts: &Facts, demand: &Demand) -> Result<()> {
    let problems = [privileges(facts), kernel(facts), programs(facts, demand), room(facts, demand)].concat();
    if problems.is_empty() {
        return Ok(());
    }
    Err(CloudError::permanent(format!("this host cannot run the cluster:\n- {}", problems.join("\n- "))))
}

fn lacking<'a>(needed: &[&'a str], present: &[impl AsRef<str>]) -> Option<String> {
    let lacking: Vec<&'a str> =
        needed.iter().copied().filter(|name| !present.iter().any(|it| it.as_ref() == *name)).collect();
    (!lacking.is_empty()).then(|| lacking.join(", "))
}

fn privileges(facts: &Facts) -> Vec<String> {
    if !facts.is_root {
        return vec!["local machines need root: run this command as root, for example with `sudo -E`".to_owned()];
    }
    let remedy = "run kedger on the host itself, or in a privileged container";
    let mut problems = Vec::from_iter(
        lacking(&CAPABILITIES, &facts.capabilities)
            .map(|names| format!("the capabilities {names} are missing: {remedy}")),
    );
    if !facts.cgroups.is_writable {
        problems.push(format!("/sys/fs/cgroup is read-only or not mounted: {remedy}"));
    }
    problems
}

fn kernel(facts: &Facts) -> Vec<String> {
    let mut problems = Vec::new();
    if let Some(names) = lacking(&NAMESPACES, &facts.namespaces) {
        problems.push(format!("the kernel lacks the namespaces {names}: boot your distribution's standard kernel"));
    }
    for (module, option) in MODULES.iter().filter(|(module, _)| facts.missing_modules.contains(module)) {
        problems.push(format!(
            "the kernel lacks {module}: install its modules package, or boot a kernel with CONFIG_{option}"
        ));
    }
    if !facts.has_loop_control && !facts.missing_modules.contains(&"loop") {
        problems.push("there is no /dev/loop-control: run `modprobe loop`".to_owned());
    }
    if !facts.has_bridge_netfilter {
        problems.push("br_netfilter is not loaded: run `modprobe br_netfilter`".to_owned());
    }
    let needed: &[&str] = if facts.cgroups.is_v2 { &CONTROLLERS_V2 } else { &CONTROLLERS_V1 };
    if let Some(names) = lacking(needed, &facts.cgroups.controllers) {
        problems.push(format!(
            "the cgroup controllers {names} are not available: enable them on the kernel's command line or, \
             in a container, in /sys/fs/cgroup/cgroup.subtree_control"
        ));
    }
    problems
}

fn programs(facts: &Facts, demand: &Demand) -> Vec<String> {
    let needed = PROGRAMS.iter().filter(|(program, _)| demand.uplink || !matches!(*program, "xz" | "nft"));
    let missing = needed.filter(|(program, _)| !facts.programs.contains(program));
    missing
        .map(|(program, package)| format!("the program `{program}` is missing: install the package {package}"))
        .collect()
}

fn room(facts: &Facts, demand: &Demand) -> Vec<String> {
    let gib = |bytes: u64| format!("{:.1} GiB", bytes as f64 / (1024 * MIB) as f64);
    let (data, new) = (facts.data.display(), demand.new_machines);
    let elsewhere = "set KEDGER_LOCAL_DIR to a folder";
    let mut problems =
        Vec::from_iter(facts.data_fault.map(|fault| format!("{data} {fault}: {elsewhere} on ext4, XFS or Btrfs")));
    let disk = new * DISK_PER_MACHINE;
    if facts.free_disk < disk {
        let (need, have) = (gib(disk), gib(facts.free_disk));
        problems.push(format!(
            "{new} new machines need {need} in {data}, which has {have} free: make room, or {elsewhere} that has it"
        ));
    }
    if facts.free_memory < demand.new_memory {
        let (need, have) = (gib(demand.new_memory), gib(facts.free_memory));
        problems.push(format!(
            "{new} new machines need {need} of memory, and {have} is available: free some, or ask for fewer machines"
        ));
    }
    if demand.addresses < demand.machines {
        let Demand { machines, addresses, .. } = demand;
        problems
            .push(format!("the network has {addresses} addresses for {machines} machines: use a larger networkCIDR"));
    }
    for (setting, limit, each) in [
        ("max_user_instances", facts.inotify_instances, INOTIFY_INSTANCES_PER_MACHINE),
        ("max_user_watches", facts.inotify_watches, INOTIFY_WATCHES_PER_MACHINE),
    ] {
        let needed = demand.machines * each;
        if new > 0 && limit < needed {
            problems.push(format!(
                "fs.inotify.{setting} is {limit}, and {} machines need {needed}: run `sysctl fs.inotify.{setting}={}`",
                demand.machines,
                (needed * 2).next_power_of_two()
            ));
        }
    }
    problems
}
