//! What a manifest needs in order to run on another version of Kubernetes, and the objects so changed.

mod components;
mod images;
mod relics;
mod target;

use serde_json::Value;

pub use target::{Refusal, Running, known_releases, target};

use crate::cursor::Cursor;
use crate::edit::{self, Edit, Path};
use crate::{Diagnostics, Kind, Manifest, OLDEST_KUBERNETES, Object, Version};

/// One line of a preview.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Change {
    /// `Cluster`, or `InstanceGroup/NAME`.
    pub object: String,
    /// Such as `spec.kubernetesVersion`.
    pub field: String,
    pub old: Option<String>,
    /// `None` if the value is removed.
    pub new: Option<String>,
    pub reason: String,
}

/// An upgrade of one manifest.
#[derive(Debug, Clone)]
pub struct Upgrade {
    pub changes: Vec<Change>,
    /// What was left alone though it may need a change.
    pub notes: Diagnostics,
    /// The whole manifest afterwards.
    pub manifest: Manifest,
    /// The objects of it that differ. The cluster comes last, so that its version is the last thing stored.
    pub rewritten: Vec<Object>,
}

/// Brings `manifest` to `target`. Planning again on the result changes nothing.
pub fn plan(manifest: &Manifest, target: Version) -> Result<Upgrade, Diagnostics> {
    let mut upgrade = Upgrade {
        changes: Vec::new(),
        notes: Diagnostics::default(),
        manifest: manifest.clone(),
        rewritten: Vec::new(),
    };
    let images = images::Images::of(manifest);
    for object in [&mut upgrade.manifest.cluster].into_iter().chain(&mut upgrade.manifest.groups) {
        let mut draft = Draft { changes: &mut upgrade.changes, edits: Vec::new() };
        if *object.kind() == Kind::Cluster {
            version(&object.spec().get("kubernetesVersion"), target, &mut draft);
        } else if let Some(images) = &images {
            images.renew(&object.spec().get("image"), &mut draft, &mut upgrade.notes);
        }
        components::prune(object, target, &mut draft);
        relics::replace(&object.spec(), &mut draft);
        if !draft.edits.is_empty() {
            // From the end, so that removing an item moves none that is still to be edited.
            draft.edits.reverse();
            *object = edit::apply(object, &draft.edits)?;
            upgrade.rewritten.push(object.clone());
        }
    }
    upgrade.rewritten.sort_by_key(|object| *object.kind() == Kind::Cluster);
    Ok(upgrade)
}

fn version(field: &Cursor, target: Version, draft: &mut Draft) {
    let reason = match field.text().and_then(|text| text.parse::<Version>().ok()) {
        Some(written) if written == target => return,
        Some(written) if written < OLDEST_KUBERNETES => {
            format!("kedger runs Kubernetes {} and newer", OLDEST_KUBERNETES.minor_name())
        }
        Some(written) if written < target => "a newer release".to_owned(),
        Some(_) => "the release to run".to_owned(),
        None => "the manifest must name one release".to_owned(),
    };
    draft.set(field, &target.to_string(), reason);
}

/// The changes to one object, as they are found.
struct Draft<'a> {
    changes: &'a mut Vec<Change>,
    edits: Vec<Edit>,
}

impl Draft<'_> {
    fn set(&mut self, at: &Cursor, new: &str, reason: impl Into<String>) {
        self.describe(at, shown(at), Some(new.to_owned()), reason);
        self.write(at, Some(new.into()));
    }

    fn remove(&mut self, at: &Cursor, reason: impl Into<String>) {
        self.describe(at, shown(at), None, reason);
        self.write(at, None);
    }

    fn describe(&mut self, at: &Cursor, old: Option<String>, new: Option<String>, reason: impl Into<String>) {
        let object = match at.object.kind() {
            Kind::Cluster => Kind::Cluster.to_string(),
            kind => format!("{kind}/{}", at.object.name()),
        };
        self.changes.push(Change { object, field: at.path.clone(), old, new, reason: reason.into() });
    }

    fn write(&mut self, at: &Cursor, value: Option<Value>) {
        let path = Path::from(at.path.as_str());
        self.edits.push(match value {
            Some(value) => Edit::Set(path, value),
            None => Edit::Unset(path),
        });
    }
}

/// A value in short. A section is only hinted at.
fn shown(at: &Cursor) -> Option<String> {
    let section = || if at.entries().is_empty() { "{}" } else { "{...}" }.to_owned();
    at.is_set().then(|| at.scalar().unwrap_or_else(section))
}
