//! What is settled before the first write: how objects are encrypted, and that the server honours conditions.

use aws_sdk_s3::error::ProvideErrorMetadata;
use aws_sdk_s3::types::ServerSideEncryption;

use crate::bucket::Bucket;
use crate::failure::{self, Failure};
use crate::write::{is_refusal, random_id};

/// An ETag that the trial's empty object does not have.
const WRONG_ETAG: &str = "\"00000000000000000000000000000000\"";

/// The encryption that a write asks for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Encryption {
    /// Asking for any would override the bucket's default, and with it a KMS key.
    LeftToBucket,
    Aes256,
}

impl Encryption {
    pub(crate) fn header(self) -> Option<ServerSideEncryption> {
        (self == Self::Aes256).then_some(ServerSideEncryption::Aes256)
    }
}

impl Bucket {
    /// Settles the terms once. `object` is about to be written, so its folder is one where writing is allowed.
    pub(crate) async fn prepare_to_write(&self, object: &str) -> Result<Encryption, Failure> {
        let settle = || async {
            let wanted = self.wanted_encryption().await?;
            if self.endpoint.is_none() {
                return Ok(wanted);
            }
            // No key starts with a dot, so what a killed trial leaves is never listed, and goes with its folder.
            let folder = object.trim_end_matches(|character| character != '/');
            let scratch = format!("{folder}.kedger-trial-{}", random_id());
            let outcome = self.try_server(&scratch, wanted).await;
            if let Err(failure) = self.delete(&scratch, None).await {
                tracing::warn!(?failure, "cannot remove the trial object");
            }
            outcome
        };
        self.encryption.get_or_try_init(settle).await.copied()
    }

    async fn wanted_encryption(&self) -> Result<Encryption, Failure> {
        let has_default = match self.client.get_bucket_encryption().bucket(self.name()).send().await {
            Ok(reply) => reply.server_side_encryption_configuration.is_some_and(|configuration| {
                configuration.rules.iter().any(|rule| rule.apply_server_side_encryption_by_default.is_some())
            }),
            Err(error) => match failure::status(&error) {
                // Every bucket on AWS has a default, even if we may not see which.
                Some(403) => true,
                Some(200 | 400 | 404 | 405 | 501) if error.code() != Some("NoSuchBucket") => false,
                _ => return Err(self.failed("GetBucketEncryption", "", &error)),
            },
        };
        Ok(if has_default { Encryption::LeftToBucket } else { Encryption::Aes256 })
    }

    /// A server that ignores conditions would lose updates in silence. Returns the encryption that it accepts.
    async fn try_server(&self, scratch: &str, mut encryption: Encryption) -> Result<Encryption, Failure> {
        let mut created = self.put_request(scratch, encryption).send().await;
        if encryption == Encryption::Aes256 && matches!(created.as_ref().map_err(failure::status), Err(Some(400 | 501)))
        {
            tracing::warn!("the S3 server does not encrypt objects");
            encryption = Encryption::LeftToBucket;
            created = self.put_request(scratch, encryption).send().await;
        }
        created.map_err(|error| self.failed("PutObject", scratch, &error))?;
        for (condition, request) in [
            ("If-None-Match", self.put_request(scratch, encryption).if_none_match("*")),
            ("If-Match", self.put_request(scratch, encryption).if_match(WRONG_ETAG)),
        ] {
            match request.send().await {
                Err(error) if is_refusal(&error) => {}
                Err(error) => return Err(self.failed("PutObject", scratch, &error)),
                Ok(_) => {
                    let cause = format!("the server ignores {condition}, so concurrent changes would be lost");
                    return Err(self.failure("PutObject", scratch, &cause, "use a server that has conditional writes"));
                }
            }
        }
        Ok(encryption)
    }
}
