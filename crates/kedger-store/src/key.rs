//! Names of objects, which can never lead out of the store.

use std::fmt;

use crate::StoreError;

/// The longest file name on common file systems.
const LONGEST_PART: usize = 255;

/// A relative, `/`-separated name in the store.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key(String);

impl Key {
    /// Refuses control characters, and parts that are empty, start with a dot or pass 255 bytes.
    pub fn new(text: &str) -> Result<Self, StoreError> {
        match text.split('/').find_map(fault) {
            Some(reason) => Err(StoreError::InvalidKey { key: text.to_owned(), reason }),
            None => Ok(Self(text.to_owned())),
        }
    }

    /// The key `rest` below this one. `rest` may have several parts.
    pub fn join(&self, rest: &str) -> Result<Self, StoreError> {
        Self::new(&format!("{self}/{rest}"))
    }

    /// The last part.
    pub fn name(&self) -> &str {
        self.0.rsplit_once('/').map_or(&self.0, |(_, name)| name)
    }

    /// The whole key.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The parts that come before the last.
    pub(crate) fn folders(&self) -> impl Iterator<Item = &str> {
        self.0.rsplit_once('/').into_iter().flat_map(|(folders, _)| folders.split('/'))
    }
}

fn fault(part: &str) -> Option<&'static str> {
    if part.is_empty() {
        Some("one of its parts is empty")
    } else if part.starts_with('.') {
        Some("one of its parts starts with a dot")
    } else if part.len() > LONGEST_PART {
        Some("one of its parts is longer than 255 bytes")
    } else if part.contains(char::is_control) {
        Some("it holds a control character")
    } else {
        None
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}
