//! An asset whose place and digest are known.

use std::fmt;
use std::path::PathBuf;

use crate::Digest;

/// Where an asset's content is.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Origin {
    File(PathBuf),
    Url(String),
}

impl fmt::Display for Origin {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::Url(url) => url.fmt(f),
        }
    }
}

/// An asset that was looked up. Its content has not been checked yet.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Located {
    /// What to call it in messages: `kubelet 1.34.3`, `image coredns`, `root default`.
    pub name: String,
    /// The digest that the content must have.
    pub sha256: Digest,
    pub origin: Origin,
}

/// What is known of a part without asking a server.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Listed {
    /// Where its makers publish it.
    pub canonical: String,
    /// The first URL that is tried.
    pub download: String,
    /// The asset folder's copy, which makes a download needless.
    pub local: Option<PathBuf>,
    pub sha256: Option<Digest>,
}
