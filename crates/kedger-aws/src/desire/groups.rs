//! Each instance group's launch template and auto scaling group.

use std::collections::BTreeMap;

use kedger_cloud::{CloudError, ClusterRef, Launch};
use kedger_spec::{Group, Role};

use super::balancers::Front;
use super::{Draft, on_aws};
use crate::failure::Result;
use crate::kinds::{Machine, ScalingGroup, Template};
use crate::names::Names;
use crate::reference::Ref;
use crate::tags::{self, Tags};
use crate::user_data;

/// Tells the cluster autoscaler what a Node would look like, while the group has none.
const NODE_TEMPLATE: &str = "k8s.io/cluster-autoscaler/node-template";

pub(super) fn add(draft: &mut Draft<'_>, fronts: &BTreeMap<Role, Front>) -> Result<()> {
    let blueprint = draft.blueprint;
    for group in &blueprint.cluster.groups {
        let launch = blueprint.launches.get(&group.name);
        let launch = launch.ok_or_else(|| CloudError::permanent(format!("{} has nothing to launch", group.name)))?;
        let (aws, name, front) =
            (on_aws(&group.aws)?, draft.names.scaling_group(&group.name, group.role), fronts.get(&group.role));
        let tags = group_tags(draft, group, &name)?;
        let own_balancers = front.into_iter().flat_map(|it| it.classic_balancers.clone());
        let own_targets = front.into_iter().flat_map(|it| it.target_groups.clone());
        let scaling = ScalingGroup {
            group: group.name.clone(),
            template: template(draft, group, launch, &tags)?,
            template_version: ScalingGroup::DEFAULT_VERSION.into(),
            // A revision of one type launches that type, until the mixed one has proved itself.
            mixed: aws.mixed.as_ref().filter(|_| launch.machine_type.is_none()).map(ScalingGroup::mixed),
            min_size: group.min_size,
            max_size: group.max_size,
            subnets: aws.subnets.iter().map(|name| draft.subnet(name)).collect(),
            classic_balancers: aws.external_balancers.iter().map(Ref::id).chain(own_balancers).collect(),
            target_groups: aws.external_target_groups.iter().map(Ref::id).chain(own_targets).collect(),
            max_lifetime_seconds: aws.max_lifetime_seconds,
            protects_from_scale_in: aws.protects_from_scale_in,
            rebalances_capacity: aws.rebalances_capacity,
            suspended_processes: aws.suspended_processes.iter().cloned().collect(),
            reports_metrics: true,
            hook: draft.aws.drains_on_termination.then(|| Names::hook(&group.name)),
            tags,
        };
        draft.add(&name, &scaling)?;
    }
    Ok(())
}

pub(super) fn role_tags(role: Role) -> Tags {
    let old_name = (role == Role::ControlPlane).then(|| "k8s.io/role/master".to_owned());
    old_name.into_iter().chain([tags::role_key(role)]).map(|key| (key, "1".to_owned())).collect()
}

fn group_tags(draft: &Draft<'_>, group: &Group, name: &str) -> Result<Tags> {
    let mut tags = draft.tags(name);
    let labels = kedger_revision::group_labels(&group.name, group.role, &group.settings.node_labels);
    if group.role != Role::ControlPlane {
        let taints = group.settings.taints.iter();
        tags.extend(
            taints.map(|it| (format!("{NODE_TEMPLATE}/taint/{}", it.key), format!("{}:{}", it.value, it.effect))),
        );
    }
    tags.extend(labels.into_iter().map(|(key, value)| (format!("{NODE_TEMPLATE}/label/{key}"), value)));
    if let Some(key) = &draft.aws.termination_tag {
        tags.entry(key.clone()).or_default();
    }
    tags.extend(on_aws(&group.aws)?.tags.clone());
    // These tell kedger what a machine is, so no label may say otherwise.
    tags.retain(|key, _| [Role::ControlPlane, Role::Bastion].iter().all(|role| *key != tags::role_key(*role)));
    tags.extend(role_tags(group.role));
    tags.insert(tags::GROUP.into(), group.name.clone());
    Ok(tags)
}

fn template(draft: &mut Draft<'_>, group: &Group, launch: &Launch, tags: &Tags) -> Result<Ref> {
    let compresses = on_aws(&group.aws)?.compresses_user_data;
    let user_data = user_data::write(draft.cluster, group.role, launch, &draft.survey.bucket, compresses)?;
    let usual_type = group.machine_type.as_deref().unwrap_or_default();
    let machine = machine(draft.cluster, group.role, launch, usual_type, tags, &user_data)?;
    draft.add_with(&draft.names.template(&group.name, group.role), &Template { machine, tags: tags.clone() }, user_data)
}

/// What a launch template holds for a revision. `usual_type` counts if the revision leaves the type to a policy.
pub fn machine(
    cluster: &ClusterRef,
    role: Role,
    launch: &Launch,
    usual_type: &str,
    tags: &Tags,
    user_data: &[u8],
) -> Result<Machine> {
    let (aws, names) = (on_aws(&launch.aws)?, Names(&cluster.name));
    let mut disks = aws.disks.clone();
    disks.insert(on_aws(&launch.image.root_device)?.clone(), aws.root.clone());
    let mut machine_tags = tags.clone();
    machine_tags.insert(tags::CLUSTER_ID.into(), cluster.id.clone());
    machine_tags.insert(tags::REVISION.into(), launch.revision.to_string());
    Ok(Machine {
        image: launch.image.id.clone(),
        machine_type: launch.machine_type.as_deref().unwrap_or(usual_type).to_owned(),
        disks,
        ebs_optimized: aws.ebs_optimized,
        public_address: aws.public_address,
        security_groups: aws
            .additional_security_groups
            .iter()
            .map(Ref::id)
            .chain([names.firewall_of(role, aws)])
            .collect(),
        profile: Some(names.profile_of(role, aws)),
        key_pair: names.key_pair_of(aws),
        serves_metadata: true,
        metadata_tokens_required: aws.metadata_tokens_required,
        metadata_hop_limit: aws.metadata_hop_limit,
        detailed_monitoring: aws.detailed_monitoring,
        cpu_credits: aws.cpu_credits.clone(),
        tenancy: aws.tenancy.clone(),
        spot: aws.spot.as_ref().map(Machine::spot),
        user_data: (!user_data.is_empty()).then(|| user_data::fingerprint(user_data)),
        machine_tags,
    })
}
