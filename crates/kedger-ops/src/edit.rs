//! Changes one stored object, without losing anyone else's change to it.

use kedger_spec::{Diagnostics, Kind, Object};

use crate::catalog::{self, Stored};
use crate::context::exclusively;
use crate::{Context, Error, replace};

/// The cluster's own object, or else its group of this name.
pub fn object<'a>(stored: &'a Stored, group: Option<&str>) -> Result<&'a Object, Error> {
    let Some(name) = group else { return Ok(&stored.manifest.cluster) };
    stored.manifest.groups.iter().find(|group| group.name() == name).ok_or_else(|| {
        let known: Vec<&str> = stored.manifest.groups.iter().map(Object::name).collect();
        Error::refused(format!("instance group {name:?} not found"), format!("the cluster has: {}", known.join(", ")))
    })
}

/// Stores what `change` makes of the object as it stands under the lease. Returns the new object,
/// and what the user should know of the manifest.
pub async fn change(
    context: &Context,
    cluster: &str,
    group: Option<&str>,
    change: impl FnOnce(&Object) -> Result<Object, Error>,
) -> Result<(Object, Diagnostics), Error> {
    let store = catalog::own_store(&context.store, cluster).await?;
    exclusively(&store, "edit", async |_| {
        let stored = catalog::load(&context.store, cluster).await?;
        let current = object(&stored, group)?;
        let edited = change(current)?;
        refuse_rename(current, &edited)?;
        let diagnostics = replace::replace_in(stored, std::slice::from_ref(&edited), false).await?;
        Ok((edited, diagnostics))
    })
    .await
}

/// Stores `edited`, unless someone has changed `original` since it was read.
pub async fn save(context: &Context, cluster: &str, original: &Object, edited: Object) -> Result<Diagnostics, Error> {
    let group = (*original.kind() == Kind::InstanceGroup).then(|| original.name());
    let unless_changed = |current: &Object| {
        if current.text() == original.text() {
            return Ok(edited);
        }
        Err(Error::refused(
            format!("{} {} was changed by someone else while you edited it", original.kind(), original.name()),
            "their change stands; edit it again to add yours",
        ))
    };
    Ok(change(context, cluster, group, unless_changed).await?.1)
}

fn refuse_rename(current: &Object, edited: &Object) -> Result<(), Diagnostics> {
    if (current.kind(), current.name()) == (edited.kind(), edited.name()) {
        return Ok(());
    }
    let message = format!("{} {} cannot become {} {}", current.kind(), current.name(), edited.kind(), edited.name());
    Err(edited.error(message, "keep the kind and the name; `kedger create` makes a new object").into())
}
