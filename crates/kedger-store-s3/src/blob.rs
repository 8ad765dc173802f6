//! Large objects, which are streamed.

use std::io;
use std::path::Path;
use std::time::Duration;

use aws_config::timeout::TimeoutConfig;
use aws_sdk_s3::config::Builder;
use aws_sdk_s3::primitives::ByteStream;
use kedger_store::StoreError;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};

use crate::bucket::Bucket;
use crate::failure::{self, CHECK_THE_NETWORK};
use crate::read::BODY_ATTEMPTS;
use crate::settings::CONNECT_TIMEOUT;

/// The wait for a reply includes the whole upload. The SDK ends one that stalls much sooner.
const UPLOAD_TIMEOUT: Duration = Duration::from_secs(3600);

impl Bucket {
    pub(crate) async fn upload(&self, object: &str, source: &Path) -> Result<(), StoreError> {
        // The stream opens the file only once it is sent, and its error would look like the network's.
        tokio::fs::File::open(source).await.map_err(StoreError::io("read", source))?;
        let body =
            ByteStream::from_path(source).await.map_err(io::Error::other).map_err(StoreError::io("read", source))?;
        let request = self.put_request(object, self.prepare_to_write(object).await?).body(body);
        let timeouts = TimeoutConfig::builder().connect_timeout(CONNECT_TIMEOUT).read_timeout(UPLOAD_TIMEOUT).build();
        let sent = request.customize().config_override(Builder::new().timeout_config(timeouts)).send().await;
        sent.map(drop).map_err(|error| self.failed("PutObject", object, &error).into())
    }

    pub(crate) async fn download(&self, object: &str, destination: &Path) -> Result<bool, StoreError> {
        let failed = || StoreError::io("copy to", destination);
        let mut cause = String::new();
        for _ in 0..BODY_ATTEMPTS {
            let Some(mut reply) = self.open(object).await? else {
                return Ok(false);
            };
            // It has no name, so a killed download leaves nothing.
            let draft = tempfile::tempfile_in(destination.parent().unwrap_or(destination).join("."));
            let mut draft = tokio::fs::File::from_std(draft.map_err(failed())?);
            cause = loop {
                match reply.body.try_next().await {
                    Ok(Some(chunk)) => draft.write_all(&chunk).await.map_err(failed())?,
                    Ok(None) => return install(draft, destination).await.map(|()| true),
                    Err(error) => break failure::story(&error),
                }
            };
        }
        Err(self.failure("GetObject", object, &cause, CHECK_THE_NETWORK).into())
    }
}

async fn install(mut draft: tokio::fs::File, destination: &Path) -> Result<(), StoreError> {
    let failed = || StoreError::io("copy to", destination);
    draft.flush().await.map_err(failed())?;
    draft.rewind().await.map_err(failed())?;
    let (content, path) = (draft.into_std().await, destination.to_owned());
    let copy = tokio::task::spawn_blocking(move || kedger_store::install_file(content, &path));
    copy.await.map_err(io::Error::other).map_err(failed())?
}
