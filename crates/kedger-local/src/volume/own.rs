//! A group's `volumes`: each machine has its own, in its folder, and they end with it.

use std::fs::File;
use std::os::unix::fs::MetadataExt;

use kedger_cloud::CloudError;
use kedger_spec::MachineVolume;

use super::{Attachment, clear_on_close, free, open_device};
use crate::error::{Context, Result};
use crate::files;
use crate::helper::Helper;
use crate::layout::{Layout, VolumePaths};
use crate::process::Process;

/// A loop device for a machine that is about to start. Dropping it lets the device go.
pub(crate) struct OwnVolume {
    /// Its path inside the machine.
    pub device: String,
    pub number: u64,
    instance: String,
    paths: VolumePaths,
    open: File,
}

impl OwnVolume {
    pub(crate) fn create(layout: &Layout, instance: &str, volume: &MachineVolume) -> Result<Self> {
        let name = volume.device.strip_prefix("/dev/").filter(|name| files::is_plain_name(name));
        let name = name.ok_or_else(|| CloudError::permanent(format!("{:?} cannot name a volume", volume.device)))?;
        let paths = VolumePaths { folder: layout.machine(instance).volumes().join(name) };
        files::create_private(&paths.folder)?;
        files::open_for_append(&paths.disk())?.set_len(u64::from(volume.size_gib) << 30).at("size", &paths.disk())?;
        files::write(&paths.attachment(), &Attachment { instance: instance.to_owned(), keeper: None })?;
        let (path, open) = open_device(&paths)?;
        clear_on_close(&path)?;
        let number = open.metadata().at("look at", &path)?.rdev();
        Ok(Self { device: volume.device.clone(), number, instance: instance.to_owned(), paths, open })
    }

    /// Hands the device to a keeper, which holds it for as long as `init` runs.
    pub(crate) fn keep(self, layout: &Layout, init: &Process) -> Result<()> {
        Helper::KeepVolume(init.clone()).start(layout, self.open.into(), |keeper| {
            files::write(&self.paths.attachment(), &Attachment { instance: self.instance, keeper: Some(keeper) })
        })
    }

    /// Waits until the devices of a dead machine are gone.
    pub(crate) fn release_all(layout: &Layout, instance: &str) -> Result<()> {
        let folder = layout.machine(instance).volumes();
        files::names_in(&folder)?.iter().try_for_each(|name| free(&VolumePaths { folder: folder.join(name) }))
    }
}
