//! HTTP requests, with timeouts and bounded retries.

use std::error::Error;
use std::time::Duration;

use kedger_spec::Proxy;
use reqwest::{Client, NoProxy, Response, StatusCode, Url};

use crate::AssetError;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(15);
/// Bounds silence, not the whole download: a slow link still finishes.
const READ_TIMEOUT: Duration = Duration::from_secs(60);
const ATTEMPTS: u32 = 5;
const FIRST_PAUSE: Duration = Duration::from_millis(200);
/// Far above any real checksum file.
const MAX_TEXT_BYTES: usize = 1 << 20;

/// How one attempt failed.
pub(crate) enum Failure {
    /// The network or the server failed in a way that may pass.
    Transient(String),
    Permanent(AssetError),
}

impl From<AssetError> for Failure {
    fn from(error: AssetError) -> Self {
        Self::Permanent(error)
    }
}

impl From<reqwest::Error> for Failure {
    fn from(error: reqwest::Error) -> Self {
        Self::Transient(causes(error))
    }
}

/// Parses an http(s) URL that the user gave as `role`.
pub(crate) fn parse_url(role: &'static str, url: &str) -> Result<Url, AssetError> {
    let bad = |cause: String| AssetError::BadUrl { role, url: url.to_owned(), cause };
    let parsed = Url::parse(url).map_err(|error| bad(error.to_string()))?;
    match parsed.scheme() {
        "http" | "https" => Ok(parsed),
        _ => Err(bad("its scheme is neither http nor https".to_owned())),
    }
}

/// Requests to one URL.
pub(crate) struct Remote {
    client: Client,
    url: Url,
}

impl Remote {
    pub(crate) fn new(url: &str) -> Result<Self, AssetError> {
        Self::through(url, None)
    }

    /// Without a `proxy`, the environment's is used.
    pub(crate) fn through(url: &str, proxy: Option<&Proxy>) -> Result<Self, AssetError> {
        let url = parse_url("an asset's URL", url)?;
        install_crypto();
        let route =
            |proxy: &Proxy| Ok(reqwest::Proxy::all(&proxy.url)?.no_proxy(NoProxy::from_string(&proxy.no_proxy())));
        let proxy = proxy.map(route).transpose();
        let proxy = proxy.map_err(|error| AssetError::Download { url: url.to_string(), cause: causes(error) })?;
        let builder = || {
            (proxy.iter().cloned())
                .fold(Client::builder(), reqwest::ClientBuilder::proxy)
                .connect_timeout(CONNECT_TIMEOUT)
                .read_timeout(READ_TIMEOUT)
                .user_agent(concat!("kedger/", env!("CARGO_PKG_VERSION")))
        };
        let client = match builder().build() {
            // A host without CA certificates trusts nobody, but can still speak plain HTTP.
            Err(_) if url.scheme() == "http" => builder().tls_certs_only([]).build(),
            client => client,
        };
        let client = client.map_err(|error| AssetError::Download { url: url.to_string(), cause: causes(error) })?;
        Ok(Self { client, url })
    }

    pub(crate) fn failed(&self, cause: String) -> AssetError {
        AssetError::Download { url: self.url.to_string(), cause }
    }

    /// Sends one request. The inner error is a status which says that the file is not there.
    pub(crate) async fn get(&self) -> Result<Result<Response, StatusCode>, Failure> {
        let response = match self.client.get(self.url.clone()).send().await {
            Err(error) if error.is_redirect() => return Err(self.failed(causes(error)).into()),
            response => response?,
        };
        let status = response.status();
        let answer = format!("the server answered {status}");
        match status.as_u16() {
            200 => Ok(Ok(response)),
            // S3 answers 403 for a missing key to those who may not list the bucket.
            403 | 404 | 410 => Ok(Err(status)),
            408 | 429 | 500.. => Err(Failure::Transient(answer)),
            _ => Err(self.failed(answer).into()),
        }
    }

    /// Runs `attempt` until it succeeds, fails for good, or has had its chances.
    pub(crate) async fn retrying<T, F>(&self, attempt: impl Fn() -> F) -> Result<T, AssetError>
    where
        F: Future<Output = Result<T, Failure>>,
    {
        let mut made = 0;
        loop {
            made += 1;
            match attempt().await {
                Ok(value) => return Ok(value),
                Err(Failure::Permanent(error)) => return Err(error),
                Err(Failure::Transient(cause)) if made == ATTEMPTS => {
                    return Err(self.failed(format!("{cause} ({ATTEMPTS} attempts)")));
                }
                Err(Failure::Transient(_)) => tokio::time::sleep(FIRST_PAUSE * (1 << (made - 1))).await,
            }
        }
    }

    /// Reads a small text file; `None` if it is not there.
    pub(crate) async fn text(&self) -> Result<Option<String>, AssetError> {
        self.retrying(|| async {
            let Ok(mut response) = self.get().await? else {
                return Ok(None);
            };
            let mut body = Vec::new();
            while let Some(chunk) = response.chunk().await? {
                body.extend_from_slice(&chunk);
                if body.len() > MAX_TEXT_BYTES {
                    return Err(self.failed("it is too large to be a checksum file".to_owned()).into());
                }
            }
            Ok(Some(String::from_utf8_lossy(&body).into_owned()))
        })
        .await
    }
}

/// reqwest's own message leaves the reason to its sources.
fn causes(error: reqwest::Error) -> String {
    let error = error.without_url();
    let chain = std::iter::successors(Some(&error as &dyn Error), |&error| error.source());
    chain.map(ToString::to_string).collect::<Vec<_>>().join(": ")
}

/// The one TLS back end.
#[allow(deprecated, reason = "ring only lacks post-quantum key exchange")]
pub fn crypto() -> rustls::crypto::CryptoProvider {
    rustls::crypto::ring::default_provider()
}

/// Makes it the process's default. Call this before building any TLS client.
pub fn install_crypto() {
    // This fails only if a provider is installed already, which serves as well.
    let _ = crypto().install_default();
}
