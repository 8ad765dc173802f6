//! `egressProxy`.

use std::collections::BTreeSet;

use ipnet::IpNet;

use super::urls::Url;
use super::{Context, network};
use crate::cursor::Cursor;
use crate::names::is_dns_name;
use crate::{Cloud, Diagnostics, Proxy};

/// Where an AWS machine gets its identity and credentials, which no proxy can do for it.
const AWS_METADATA: &str = "169.254.169.254";

pub(super) fn resolve(context: &Context, found: &mut Diagnostics) -> Option<Proxy> {
    let section = context.spec.find("egressProxy").filter(|section| !section.entries().is_empty())?;
    let mut excludes = own_addresses(context);
    let list = section.get("excludes");
    let separates = |c: char| c == ',' || c.is_ascii_whitespace();
    for item in list.text().unwrap_or_default().split(separates).filter(|item| !item.is_empty()) {
        if !holds_only(item, "-_.:/*[]") {
            let help = "list names, addresses and ranges, with commas between them";
            found.push(list.error("invalid-value", format!("holds {item:?}, which is not a name or a range"), help));
        }
        excludes.insert(item.to_owned());
    }
    Some(Proxy { url: url(&section.get("httpProxy"), found)?, excludes })
}

fn url(section: &Cursor, found: &mut Diagnostics) -> Option<String> {
    let (host, port) = (section.get("host"), section.get("port"));
    let parsed = host.text().and_then(|text| Url::parse(text, Some("http")));
    let usable = |url: &Url| url.path.is_empty() && url.user.is_none_or(|user| holds_only(user, "-_.~:%!*+,="));
    let url = parsed.filter(usable);
    if url.is_none() {
        // The value is not repeated, since it may hold a password.
        let (code, predicate) =
            if host.is_set() { ("invalid-value", "is not a proxy's address") } else { ("missing-field", "is missing") };
        found.push(host.error(code, predicate, "write a host such as proxy.example.com; percent-encode a password"));
    }
    let Ok(number) = u16::try_from(port.int().unwrap_or(0)) else {
        found.push(port.invalid("a port", "write a number from 1 to 65535"));
        return None;
    };
    let (url, number) = (url?, Some(number).filter(|number| *number > 0));
    if url.port.zip(number).is_some_and(|(in_host, own)| in_host != own) {
        found.push(port.error("conflict", "differs from the port in host", "keep one of the two"));
    }
    Some(Url { port: number.or(url.port), ..url }.to_string())
}

fn holds_only(text: &str, marks: &str) -> bool {
    text.chars().all(|c| c.is_ascii_alphanumeric() || marks.contains(c))
}

/// What must never go through a proxy. A name covers the names below it.
fn own_addresses(context: &Context) -> BTreeSet<String> {
    let spec = &context.spec;
    // The faults of these fields are reported where they are resolved for their own sake.
    let (machines, plan) = network::resolve(spec, &mut Diagnostics::default());
    let more = spec.get("additionalNetworkCIDRs").items();
    let ranges = [machines, plan.pod_cidr, plan.service_cidr, plan.non_masquerade_cidr]
        .map(IpNet::V4)
        .into_iter()
        .chain(more.iter().filter_map(|item| item.text()?.parse().ok()))
        // "Masquerade nothing" is written 0.0.0.0/0, which here would turn the proxy off.
        .filter(|range| range.prefix_len() > 0);
    let api = ["masterPublicName", "masterInternalName"].map(|name| spec.get(name).text());
    let names = ["127.0.0.1", "localhost", "etcd.internal", ".svc", spec.object.name(), &plan.dns_domain]
        .into_iter()
        .chain(api.into_iter().flatten().filter(|name| is_dns_name(&name.to_ascii_lowercase())))
        .chain((context.cloud == Cloud::Aws).then_some(AWS_METADATA));
    names.map(str::to_owned).chain(ranges.map(|range| range.to_string())).collect()
}
