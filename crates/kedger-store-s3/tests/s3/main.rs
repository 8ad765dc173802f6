//! The S3 store against moto, and against scripted servers. What the environment decides is tested on the binary.

#[path = "../../../kedger-store/tests/store/contract.rs"]
mod contract;
mod moto;
mod replies;
#[path = "../../../kedger-store/tests/store/shorthand.rs"]
mod shorthand;

use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_config::{BehaviorVersion, Region, SdkConfig};
use aws_sdk_s3::config::{Credentials, SharedCredentialsProvider};
use kedger_store::Store;
use kedger_store_s3::Address;
use shorthand::{Counter, increment, key, set, text};

/// A store for which nothing is taken from this host's environment or files.
fn store_at(endpoint: &str, bucket: &str, prefix: &str) -> Store {
    let sdk = SdkConfig::builder()
        .behavior_version(BehaviorVersion::latest())
        .region(Region::new("us-east-1"))
        .endpoint_url(endpoint)
        .credentials_provider(SharedCredentialsProvider::new(Credentials::new("lab", "lab", None, None, "lab")))
        .http_client(aws_smithy_http_client::Builder::new().build_http())
        .retry_config(RetryConfig::standard().with_initial_backoff(Duration::from_millis(1)))
        .build();
    kedger_store_s3::open_with(Address { bucket: bucket.into(), prefix: prefix.into(), region: None }, sdk)
}
