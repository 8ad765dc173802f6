//! The cluster's network: a namespace with a bridge, which has no link to the host's.

use std::fs::{self, File};
use std::net::Ipv4Addr;
use std::os::fd::AsRawFd;
use std::path::Path;

use ipnet::Ipv4Net;
use kedger_cloud::{CloudError, Instance};
use nix::sched::{CloneFlags, setns, unshare};
use serde::{Deserialize, Serialize};

use crate::error::{Context, Result};
use crate::helper::Helper;
use crate::layout::Layout;
use crate::process::Process;
use crate::records::{self, NetworkSpec};
use crate::{files, program};

pub(super) const BRIDGE: &str = "br0";

#[derive(Serialize, Deserialize)]
struct NetworkRecord {
    id: String,
    keeper: Process,
}

/// An open network namespace.
pub(crate) struct Namespace(File);

impl Namespace {
    /// Moves the calling thread into a new namespace.
    fn create() -> Result<Self> {
        unshare(CloneFlags::CLONE_NEWNET).cannot("make a network namespace")?;
        File::open("/proc/thread-self/ns/net").map(Self).cannot("open a network namespace")
    }

    fn enter(&self) -> Result<()> {
        setns(&self.0, CloneFlags::CLONE_NEWNET).cannot("enter a network namespace")
    }

    /// How other processes can name it while it is open.
    pub(crate) fn path(&self) -> String {
        format!("/proc/{}/fd/{}", std::process::id(), self.0.as_raw_fd())
    }
}

pub(crate) struct Network {
    /// New whenever the namespace is. Machines that were plugged into another are cut off.
    pub id: String,
    pub cidr: Ipv4Net,
    namespace: Namespace,
}

impl Network {
    /// Finds the namespace through its keeper, or else makes a new one.
    pub(super) fn open(layout: &Layout, spec: NetworkSpec) -> Result<Self> {
        let cidr = spec.cidr.trunc();
        if let Some(NetworkRecord { id, keeper }) = files::read(&layout.network())? {
            let held = File::open(format!("/proc/{}/fd/0", keeper.pid));
            if keeper.is_running()? {
                return Ok(Self { id, cidr, namespace: Namespace(held.cannot("open the cluster's network")?) });
            }
        }
        let namespace = on_own_thread(|| {
            let namespace = Namespace::create()?;
            build_bridge(cidr)?;
            Ok(namespace)
        })?;
        Ok(Self { id: records::new_id("net"), cidr, namespace })
    }

    /// Starts a keeper unless one is running.
    pub(super) fn keep(&self, layout: &Layout) -> Result<()> {
        if let Some(NetworkRecord { keeper, .. }) = files::read(&layout.network())?
            && keeper.is_running()?
        {
            return Ok(());
        }
        let held = self.namespace.0.try_clone().cannot("share the cluster's network")?;
        Helper::KeepNetwork.start(layout, held.into(), |keeper| {
            let id = self.id.clone();
            files::write(&layout.network(), &NetworkRecord { id, keeper })
        })
    }

    pub(crate) fn gateway(&self) -> Ipv4Addr {
        gateway(self.cidr)
    }

    /// Runs `work` in the namespace. The sockets, threads and processes that it makes stay there.
    pub(super) fn within<T: Send>(&self, work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
        on_own_thread(|| self.namespace.enter().and_then(|()| work()))
    }

    /// Makes a machine's namespace, with `eth0` on the bridge, and leaves the calling thread in it.
    pub(crate) fn plug(&self, instance: &Instance) -> Result<Namespace> {
        let machine = Namespace::create()?;
        // A link's name has at most 15 characters.
        let port: String = instance.id.chars().take(15).collect();
        self.namespace.enter()?;
        ip(&format!(
            "link add {port} type veth peer name eth0 netns {}\nlink set {port} master {BRIDGE} up\n",
            machine.path()
        ))?;
        machine.enter()?;
        ip(&format!(
            "link set lo up\naddress add {}/{} dev eth0\nlink set eth0 up\nroute add default via {}\n",
            instance.address,
            self.cidr.prefix_len(),
            self.gateway()
        ))?;
        Ok(machine)
    }
}

fn on_own_thread<T: Send>(work: impl FnOnce() -> Result<T> + Send) -> Result<T> {
    std::thread::scope(|scope| {
        let thread = std::thread::Builder::new().spawn_scoped(scope, work).cannot("start a thread")?;
        thread.join().unwrap_or_else(|_| Err(CloudError::permanent("a thread of the daemon crashed")))
    })
}

fn ip(script: &str) -> Result<()> {
    program::run_script(program::command("ip").args(["-batch", "-"]), script)
}

fn build_bridge(cidr: Ipv4Net) -> Result<()> {
    // Without a fixed address, a bridge takes one from its ports, and changes it as machines die.
    ip(&format!(
        "link set lo up\nlink add {BRIDGE} address 02:00:00:00:00:01 type bridge\n\
         address add {}/{} dev {BRIDGE}\nlink set {BRIDGE} up\n",
        gateway(cidr),
        cidr.prefix_len()
    ))?;
    // All are this namespace's own. The first two make the gateway answer "unreachable" at once,
    // where a machine would wait; the last keeps traffic between machines from the uplink's rule.
    for (name, value) in
        [("ipv4/ip_forward", "1"), ("ipv4/icmp_ratemask", "0"), ("bridge/bridge-nf-call-iptables", "0")]
    {
        let path = Path::new("/proc/sys/net").join(name);
        files::if_found(fs::write(&path, value)).at("set", &path)?;
    }
    Ok(())
}

fn gateway(cidr: Ipv4Net) -> Ipv4Addr {
    cidr.hosts().next().unwrap_or(cidr.network())
}

/// The first free address after the last one given out, so that a replacement gets a new one.
pub(super) fn next_address(cidr: Ipv4Net, last: Option<Ipv4Addr>, taken: &[Ipv4Addr]) -> Option<Ipv4Addr> {
    let all = cidr.hosts().skip(1);
    let later = all.clone().skip_while(|address| Some(*address) <= last);
    later.chain(all).find(|address| !taken.contains(address))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_go_round_and_skip_the_gateway_and_those_in_use() {
        let cidr = "10.0.0.0/29".parse().unwrap();
        let host = |last| Ipv4Addr::new(10, 0, 0, last);
        assert_eq!(gateway(cidr), host(1));
        assert_eq!(next_address(cidr, None, &[]), Some(host(2)));
        assert_eq!(next_address(cidr, Some(host(3)), &[host(4)]), Some(host(5)));
        assert_eq!(next_address(cidr, Some(host(6)), &[host(2)]), Some(host(3)));
        assert_eq!(next_address(cidr, Some(host(6)), &[2, 3, 4, 5, 6].map(host)), None);
    }
}
