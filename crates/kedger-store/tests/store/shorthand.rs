//! A record and short forms of calls, for the tests of every back end.

use kedger_store::{Access, Etag, Expect, Key, Record, Store};
use serde::{Deserialize, Serialize};

#[derive(Debug, PartialEq, Serialize, Deserialize)]
pub struct Counter(pub u32);

impl Record for Counter {
    const KIND: &'static str = "Counter";
}

pub fn key(text: &str) -> Key {
    Key::new(text).unwrap()
}

/// Writes over whatever is there.
pub async fn set(store: &Store, name: &str, text: &str) -> Etag {
    let expect = Expect::unchanged(store.get(&key(name)).await.unwrap().as_ref());
    store.put(&key(name), text.into(), expect, Access::Shared).await.unwrap()
}

pub async fn text(store: &Store, name: &str) -> Option<String> {
    let found = store.get(&key(name)).await.unwrap();
    found.map(|found| String::from_utf8(found.value).unwrap())
}

pub async fn increment(store: &Store, name: &str) {
    let next = |count: Option<Counter>| Some(Counter(count.map_or(1, |count| count.0 + 1)));
    store.modify(&key(name), next).await.unwrap();
}
