//! The flags that describe a new cluster. They are kOps', with its old `--master-*` names as aliases.

use clap::builder::BoolishValueParser;
use clap::value_parser;
use ipnet::Ipv4Net;
use kedger_spec::{
    Authorization, BalancerClass, BalancerType, Cloud, DnsType, Networking, NewCluster, NewMachines, NewOnAws, Topology,
};

use crate::clouds;

#[derive(clap::Args)]
#[command(next_help_heading = "The cluster")]
pub struct Flags {
    /// Where the machines run: local or aws; by default the zones tell
    #[arg(long, value_parser = clouds::parse)]
    cloud: Option<Cloud>,
    /// The workers' zones, such as eu-west-1a,eu-west-1b
    #[arg(long, value_delimiter = ',')]
    zones: Vec<String>,
    /// The control plane's zones; by default the workers'
    #[arg(long, alias = "master-zones", value_name = "ZONES", value_delimiter = ',')]
    control_plane_zones: Vec<String>,
    /// How many workers; by default one in each zone on AWS, and two on local
    #[arg(long, value_name = "N")]
    node_count: Option<u32>,
    /// How many control-plane machines: an odd number; by default one, or one in each of --control-plane-zones
    #[arg(long, alias = "master-count", value_name = "N", value_parser = value_parser!(u32).range(1..=25))]
    control_plane_count: Option<u32>,
    /// The Kubernetes release; by default the newest at hand
    #[arg(long, value_name = "VERSION")]
    pub kubernetes_version: Option<String>,
    /// Feature gates for every component: Gate turns one on, and -Gate off
    #[arg(long, value_name = "GATES", value_delimiter = ',', allow_hyphen_values = true)]
    kubernetes_feature_gates: Vec<String>,
    /// The pod network: kubenet (the default), cni, calico or amazonvpc
    #[arg(long, value_name = "NETWORK")]
    networking: Option<Networking>,
    /// The machines' network, by default 172.20.0.0/16; on AWS, further ranges may follow
    #[arg(long, value_name = "CIDRS", value_delimiter = ',')]
    network_cidr: Vec<Ipv4Net>,
    /// RBAC (the default) or AlwaysAllow
    #[arg(long, value_name = "MODE")]
    authorization: Option<Authorization>,
    /// The etcd clusters; by default main,events
    #[arg(long, value_name = "NAMES", value_delimiter = ',')]
    etcd_clusters: Vec<String>,
    /// The API's DNS name; by default api.CLUSTER
    #[arg(long, alias = "master-public-name", value_name = "NAME")]
    api_public_name: Option<String>,
    /// The image of all machines; by default the provider's
    #[arg(long)]
    image: Option<String>,
    /// The image of control-plane machines
    #[arg(long, alias = "master-image", value_name = "IMAGE")]
    control_plane_image: Option<String>,
    /// The image of workers
    #[arg(long, value_name = "IMAGE")]
    node_image: Option<String>,
    /// Written to spec.channel, which is obsolete
    #[arg(long)]
    channel: Option<String>,
    /// Set a field of the Cluster, such as spec.kubelet.maxPods=50; may be repeated
    #[arg(long, alias = "override", value_name = "PATH=VALUE")]
    set: Vec<String>,
    /// Remove a field of the Cluster; may be repeated
    #[arg(long, value_name = "PATH")]
    unset: Vec<String>,
    #[command(flatten)]
    network: AwsNetwork,
    #[command(flatten)]
    machines: AwsMachines,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Network on AWS")]
struct AwsNetwork {
    /// public (the default), or private to keep machines behind NAT gateways
    #[arg(short, long)]
    topology: Option<Topology>,
    /// An existing VPC; needs --network-cidr or --subnets
    #[arg(long, alias = "vpc", value_name = "ID")]
    network_id: Option<String>,
    /// Existing subnets, in the order of --zones
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    subnets: Vec<String>,
    /// Existing utility subnets, in the order of --zones
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    utility_subnets: Vec<String>,
    /// Put no tags on subnets
    #[arg(long)]
    disable_subnet_tags: bool,
    /// Ranges and prefix lists that may reach the API; by default everyone
    #[arg(long, value_name = "CIDRS", value_delimiter = ',')]
    admin_access: Vec<String>,
    /// Ranges and prefix lists that may reach SSH; by default those of --admin-access
    #[arg(long, value_name = "CIDRS", value_delimiter = ',')]
    ssh_access: Vec<String>,
    /// The API's load balancer: public or internal
    #[arg(long, value_name = "TYPE")]
    api_loadbalancer_type: Option<BalancerType>,
    /// The API's load balancer: network (the default) or classic
    #[arg(long, value_name = "CLASS")]
    api_loadbalancer_class: Option<BalancerClass>,
    /// The certificate of the API's load balancer
    #[arg(long, value_name = "ARN")]
    api_ssl_certificate: Option<String>,
    /// The kind of DNS zone: public, private or none; by default none, or public with --dns-zone
    #[arg(long, value_name = "TYPE")]
    dns: Option<DnsType>,
    /// The name or id of the Route 53 zone
    #[arg(long, value_name = "ZONE")]
    dns_zone: Option<String>,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Machines on AWS")]
struct AwsMachines {
    /// The control plane's machine types; by default t3.medium
    #[arg(long, alias = "master-size", value_name = "TYPES", value_delimiter = ',')]
    control_plane_size: Vec<String>,
    /// The workers' machine types; by default t3.medium
    #[arg(long, value_name = "TYPES", value_delimiter = ',')]
    node_size: Vec<String>,
    /// Existing security groups to add to the control plane
    #[arg(long, alias = "master-security-groups", value_name = "IDS", value_delimiter = ',')]
    control_plane_security_groups: Vec<String>,
    /// Existing security groups to add to workers
    #[arg(long, value_name = "IDS", value_delimiter = ',')]
    node_security_groups: Vec<String>,
    /// The control plane's tenancy: default, dedicated or host
    #[arg(long, alias = "master-tenancy", value_name = "TENANCY")]
    control_plane_tenancy: Option<String>,
    /// The workers' tenancy
    #[arg(long, value_name = "TENANCY")]
    node_tenancy: Option<String>,
    /// The size of the control plane's root volumes
    #[arg(long, alias = "master-volume-size", value_name = "GIB")]
    control_plane_volume_size: Option<u32>,
    /// The size of the workers' root volumes
    #[arg(long, value_name = "GIB")]
    node_volume_size: Option<u32>,
    /// The type of the control plane's root volumes
    #[arg(long, alias = "master-volume-type", value_name = "TYPE")]
    control_plane_volume_type: Option<String>,
    /// The type of the workers' root volumes
    #[arg(long, value_name = "TYPE")]
    node_volume_type: Option<String>,
    /// The type of etcd's volumes
    #[arg(long, value_name = "TYPE")]
    etcd_storage_type: Option<String>,
    /// Whether etcd's volumes are encrypted; by default they are
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    encrypt_etcd_storage: Option<bool>,
    /// Whether the control plane and workers get public addresses
    #[arg(long, value_name = "BOOL", num_args = 0..=1, require_equals = true, default_missing_value = "true")]
    #[arg(value_parser = BoolishValueParser::new())]
    associate_public_ip: Option<bool>,
    /// Add a bastion; needs --topology private
    #[arg(long)]
    bastion: bool,
    /// The bastion's image
    #[arg(long, value_name = "IMAGE")]
    bastion_image: Option<String>,
    /// Tags for every resource, such as "Team=shop,Owner=Jo Doe"
    #[arg(long, value_name = "PAIRS")]
    cloud_labels: Option<String>,
}

impl Flags {
    /// The cluster that the flags describe, without what only the caller knows: its name, store and release.
    pub fn options(self) -> NewCluster {
        let Self { network, machines, .. } = self;
        NewCluster {
            cloud: self.cloud,
            channel: self.channel,
            authorization: self.authorization,
            feature_gates: self.kubernetes_feature_gates,
            etcd_clusters: self.etcd_clusters,
            networking: self.networking,
            network_cidrs: self.network_cidr,
            api_public_name: self.api_public_name,
            zones: self.zones,
            control_plane_zones: self.control_plane_zones,
            image: self.image,
            control_plane: NewMachines {
                count: self.control_plane_count,
                image: self.control_plane_image,
                sizes: machines.control_plane_size,
                security_groups: machines.control_plane_security_groups,
                tenancy: machines.control_plane_tenancy,
                volume_size: machines.control_plane_volume_size,
                volume_type: machines.control_plane_volume_type,
            },
            nodes: NewMachines {
                count: self.node_count,
                image: self.node_image,
                sizes: machines.node_size,
                security_groups: machines.node_security_groups,
                tenancy: machines.node_tenancy,
                volume_size: machines.node_volume_size,
                volume_type: machines.node_volume_type,
            },
            aws: NewOnAws {
                admin_access: network.admin_access,
                ssh_access: network.ssh_access,
                balancer_class: network.api_loadbalancer_class,
                balancer_type: network.api_loadbalancer_type,
                ssl_certificate: network.api_ssl_certificate,
                associate_public_ip: machines.associate_public_ip,
                bastion: machines.bastion,
                bastion_image: machines.bastion_image,
                cloud_labels: machines.cloud_labels,
                disable_subnet_tags: network.disable_subnet_tags,
                dns: network.dns,
                dns_zone: network.dns_zone,
                encrypt_etcd_storage: machines.encrypt_etcd_storage,
                etcd_storage_type: machines.etcd_storage_type,
                network_id: network.network_id,
                subnets: network.subnets,
                utility_subnets: network.utility_subnets,
                topology: network.topology,
            },
            set: self.set,
            unset: self.unset,
            ..NewCluster::default()
        }
    }
}
