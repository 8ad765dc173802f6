//! The addresses of mirrors, proxies and files. They are passed on as written, so nothing is escaped or normalized.

use std::fmt;
use std::net::Ipv6Addr;

use crate::names::is_dns_name;

/// An HTTP or HTTPS address.
pub(super) struct Url<'a> {
    pub scheme: &'a str,
    /// With its password.
    pub user: Option<&'a str>,
    pub host: &'a str,
    pub port: Option<u16>,
    /// Empty or from `/`, with any query.
    pub path: &'a str,
}

impl<'a> Url<'a> {
    /// With a `default_scheme`, the text may leave its own out.
    pub fn parse(text: &'a str, default_scheme: Option<&'a str>) -> Option<Self> {
        let (scheme, rest) = text.split_once("://").or(default_scheme.map(|scheme| (scheme, text)))?;
        let (authority, path) = rest.split_at(rest.find('/').unwrap_or(rest.len()));
        let (user, place) = authority.rsplit_once('@').map_or((None, authority), |(user, place)| (Some(user), place));
        let (host, port) = host_and_port(place)?;
        let valid = matches!(scheme, "http" | "https") && text.chars().all(|c| c.is_ascii_graphic());
        valid.then_some(Self { scheme, user, host, port, path: if path == "/" { "" } else { path } })
    }

    /// Whether the text is a host, with or without a port.
    pub fn is_authority(text: &str) -> bool {
        host_and_port(text).is_some()
    }
}

fn host_and_port(text: &str) -> Option<(&str, Option<u16>)> {
    let (host, port) = match text.rsplit_once(':').filter(|_| !text.ends_with(']')) {
        Some((host, port)) => (host, Some(port.parse().ok().filter(|port| *port > 0)?)),
        None => (text, None),
    };
    let valid = match host.strip_prefix('[').and_then(|rest| rest.strip_suffix(']')) {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => is_dns_name(&host.strip_suffix('.').unwrap_or(host).to_ascii_lowercase().replace('_', "-")),
    };
    valid.then_some((host, port))
}

impl fmt::Display for Url<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let user = self.user.map(|user| format!("{user}@")).unwrap_or_default();
        let port = self.port.map(|port| format!(":{port}")).unwrap_or_default();
        write!(f, "{}://{user}{}{port}{}", self.scheme, self.host, self.path)
    }
}
