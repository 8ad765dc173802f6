//! The store in a folder.
//!
//! Machines see parts of it through bind mounts, at other paths and some read-only. So a writer
//! locks the very folder that it writes in, and a reader locks and writes nothing.

mod blob;
mod lock;
mod object;
mod tree;

use std::io;
use std::path::{Path, PathBuf};

use async_trait::async_trait;

pub use blob::install_file;

use crate::{Access, Backend, Etag, Expect, Key, Location, StoreError, Versioned};

pub(crate) struct FileBackend {
    root: PathBuf,
}

impl FileBackend {
    pub(crate) fn new(root: &Path) -> Self {
        // This fails only for an empty path or a lost working directory, which the first write reports.
        Self { root: std::path::absolute(root).unwrap_or_else(|_| root.to_owned()) }
    }

    /// Runs `work` on the root and the key, off the async threads.
    async fn run<T: Send + 'static>(
        &self,
        key: &Key,
        work: impl FnOnce(&Path, &Key) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let key = key.clone();
        self.run_at_root(move |root| work(root, &key)).await
    }

    async fn run_at_root<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Path) -> Result<T, StoreError> + Send + 'static,
    ) -> Result<T, StoreError> {
        let root = self.root.clone();
        tokio::task::spawn_blocking(move || work(&root))
            .await
            .map_err(|stopped| StoreError::io("finish working in", &self.root)(stopped.into()))?
    }
}

#[async_trait]
impl Backend for FileBackend {
    async fn get(&self, key: &Key) -> Result<Option<Versioned<Vec<u8>>>, StoreError> {
        self.run(key, object::get).await
    }

    async fn put(&self, key: &Key, bytes: Vec<u8>, expect: Expect, access: Access) -> Result<Etag, StoreError> {
        self.run(key, move |root, key| object::put(root, key, &bytes, &expect, access)).await
    }

    async fn delete(&self, key: &Key, etag: Option<&Etag>) -> Result<(), StoreError> {
        let etag = etag.cloned();
        self.run(key, move |root, key| object::delete(root, key, etag.as_ref())).await
    }

    async fn exists(&self, key: &Key) -> Result<bool, StoreError> {
        self.run(key, object::exists).await
    }

    async fn list(&self, prefix: &Key) -> Result<Vec<Key>, StoreError> {
        self.run(prefix, tree::list).await
    }

    async fn children(&self, prefix: Option<&Key>) -> Result<Vec<String>, StoreError> {
        match prefix {
            Some(prefix) => self.run(prefix, |root, key| tree::children(&root.join(key.as_str()))).await,
            None => self.run_at_root(tree::children).await,
        }
    }

    async fn delete_tree(&self, prefix: &Key) -> Result<(), StoreError> {
        self.run(prefix, |root, key| tree::remove(&root.join(key.as_str()))).await
    }

    async fn put_file(&self, key: &Key, source: &Path) -> Result<(), StoreError> {
        let source = source.to_owned();
        self.run(key, move |root, key| blob::put(root, key, &source)).await
    }

    async fn get_file(&self, key: &Key, destination: &Path) -> Result<bool, StoreError> {
        let destination = destination.to_owned();
        self.run(key, move |root, key| blob::get(root, key, &destination)).await
    }

    fn url(&self) -> String {
        Location::File(self.root.clone()).to_string()
    }

    fn folder(&self) -> Option<&Path> {
        Some(&self.root)
    }
}

/// The folder that holds a key's file.
fn folder_of(root: &Path, key: &Key) -> PathBuf {
    key.folders().fold(root.to_owned(), |path, part| path.join(part))
}

/// Turns the errors that mean "no such thing here" into `None`, and names the step in the others.
fn present<T>(result: io::Result<T>, step: &'static str, path: &Path) -> Result<Option<T>, StoreError> {
    use io::ErrorKind::{IsADirectory, NotADirectory, NotFound};
    match result {
        Err(error) if matches!(error.kind(), NotFound | NotADirectory | IsADirectory) => Ok(None),
        other => other.map(Some).map_err(StoreError::io(step, path)),
    }
}
