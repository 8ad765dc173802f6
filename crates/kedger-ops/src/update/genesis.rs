//! Gives a new cluster its one permission to start etcd empty.

use kedger_cloud::World;
use kedger_spec::Cluster;
use kedger_state::{ClusterRecord, ClusterStore, Genesis, GenesisMember, GenesisUse, MemberRecord};

use crate::Error;

/// Machines wait for their member record, and read the token after it. Neither is ever replaced.
pub(super) async fn issue(store: &ClusterStore, cluster: &Cluster, world: &World) -> Result<(), Error> {
    let mut members = Vec::new();
    for etcd in &cluster.etcd {
        for member in &etcd.members {
            let place = (&etcd.name, &member.group, MemberRecord::FIRST.live);
            let volume = world.volumes.iter().find(|it| (&it.role.etcd, &it.role.group, it.role.side) == place);
            let Some(volume) = volume else {
                let message =
                    format!("the provider does not list the volume of etcd {} in {} yet", etcd.name, member.group);
                return Err(Error::refused(message, "run the command again"));
            };
            let (etcd, group, volume) = (etcd.name.clone(), member.group.clone(), volume.id.clone());
            members.push(GenesisMember { etcd, group, volume, state: GenesisUse::Unused });
        }
    }
    let token =
        store.modify(|found: Option<Genesis>| found.is_none().then(|| Genesis { members: members.clone() })).await?;
    for member in token.into_iter().flat_map(|token| token.members) {
        let first = |found: Option<MemberRecord>| found.is_none().then_some(MemberRecord::FIRST);
        store.store().modify(&store.member_key(&member.group)?, first).await?;
    }
    store.modify(|record: Option<ClusterRecord>| Some(ClusterRecord { genesis_issued: true, ..record? })).await?;
    Ok(())
}
