//! What is particular to the store in a folder.

use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use kedger_store::{Access, Expect, Store};
use tokio::task::JoinSet;

use crate::contract::Secret;
use crate::{Counter, file_store, increment, key, set, text};

crate::contract::suite!(file_store());

#[tokio::test]
async fn only_a_write_creates_the_folder() {
    let (scratch, store) = file_store();
    assert_eq!(text(&store, "c/a").await, None);
    assert!(store.children(None).await.unwrap().is_empty());
    store.delete(&key("c/a"), None).await.unwrap();
    store.delete_tree(&key("c")).await.unwrap();
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
}

#[tokio::test]
async fn secrets_are_closed_to_other_users() {
    let (_scratch, store) = file_store();
    let root = store.folder().unwrap();
    set(&store, "c/pki/other", "").await;
    fs::write(root.join("c/pki/.draft"), "an open draft from a killed writer").unwrap();
    store.write(&key("c/pki/ca"), &Secret(vec![]), Expect::Absent).await.unwrap();
    let mode = |path| fs::metadata(root.join(path)).unwrap().permissions().mode() & 0o777;
    assert_eq!(["", "c", "c/pki/ca"].map(mode), [0o700, 0o700, 0o600]);
    assert!(!root.join("c/pki/.draft").exists());
}

#[tokio::test]
async fn folders_go_only_with_delete_tree_and_stay_gone() {
    let (scratch, store) = file_store();
    let folder = store.folder().unwrap().join("c");
    let etag = set(&store, "c/d/a", "").await;
    store.delete(&key("c/d/a"), None).await.unwrap();
    fs::write(folder.join("d/.draft"), "").unwrap();
    assert_eq!(store.list(&key("c")).await.unwrap(), []);

    let outside = scratch.path().join("outside");
    fs::create_dir(&outside).unwrap();
    fs::write(outside.join("kept"), "").unwrap();
    symlink(&outside, folder.join("link")).unwrap();
    store.delete_tree(&key("c")).await.unwrap();
    let late = store.put(&key("c/d/a"), vec![], Expect::Etag(etag), Access::Shared).await;
    assert!(late.unwrap_err().is_conflict());
    assert!(!folder.exists() && outside.join("kept").exists());
}

#[tokio::test]
async fn writers_that_see_a_folder_at_different_paths_exclude_each_other() {
    let (scratch, store) = file_store();
    increment(&store, "c/status/n").await;
    let machine = Store::file(scratch.path());
    symlink(store.folder().unwrap().join("c/status"), scratch.path().join("mounted")).unwrap();
    let views = [(store.clone(), "c/status/n"), (machine, "mounted/n")];
    let writers = views.into_iter().cycle().take(20).map(|(view, name)| async move { increment(&view, name).await });
    writers.collect::<JoinSet<_>>().join_all().await;
    assert_eq!(store.read::<Counter>(&key("c/status/n")).await.unwrap().unwrap().value, Counter(21));
}

#[tokio::test]
async fn readers_do_not_wait_for_a_writer() {
    let (_scratch, store) = file_store();
    set(&store, "c/a", "1").await;
    let writer = fs::File::open(store.folder().unwrap().join("c")).unwrap();
    writer.lock().unwrap();
    assert_eq!(text(&store, "c/a").await.unwrap(), "1");
    assert_eq!(store.list(&key("c")).await.unwrap(), [key("c/a")]);
}

#[tokio::test]
async fn a_killed_copy_is_cleared_and_a_running_one_is_not() {
    let (_scratch, store) = file_store();
    set(&store, "c/a", "1").await;
    let folder = store.folder().unwrap().join("c");
    let [killed, running] = [".kedger-copy-1", ".kedger-copy-2"].map(|name| folder.join(name));
    fs::write(&killed, "half").unwrap();
    let writer = fs::File::create(&running).unwrap();
    writer.lock().unwrap();
    store.put_file(&key("c/b"), &folder.join("a")).await.unwrap();
    assert!(!killed.exists() && running.exists());
}
