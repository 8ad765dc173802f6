//! Proofs of identity: `INSTANCE.SECONDS.MAC`, under a secret that only the daemon reads.

use jiff::Timestamp;
use kedger_assets::Digest;
use kedger_cloud::CloudError;
use ring::hmac;

use crate::error::{Context, Result};
use crate::files;
use crate::layout::Layout;

/// Long enough for a join that is retried, short enough that a copied proof is soon worthless.
const VALID_SECONDS: u64 = 300;

pub(super) struct Secret(hmac::Key);

impl Secret {
    pub(super) fn new(bytes: &[u8]) -> Self {
        Self(hmac::Key::new(hmac::HMAC_SHA256, bytes))
    }

    pub(super) fn load_or_create(layout: &Layout) -> Result<Self> {
        if let Some(text) = files::read::<String>(&layout.secret())? {
            return Ok(Self::new(&hex::decode(text).at("read", &layout.secret())?));
        }
        let bytes: [u8; 32] = rand::random();
        files::write(&layout.secret(), &hex::encode(bytes))?;
        Ok(Self::new(&bytes))
    }

    pub(super) fn prove(&self, instance: &str, request: Digest, now: Timestamp) -> String {
        let claim = format!("{instance}.{}", now.as_second());
        format!("{claim}.{}", hex::encode(hmac::sign(&self.0, &signed(&claim, request))))
    }

    /// Names the instance that made a proof.
    pub(super) fn verify<'a>(&self, proof: &'a str, request: Digest, now: Timestamp) -> Result<&'a str> {
        let authentic = || {
            let (claim, mac) = proof.rsplit_once('.')?;
            hmac::verify(&self.0, &signed(claim, request), &hex::decode(mac).ok()?).ok()?;
            let (instance, made) = claim.split_once('.')?;
            Some((instance, made.parse::<i64>().ok()?))
        };
        match authentic() {
            Some((instance, made)) if now.as_second().abs_diff(made) <= VALID_SECONDS => Ok(instance),
            Some((instance, _)) => Err(CloudError::permanent(format!("the proof of {instance} has expired"))),
            None => Err(CloudError::permanent(
                "the proof is not valid: no machine of this cluster made it for this request",
            )),
        }
    }
}

fn signed(claim: &str, request: Digest) -> Vec<u8> {
    format!("{claim}.{request}").into_bytes()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_proof_is_bound_to_cluster_instance_request_and_time() {
        let at = |second| Timestamp::from_second(second).unwrap();
        let (secret, request) = (Secret::new(b"one"), Digest::of(b"request"));
        let proof = secret.prove("i-1", request, at(1000));
        assert_eq!(secret.verify(&proof, request, at(1300)), Ok("i-1"));
        let (other_instance, other_time) = (proof.replace("i-1", "i-2"), proof.replace(".1000.", ".1001."));
        for refusal in [
            secret.verify(&proof, request, at(1301)),
            secret.verify(&proof, request, at(699)),
            secret.verify(&proof, Digest::of(b"other"), at(1000)),
            secret.verify(&other_instance, request, at(1000)),
            secret.verify(&other_time, request, at(1000)),
            secret.verify("i-1.1000.", request, at(1000)),
            secret.verify("", request, at(1000)),
            Secret::new(b"two").verify(&proof, request, at(1000)),
        ] {
            assert!(!refusal.unwrap_err().transient);
        }
    }
}
