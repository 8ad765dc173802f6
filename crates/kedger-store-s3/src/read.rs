//! Reads objects.

use aws_sdk_s3::operation::get_object::GetObjectOutput;
use kedger_store::{Etag, Versioned};

use crate::bucket::Bucket;
use crate::failure::{self, CHECK_THE_NETWORK, CHECK_THE_SERVER, Failure};
use crate::write::WRITER;

/// The SDK retries a call only until its reply begins, so one that breaks off later is asked for this often.
pub(crate) const BODY_ATTEMPTS: u32 = 3;

/// What is known of an object without its content.
pub(crate) struct Head {
    pub(crate) etag: Etag,
    pub(crate) writer: Option<String>,
}

impl Bucket {
    /// Begins to read an object.
    pub(crate) async fn open(&self, object: &str) -> Result<Option<GetObjectOutput>, Failure> {
        match self.client.get_object().bucket(self.name()).key(object).send().await {
            Ok(reply) => Ok(Some(reply)),
            Err(error) if failure::is_missing_key(&error) => Ok(None),
            Err(error) => Err(self.failed("GetObject", object, &error)),
        }
    }

    pub(crate) async fn get(&self, object: &str) -> Result<Option<Versioned<Vec<u8>>>, Failure> {
        let mut cause = String::new();
        for _ in 0..BODY_ATTEMPTS {
            let Some(reply) = self.open(object).await? else {
                return Ok(None);
            };
            let etag = self.etag("GetObject", object, reply.e_tag)?;
            match reply.body.collect().await {
                Ok(content) => return Ok(Some(Versioned { value: content.to_vec(), etag })),
                Err(error) => cause = failure::story(&error),
            }
        }
        Err(self.failure("GetObject", object, &cause, CHECK_THE_NETWORK))
    }

    pub(crate) async fn head(&self, object: &str) -> Result<Option<Head>, Failure> {
        let found = match self.client.head_object().bucket(self.name()).key(object).send().await {
            Ok(reply) => Some((reply.e_tag, reply.metadata)),
            Err(error) if failure::is_missing_key(&error) => None,
            // A reply to HEAD has no body, so only a GET can say why it was refused.
            Err(error) if matches!(failure::status(&error), Some(400 | 403)) => {
                self.open(object).await?.map(|reply| (reply.e_tag, reply.metadata))
            }
            Err(error) => return Err(self.failed("HeadObject", object, &error)),
        };
        let Some((etag, metadata)) = found else {
            return Ok(None);
        };
        let writer = metadata.and_then(|mut metadata| metadata.remove(WRITER));
        Ok(Some(Head { etag: self.etag("HeadObject", object, etag)?, writer }))
    }

    pub(crate) fn etag(&self, call: &'static str, object: &str, tag: Option<String>) -> Result<Etag, Failure> {
        tag.map(Etag::new).ok_or_else(|| self.failure(call, object, "the reply has no ETag", CHECK_THE_SERVER))
    }
}
