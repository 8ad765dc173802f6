//! Flags that do not go together, or not with the cloud.

use std::collections::HashSet;

use super::{DnsType, NewCluster, NewMachines, NewOnAws, Topology, refusal};
use crate::aws::Region;
use crate::{Cloud, Diagnostics};

/// The cluster's cloud, if every flag can have its effect there.
pub(super) fn check(options: &NewCluster) -> Result<Cloud, Diagnostics> {
    let cloud = options.cloud.map_or_else(|| infer(options), Ok)?;
    let mut found = Diagnostics::default();
    let named = &options.control_plane_zones;
    for (flag, zones) in [("--zones", &options.zones), ("--control-plane-zones", named)] {
        let mut seen = HashSet::new();
        if let Some(zone) = zones.iter().find(|zone| !seen.insert(*zone)) {
            found.push(refusal(
                format!("{flag} names {zone:?} twice"),
                "name each zone once; counts have flags of their own",
            ));
        }
    }
    if let Some(count) = options.control_plane.count.filter(|count| (*count as usize) < named.len()) {
        let message =
            format!("--control-plane-zones names {} zones, but --control-plane-count is {count}", named.len());
        found.push(refusal(message, "leave out the count to get one machine in each"));
    }
    for gate in &options.feature_gates {
        let name = gate.strip_prefix(['+', '-']).unwrap_or(gate);
        if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric()) {
            let message = format!("--kubernetes-feature-gates has {gate:?}, which is not the name of a gate");
            found.push(refusal(message, "write Gate to turn one on, and -Gate to turn it off"));
        }
    }
    match cloud {
        Cloud::Aws => check_aws(options, &mut found),
        Cloud::Local => {
            for flag in aws_flags(options) {
                let help = "leave it out; to rehearse a cluster for AWS, pass its --dry-run to `kedger create -f - --cloud local`";
                found.push(refusal(format!("--{flag} has no meaning on local machines"), help));
            }
        }
    }
    if found.has_errors() { Err(found) } else { Ok(cloud) }
}

fn infer(options: &NewCluster) -> Result<Cloud, Diagnostics> {
    let mut zones = options.zones.iter().chain(&options.control_plane_zones);
    match zones.clone().next() {
        None => {
            Err(refusal("no cloud is named", "pass --zones for AWS, or --cloud local to run the cluster on this host")
                .into())
        }
        Some(_) if zones.any(|zone| Region::of_zone(zone).is_some()) => Ok(Cloud::Aws),
        Some(zone) => Err(refusal(
            format!("--zones has {zone:?}, which is not an AWS zone, and other clouds are not supported yet"),
            "name zones such as eu-west-1a, or pass --cloud local",
        )
        .into()),
    }
}

fn check_aws(options: &NewCluster, found: &mut Diagnostics) {
    let aws = &options.aws;
    let is_private = aws.topology == Some(Topology::Private);
    if options.zones.is_empty() {
        found.push(refusal("a cluster on AWS needs --zones", "pass one or more, such as --zones eu-west-1a"));
    }
    let needs = [
        ("--bastion", aws.bastion, "--topology private", is_private),
        ("--utility-subnets", !aws.utility_subnets.is_empty(), "--topology private", is_private),
        ("--bastion-image", aws.bastion_image.is_some(), "--bastion", aws.bastion),
        ("--dns-zone", aws.dns_zone.is_some(), "--dns public or --dns private", aws.dns != Some(DnsType::None)),
    ];
    for (flag, _, need, _) in needs.into_iter().filter(|(_, is_given, _, is_met)| *is_given && !is_met) {
        found.push(refusal(format!("{flag} needs {need}"), format!("pass that, or leave out {flag}")));
    }
    let zones = options.zones.iter().chain(&options.control_plane_zones).collect::<HashSet<_>>().len();
    for (flag, ids) in [("--subnets", &aws.subnets), ("--utility-subnets", &aws.utility_subnets)] {
        if !ids.is_empty() && aws.network_id.is_none() {
            let message = format!("{flag} needs --network-id: `create cluster` does not ask AWS for a subnet's VPC");
            found.push(refusal(message, "pass the id of the VPC"));
        }
        if !ids.is_empty() && ids.len() != zones {
            let message = format!("{flag} needs one subnet for each zone: {zones}, not {}", ids.len());
            found.push(refusal(message, "name them in the order of --zones"));
        }
    }
}

/// The flags that were given and that only AWS can honour. Nothing is left to `..`, so that no new one is forgotten.
fn aws_flags(options: &NewCluster) -> Vec<String> {
    let NewOnAws {
        admin_access,
        ssh_access,
        balancer_class,
        balancer_type,
        ssl_certificate,
        associate_public_ip,
        bastion,
        bastion_image,
        cloud_labels,
        disable_subnet_tags,
        dns,
        dns_zone,
        encrypt_etcd_storage,
        etcd_storage_type,
        network_id,
        subnets,
        utility_subnets,
        topology,
    } = &options.aws;
    let mut flags = Vec::new();
    let mut note = |prefix: &str, all: &[(&str, bool)]| {
        flags.extend(all.iter().filter(|(_, is_given)| *is_given).map(|(flag, _)| format!("{prefix}{flag}")));
    };
    let of_cluster = [
        ("admin-access", !admin_access.is_empty()),
        ("ssh-access", !ssh_access.is_empty()),
        ("api-loadbalancer-class", balancer_class.is_some()),
        ("api-loadbalancer-type", balancer_type.is_some()),
        ("api-ssl-certificate", ssl_certificate.is_some()),
        ("associate-public-ip", associate_public_ip.is_some()),
        ("bastion", *bastion),
        ("bastion-image", bastion_image.is_some()),
        ("cloud-labels", cloud_labels.is_some()),
        ("disable-subnet-tags", *disable_subnet_tags),
        ("dns", dns.is_some()),
        ("dns-zone", dns_zone.is_some()),
        ("encrypt-etcd-storage", encrypt_etcd_storage.is_some()),
        ("etcd-storage-type", etcd_storage_type.is_some()),
        ("network-id", network_id.is_some()),
        ("network-cidr with several ranges", options.network_cidrs.len() > 1),
        ("subnets", !subnets.is_empty()),
        ("utility-subnets", !utility_subnets.is_empty()),
        ("topology", topology.is_some()),
    ];
    note("", &of_cluster);
    for (role, machines) in [("control-plane-", &options.control_plane), ("node-", &options.nodes)] {
        let NewMachines { count: _, image: _, sizes, security_groups, tenancy, volume_size, volume_type } = machines;
        let of_role = [
            ("size", !sizes.is_empty()),
            ("security-groups", !security_groups.is_empty()),
            ("tenancy", tenancy.is_some()),
            ("volume-size", volume_size.is_some()),
            ("volume-type", volume_type.is_some()),
        ];
        note(role, &of_role);
    }
    flags
}
