//! Attaches, checks and mounts the live volumes of this machine's group.

use std::io::Read;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, ensure};
use futures::future::try_join_all;
use kedger_cloud::Side;
use kedger_revision::layout::Etcd;
use kedger_state::{ControlPlaneAddress, ControlPlaneAddresses, Genesis, GenesisUse, MemberRecord, Stamp, problem};

use super::volume_use::{Contents, Use, decide};
use crate::Machine;
use crate::report::{diagnosed, wait_for};
use crate::system::{files, run};

const STAMP: &str = "stamp.json";
/// Every common file system and partition table writes within the first MiB.
const SIGNATURE_BYTES: u64 = 1 << 20;

/// This machine's member of one etcd cluster, on a mounted volume.
pub(super) struct Member {
    pub etcd: Etcd,
    pub side: Side,
    pub stamp: Stamp,
    /// The groups that found the cluster with it. Absent once it has a history to resume.
    pub founders: Option<Vec<String>>,
}

/// Takes the group's live volumes, then tells the other machines where their peer now is.
pub(super) async fn claim(machine: &Machine) -> anyhow::Result<Vec<Member>> {
    let instance = &machine.facts.instance;
    let record = live_side(machine).await?;
    let names = machine.revision.settings.control_plane.iter().flat_map(|settings| settings.etcd.keys());
    let members =
        try_join_all(names.filter_map(|name| Etcd::named(name)).map(|etcd| mount(machine, etcd, record))).await?;

    let own = ControlPlaneAddress { address: instance.address, group: instance.group.clone(), side: record.live };
    let publish = |addresses: Option<ControlPlaneAddresses>| {
        let mut addresses = addresses.unwrap_or_default();
        // Holding the volumes proves that whoever held them before is gone.
        addresses.machines.retain(|_, other| (&other.group, other.side) != (&own.group, own.side));
        addresses.machines.insert(instance.id.clone(), own.clone());
        Some(addresses)
    };
    machine.store.modify(publish).await?;
    Ok(members)
}

/// `update` writes the record once the volumes exist, which may be after this machine has started.
/// A lost record is no reason to stay down: the stamps outrank it, and refuse a wrong guess.
async fn live_side(machine: &Machine) -> anyhow::Result<MemberRecord> {
    let read = async || machine.store.member(&machine.facts.instance.group).await;
    match wait_for(async || read().await?.context("there is no member record")).await {
        Ok(record) => Ok(record),
        Err(_) => Ok(read().await?.unwrap_or(MemberRecord::FIRST)),
    }
}

async fn mount(machine: &Machine, etcd: Etcd, record: MemberRecord) -> anyhow::Result<Member> {
    let group = &machine.facts.instance.group;
    let (volume, device) = wait_for(async || attach(machine, etcd, record.live).await).await.map_err(|error| {
        diagnosed(problem::VOLUME, format!("the volume of etcd {} has not appeared: {error:#}", etcd.name))
    })?;
    let genesis: Option<Genesis> = machine.store.get().await?;
    let founders: Vec<_> = genesis.iter().flat_map(|it| &it.members).filter(|it| it.etcd == etcd.name).collect();
    let token = founders.iter().find(|it| it.volume == volume && it.group == *group).map(|it| it.state);
    let own = Stamp {
        cluster_id: machine.cluster_id.clone(),
        etcd: etcd.name.to_owned(),
        group: group.clone(),
        generation: record.generation,
        member_id: None,
    };
    let unusable = |reason: String| {
        diagnosed(problem::VOLUME, format!("the volume {volume} of etcd {} was not used: {reason}", etcd.name))
    };

    let contents = inspect(etcd, &device).await.map_err(|error| unusable(format!("{error:#}")))?;
    let decision = decide(&contents, &own, token).map_err(|refusal| unusable(refusal.to_string()))?;
    if matches!(contents, Contents::Blank | Contents::Unmountable(_)) {
        advance_token(machine, &volume, GenesisUse::Formatting).await?;
        format(&device).await?;
        mount_device(etcd, &device).await?;
    }
    let stamp = match contents {
        Contents::Stamped { stamp, .. } => stamp,
        _ => write_stamp(etcd, &own).map(|()| own)?,
    };
    if token.is_some_and(|token| token != GenesisUse::Consumed) {
        advance_token(machine, &volume, GenesisUse::Consumed).await?;
    }
    let founders = (decision == Use::Found).then(|| founders.iter().map(|it| it.group.clone()).collect());
    Ok(Member { etcd, side: record.live, stamp, founders })
}

async fn attach(machine: &Machine, etcd: Etcd, side: Side) -> anyhow::Result<(String, PathBuf)> {
    let group = &machine.facts.instance.group;
    let volumes = machine.host.volumes().await?;
    let volume =
        volumes.into_iter().find(|it| (&*it.role.etcd, &it.role.group, it.role.side) == (etcd.name, group, side));
    let volume = volume.with_context(|| format!("the provider has no volume on side {side} of {group}"))?;
    let device = machine.host.attach(&volume.id).await?;
    ensure!(device.exists(), "{} is attached, but there is no device {}", volume.id, device.display());
    Ok((volume.id, device))
}

async fn inspect(etcd: Etcd, device: &Path) -> anyhow::Result<Contents> {
    if !is_mounted(etcd) {
        let mut start = Vec::new();
        std::fs::File::open(device)?.take(SIGNATURE_BYTES).read_to_end(&mut start)?;
        if start.iter().all(|&byte| byte == 0) {
            return Ok(Contents::Blank);
        }
        if let Err(error) = mount_device(etcd, device).await {
            return Ok(Contents::Unmountable(format!("{error:#}")));
        }
    }
    let has_data = Path::new(&etcd.data_dir()).join("member/wal").try_exists()?;
    if !stamp_path(etcd).try_exists()? {
        return Ok(Contents::Unstamped { has_data });
    }
    let stamp =
        kedger_store::decode(&stamp_path(etcd).display().to_string(), files::read(stamp_path(etcd))?.as_bytes())?;
    Ok(Contents::Stamped { stamp, has_data })
}

fn is_mounted(etcd: Etcd) -> bool {
    let mount_point = PathBuf::from(etcd.mount_point());
    let device = |path: PathBuf| std::fs::metadata(path).map(|found| found.dev()).ok();
    device(mount_point.clone()).is_some_and(|own| Some(own) != device(mount_point.join("..")))
}

async fn format(device: &Path) -> anyhow::Result<()> {
    // etcd holds few files, and a small inode table and journal make this take milliseconds.
    let options = ["-q", "-F", "-m", "0", "-T", "largefile4", "-J", "size=16", "-E", "nodiscard"];
    run("mkfs.ext4", options.map(AsRef::as_ref).into_iter().chain([device.as_os_str()])).await.map(drop)
}

async fn mount_device(etcd: Etcd, device: &Path) -> anyhow::Result<()> {
    files::make_dir(etcd.mount_point())?;
    run("mount", ["-t", "ext4", "-o", "noatime", &device.display().to_string(), &etcd.mount_point()]).await.map(drop)
}

fn stamp_path(etcd: Etcd) -> PathBuf {
    Path::new(&etcd.mount_point()).join(STAMP)
}

pub(super) fn write_stamp(etcd: Etcd, stamp: &Stamp) -> anyhow::Result<()> {
    files::write_durably(stamp_path(etcd), kedger_store::encode(&kedger_store::Key::new(STAMP)?, stamp)?, 0o644)
}

async fn advance_token(machine: &Machine, volume: &str, state: GenesisUse) -> anyhow::Result<()> {
    let advance = |genesis: Option<Genesis>| {
        let mut genesis = genesis?;
        genesis.members.iter_mut().filter(|it| it.volume == volume).for_each(|it| it.state = state);
        Some(genesis)
    };
    machine.store.modify(advance).await.map(drop).context("cannot update the genesis token")
}
