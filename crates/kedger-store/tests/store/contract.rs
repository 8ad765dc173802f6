//! What holds for every back end. Each function takes an empty store.

use kedger_store::{Access, Expect, Lease, LeaseError, Record, Store};
use serde::{Deserialize, Serialize};
use tokio::task::JoinSet;

use crate::{Counter, increment, key, set, text};

/// Runs the contract on the `(guard, store)` that `$open` gives.
macro_rules! suite {
    ($open:expr) => {
        crate::contract::suite!($open; writes_are_conditional deletes_are_conditional listings_follow_whole_parts
            delete_tree_spares_neighbours blobs_round_trip one_of_many_creators_wins no_update_is_lost
            modify_writes_only_changes unreadable_records_are_named a_lease_excludes_and_its_epoch_grows);
    };
    ($open:expr; $($test:ident)+) => {$(
        #[tokio::test]
        async fn $test() {
            let (_guard, store) = $open;
            crate::contract::$test(store).await;
        }
    )+};
}
pub(crate) use suite;

pub async fn writes_are_conditional(store: Store) {
    let name = key("c/a b%#?é");
    let put = |content: &str, expect| store.put(&name, content.into(), expect, Access::Shared);
    assert_eq!(store.get(&name).await.unwrap(), None);
    let first = put("1", Expect::Absent).await.unwrap();
    assert!(put("x", Expect::Absent).await.unwrap_err().is_conflict());
    let second = put("2", Expect::Etag(first.clone())).await.unwrap();
    assert!(put("x", Expect::Etag(first)).await.unwrap_err().is_conflict());
    let found = store.get(&name).await.unwrap().unwrap();
    assert_eq!((found.value, &found.etag), (b"2".to_vec(), &second));
    store.delete(&name, None).await.unwrap();
    assert!(put("x", Expect::Etag(second)).await.unwrap_err().is_conflict());
}

pub async fn deletes_are_conditional(store: Store) {
    let (old, new) = (set(&store, "c/a", "1").await, set(&store, "c/a", "2").await);
    assert!(store.delete(&key("c/a"), Some(&old)).await.unwrap_err().is_conflict());
    store.delete(&key("c"), None).await.unwrap();
    assert!(store.exists(&key("c/a")).await.unwrap());
    for name in ["c/a", "c/a", "never/there"] {
        store.delete(&key(name), Some(&new)).await.unwrap();
        assert!(!store.exists(&key(name)).await.unwrap());
    }
}

pub async fn listings_follow_whole_parts(store: Store) {
    for name in ["c/z", "c/d/e", "c/d-x", "cc/a", "top", "c/emptied/a"] {
        set(&store, name, "").await;
    }
    store.delete(&key("c/emptied/a"), None).await.unwrap();
    assert_eq!(store.list(&key("c")).await.unwrap(), ["c/d-x", "c/d/e", "c/z"].map(key));
    assert_eq!(store.list(&key("top")).await.unwrap(), []);
    assert_eq!(store.children(None).await.unwrap(), ["c", "cc", "top"]);
    assert_eq!(store.children(Some(&key("c"))).await.unwrap(), ["d", "d-x", "z"]);
    for name in ["c", "top/below"] {
        assert_eq!(text(&store, name).await, None);
        assert!(!store.exists(&key(name)).await.unwrap());
    }
}

pub async fn delete_tree_spares_neighbours(store: Store) {
    for name in ["c/a", "c/d/e/f", "cc/a", "top"] {
        set(&store, name, "").await;
    }
    for name in ["c", "c", "top"] {
        store.delete_tree(&key(name)).await.unwrap();
    }
    assert_eq!(store.children(None).await.unwrap(), ["cc", "top"]);
}

pub async fn blobs_round_trip(store: Store) {
    let scratch = tempfile::tempdir().unwrap();
    let (source, copy, name) = (scratch.path().join("in"), scratch.path().join("out"), key("c/blob"));
    assert!(store.put_file(&name, &source).await.is_err());
    assert!(!store.get_file(&name, &copy).await.unwrap());
    assert!(!copy.exists());
    for content in [b"0123456".repeat(500_000), b"shorter".to_vec()] {
        std::fs::write(&source, &content).unwrap();
        store.put_file(&name, &source).await.unwrap();
        assert!(store.get_file(&name, &copy).await.unwrap());
        assert!(std::fs::read(&copy).unwrap() == content);
    }
    assert!(!store.get_file(&key("c"), &copy).await.unwrap());
}

pub async fn one_of_many_creators_wins(store: Store) {
    let create = |n| {
        let store = store.clone();
        async move { store.write(&key("c/d/n"), &Counter(n), Expect::Absent).await }
    };
    let outcomes = (0..16).map(create).collect::<JoinSet<_>>().join_all().await;
    let conflicts = outcomes.iter().filter(|outcome| outcome.as_ref().is_err_and(|error| error.is_conflict()));
    assert_eq!(conflicts.count(), 15);
    let standing = store.get(&key("c/d/n")).await.unwrap().unwrap();
    assert_eq!(outcomes.into_iter().flatten().collect::<Vec<_>>(), [standing.etag]);
}

pub async fn no_update_is_lost(store: Store) {
    let writers = (0..24).map(|_| store.clone()).map(|store| async move { increment(&store, "c/n").await });
    writers.collect::<JoinSet<_>>().join_all().await;
    assert_eq!(store.read::<Counter>(&key("c/n")).await.unwrap().unwrap().value, Counter(24));
}

pub async fn modify_writes_only_changes(store: Store) {
    let name = key("c/n");
    assert_eq!(store.modify::<Counter>(&name, |_| None).await.unwrap(), None);
    // A write would lay this out afresh.
    let compact = r#"{"kind":"Counter","format":1,"data":3}"#;
    set(&store, "c/n", compact).await;
    assert_eq!(store.modify(&name, |_| None).await.unwrap(), Some(Counter(3)));
    assert_eq!(store.modify(&name, |same| same).await.unwrap(), Some(Counter(3)));
    assert_eq!(text(&store, "c/n").await.unwrap(), compact);
    increment(&store, "c/n").await;
    let pretty = "{\n  \"kind\": \"Counter\",\n  \"format\": 1,\n  \"data\": 4\n}\n";
    assert_eq!(text(&store, "c/n").await.unwrap(), pretty);
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Secret(pub Vec<String>);

impl Record for Secret {
    const KIND: &'static str = "Secret";
    const ACCESS: Access = Access::Private;
}

pub async fn unreadable_records_are_named(store: Store) {
    let cases = [
        (r#"{"kind":"Secret","format":2,"data":0}"#, "use a newer kedger"),
        (r#"{"kind":"Other","format":1,"data":[]}"#, "\"Other\" record"),
        (r#"{"kind":"Secret","format":1,"data":"classified"}"#, "line 1 column"),
        (r#"{"kind":"Secret","for"#, "is damaged"),
        ("", "is damaged"),
    ];
    for (content, expected) in cases {
        set(&store, "c/record", content).await;
        let error = store.modify(&key("c/record"), |_| Some(Secret(vec![]))).await.unwrap_err().to_string();
        assert!(error.contains("c/record") && error.contains(expected) && !error.contains("classified"), "{error}");
        assert_eq!(text(&store, "c/record").await.unwrap(), content);
    }
}

pub async fn a_lease_excludes_and_its_epoch_grows(store: Store) {
    for epoch in 1..=2 {
        let lease = Lease::acquire(&store, key("c/lease"), "update cluster").await.unwrap();
        assert_eq!(lease.epoch(), epoch);
        let refusal = Lease::acquire(&store, key("c/lease"), "delete cluster").await.unwrap_err();
        assert!(matches!(&refusal, LeaseError::Held { holder, since, until, .. }
            if holder.pid == std::process::id() && since < until));
        assert!(refusal.to_string().starts_with("`update cluster` ("), "{refusal}");
        lease.check().await.unwrap();
        lease.release().await.unwrap();
    }
}
