//! From a group to its revision. Each name is looked up once, and its answer kept in the pins.

use std::collections::{BTreeMap, BTreeSet};

use kedger_assets::{Arch, Digest, Located, Origin, Part, Sources};
use kedger_cloud::{Image, Provider};
use kedger_revision::{AssetPin, PreloadedImage, Revision, parts_for};
use kedger_spec::{Cluster, Group, Version};
use kedger_state::{AgentPin, ClusterStore, Folder, Pins, Secrets};

use super::choose_version;
use super::custom_releases;
use super::uploads::hash_file;
use crate::{Context, Error, secrets};

pub(super) struct Pinner<'a> {
    context: &'a Context,
    cluster: &'a Cluster,
    provider: &'a dyn Provider,
    sources: Sources,
    pins: Pins,
    secrets: Secrets,
    /// The assets that machines can get, or will after the uploads.
    available: BTreeSet<Digest>,
    uploads: Vec<Located>,
}

impl<'a> Pinner<'a> {
    pub async fn new(
        context: &'a Context,
        cluster: &'a Cluster,
        store: &ClusterStore,
        provider: &'a dyn Provider,
        sources: Sources,
        pins: Pins,
    ) -> Result<Self, Error> {
        let keys = store.store().list(&store.folder(Folder::Assets)?).await?;
        let mut available: BTreeSet<_> =
            keys.iter().filter_map(|key| key.name().trim_end_matches(".json").parse().ok()).collect();
        for sha256 in custom_releases::moved(cluster, store).await? {
            available.remove(&sha256);
        }
        let secrets = store.get().await?.unwrap_or_default();
        Ok(Self { context, cluster, provider, sources, pins, secrets, available, uploads: Vec::new() })
    }

    pub fn finish(self) -> (Pins, Vec<Located>) {
        (self.pins, self.uploads)
    }

    pub async fn revision(&mut self, group: &Group) -> Result<Revision, Error> {
        let secrets = secrets::versions::wanted(&self.cluster.name, group, &self.secrets)?;
        let image = self.image(group).await?;
        let architecture = image.architecture;
        let mut assets = BTreeMap::new();
        for part in parts_for(group) {
            let version = choose_version(&mut self.pins, &self.sources, self.cluster, group, part, architecture)?;
            let sha256 = match custom_releases::locate(group, part, architecture) {
                Some(custom) => {
                    let sha256 = custom.sha256;
                    self.provide(custom);
                    sha256
                }
                None => {
                    refuse_an_old_containerd(group, part, version)?;
                    self.asset(part, version, architecture).await?
                }
            };
            assets.insert(part, AssetPin { version, sha256 });
        }
        let cluster = self.cluster;
        let preloaded = self.preloaded(architecture)?.into_iter().map(|(name, sha256)| {
            let alias = match &*name {
                "pause" => Some(group.settings.containerd.sandbox_image.clone()),
                "coredns" => Some(cluster.dns.image.clone()),
                _ => None,
            };
            (name, PreloadedImage { sha256, alias })
        });
        Ok(Revision {
            cluster: self.cluster.name.clone(),
            group: group.name.clone(),
            role: group.role,
            image: image.id,
            architecture,
            machine_type: group.machine_type.clone(),
            preloaded: preloaded.collect(),
            agent: self.agent(architecture).await?,
            assets,
            secrets,
            settings: group.settings.clone(),
        })
    }

    async fn image(&mut self, group: &Group) -> Result<Image, Error> {
        let name = group.image.clone().unwrap_or_default();
        if let Some(image) = self.pins.images.get(&name) {
            return Ok(image.clone());
        }
        let image = self.provider.resolve_image(group).await?;
        self.pins.images.insert(name, image.clone());
        Ok(image)
    }

    async fn asset(&mut self, part: Part, version: Version, architecture: Arch) -> Result<Digest, Error> {
        let name = format!("{part}/{version}/{architecture}");
        let pinned = self.pins.assets.get(&name).copied();
        if let Some(sha256) = pinned.filter(|sha256| self.available.contains(sha256)) {
            return Ok(sha256);
        }
        let located = self.sources.locate(part, version, architecture).await?;
        let sha256 = pinned.unwrap_or(located.sha256);
        self.pins.assets.insert(name, sha256);
        self.provide(Located { sha256, ..located });
        Ok(sha256)
    }

    fn preloaded(&mut self, architecture: Arch) -> Result<BTreeMap<String, Digest>, Error> {
        let pinned = self.pins.preloaded.get(&architecture).cloned();
        if let Some(pinned) =
            pinned.as_ref().filter(|pinned| pinned.values().all(|sha256| self.available.contains(sha256)))
        {
            return Ok(pinned.clone());
        }
        let mut at_hand: BTreeMap<_, _> = self.sources.images(architecture)?.into_iter().collect();
        let images =
            pinned.unwrap_or_else(|| at_hand.iter().map(|(name, image)| (name.clone(), image.sha256)).collect());
        for (name, &sha256) in &images {
            match at_hand.remove(name) {
                Some(located) => self.provide(Located { sha256, ..located }),
                None if self.available.contains(&sha256) => {}
                None => {
                    let message = format!("the state store has lost its copy of the image {name}");
                    return Err(Error::refused(
                        message,
                        "set KEDGER_ASSETS to the folder that the cluster was made from",
                    ));
                }
            }
        }
        self.pins.preloaded.insert(architecture, images.clone());
        Ok(images)
    }

    /// A cluster keeps its first agent, so that a new CLI alone changes no machine.
    async fn agent(&mut self, architecture: Arch) -> Result<Digest, Error> {
        let pinned = self.pins.agents.get(&architecture).cloned();
        if let Some(pin) = pinned.as_ref().filter(|pin| self.available.contains(&pin.sha256)) {
            return Ok(pin.sha256);
        }
        if !cfg!(target_os = "linux") || Arch::host() != Some(architecture) {
            let message = format!("this kedger binary cannot be the agent of a Linux {architecture} machine");
            return Err(Error::refused(
                message,
                format!("run kedger on Linux {architecture}, or use an image for this host's architecture"),
            ));
        }
        let running = AgentPin {
            version: env!("CARGO_PKG_VERSION").to_owned(),
            sha256: hash_file(&self.context.executable).await?,
        };
        if let Some(pin) = pinned.filter(|pin| pin.sha256 != running.sha256) {
            return Err(Error::refused(
                format!(
                    "the state store has lost its copy of the cluster's agent, kedger {} ({})",
                    pin.version,
                    pin.sha256.short()
                ),
                "run this command with that same binary",
            ));
        }
        let sha256 = running.sha256;
        self.provide(Located {
            name: format!("agent {}", running.version),
            sha256,
            origin: Origin::File(self.context.executable.clone()),
        });
        self.pins.agents.insert(architecture, running);
        Ok(sha256)
    }

    fn provide(&mut self, asset: Located) {
        if self.available.insert(asset.sha256) {
            self.uploads.push(asset);
        }
    }
}

/// Which containerd a group gets is known only here, when the manifest names none.
fn refuse_an_old_containerd(group: &Group, part: Part, version: Version) -> Result<(), Error> {
    if part == Part::Containerd && version.major < 2 && group.settings.containerd.format().needs_containerd_2() {
        return Err(Error::refused(
            format!(
                "group {} gets containerd {version}, but its configuration is written for containerd 2",
                group.name
            ),
            "name a 2.x release in spec.containerd.version, or use version 2 of the configuration",
        ));
    }
    Ok(())
}
