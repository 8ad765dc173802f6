//! Turns the SDK's errors into a cause and a remedy.

use std::error::Error;

use aws_sdk_s3::error::{ProvideErrorMetadata, SdkError};
use kedger_store::StoreError;

use crate::Address;

const NAME_THE_REGION: &str = "no region is set, so only the `aws` partition was tried: for another, \
                               add ?region=REGION to the store's URL, or set AWS_REGION or the profile's region";
pub(crate) const CHECK_THE_NETWORK: &str = "check the network, the endpoint and the proxy variables, and try again";
pub(crate) const CHECK_THE_SERVER: &str = "check that the endpoint is an S3 server";
pub(crate) const MAKE_THE_BUCKET: &str = "check --state, or create the bucket; kedger never does";

/// A failed call. Unlike a [`StoreError`], it can be handed to everyone who waited for it.
#[derive(Clone, Debug)]
pub(crate) struct Failure {
    call: &'static str,
    place: String,
    cause: String,
    remedy: String,
}

impl Failure {
    /// `object` is the name in the bucket, and empty for a call on the bucket itself.
    pub(crate) fn new(call: &'static str, address: &Address, object: &str, cause: &str, remedy: &str) -> Self {
        let place = format!("s3://{}{}{object}", address.bucket, if object.is_empty() { "" } else { "/" });
        Self { call, place, cause: cause.to_owned(), remedy: remedy.to_owned() }
    }

    pub(crate) fn mention_region_if(mut self, region_is_guessed: bool) -> Self {
        if region_is_guessed {
            self.remedy = format!("{}; {NAME_THE_REGION}", self.remedy);
        }
        self
    }
}

impl From<Failure> for StoreError {
    fn from(Failure { call, place, cause, remedy }: Failure) -> Self {
        Self::Remote { call, place, cause, remedy }
    }
}

/// The HTTP status, if the server answered.
pub(crate) fn status<E>(error: &SdkError<E>) -> Option<u16> {
    error.raw_response().map(|response| response.status().as_u16())
}

/// Whether the server said that the key, and not the bucket, is missing. A reply to HEAD has no code.
pub(crate) fn is_missing_key<E: ProvideErrorMetadata>(error: &SdkError<E>) -> bool {
    status(error) == Some(404) && matches!(error.code(), None | Some("NoSuchKey" | "NotFound"))
}

/// An error and its causes, on one line.
pub(crate) fn story(error: &(dyn Error + 'static)) -> String {
    let chain = std::iter::successors(Some(error), |&error| error.source());
    let mut parts: Vec<String> =
        chain.map(|error| Vec::from_iter(error.to_string().split_whitespace()).join(" ")).collect();
    parts.retain(|part| !["dispatch failure", "other", "io error", "client error (Connect)"].contains(&part.as_str()));
    parts.dedup();
    parts.join(": ")
}

/// The cause and the remedy.
pub(crate) fn explain<E: ProvideErrorMetadata + Error + 'static>(call: &str, error: &SdkError<E>) -> (String, String) {
    let Some(status) = status(error).filter(|status| *status >= 300) else {
        let (cause, remedy) = unanswered(story(error));
        return (cause, remedy.to_owned());
    };
    let said = [error.code(), error.message().map(|message| message.trim_end_matches('.'))];
    let cause = said.into_iter().flatten().fold(format!("HTTP {status}"), |cause, part| format!("{cause}: {part}"));
    let remedy = match (status, error.code().unwrap_or_default()) {
        (_, "NoSuchBucket") => MAKE_THE_BUCKET,
        (_, "ExpiredToken" | "TokenRefreshRequired") => "the credentials have expired: renew them",
        (_, "InvalidAccessKeyId" | "InvalidToken" | "SignatureDoesNotMatch") => {
            "check the credentials, and that they belong to the region's partition"
        }
        (_, "RequestTimeTooSkewed") => "set this host's clock",
        (301 | 307, _) | (_, "AuthorizationHeaderMalformed" | "IllegalLocationConstraintException") => {
            "add the bucket's own region to the store's URL, as ?region=REGION"
        }
        (_, code) if code.starts_with("KMS.") => "check the bucket's KMS key, and that you may use it",
        (403, _) => permissions(call),
        (501, _) => "use a server that has this call, with conditional writes",
        (429 | 500.., _) => "the server is busy or failing: try again",
        _ => CHECK_THE_SERVER,
    };
    (cause, remedy.to_owned())
}

fn permissions(call: &str) -> &'static str {
    match call {
        "GetObject" | "HeadObject" => {
            "allow s3:GetObject, kms:Decrypt if the bucket has a KMS key, and s3:ListBucket, \
             without which S3 answers 403 for a key that is merely missing"
        }
        "PutObject" => {
            "allow s3:PutObject and s3:GetObject, and kms:GenerateDataKey if the bucket has a KMS key; \
             the bucket's policy must accept its default encryption"
        }
        "DeleteObject" => "allow s3:DeleteObject and s3:GetObject",
        _ => "allow s3:ListBucket on the bucket",
    }
}

/// The SDK keeps the types of these causes private, so only their text tells them apart.
fn unanswered(story: String) -> (String, &'static str) {
    let words = story.to_lowercase();
    if words.contains("no credentials found in chain") || words.contains("no providers in chain") {
        let remedy = "set AWS_PROFILE to a profile that exists, or set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY";
        ("no AWS credentials were found".to_owned(), remedy)
    } else if ["sso token", "sso/cache", "session token not found"].iter().any(|sign| words.contains(sign)) {
        // The layers above the last say only that there are no credentials.
        let last = story.rsplit_once("access token: ").map_or(story.as_str(), |(_, last)| last);
        (last.to_owned(), "the SSO login is missing or has expired: run `aws sso login`")
    } else if words.contains("credential") {
        (story, "check the profile with `aws sts get-caller-identity`")
    } else {
        (story, CHECK_THE_NETWORK)
    }
}
