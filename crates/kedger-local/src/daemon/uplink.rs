//! The way out for machines, in user space, so that the host's routes and firewall stay as they are.
//!
//! The listeners are in the cluster's namespace, where one rule sends all outbound TCP to them. The
//! tasks run in the caller's, and connect onward from there like any program of the host.

use std::io;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr};
use std::sync::Arc;
use std::time::Duration;

use ipnet::Ipv4Net;
use nix::sys::socket::{getsockopt, setsockopt, sockopt};
use tokio::net::{TcpListener, TcpStream, UdpSocket};
use tokio::runtime::Handle;
use tokio::sync::Semaphore;
use tokio::time::timeout;

use super::calls::ACCEPT_PAUSE;
use super::network::{BRIDGE, Network};
use crate::error::{Context, Result};
use crate::program;

const RELAY_PORT: u16 = 1080;
const DNS_PORT: u16 = 53;
const CONNECT_TIME: Duration = Duration::from_secs(20);
/// For each resolver, so that a second one is tried before the client gives up at 5 s.
const DNS_TIME: Duration = Duration::from_secs(2);
/// The largest answer that resolvers send over UDP.
const DNS_BYTES: usize = 4096;
/// For each listener, so that machines cannot use up the daemon's descriptors.
const CONCURRENT: usize = 512;
/// Clouds' metadata services outside the link-local range: Alibaba's, Azure's and Oracle's.
const METADATA: [Ipv4Addr; 3] =
    [Ipv4Addr::new(100, 100, 100, 200), Ipv4Addr::new(168, 63, 129, 16), Ipv4Addr::new(192, 0, 0, 192)];

pub(super) fn start(network: &Network, outside: &Handle) -> Result<()> {
    let (gateway, cidr) = (network.gateway(), network.cidr);
    let (relay, dns_streams, dns) = network.within(|| {
        program::run_script(program::command("nft").args(["-f", "-"]), &rules(cidr))?;
        let _entered = outside.enter();
        listen(gateway).cannot("listen for the machines' outbound traffic")
    })?;
    outside.spawn(relay_streams(relay, move |client| {
        let original = getsockopt(client, sockopt::OriginalDst).ok();
        let target = original.map(|it| (Ipv4Addr::from(u32::from_be(it.sin_addr.s_addr)), u16::from_be(it.sin_port)));
        target.filter(|(address, _)| may_reach(*address, cidr)).map(SocketAddr::from).into_iter().collect()
    }));
    outside.spawn(relay_streams(dns_streams, |_| host_resolvers()));
    outside.spawn(relay_queries(Arc::new(dns)));
    Ok(())
}

fn listen(gateway: Ipv4Addr) -> io::Result<(TcpListener, TcpListener, UdpSocket)> {
    let stream = |port| {
        let listener = std::net::TcpListener::bind((gateway, port))?;
        listener.set_nonblocking(true)?;
        TcpListener::from_std(listener)
    };
    let datagrams = std::net::UdpSocket::bind((gateway, DNS_PORT))?;
    datagrams.set_nonblocking(true)?;
    Ok((stream(RELAY_PORT)?, stream(DNS_PORT)?, UdpSocket::from_std(datagrams)?))
}

fn rules(cidr: Ipv4Net) -> String {
    format!(
        "add table ip kedger\n\
         flush table ip kedger\n\
         add chain ip kedger uplink {{ type nat hook prerouting priority -100; }}\n\
         add rule ip kedger uplink iifname {BRIDGE} ip daddr != {{ {cidr}, 169.254.0.0/16 }} meta l4proto tcp redirect to :{RELAY_PORT}\n"
    )
}

/// A machine must reach neither the host's own loopback services nor its cloud credentials.
fn may_reach(address: Ipv4Addr, cluster: Ipv4Net) -> bool {
    let is_special = matches!(address.octets(), [0 | 127 | 224.., ..]) || address.is_link_local();
    !is_special && !METADATA.contains(&address) && !cluster.contains(&address)
}

/// Read for each query, since a laptop's resolver changes with its network.
fn host_resolvers() -> Vec<SocketAddr> {
    resolvers(&std::fs::read_to_string("/etc/resolv.conf").unwrap_or_default())
}

fn resolvers(resolv_conf: &str) -> Vec<SocketAddr> {
    let address = |line: &str| line.strip_prefix("nameserver")?.split_whitespace().next()?.parse::<IpAddr>().ok();
    resolv_conf.lines().filter_map(address).map(|address| (address, DNS_PORT).into()).collect()
}

async fn relay_streams(listener: TcpListener, targets_of: impl Fn(&TcpStream) -> Vec<SocketAddr>) {
    let slots = Arc::new(Semaphore::new(CONCURRENT));
    while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
        let Ok((client, _)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let targets = targets_of(&client);
        tokio::spawn(async move {
            let _slot = slot;
            relay_stream(client, &targets).await
        });
    }
}

async fn relay_stream(mut client: TcpStream, targets: &[SocketAddr]) -> io::Result<()> {
    let mut server = timeout(CONNECT_TIME, TcpStream::connect(targets)).await??;
    for stream in [&client, &server] {
        stream.set_nodelay(true)?;
        // A machine that dies says no goodbye, and its connections would hold their slots for good.
        setsockopt(stream, sockopt::KeepAlive, &true)?;
        setsockopt(stream, sockopt::TcpKeepIdle, &60)?;
    }
    tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
}

async fn relay_queries(socket: Arc<UdpSocket>) {
    let slots = Arc::new(Semaphore::new(CONCURRENT));
    while let Ok(slot) = Arc::clone(&slots).acquire_owned().await {
        let mut query = Vec::with_capacity(DNS_BYTES);
        let Ok((_, client)) = socket.recv_buf_from(&mut query).await else {
            tokio::time::sleep(ACCEPT_PAUSE).await;
            continue;
        };
        let socket = Arc::clone(&socket);
        tokio::spawn(async move {
            let _slot = slot;
            for resolver in host_resolvers() {
                if let Ok(Ok(answer)) = timeout(DNS_TIME, ask(resolver, &query)).await {
                    // As with any lost datagram, the client asks again.
                    let _ = socket.send_to(&answer, client).await;
                    break;
                }
            }
        });
    }
}

async fn ask(resolver: SocketAddr, query: &[u8]) -> io::Result<Vec<u8>> {
    let any: IpAddr = if resolver.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind((any, 0)).await?;
    socket.connect(resolver).await?;
    socket.send(query).await?;
    let mut answer = Vec::with_capacity(DNS_BYTES);
    socket.recv_buf(&mut answer).await?;
    Ok(answer)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_hosts_private_addresses_are_out_of_reach() {
        let reaches = |address: &str| may_reach(address.parse().unwrap(), "172.20.0.0/16".parse().unwrap());
        for address in
            ["127.0.0.53", "0.0.0.0", "169.254.7.7", "100.100.100.200", "172.20.0.1", "224.0.0.1", "255.255.255.255"]
        {
            assert!(!reaches(address), "{address}");
        }
        assert!(reaches("198.51.100.7") && reaches("10.1.2.3"));
    }

    #[test]
    fn reads_the_hosts_resolvers_in_order() {
        let found =
            resolvers("# nameserver 10.0.0.9\nsearch a\nnameserver\t127.0.0.53 # stub\nnameserver x\nnameserver ::1\n");
        assert_eq!(found, ["127.0.0.53:53", "[::1]:53"].map(|it| it.parse::<SocketAddr>().unwrap()));
    }
}
