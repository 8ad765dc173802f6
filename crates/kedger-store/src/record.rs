//! The stored form of typed values: `{ "kind", "format", "data" }`.

use serde::de::{DeserializeOwned, IgnoredAny};
use serde::{Deserialize, Serialize};

use crate::{Access, Key, StoreError};

/// A value that is kept in the store as JSON.
pub trait Record: Serialize + DeserializeOwned + Send + Sync {
    /// Tells this type's records from all others.
    const KIND: &'static str;
    /// Raise it when an older kedger must no longer read the record. Older formats are still read.
    const FORMAT: u32 = 1;
    /// Who may read the record.
    const ACCESS: Access = Access::Shared;
}

#[derive(Serialize, Deserialize)]
struct Envelope<T> {
    kind: String,
    format: u32,
    data: T,
}

/// The stored form of a record. `key` only names it in an error.
pub fn encode<R: Record>(key: &Key, record: &R) -> Result<Vec<u8>, StoreError> {
    let envelope = Envelope { kind: R::KIND.to_owned(), format: R::FORMAT, data: record };
    let mut bytes =
        serde_json::to_vec_pretty(&envelope).map_err(|cause| StoreError::Encode { key: key.clone(), cause })?;
    bytes.push(b'\n');
    Ok(bytes)
}

/// A form in which equal records are equal, whatever the order of their maps.
pub(crate) fn comparable<R: Record>(key: &Key, record: &R) -> Result<serde_json::Value, StoreError> {
    serde_json::to_value(record).map_err(|cause| StoreError::Encode { key: key.clone(), cause })
}

/// Reads the stored form of a record. `place` only names it in an error.
pub fn decode<R: Record>(place: &str, bytes: &[u8]) -> Result<R, StoreError> {
    let damaged = |error: serde_json::Error| {
        // serde quotes the offending value, which in a private record may be a key.
        let reason = if R::ACCESS == Access::Private && error.is_data() {
            format!("a value is wrong or missing at line {} column {}", error.line(), error.column())
        } else {
            error.to_string()
        };
        StoreError::Damaged { place: place.to_owned(), reason }
    };
    // Kind and format come first, since they explain data that does not fit.
    let head: Envelope<IgnoredAny> = serde_json::from_slice(bytes).map_err(damaged)?;
    if head.kind != R::KIND {
        return Err(StoreError::WrongKind { place: place.to_owned(), found: head.kind, expected: R::KIND });
    }
    if head.format > R::FORMAT {
        return Err(StoreError::NewerFormat { place: place.to_owned(), found: head.format, supported: R::FORMAT });
    }
    serde_json::from_slice::<Envelope<R>>(bytes).map(|envelope| envelope.data).map_err(damaged)
}
