//! The store's tests. `contract` holds those that every back end must pass.

mod contract;
mod file;
mod lease;
mod names;

use kedger_store::{Access, Etag, Expect, Key, Record, Store};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
struct Counter(u32);

impl Record for Counter {
    const KIND: &'static str = "Counter";
}

fn key(text: &str) -> Key {
    Key::new(text).unwrap()
}

/// A store whose folder does not exist yet.
fn file_store() -> (tempfile::TempDir, Store) {
    let scratch = tempfile::tempdir().unwrap();
    let store = Store::file(scratch.path().join("state/store"));
    (scratch, store)
}

/// Writes over whatever is there.
async fn set(store: &Store, name: &str, text: &str) -> Etag {
    let expect = Expect::unchanged(store.get(&key(name)).await.unwrap().as_ref());
    store.put(&key(name), text.into(), expect, Access::Shared).await.unwrap()
}

async fn text(store: &Store, name: &str) -> Option<String> {
    let found = store.get(&key(name)).await.unwrap();
    found.map(|found| String::from_utf8(found.value).unwrap())
}

async fn increment(store: &Store, name: &str) {
    let next = |count: Option<Counter>| Some(Counter(count.map_or(1, |count| count.0 + 1)));
    store.modify(&key(name), next).await.unwrap();
}
