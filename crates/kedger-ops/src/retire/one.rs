//! `delete instance`, for a machine that gets no successor first.

use kedger_cloud::{Instance, Provider, World};
use kedger_rollout::gate::{self, Dangers, Sight};

use super::{Manner, Retirement, risks, termination};
use crate::context::exclusively;
use crate::fence::Fence;
use crate::{Context, Error, catalog, sight};

async fn find(
    context: &Context,
    store: &kedger_state::ClusterStore,
    id: &str,
) -> Result<(Box<dyn Provider>, World, Instance), Error> {
    let record = catalog::record(store).await?;
    catalog::refuse_if_deleting(store, &record)?;
    let missing =
        || Error::refused(format!("{} has no machine {id:?}", store.name()), "`kedger get instances` lists them");
    let provider = context.existing_provider(store, &record)?.ok_or_else(missing)?;
    let world = provider.observe_machines().await?;
    let instance = world.instances.iter().find(|it| it.id == id).cloned().ok_or_else(missing)?;
    Ok((provider, world, instance))
}

/// The machine, and what it would risk to end it in that manner.
pub async fn preview_instance(
    context: &Context,
    cluster: &str,
    id: &str,
    manner: &Manner,
) -> Result<(Instance, Option<Dangers>), Error> {
    let store = catalog::cluster_store(&context.store, cluster)?;
    let (_, world, instance) = find(context, &store, id).await?;
    let dangers = if manner.is_abrupt {
        risks(&store, &world, &[&instance], manner).await.1
    } else {
        gate::judge(
            &termination(&[&instance]),
            &Sight { budgets: Some(Vec::new()), ..sight::glance(&store, &world).await },
        )
        .err()
    };
    Ok((instance, dangers))
}

/// Ends one machine, which its group replaces. Returns what an override has risked.
pub async fn instance(context: &Context, cluster: &str, id: &str, manner: &Manner) -> Result<Option<Dangers>, Error> {
    let store = catalog::own_store(&context.store, cluster).await?;
    exclusively(&store, "delete instance", async |lease| {
        let fence = Fence::take(context, &store, lease).await?;
        let (provider, world, _) = find(context, &store, id).await?;
        Retirement::new(&fence, &world, manner, |it| it.id == id).terminate(&*provider, false).await
    })
    .await
}
