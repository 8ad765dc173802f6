//! The settings of the CoreDNS add-on.

use std::collections::BTreeMap;
use std::fmt;
use std::net::{IpAddr, SocketAddr};

use serde_json::Value;

/// `spec.kubeDNS`, with its defaults.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct CoreDns {
    /// After `assets.containerRegistry` and `containerProxy` have rewritten it.
    pub image: String,
    pub replicas: u32,
    /// This and the next two are Kubernetes quantities.
    pub cpu_request: String,
    pub memory_request: String,
    pub memory_limit: String,
    pub pod_annotations: BTreeMap<String, String>,
    /// As in a pod's `spec`.
    pub affinity: Option<Value>,
    /// As in a pod's `spec`. They replace kedger's own.
    pub tolerations: Option<Value>,
    /// The user's whole Corefile, which replaces the one that the fields below make.
    pub corefile: Option<String>,
    /// By DNS name, in lower case and without a final dot.
    pub stub_domains: BTreeMap<String, Vec<Nameserver>>,
    /// Empty for the machine's own resolvers.
    pub upstreams: Vec<Nameserver>,
    /// How many answers are cached, if not CoreDNS's default.
    pub cache_size: Option<u32>,
}

/// A server that CoreDNS forwards to. It is displayed in the Corefile's syntax.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Nameserver {
    /// The resolvers of the machine that CoreDNS runs on.
    Machine,
    Plain(SocketAddr),
    Tls(SocketAddr),
}

impl Nameserver {
    const RESOLV_CONF: &str = "/etc/resolv.conf";

    pub(crate) fn parse(text: &str) -> Option<Self> {
        let address = |text: &str, port: u16| {
            let address = text.parse().or_else(|_| text.parse().map(|ip: IpAddr| SocketAddr::new(ip, port)));
            address.ok().filter(|address: &SocketAddr| address.port() != 0)
        };
        match text.strip_prefix("tls://") {
            Some(rest) => address(rest, 853).map(Self::Tls),
            None if text == Self::RESOLV_CONF => Some(Self::Machine),
            None => address(text.strip_prefix("dns://").unwrap_or(text), 53).map(Self::Plain),
        }
    }
}

impl fmt::Display for Nameserver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Machine => f.write_str(Self::RESOLV_CONF),
            Self::Plain(address) => write!(f, "{address}"),
            Self::Tls(address) => write!(f, "tls://{address}"),
        }
    }
}
