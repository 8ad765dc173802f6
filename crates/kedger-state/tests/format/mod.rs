use kedger_store::{Key, Record, decode, encode};
use serde_json::{Value, json};

/// Reads a record of format 1, and checks that nothing of it is lost.
#[track_caller]
pub fn opens_whole<R: Record>(kind: &str, data: Value) -> R {
    let stored = json!({ "kind": kind, "format": 1, "data": data });
    let record: R = decode(kind, stored.to_string().as_bytes()).unwrap();
    let written = encode(&Key::new("record").unwrap(), &record).unwrap();
    assert_eq!(serde_json::from_slice::<Value>(&written).unwrap(), stored);
    record
}
