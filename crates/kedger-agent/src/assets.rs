//! Fetches a revision's assets. None gets its place or its mode before its SHA-256 has matched.

use std::fs::{self, Permissions};
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use anyhow::Context;
use futures::future::join_all;
use kedger_assets::{AssetError, Digest, Located, Origin, Part};
use kedger_revision::layout::{BIN_DIR, CNI_BIN_DIR};
use kedger_spec::Role;
use kedger_state::problem;
use tokio::task::spawn_blocking;

use crate::Machine;
use crate::report::diagnosed;
use crate::system::files;

const DOWNLOADS: &str = "/var/lib/kedger/downloads";
/// Holds an empty file for each hash that is in place.
const INSTALLED: &str = "/var/lib/kedger/installed";

/// Installs every binary of the revision.
pub(crate) async fn install_binaries(machine: &Machine) -> anyhow::Result<()> {
    let installs = machine.revision.assets.iter().map(async |(&part, pin)| {
        if is_installed(pin.sha256) {
            return Ok(());
        }
        let name = format!("{part} {}", pin.version);
        let folder = if part == Part::CniPlugins { CNI_BIN_DIR } else { BIN_DIR };
        files::make_dir(folder)?;
        if part.is_archive() {
            let archive = download(machine, &name, pin.sha256).await?;
            spawn_blocking(move || -> anyhow::Result<()> {
                kedger_assets::unpack_binaries(&archive, Path::new(folder))?;
                Ok(fs::remove_file(archive)?)
            })
            .await??;
        } else {
            // Beside its place, because a rename cannot cross file systems.
            let unchecked = Path::new(folder).join(format!(".{part}"));
            fetch(machine, &name, pin.sha256, &unchecked).await?;
            fs::set_permissions(&unchecked, Permissions::from_mode(0o755))?;
            fs::rename(&unchecked, Path::new(folder).join(part.to_string()))?;
        }
        mark_installed(pin.sha256)
    });
    join_all(installs).await.into_iter().collect()
}

/// Whether an asset is in place since an earlier attempt or boot.
pub(crate) fn is_installed(sha256: Digest) -> bool {
    Path::new(INSTALLED).join(sha256.to_string()).exists()
}

/// Records that an asset is in place.
pub(crate) fn mark_installed(sha256: Digest) -> anyhow::Result<()> {
    files::write(Path::new(INSTALLED).join(sha256.to_string()), "", 0o644)
}

/// Fetches and checks an asset into a scratch file, which the caller removes.
pub(crate) async fn download(machine: &Machine, name: &str, sha256: Digest) -> anyhow::Result<PathBuf> {
    files::make_dir(DOWNLOADS)?;
    let path = Path::new(DOWNLOADS).join(sha256.to_string());
    fetch(machine, name, sha256, &path).await?;
    Ok(path)
}

async fn fetch(machine: &Machine, name: &str, sha256: Digest, path: &Path) -> anyhow::Result<()> {
    let Err(error) = fetch_from_store_or_source(machine, name, sha256, path).await else {
        return Ok(());
    };
    let _ = fs::remove_file(path);
    let is_mismatch = matches!(error.downcast_ref(), Some(AssetError::Mismatch { .. }));
    let id = if is_mismatch { problem::ASSET_HASH } else { problem::ASSET_DOWNLOAD };
    Err(diagnosed(id, format!("{error:#}")))
}

/// The store's copy comes first, so that a download that vanishes upstream breaks nothing.
async fn fetch_from_store_or_source(machine: &Machine, name: &str, sha256: Digest, path: &Path) -> anyhow::Result<()> {
    let (store, key) = (machine.store.store(), machine.store.asset_key(sha256)?);
    let mut mismatch = None;
    if store.get_file(&key, path).await.with_context(|| format!("cannot fetch {name}"))? {
        let copy = path.to_owned();
        let actual = spawn_blocking(move || Digest::of_file(&copy)).await??;
        if actual == sha256 {
            return Ok(());
        }
        let origin = format!("{key} in the state store");
        mismatch = Some(AssetError::Mismatch { name: name.to_owned(), origin, expected: sha256, actual });
    }
    let Some(source) = machine.store.asset_source(sha256).await? else {
        return Err(match mismatch {
            Some(mismatch) => {
                anyhow::Error::from(mismatch).context("delete the damaged copy and run `kedger update cluster --yes`")
            }
            None => anyhow::anyhow!("the state store has no copy of {name}; run `kedger update cluster --yes`"),
        });
    };
    let located = Located { name: name.to_owned(), sha256, origin: Origin::Url(source.url) };
    kedger_assets::fetch_through(&located, path, 0o600, machine.revision.settings.system.proxy.as_ref()).await?;
    if machine.revision.role == Role::ControlPlane
        && let Err(error) = store.put_file(&key, path).await
    {
        tracing::warn!(%error, name, "cannot keep a copy in the store");
    }
    Ok(())
}
