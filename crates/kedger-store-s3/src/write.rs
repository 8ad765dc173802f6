//! Conditional writes and deletes.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use aws_sdk_s3::config::interceptors::FinalizerInterceptorContextRef;
use aws_sdk_s3::config::{ConfigBag, Intercept, RuntimeComponents};
use aws_sdk_s3::error::{BoxError, ProvideErrorMetadata, SdkError};
use aws_sdk_s3::operation::put_object::builders::PutObjectFluentBuilder;
use kedger_store::{Etag, Expect};

use crate::bucket::Bucket;
use crate::failure::{self, Failure};
use crate::terms::Encryption;

/// The metadata that holds a random id of the write that made an object. Equal content has an equal ETag.
pub(crate) const WRITER: &str = "kedger-writer";
/// A 409 means that another call on the key was under way, and says nothing of the condition.
const RACE_ATTEMPTS: u64 = 5;
const RACE_BACKOFF_MILLIS: u64 = 50;

/// What came of a conditional call.
pub(crate) enum Verdict<T> {
    Done(T),
    Conflict,
}

pub(crate) fn random_id() -> String {
    format!("{:032x}", rand::random::<u128>())
}

/// Whether the server found the condition false. `If-Match` on a missing key gives 404.
pub(crate) fn is_refusal<E: ProvideErrorMetadata>(error: &SdkError<E>) -> bool {
    failure::status(error) == Some(412) || (failure::is_missing_key(error) && error.code().is_some())
}

async fn despite_races<T, E, Call>(call: impl Fn() -> Call) -> Result<T, SdkError<E>>
where
    Call: Future<Output = Result<T, SdkError<E>>>,
{
    for attempt in 1..RACE_ATTEMPTS {
        match call().await {
            Err(error) if failure::status(&error) == Some(409) => {}
            outcome => return outcome,
        }
        tokio::time::sleep(Duration::from_millis(rand::random_range(0..=attempt * RACE_BACKOFF_MILLIS))).await;
    }
    call().await
}

/// Notes whether any attempt of a call may have taken effect without the server saying so.
#[derive(Clone, Debug, Default)]
struct Doubt(Arc<AtomicBool>);

impl Intercept for Doubt {
    fn name(&self) -> &'static str {
        "Doubt"
    }

    fn read_after_attempt(
        &self,
        context: &FinalizerInterceptorContextRef<'_>,
        _: &RuntimeComponents,
        _: &mut ConfigBag,
    ) -> Result<(), BoxError> {
        let was_turned_down = context.response().is_some_and(|reply| {
            let is_throttled =
                reply.body().bytes().is_some_and(|body| String::from_utf8_lossy(body).contains("SlowDown"));
            reply.status().is_client_error() || is_throttled
        });
        self.0.fetch_or(!was_turned_down, Ordering::Relaxed);
        Ok(())
    }
}

impl Bucket {
    pub(crate) fn put_request(&self, object: &str, encryption: Encryption) -> PutObjectFluentBuilder {
        self.client.put_object().bucket(self.name()).key(object).set_server_side_encryption(encryption.header())
    }

    pub(crate) async fn put(&self, object: &str, bytes: Vec<u8>, expect: Expect) -> Result<Verdict<Etag>, Failure> {
        let encryption = self.prepare_to_write(object).await?;
        let (writer, doubt) = (random_id(), Doubt::default());
        let send = || {
            let request = self.put_request(object, encryption).metadata(WRITER, &writer).body(bytes.clone().into());
            let request = match &expect {
                Expect::Absent => request.if_none_match("*"),
                Expect::Etag(etag) => request.if_match(etag.as_str()),
            };
            request.customize().interceptor(doubt.clone()).send()
        };
        match despite_races(send).await {
            Ok(reply) => return self.etag("PutObject", object, reply.e_tag).map(Verdict::Done),
            Err(error) if is_refusal(&error) || failure::status(&error) == Some(409) => {}
            Err(error) => return Err(self.failed("PutObject", object, &error)),
        }
        // An attempt whose reply was lost, here or by a proxy that then tried again, makes the next one fail.
        match self.head(object).await? {
            Some(head) if head.writer.as_ref() == Some(&writer) => Ok(Verdict::Done(head.etag)),
            // A conflict promises that nothing was written, and its caller would make the same change twice.
            _ if doubt.0.load(Ordering::Relaxed) => Err(self.failure(
                "PutObject",
                object,
                "a reply was lost and someone else has changed the object, so this write may or may not have come first",
                "run the command again",
            )),
            _ => Ok(Verdict::Conflict),
        }
    }

    pub(crate) async fn delete(&self, object: &str, etag: Option<&Etag>) -> Result<Verdict<()>, Failure> {
        // Some servers that honour the conditions of a write ignore that of a delete.
        if let Some(etag) = etag.filter(|_| self.endpoint.is_some())
            && self.head(object).await?.is_some_and(|head| head.etag != *etag)
        {
            return Ok(Verdict::Conflict);
        }
        let condition = etag.map(|etag| etag.as_str().to_owned());
        let send =
            || self.client.delete_object().bucket(self.name()).key(object).set_if_match(condition.clone()).send();
        match despite_races(send).await {
            Ok(_) => Ok(Verdict::Done(())),
            Err(error) if failure::is_missing_key(&error) => Ok(Verdict::Done(())),
            Err(error) if etag.is_some() && matches!(failure::status(&error), Some(409 | 412)) => {
                Ok(self.head(object).await?.map_or(Verdict::Done(()), |_| Verdict::Conflict))
            }
            Err(error) => Err(self.failed("DeleteObject", object, &error)),
        }
    }
}
