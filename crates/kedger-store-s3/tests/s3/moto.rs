//! The contract, and what else moto can show.

use std::sync::LazyLock;
use std::sync::atomic::{AtomicU32, Ordering};

use kedger_store::Store;
use lab::{Moto, Visit};

use crate::{key, set, store_at, text};

static MOTO: LazyLock<Moto> = LazyLock::new(Moto::alone);

fn new_bucket() -> String {
    static COUNT: AtomicU32 = AtomicU32::new(0);
    let bucket = format!("bucket-{}", COUNT.fetch_add(1, Ordering::Relaxed));
    MOTO.s3(&format!("PUT /{bucket}"), "");
    bucket
}

fn open(bucket: &str, prefix: &str) -> (Visit, Store) {
    (MOTO.visit(), store_at(&MOTO.url(), bucket, prefix))
}

crate::contract::suite!(open(&new_bucket(), "team a/state"));

#[tokio::test]
async fn a_prefix_keeps_stores_apart_and_foreign_names_are_not_keys() {
    let bucket = new_bucket();
    for name in ["a/c/", "a/c/.hidden", "a/.hidden/x", "ab/c/x"] {
        MOTO.s3(&format!("PUT /{bucket}/{name}"), "");
    }
    let (_visit, store) = open(&bucket, "a");
    let root = store_at(&MOTO.url(), &bucket, "");
    set(&store, "c/y", "1").await;
    assert_eq!(text(&root, "a/c/y").await.unwrap(), "1");
    assert_eq!(store.children(None).await.unwrap(), ["c"]);
    assert_eq!(store.list(&key("c")).await.unwrap(), [key("c/y")]);
    assert!(!MOTO.s3(&format!("GET /{bucket}"), "").contains("trial"));
    store.delete_tree(&key("c")).await.unwrap();
    assert!(store.children(None).await.unwrap().is_empty());
    assert_eq!(root.list(&key("ab")).await.unwrap(), [key("ab/c/x")]);
}

#[tokio::test]
async fn a_bucket_without_a_default_gets_aes256_and_a_kms_default_is_kept() {
    let kms = "<ServerSideEncryptionConfiguration><Rule><ApplyServerSideEncryptionByDefault>\
               <SSEAlgorithm>aws:kms</SSEAlgorithm><KMSMasterKeyID>ours</KMSMasterKeyID>\
               </ApplyServerSideEncryptionByDefault></Rule></ServerSideEncryptionConfiguration>";
    let blob = tempfile::NamedTempFile::new().unwrap();
    for (default, expected) in [(None, "AES256"), (Some(kms), "aws:kms")] {
        let bucket = new_bucket();
        if let Some(default) = default {
            MOTO.s3(&format!("PUT /{bucket}?encryption"), default);
        }
        let (_visit, store) = open(&bucket, "");
        set(&store, "record", "1").await;
        store.put_file(&key("blob"), blob.path()).await.unwrap();
        for name in ["record", "blob"] {
            let head = MOTO.s3(&format!("HEAD /{bucket}/{name}"), "");
            assert!(head.contains(&format!("x-amz-server-side-encryption: {expected}")), "{head}");
        }
    }
}

#[tokio::test]
async fn a_missing_bucket_is_no_empty_store_and_is_found_once_it_exists() {
    let (_visit, store) = open("made-later", "");
    let error = store.exists(&key("a")).await.unwrap_err().to_string();
    assert!(error.contains("HeadBucket on s3://made-later failed: there is no such bucket"), "{error}");
    MOTO.s3("PUT /made-later", "");
    assert!(!store.exists(&key("a")).await.unwrap());
}
