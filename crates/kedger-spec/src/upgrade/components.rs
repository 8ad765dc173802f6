//! Takes out the flags, feature gates, admission plugins and API versions that a version no longer has.

use super::Draft;
use crate::lifecycle::Topic;
use crate::mentions::{COMPONENTS, Mention, Misfit, mentions};
use crate::table::{self, Status};
use crate::{Object, Version};

pub(super) fn prune(object: &Object, target: Version, draft: &mut Draft) {
    flags(object, target, draft);
    // The names of one list item are neighbours.
    for together in mentions(object).chunk_by(|one, other| one.at.path == other.at.path) {
        names(together, target, draft);
    }
}

fn flags(object: &Object, target: Version, draft: &mut Draft) {
    for component in COMPONENTS {
        for (name, value) in object.spec().get(component).entries() {
            let field = table::find(object.kind(), &value.path).filter(|field| field.name == name);
            match field.filter(|field| field.is_gone_from(target)).map(|field| field.status) {
                Some(Status::Obsolete(reason)) => draft.remove(&value, reason),
                Some(_) => {
                    draft.remove(&value, format!("Kubernetes {} no longer has this setting", target.minor_name()));
                }
                None => {}
            }
        }
    }
}

/// `together` share one place in the manifest.
fn names(together: &[Mention], target: Version, draft: &mut Draft) {
    let mut kept = Vec::new();
    for mention in together {
        match mention.misfit(target) {
            // What was meant by a name that is unknown or too new is for its author to say.
            None | Some(Misfit::Unknown | Misfit::Ahead(_)) => kept.push(mention.name),
            Some(misfit) => {
                let is_listed = mention.topic == Topic::AdmissionPlugin;
                let old = if is_listed { Some(mention.name.to_owned()) } else { mention.at.scalar() };
                draft.describe(&mention.at, old, None, mention.reason(misfit, target));
            }
        }
    }
    if let Some(first) = together.first().filter(|_| kept.len() < together.len()) {
        draft.write(&first.at, (!kept.is_empty()).then(|| kept.join(",").into()));
    }
}
