//! The decisions of an update: what each group launches, and what is refused.

use std::collections::BTreeMap;

use kedger_assets::{Arch, Digest, Part};
use kedger_cloud::{GroupState, Instance, Side, Volume, VolumeRole, World};
use kedger_revision::{AssetPin, Revision};
use kedger_spec::{Cluster, Input, LocalTemplate, Manifest, Role, UnknownFields, Version};
use kedger_state::{Genesis, GenesisMember, GenesisUse, Groups, Roster};

use super::{MemberChange, groups, refusals, shrinking};
use crate::staleness::Stale;

const CONTROL_PLANE: &str = "control-plane-local-a";

fn cluster(control_plane_count: u32, node_count: u32) -> Cluster {
    let template = LocalTemplate {
        name: "dev.k8s.local".into(),
        kubernetes: Version::new(1, 33, 4),
        control_plane_count,
        node_count,
    };
    let input = Input { name: "template".into(), bytes: template.to_yaml().into_bytes() };
    let mut groups = kedger_spec::read(&[input], UnknownFields::Error).objects;
    let manifest = Manifest { cluster: groups.remove(0), groups, others: Vec::new() };
    kedger_spec::resolve(&manifest, None).cluster.unwrap()
}

fn revisions(cluster: &Cluster) -> Vec<Revision> {
    let revision = |group: &kedger_spec::Group| Revision {
        agent: Some(Digest::of(b"agent")),
        assets: [(Part::Kubelet, AssetPin { version: cluster.kubernetes, sha256: Digest::of(b"kubelet") })].into(),
        ..Revision::bare(&cluster.name, group, "image".into(), Arch::Amd64)
    };
    cluster.groups.iter().map(revision).collect()
}

/// A cluster as the first update leaves it.
struct Running {
    records: Groups,
    known: BTreeMap<Digest, Revision>,
    world: World,
    genesis: Genesis,
}

impl Running {
    fn new(cluster: &Cluster) -> Self {
        let mut running = Self {
            records: Groups::default(),
            known: BTreeMap::new(),
            world: World::default(),
            genesis: Genesis { members: Vec::new() },
        };
        running.records = running.decide(cluster, false).unwrap().0;
        for (group, revision) in cluster.groups.iter().zip(revisions(cluster)) {
            running.world.groups.push(GroupState {
                max_size: group.max_size,
                machine_types: Vec::new(),
                name: group.name.clone(),
                desired: group.min_size,
                launch_error: None,
            });
            running.world.instances.extend((0..group.min_size).map(|number| Instance {
                is_outside: false,
                principal: None,
                id: format!("{}-{number}", group.name),
                group: group.name.clone(),
                role: group.role,
                zone: "local-a".into(),
                address: [10, 0, 0, 1].into(),
                machine_type: None,
                revision: revision.hash(),
                launched_at: jiff::Timestamp::UNIX_EPOCH,
            }));
        }
        for (etcd, member) in cluster.etcd.iter().flat_map(|etcd| etcd.members.iter().map(move |member| (etcd, member)))
        {
            let (etcd, group) = (etcd.name.clone(), member.group.clone());
            let role = VolumeRole {
                etcd: etcd.clone(),
                group: group.clone(),
                side: Side::A,
                zone: "local-a".into(),
                size_gib: 1,
            };
            running.world.volumes.push(Volume { id: "vol".into(), role, is_encrypted: false, attached_to: None });
            running.genesis.members.push(GenesisMember {
                etcd,
                group,
                volume: "vol".into(),
                state: GenesisUse::Consumed,
            });
        }
        running
    }

    fn decide(
        &mut self,
        cluster: &Cluster,
        launch_now: bool,
    ) -> Result<(Groups, Vec<groups::GroupChange>), crate::Error> {
        let wanted = revisions(cluster);
        self.known.extend(wanted.iter().map(|revision| (revision.hash(), revision.clone())));
        groups::decide(cluster, &wanted, &self.records, &self.known, &self.world, launch_now)
    }

    /// The groups that would launch what the manifest asks for.
    fn adopting(&mut self, cluster: &Cluster, launch_now: bool) -> Vec<String> {
        let groups = self.decide(cluster, launch_now).unwrap().0.groups;
        groups.into_iter().filter(|(_, group)| group.proven == group.wanted).map(|(name, _)| name).collect()
    }

    fn refusal(&self, cluster: &Cluster) -> Option<String> {
        refusals::unsafe_changes(cluster, &self.records, &self.known, Some(&self.genesis))
            .err()
            .map(|error| error.to_string())
    }
}

fn relabelled(mut cluster: Cluster) -> Cluster {
    for group in &mut cluster.groups {
        group.settings.node_labels.insert("team".into(), "a".into());
    }
    cluster
}

#[test]
fn a_size_is_no_part_of_a_revision() {
    let mut running = Running::new(&cluster(1, 2));
    assert_eq!(running.decide(&cluster(1, 5), false).unwrap().1, []);
    assert_eq!(running.refusal(&cluster(1, 5)), None);
}

#[test]
fn a_group_in_service_keeps_launching_its_proven_revision() {
    let mut running = Running::new(&cluster(1, 2));
    let changed = relabelled(cluster(1, 2));
    let changes = running.decide(&changed, false).unwrap().1;
    assert_eq!((changes[1].stale_machines, &*changes[1].reasons[0].field), (2, "settings.nodeLabels.team"));
    assert_eq!(running.adopting(&changed, false), [""; 0]);
    assert_eq!(running.adopting(&changed, true), [CONTROL_PLANE, "nodes"]);

    running.world.instances.clear();
    assert_eq!(running.adopting(&changed, false), [""; 0], "machines that have died come back as they were");
}

#[test]
fn an_empty_group_takes_the_wanted_revision_when_skew_allows() {
    let mut running = Running::new(&cluster(1, 0));
    assert_eq!(running.adopting(&relabelled(cluster(1, 2)), false), ["nodes"]);
    let patched = Cluster { kubernetes: Version::new(1, 33, 9), ..cluster(1, 2) };
    assert_eq!(running.adopting(&patched, false), ["nodes"]);
    let newer = Cluster { kubernetes: Version::new(1, 34, 3), ..cluster(1, 2) };
    assert_eq!(running.adopting(&newer, false), [""; 0]);
}

#[test]
fn no_kubelet_is_launched_ahead_of_the_api_server() {
    let mut running = Running::new(&cluster(1, 2));
    let mut newer = Cluster { kubernetes: Version::new(1, 34, 3), ..cluster(1, 2) };
    assert!(running.decide(&newer, true).unwrap_err().to_string().starts_with("nodes would launch Kubernetes 1.34.3"));
    newer.groups[1].name = "extra".into();
    running.world.instances.clear();
    assert!(running.decide(&newer, false).unwrap_err().to_string().starts_with("extra would launch"));
}

#[test]
fn changes_that_would_cost_machines_or_data_are_refused() {
    let running = Running::new(&cluster(1, 2));
    assert_eq!(running.refusal(&cluster(3, 1)), None);

    let mut changed = cluster(1, 2);
    changed.etcd.pop();
    changed.network.service_cidr = "10.96.0.0/12".parse().unwrap();
    changed.groups[1].role = Role::Bastion;
    let refusal = running.refusal(&changed).unwrap();
    assert!(refusal.contains("serviceCidr cannot change") && refusal.contains("the role of nodes"), "{refusal}");
    assert!(refusal.contains("the etcd cluster events"), "{refusal}");
}

#[test]
fn a_custom_release_stands_for_one_part_on_one_architecture() {
    let (mut group, sha256) = (cluster(1, 1).groups.remove(0), Digest::of(b"runc"));
    let url = "https://files.test/runc".to_owned();
    let custom =
        kedger_spec::CustomRelease { component: "runc", architecture: "arm64", url, sha256: sha256.to_string() };
    group.custom_releases.push(custom);
    let locate = |part, architecture| super::custom_releases::locate(&group, part, architecture).map(|it| it.sha256);
    assert_eq!(locate(Part::Runc, Arch::Arm64), Some(sha256));
    assert_eq!([locate(Part::Runc, Arch::Amd64), locate(Part::Containerd, Arch::Arm64)], [None, None]);
}

fn mixed(types: &[&str]) -> Cluster {
    let policy = kedger_spec::aws::MixedPolicy {
        types: types.iter().map(|&it| it.to_owned()).collect(),
        requirements: None,
        on_demand_base: 0,
        on_demand_percentage: 100,
        on_demand_strategy: "prioritized".into(),
        spot_strategy: "lowest-price".into(),
        spot_pools: None,
        spot_max_price: None,
    };
    let mut cluster = cluster(1, 2);
    cluster.groups[1].machine_type = types.first().map(|&it| it.to_owned());
    cluster.groups[1].aws = Some(kedger_spec::AwsGroup {
        subnets: vec!["a".into()],
        tags: BTreeMap::new(),
        mixed: Some(policy),
        external_balancers: Vec::new(),
        external_target_groups: Vec::new(),
        max_lifetime_seconds: 0,
        protects_from_scale_in: false,
        rebalances_capacity: false,
        suspended_processes: Vec::new(),
        compresses_user_data: false,
    });
    cluster
}

#[test]
fn under_a_mixed_policy_only_a_type_that_is_no_longer_allowed_is_stale() {
    let mut running = Running::new(&mixed(&["m5.large", "m6i.large"]));
    running.world.instances[1].machine_type = Some("m5.large".into());
    running.world.instances[2].machine_type = Some("m6i.large".into());
    for allowed in [&["m7i.large", "m6i.large", "m5.large"][..], &[]] {
        assert_eq!(running.decide(&mixed(allowed), false).unwrap().1, []);
    }
    let change = running.decide(&mixed(&["m6i.large"]), false).unwrap().1.remove(0);
    assert_eq!((change.stale_machines, change.changes_record(), &change.reasons[..]), (1, false, &[][..]));
    assert_eq!(Vec::from_iter(change.retired_types), ["m5.large"]);

    running.world.groups[1].machine_types = vec!["m6i.large".into()];
    let applied = running.world.instances.iter().map(|it| Stale::as_applied(it, &running.records, &running.world));
    assert_eq!(Vec::from_iter(applied), [None, Some(Stale::RetiredType), None]);
}

#[tokio::test]
async fn a_machine_without_a_tag_is_stale_and_needs_no_stored_revision() {
    let (cluster, folder) = (cluster(1, 2), tempfile::tempdir().unwrap());
    let mut running = Running::new(&cluster);
    running.world.instances[2].revision = Instance::unknown_revision();
    let change = running.decide(&cluster, false).unwrap().1.remove(0);
    assert_eq!((change.stale_machines, Vec::from_iter(change.untagged_machines)), (1, vec!["nodes-1".to_owned()]));
    let applied = Stale::as_applied(&running.world.instances[2], &running.records, &running.world);
    assert_eq!(applied, Some(Stale::Untagged));

    let store = kedger_state::ClusterStore::new(kedger_store::Store::file(folder.path()), "dev").unwrap();
    let wanted = revisions(&cluster);
    super::known::revisions(&store, &wanted, &running.records, &running.world).await.unwrap();
    running.world.instances[2].revision = Digest::of(b"lost");
    let lost = super::known::revisions(&store, &wanted, &running.records, &running.world).await;
    assert!(lost.unwrap_err().to_string().contains("missing or damaged"));
}

#[test]
fn a_bastion_is_built_from_nothing_that_an_agent_acts_on() {
    let mut group = cluster(1, 1).groups.remove(1);
    group.role = Role::Bastion;
    let revision = |group: &kedger_spec::Group| Revision::bare("dev", group, "image".into(), Arch::Arm64);
    let before = revision(&group);
    assert_eq!((kedger_revision::parts_for(&group), before.canonical().get("agent")), (Vec::new(), None));
    assert_eq!(serde_json::from_value::<Revision>(before.canonical()).unwrap(), before);

    group.settings.kubelet.flags.insert("max-pods".into(), vec!["5".into()]);
    assert_eq!(revision(&group), before);
    group.machine_type = Some("t4g.nano".into());
    assert_ne!(revision(&group), before);
}

#[test]
fn a_shrinking_group_gives_up_stale_machines_of_its_fullest_zone() {
    let mut running = Running::new(&cluster(1, 4));
    let workers = &mut running.world.instances[1..];
    workers[0].zone = "local-b".into();
    (workers[0].revision, workers[2].revision) = (Digest::of(b"old"), Digest::of(b"old"));
    let surplus = |size| {
        Vec::from_iter(
            shrinking::surplus(&cluster(1, size), &running.records, &running.world).into_iter().map(|it| it.id),
        )
    };
    assert_eq!((surplus(4), surplus(3)), (vec![], vec!["nodes-2".to_owned()]));
    assert!(!surplus(2).contains(&"nodes-0".to_owned()));
    assert_eq!(shrinking::with_room(&cluster(1, 2), &running.world).groups[1].max_size, 4);
}

#[test]
fn a_member_is_leaving_until_its_groups_record_is_gone() {
    let (one, three) = (Running::new(&cluster(1, 0)), Running::new(&cluster(3, 0)));
    let roster = Roster::of_founders(&one.genesis);
    assert_eq!(MemberChange::of(&cluster(3, 0), Some(&roster), &one.records).joining.len(), 2);
    assert_eq!(MemberChange::of(&cluster(1, 0), Some(&roster), &three.records).leaving.len(), 2);
    assert!(MemberChange::of(&cluster(1, 0), Some(&roster), &one.records).is_empty());
    assert!(MemberChange::of(&cluster(3, 0), None, &one.records).is_empty());
}

#[test]
fn a_dismissed_group_that_is_to_stay_is_called_back() {
    let three = Running::new(&cluster(3, 0));
    let mut roster = Roster::of_founders(&three.genesis);
    let group = roster.groups.last().unwrap().clone();
    roster.dismissal = Some(kedger_state::Dismissal { group: group.clone(), duty: kedger_rollout::Duty::Stop });
    let change = |count| MemberChange::of(&cluster(count, 0), Some(&roster), &three.records);
    assert_eq!(change(3), MemberChange { joining: [group.clone()].into(), leaving: [].into() });
    assert!(change(1).joining.is_empty() && change(1).leaving.contains(&group));
}
