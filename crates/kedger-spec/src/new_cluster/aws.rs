//! A new cluster on AWS, as kOps would write it.

use serde_json::{Value, json};

use super::layout::Layout;
use super::{BalancerClass, BalancerType, DnsType, NewCluster, NewMachines, Topology, cloud_labels, ranges, with};
use crate::aws::default_machine_type;
use crate::{Cloud, Diagnostics, Role};

const EVERYWHERE: [&str; 2] = ["0.0.0.0/0", "::/0"];

/// A subnet for machines.
struct Subnet<'a> {
    name: String,
    zone: &'a str,
    /// Set if the subnet takes a further range of the VPC whole.
    cidr: Option<String>,
}

/// The Cluster's `spec`, and the groups.
pub(super) fn draft(options: &NewCluster) -> Result<(Value, Vec<Value>), Diagnostics> {
    let (aws, layout) = (&options.aws, Layout::new(options, options.zones.clone()));
    let subnets = machine_subnets(options, &layout);
    let dns = aws.dns.unwrap_or(if aws.dns_zone.is_some() { DnsType::Public } else { DnsType::None });
    let has_records = dns != DnsType::None && !options.name.ends_with(".k8s.local");
    let admins = if aws.admin_access.is_empty() { json!(EVERYWHERE) } else { json!(aws.admin_access) };
    let bastion = json!({"bastionPublicName": format!("bastion.{}", options.name)});
    let spec = json!({
        "DisableSubnetTags": aws.disable_subnet_tags.then_some(true),
        "additionalNetworkCIDRs": Vec::from_iter(options.network_cidrs.iter().skip(1).map(ToString::to_string)),
        "api": api(options, has_records),
        "channel": "stable",
        "cloudLabels": aws.cloud_labels.as_deref().map(cloud_labels::parse).transpose()?,
        "configBase": options.config_base,
        "dnsZone": aws.dns_zone,
        "etcdClusters": etcd(options, &layout),
        "iam": {"allowContainerRegistry": true, "legacy": false},
        "kubelet": {"anonymousAuth": false},
        "kubernetesApiAccess": admins,
        "networkID": aws.network_id,
        "nonMasqueradeCIDR": "100.64.0.0/10",
        "sshAccess": if aws.ssh_access.is_empty() { admins.clone() } else { json!(aws.ssh_access) },
        "subnets": all_subnets(options, &layout, &subnets),
        "topology": {"bastion": (aws.bastion && has_records).then_some(bastion), "dns": {"type": dns}},
    });
    let mut spec = with(options.spec(Cloud::Aws), spec);
    if options.authorization.is_none() {
        spec["authorization"] = json!({"rbac": {}});
    }
    Ok((spec, groups(options, &layout, &subnets)))
}

/// Fills in what follows from other fields of `spec`, which is an object.
pub(super) fn complete(spec: &mut Value) -> Result<(), Diagnostics> {
    // Calico's eBPF data plane does kube-proxy's work.
    if spec["networking"]["calico"]["bpfEnabled"] == true {
        *spec = with(spec.take(), json!({"kubeProxy": {"enabled": false}}));
    }
    ranges::assign(spec)
}

fn api(options: &NewCluster, has_records: bool) -> Value {
    let aws = &options.aws;
    let is_asked = aws.balancer_type.is_some() || aws.balancer_class.is_some() || aws.ssl_certificate.is_some();
    if has_records && !is_asked && aws.topology != Some(Topology::Private) {
        return json!({"dns": {}});
    }
    json!({"loadBalancer": {
        "class": aws.balancer_class.unwrap_or(BalancerClass::Network),
        "sslCertificate": aws.ssl_certificate,
        "type": aws.balancer_type.unwrap_or(BalancerType::Public),
    }})
}

fn etcd(options: &NewCluster, layout: &Layout) -> Vec<Value> {
    let aws = &options.aws;
    let member =
        json!({"encryptedVolume": aws.encrypt_etcd_storage.unwrap_or(true), "volumeType": aws.etcd_storage_type});
    let with_requests = |etcd: Value| {
        let cpu = if etcd["name"] == "main" { "200m" } else { "100m" };
        with(etcd, json!({"cpuRequest": cpu, "manager": {"backupRetentionDays": 90}, "memoryRequest": "100Mi"}))
    };
    options.etcd(layout, &member).into_iter().map(with_requests).collect()
}

/// One for each zone, and then one for each further range of the VPC, dealt to the workers' zones in turn.
fn machine_subnets<'a>(options: &NewCluster, layout: &'a Layout) -> Vec<Subnet<'a>> {
    let mut subnets: Vec<Subnet> =
        layout.zones.iter().map(|zone| Subnet { name: zone.clone(), zone, cidr: None }).collect();
    subnets.sort_by_key(|subnet| subnet.zone);
    // Shared subnets are all there is: the further ranges only describe their VPC.
    let further = options.network_cidrs.iter().skip(1).filter(|_| options.aws.subnets.is_empty());
    for ((range, zone), number) in further.zip(layout.node_zones.iter().cycle()).zip(1..) {
        subnets.push(Subnet { name: format!("{zone}-{number}"), zone, cidr: Some(range.to_string()) });
    }
    subnets
}

fn all_subnets(options: &NewCluster, layout: &Layout, subnets: &[Subnet]) -> Vec<Value> {
    let (aws, topology) = (&options.aws, options.aws.topology.unwrap_or(Topology::Public));
    let id = |ids: &[String], zone: &str| ids.get(layout.zones.iter().position(|other| other == zone)?).cloned();
    let for_machines = subnets.iter().map(|Subnet { name, zone, cidr }| {
        json!({"cidr": cidr, "id": id(&aws.subnets, zone), "name": name, "type": topology, "zone": zone})
    });
    let needs_utility =
        |subnet: &&Subnet| topology == Topology::Private && (subnet.cidr.is_none() || aws.utility_subnets.is_empty());
    let utilities = subnets.iter().filter(needs_utility).map(|Subnet { name, zone, .. }| {
        json!({"id": id(&aws.utility_subnets, zone), "name": format!("utility-{name}"), "type": "Utility", "zone": zone})
    });
    for_machines.chain(utilities).collect()
}

fn groups(options: &NewCluster, layout: &Layout, subnets: &[Subnet]) -> Vec<Value> {
    let group = |name: &str, role, size, machines: &NewMachines, subnets: Vec<&str>| {
        let is_bastion = role == "Bastion";
        let usual = default_machine_type(if is_bastion { Role::Bastion } else { Role::Node });
        let rest = json!({
            "additionalSecurityGroups": machines.security_groups,
            "associatePublicIp": options.aws.associate_public_ip.filter(|_| !is_bastion),
            "machineType": machines.sizes.first().map_or(usual, String::as_str),
            "mixedInstancesPolicy": (machines.sizes.len() > 1).then(|| json!({"instances": machines.sizes})),
            "nodeLabels": {crate::GROUP_LABEL: name},
            "rootVolumeSize": machines.volume_size,
            "rootVolumeType": machines.volume_type,
            "subnets": subnets,
            "tenancy": machines.tenancy,
        });
        options.group(name, role, size, machines.image.as_ref(), rest)
    };
    let seats = layout.control_plane.iter();
    let mut groups: Vec<Value> =
        seats.map(|seat| group(&seat.group, "Master", 1, &options.control_plane, vec![&seat.zone])).collect();

    let zones = u32::try_from(layout.node_zones.len()).unwrap_or(u32::MAX);
    let count = options.nodes.count.unwrap_or(zones);
    for (zone, index) in layout.node_zones.iter().zip(0..) {
        // Workers move to the further ranges, where their zone has any.
        let further = subnets.iter().filter(|subnet| subnet.zone == zone && subnet.cidr.is_some());
        let names: Vec<&str> = further.map(|subnet| subnet.name.as_str()).collect();
        let names = if names.is_empty() { vec![zone.as_str()] } else { names };
        let size = count / zones + u32::from(index < count % zones);
        groups.push(group(&format!("nodes-{zone}"), "Node", size, &options.nodes, names));
    }
    if options.aws.bastion {
        let machines = NewMachines { image: options.aws.bastion_image.clone(), ..NewMachines::default() };
        groups.push(group("bastions", "Bastion", 1, &machines, subnets.iter().map(|it| it.name.as_str()).collect()));
    }
    groups.sort_by_cached_key(|group| group["metadata"]["name"].as_str().map(str::to_owned));
    groups
}
