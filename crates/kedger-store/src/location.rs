//! The address of a store, as users write it.

use std::ffi::OsString;
use std::fmt;
use std::os::unix::ffi::{OsStrExt, OsStringExt};
use std::path::PathBuf;
use std::str::FromStr;

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, percent_decode_str, percent_encode};

use crate::Key;

const ESCAPED: &AsciiSet = &NON_ALPHANUMERIC.remove(b'/').remove(b'-').remove(b'_').remove(b'.').remove(b'~');

/// Where a store is. `Display` gives a URL that `FromStr` reads back.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Location {
    /// An absolute folder. A bare relative path is taken from the working directory.
    File(PathBuf),
    /// A bucket. `prefix` is empty for its root, and has no slash at either end.
    S3 { bucket: String, prefix: String, region: Option<String> },
}

/// The text is no address of a store.
#[derive(Debug, thiserror::Error)]
#[error(
    "{text:?} is not a state store: {reason}; use a folder, file:///FOLDER or s3://BUCKET[/PREFIX][?region=REGION]"
)]
pub struct LocationError {
    text: String,
    reason: String,
}

impl FromStr for Location {
    type Err = LocationError;

    fn from_str(text: &str) -> Result<Self, LocationError> {
        parse(text).map_err(|reason| LocationError { text: text.to_owned(), reason })
    }
}

fn parse(text: &str) -> Result<Location, String> {
    if text.is_empty() {
        return Err("it is empty".into());
    }
    let Some((scheme, rest)) = text.split_once(':').filter(|(scheme, _)| is_word(scheme, "+-.")) else {
        return bare_path(text);
    };
    match (scheme.to_ascii_lowercase().as_str(), rest.strip_prefix("//")) {
        ("file", Some(path)) if path.starts_with('/') => {
            Ok(Location::File(OsString::from_vec(percent_decode_str(path).collect()).into()))
        }
        ("file", _) => Err("a file URL needs three slashes and an absolute path".into()),
        ("s3", Some(rest)) => bucket(rest),
        ("s3", None) => Err("two slashes must follow s3:".into()),
        (_, Some(_)) => Err(format!("{scheme}:// stores are not supported")),
        (_, None) => bare_path(text),
    }
}

fn bare_path(text: &str) -> Result<Location, String> {
    std::path::absolute(text).map(Location::File).map_err(|error| format!("cannot find the working directory: {error}"))
}

fn bucket(text: &str) -> Result<Location, String> {
    let (path, region) = match text.split_once('?') {
        None => (text, None),
        Some((path, query)) => match query.strip_prefix("region=").filter(|region| is_word(region, "-_")) {
            Some(region) => (path, Some(region.to_owned())),
            None => return Err("only region=REGION may follow the question mark".into()),
        },
    };
    let (bucket, prefix) = path.split_once('/').unwrap_or((path, ""));
    if !is_word(bucket, "-._") {
        return Err("it needs a bucket name of letters, digits, dots and hyphens".into());
    }
    let prefix = percent_decode_str(prefix).decode_utf8().map_err(|_| "its prefix is not UTF-8")?;
    let prefix = prefix.trim_end_matches('/');
    if !prefix.is_empty() {
        Key::new(prefix).map_err(|error| error.to_string())?;
    }
    Ok(Location::S3 { bucket: bucket.to_owned(), prefix: prefix.to_owned(), region })
}

fn is_word(text: &str, punctuation: &str) -> bool {
    !text.is_empty() && text.chars().all(|c| c.is_ascii_alphanumeric() || punctuation.contains(c))
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "file://{}", percent_encode(path.as_os_str().as_bytes(), ESCAPED)),
            Self::S3 { bucket, prefix, region } => {
                write!(f, "s3://{bucket}")?;
                if !prefix.is_empty() {
                    write!(f, "/{}", percent_encode(prefix.as_bytes(), ESCAPED))?;
                }
                region.iter().try_for_each(|region| write!(f, "?region={region}"))
            }
        }
    }
}
