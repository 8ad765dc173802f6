//! From a proof to the machine of this cluster that made it.

use std::collections::BTreeMap;
use std::time::Duration;

use jiff::{SignedDuration, Timestamp};
use kedger_assets::Digest;
use kedger_cloud::Instance;
use kedger_spec::aws::partition_of;
use tokio::sync::Mutex;

use super::pace::Pace;
use super::proof::{Proof, Prover};
use super::{AwsHost, Listed};
use crate::failure::{Failure, Outlook, Result};
use crate::session::Session;
use crate::tags::{self, filter};

/// STS would take one for 15 minutes. Most of this is room for clocks that differ.
const PROOF_LIFE: SignedDuration = SignedDuration::from_mins(5);
/// Joins that wait for IAM keep others from their turn.
const IAM_TIME: Duration = Duration::from_secs(5);

/// STS takes 600 calls a second from an account, and there may be five servers.
static STS_CALLS: Pace = Pace::new(Duration::from_millis(10), 100);
/// EC2 takes 20 a second. These only tell a stranger from a machine that is not listed yet.
static LOOK_UPS: Pace = Pace::new(Duration::from_millis(500), 2);

#[derive(Default)]
pub struct Verifier {
    /// The signatures that were accepted, while they could be again.
    used: Mutex<BTreeMap<String, Timestamp>>,
    /// By instance profile: the name of its role, when it was last read.
    roles: Mutex<BTreeMap<String, String>>,
}

fn refusal(reason: String) -> Failure {
    Failure::new(Outlook::Final, reason)
}

/// This machine's own failure to ask is no verdict on the proof.
fn undecided(failure: Failure) -> Failure {
    Failure { outlook: Outlook::Busy, ..failure }
}

/// The role and the instance in the ARN of a caller, if that is an instance of this account.
fn caller<'a>(arn: &'a str, partition: &str, account: &str) -> std::result::Result<(&'a str, &'a str), String> {
    match arn.splitn(6, ':').collect::<Vec<_>>()[..] {
        [_, own, ..] if own != partition => Err(format!("{arn} is of another partition")),
        [_, _, _, _, own, _] if own != account => Err(format!("{arn} is of another account")),
        ["arn", _, "sts", "", _, resource] => match resource.split('/').collect::<Vec<_>>()[..] {
            ["assumed-role", role, id] if is_instance_id(id) => Ok((role, id)),
            _ => Err(format!("{arn} is no instance")),
        },
        _ => Err(format!("{arn} is no instance")),
    }
}

fn is_instance_id(text: &str) -> bool {
    text.strip_prefix("i-").is_some_and(|rest| !rest.is_empty() && rest.bytes().all(|byte| byte.is_ascii_hexdigit()))
}

impl Verifier {
    pub async fn verify(&self, host: &AwsHost, text: &str, request: Digest) -> Result<Instance> {
        let proof = Proof::parse(text).ok_or_else(|| refusal("it is malformed".to_owned()))?;
        let now = Timestamp::now();
        if now.duration_since(proof.signed_at).abs() > PROOF_LIFE {
            return Err(refusal("it is over 5 minutes from the control plane's time; check both clocks".to_owned()));
        }
        let own = host.own().await.map_err(undecided)?;
        if !STS_CALLS.turn().await {
            return Err(Failure::new(Outlook::Busy, "too many machines are joining at once"));
        }
        let arn = Prover::of(&own.session).signer(&own.session, &proof, request).await?;
        let (role, id) = caller(&arn, partition_of(&own.aws.region), &own.document.account_id).map_err(refusal)?;
        let machine = find(host, &own.session, id).await?;
        // Whoever may assume a role chooses the session's name. Only EC2 may assume the machine's own.
        let is_own = tokio::time::timeout(IAM_TIME, self.is_role_of(&own.session, &machine, role)).await;
        if !is_own.map_err(|_| Failure::new(Outlook::Busy, "IAM has not answered in time"))?.map_err(undecided)? {
            return Err(refusal(format!("it is signed by the role {role}, which is not that of {id}")));
        }
        let mut used = self.used.lock().await;
        used.retain(|_, signed_at| now.duration_since(*signed_at) <= PROOF_LIFE * 2);
        match used.insert(proof.signature, proof.signed_at) {
            Some(_) => Err(refusal("it has been used before".to_owned())),
            None => Ok(machine.instance),
        }
    }

    async fn is_role_of(&self, session: &Session, machine: &Listed, role: &str) -> Result<bool> {
        let Some(profile) = machine.profile.as_deref().and_then(|arn| arn.rsplit('/').next()) else { return Ok(false) };
        // kedger's own profile has its role's name, so most joins do not depend on IAM's one global endpoint.
        if profile == session.names().role(machine.instance.role) {
            return Ok(profile == role);
        }
        let mut roles = self.roles.lock().await;
        if roles.get(profile).is_none_or(|known| known != role) {
            let reply = session.iam.get_instance_profile().instance_profile_name(profile).send().await?;
            let name = reply.instance_profile().and_then(|it| it.roles().first()).map(|it| it.role_name());
            roles.insert(profile.to_owned(), name.unwrap_or_default().to_owned());
        }
        Ok(roles.get(profile).is_some_and(|known| known == role))
    }
}

async fn find(host: &AwsHost, session: &Session, id: &str) -> Result<Listed> {
    let among = |listing: &[Listed]| listing.iter().find(|it| it.instance.id == id).cloned();
    // Machines that start together are known by one listing.
    if let Some(found) = host.machines.find(|it| among(it)).await {
        return Ok(found);
    }
    if let Some(found) = among(&host.listed().await.map_err(undecided)?) {
        return Ok(found);
    }
    let unlisted =
        || Failure::new(Outlook::Busy, format!("EC2 does not list {id} as a running machine of this cluster"));
    if !LOOK_UPS.turn().await {
        return Err(unlisted());
    }
    let found = all!(session.ec2.describe_instances().filters(filter("instance-id", [id]))).await;
    let found = found.map_err(|error| undecided(error.into()))?;
    let tags = found.iter().flat_map(|it| it.instances()).next().map(|it| tags::from_ec2(it.tags()));
    // Listings lag, and a new instance's tags may lag further.
    Err(match tags.filter(|it| !it.is_empty()) {
        Some(tags) if tags.get(tags::CLUSTER_ID) != Some(&session.cluster.id) => {
            refusal(format!("{id} is no machine of this cluster"))
        }
        _ => unlisted(),
    })
}

#[cfg(test)]
mod tests {
    use super::caller;

    #[test]
    fn only_an_instance_of_this_account_and_partition_is_a_caller() {
        let judge = |arn| caller(arn, "aws-us-gov", "111");
        assert_eq!(judge("arn:aws-us-gov:sts::111:assumed-role/nodes.a/i-0ab"), Ok(("nodes.a", "i-0ab")));
        for (arn, reason) in [
            ("arn:aws:sts::111:assumed-role/nodes.a/i-0ab", "another partition"),
            ("arn:aws-us-gov:sts::222:assumed-role/nodes.a/i-0ab", "another account"),
            ("arn:aws-us-gov:iam::111:user/assumed-role/nodes.a/i-0ab", "no instance"),
            ("arn:aws-us-gov:sts::111:federated-user/i-0ab", "no instance"),
            ("arn:aws-us-gov:sts::111:assumed-role/nodes.a/i-*", "no instance"),
            ("", "no instance"),
        ] {
            assert!(judge(arn).unwrap_err().ends_with(reason), "{arn}");
        }
    }
}
