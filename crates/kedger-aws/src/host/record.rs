//! Keeps the API's record at the control plane's addresses, in a cluster with DNS and no load balancer.
//!
//! Each machine speaks for its own address, and takes out any that no machine has.

use std::time::Duration;

use kedger_spec::Role;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::{AwsHost, Listed};
use crate::failure::{Result, Tolerate};
use crate::kinds::DnsRecord;

/// Route53 takes five calls a second from a whole account.
const PERIOD: Duration = Duration::from_secs(20);

/// What this machine last found the record to say of it, and when.
#[derive(Default)]
pub struct Keeper(Mutex<Option<(bool, Instant)>>);

impl Keeper {
    pub async fn keep(&self, host: &AwsHost, is_serving: bool) -> Result<()> {
        let mut settled = self.0.lock().await;
        if settled.is_some_and(|(was_serving, at)| was_serving == is_serving && at.elapsed() < PERIOD) {
            return Ok(());
        }
        if correct(host, is_serving).await? {
            *settled = Some((is_serving, Instant::now()));
        }
        Ok(())
    }
}

/// Returns false if another machine has changed the record meanwhile.
async fn correct(host: &AwsHost, is_serving: bool) -> Result<bool> {
    let look = host.look_with_ledger().await?;
    let Some(record) = DnsRecord::of_machines(&look.ledger) else { return Ok(true) };
    let Some(held) = record.addresses(look.session).await? else { return Ok(true) };
    let address = |it: &Listed| {
        let public = it.public_address.clone().filter(|_| !look.ledger.home.is_api_name_private);
        public.unwrap_or_else(|| it.instance.address.to_string())
    };
    // After the record, so that whoever is in it is listed.
    let (id, machines) = (&host.own().await?.document.instance_id, host.listed().await?);
    let servers = || machines.iter().filter(|it| it.instance.role == Role::ControlPlane);
    let Some(own) = servers().find(|it| it.instance.id == *id).map(address) else { return Ok(false) };
    match wanted(&held, &Vec::from_iter(servers().map(address)), own, is_serving) {
        Some(wanted) => Ok(record.swap(look.session, &held, &wanted).await.unless(&["InvalidChangeBatch"])?.is_some()),
        None => Ok(true),
    }
}

/// What the record should hold instead. It is never emptied, since resolvers would cache the name's absence.
fn wanted(held: &[String], live: &[String], own: String, is_serving: bool) -> Option<Vec<String>> {
    let mut wanted = Vec::from_iter(held.iter().filter(|it| live.contains(it) && (**it != own || is_serving)).cloned());
    if is_serving && !wanted.contains(&own) {
        wanted.push(own);
    }
    (!wanted.is_empty() && wanted != held).then_some(wanted)
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_machine_changes_only_its_own_address_and_those_of_no_machine() {
        let list = |text: &str| Vec::from_iter(text.split(' ').map(String::from));
        let wanted = |held, is_serving| super::wanted(&list(held), &list("own peer idle"), "own".into(), is_serving);
        assert_eq!(wanted("placeholder", true), Some(list("own")));
        assert_eq!(wanted("dead peer", true), Some(list("peer own")));
        assert_eq!(wanted("own peer", true), None);
        assert_eq!(wanted("own peer", false), Some(list("peer")));
        assert_eq!(wanted("own", false), None);
    }
}
