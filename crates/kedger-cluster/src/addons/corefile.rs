//! CoreDNS's configuration. Only addresses, numbers and checked DNS names go into it.

use kedger_spec::{CoreDns, Nameserver};

pub(super) const PORT: u16 = 53;

/// The Corefile of a cluster whose Services are under `domain`.
pub(super) fn corefile(dns: &CoreDns, domain: &str) -> String {
    if let Some(own) = &dns.corefile {
        return own.clone();
    }
    let cache = match dns.cache_size {
        Some(size) => format!("cache 30 {{\n        success {size}\n        denial {size}\n    }}"),
        None => "cache 30".to_owned(),
    };
    let upstreams = words(if dns.upstreams.is_empty() { &[Nameserver::Machine] } else { &dns.upstreams });
    let mut text = format!(
        ".:{PORT} {{
    kubernetes {domain} in-addr.arpa ip6.arpa {{
        pods insecure
        fallthrough in-addr.arpa ip6.arpa
        ttl 30
    }}
    forward . {upstreams}
    {cache}
    loadbalance
    loop
    reload
    errors
    prometheus :9153
    ready
    health {{
        lameduck 5s
    }}
}}
"
    );
    for (stub, servers) in &dns.stub_domains {
        let servers = words(servers);
        text +=
            &format!("{stub}:{PORT} {{\n    forward . {servers}\n    {cache}\n    errors\n    prometheus :9153\n}}\n");
    }
    text
}

fn words(servers: &[Nameserver]) -> String {
    servers.iter().map(Nameserver::to_string).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_setting_has_its_place() {
        let address = |text: &str| text.parse().unwrap();
        let mut dns = CoreDns {
            upstreams: vec![Nameserver::Plain(address("[fd00::2]:53")), Nameserver::Tls(address("10.0.0.3:853"))],
            stub_domains: [("corp.example".to_owned(), vec![Nameserver::Plain(address("10.0.0.2:5353"))])].into(),
            cache_size: Some(2048),
            ..CoreDns::default()
        };
        let text = corefile(&dns, "cluster.local");
        let (root, stub) = text.split_once("}\ncorp.example:53 {\n").unwrap();
        assert!(root.contains("forward . [fd00::2]:53 tls://10.0.0.3:853\n    cache 30 {\n        success 2048\n"));
        assert!(stub.starts_with("    forward . 10.0.0.2:5353\n"));
        assert!(corefile(&CoreDns::default(), "cluster.local").contains("forward . /etc/resolv.conf\n    cache 30\n"));

        dns.corefile = Some("mine".into());
        assert_eq!(corefile(&dns, "cluster.local"), "mine");
    }
}
