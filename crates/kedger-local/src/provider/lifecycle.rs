//! The beginning and the end of a cluster's folder and daemon.

use std::fs::{self, DirBuilder, File, Permissions};
use std::os::unix::fs::{DirBuilderExt, PermissionsExt};
use std::path::Path;
use std::process::Stdio;

use kedger_cloud::CloudError;

use crate::error::{Context, Result};
use crate::helper::Helper;
use crate::layout::Layout;
use crate::process::Process;
use crate::records::{self, FORMAT, NetworkSpec, Settings};
use crate::{cgroup, files, program, volume, wait};

pub(super) fn create_folder(layout: &Layout, network: NetworkSpec) -> Result<()> {
    // Open to all, so that any user can see that a cluster has nothing here.
    let clusters = layout.data.join("clusters");
    DirBuilder::new().recursive(true).mode(0o755).create(&clusters).at("create", &clusters)?;
    files::create_private(&layout.folder)?;
    files::write_durably(&layout.settings(), &Settings { format: FORMAT, network })
}

/// Starts the daemon from a fresh copy of `executable`, and waits until it serves.
pub(super) fn start_daemon(layout: &Layout, executable: &Path) -> Result<()> {
    if records::status(layout)?.is_some() {
        return Ok(());
    }
    let staged = layout.executable().with_added_extension("new");
    fs::copy(executable, &staged)
        .and_then(|_| fs::set_permissions(&staged, Permissions::from_mode(0o700)))
        .and_then(|()| fs::rename(&staged, layout.executable()))
        .at("make the daemon's copy of", executable)?;
    let mut child = Helper::Daemon.spawn(layout, Stdio::null())?;
    let outcome = wait::until("the daemon to start", || {
        // It also ends, and rightly, when the daemon of an interrupted command got there first.
        let has_ended = child.try_wait().cannot("watch the daemon")?.is_some();
        match records::status(layout)? {
            None if has_ended => Err(daemon_stopped(layout)),
            status => Ok(status.is_some()),
        }
    });
    program::reap_later(child).and(outcome)
}

pub(super) fn daemon_stopped(layout: &Layout) -> CloudError {
    let log = layout.daemon_log();
    CloudError::permanent(format!("the cluster's daemon stopped: {}", files::last_line(&log)))
        .with_help(format!("see {}, then run the command again", log.display()))
}

/// Kills the daemon, and returns the cluster's lock, which keeps another from starting.
pub(super) fn stop_daemon(layout: &Layout) -> Result<Option<File>> {
    let Some(folder) = files::if_found(File::open(&layout.folder)).at("open", &layout.folder)? else {
        return Ok(None);
    };
    // One that is just starting has the lock a moment before it has a record.
    wait::until("the daemon to stop", || {
        files::read::<Process>(&layout.daemon_process())?.map_or(Ok(()), |daemon| daemon.kill())?;
        files::try_lock(&folder, &layout.folder)
    })?;
    Ok(Some(folder))
}

/// Removes all that is left of a cluster, whatever state it is in.
pub(super) fn destroy(layout: &Layout) -> Result<()> {
    let Some(_lock) = stop_daemon(layout)? else {
        return Ok(());
    };
    files::remove(&layout.settings())?;
    // Mounts and links go with the last process in their namespace.
    cgroup::remove_cluster(layout)?;
    for id in files::names_in(&layout.machines())? {
        volume::OwnVolume::release_all(layout, &id)?;
    }
    for name in files::names_in(&layout.volumes())? {
        volume::delete(layout, &name)?;
    }
    files::remove_tree(&layout.folder)
}
