//! Gets an asset's content, and checks it on the way.

use std::fs::File;
use std::io;
use std::path::Path;

use kedger_spec::Proxy;
use tokio::io::{AsyncWriteExt, BufWriter};

use crate::digest::{Hasher, copy_hashing};
use crate::http::{Failure, Remote};
use crate::staged::Staged;
use crate::{AssetError, Digest, Located, Origin};

/// Copies or downloads an asset to `dest`, making its directory if need be.
///
/// `dest` appears, atomically and with `mode`, only if the content has the expected digest.
/// Transient network failures are retried a few times, and the proxy variables are honoured.
pub async fn fetch(asset: &Located, dest: &Path, mode: u32) -> Result<(), AssetError> {
    fetch_through(asset, dest, mode, None).await
}

/// Like [`fetch`], but a `proxy` takes the place of the proxy variables.
pub async fn fetch_through(asset: &Located, dest: &Path, mode: u32, proxy: Option<&Proxy>) -> Result<(), AssetError> {
    let (staged, actual) = match &asset.origin {
        Origin::File(path) => {
            let (from, to) = (path.clone(), dest.to_owned());
            blocking(path, move || copy(&from, &to)).await?
        }
        Origin::Url(url) => {
            let remote = Remote::through(url, proxy)?;
            remote.retrying(|| download(&remote, dest)).await?
        }
    };
    if actual != asset.sha256 {
        return Err(AssetError::Mismatch {
            name: asset.name.clone(),
            origin: asset.origin.to_string(),
            expected: asset.sha256,
            actual,
        });
    }
    staged.commit(mode)
}

/// Runs `work`, which reads all of `path`, off the async threads.
pub(crate) async fn blocking<T: Send + 'static>(
    path: &Path,
    work: impl FnOnce() -> Result<T, AssetError> + Send + 'static,
) -> Result<T, AssetError> {
    tokio::task::spawn_blocking(work).await.map_err(io::Error::from).map_err(AssetError::io("read", path))?
}

fn copy(from: &Path, dest: &Path) -> Result<(Staged, Digest), AssetError> {
    let mut source = File::open(from).map_err(AssetError::io("read", from))?;
    let staged = Staged::beside(dest)?;
    let digest = copy_hashing(&mut source, &mut staged.file()).map_err(|error| {
        AssetError::io("copy", from)(io::Error::new(error.kind(), format!("to {}: {error}", dest.display())))
    })?;
    Ok((staged, digest))
}

async fn download(remote: &Remote, dest: &Path) -> Result<(Staged, Digest), Failure> {
    let mut response = remote.get().await?.map_err(|status| remote.failed(format!("the server answered {status}")))?;
    let staged = Staged::beside(dest)?;
    let file = staged.file().try_clone().map_err(AssetError::io("write", dest))?;
    let mut writer = BufWriter::with_capacity(1 << 20, tokio::fs::File::from_std(file));
    let mut hasher = Hasher::new();
    while let Some(chunk) = response.chunk().await? {
        hasher.update(&chunk);
        writer.write_all(&chunk).await.map_err(AssetError::io("write", dest))?;
    }
    writer.flush().await.map_err(AssetError::io("write", dest))?;
    Ok((staged, hasher.finish()))
}
