//! What the flags of `create cluster` ask for.

use std::str::FromStr;

use ipnet::Ipv4Net;

use crate::Cloud;

/// A new cluster, as kOps' flags describe it. Whatever is left out gets its default.
#[derive(Debug, Clone, Default)]
pub struct NewCluster {
    pub name: String,
    /// Without one, the zones tell.
    pub cloud: Option<Cloud>,
    /// The cluster's URL in the state store.
    pub config_base: String,
    /// As it is to be written.
    pub kubernetes_version: String,
    pub channel: Option<String>,
    pub authorization: Option<Authorization>,
    /// `Gate` or `+Gate` turns one on, and `-Gate` off.
    pub feature_gates: Vec<String>,
    /// `main` and `events`, if empty.
    pub etcd_clusters: Vec<String>,
    pub networking: Option<Networking>,
    /// The machines' network, and then further ranges of the VPC.
    pub network_cidrs: Vec<Ipv4Net>,
    pub api_public_name: Option<String>,
    pub zones: Vec<String>,
    pub control_plane_zones: Vec<String>,
    /// For groups whose role names none.
    pub image: Option<String>,
    pub control_plane: NewMachines,
    pub nodes: NewMachines,
    pub aws: NewOnAws,
    /// `path=value`, applied to the Cluster.
    pub set: Vec<String>,
    pub unset: Vec<String>,
}

/// The machines of one role.
#[derive(Debug, Clone, Default)]
pub struct NewMachines {
    pub count: Option<u32>,
    pub image: Option<String>,
    /// Machine types. Several make a mixed-instances policy.
    pub sizes: Vec<String>,
    pub security_groups: Vec<String>,
    pub tenancy: Option<String>,
    pub volume_size: Option<u32>,
    pub volume_type: Option<String>,
}

/// What only a cluster on AWS has.
#[derive(Debug, Clone, Default)]
pub struct NewOnAws {
    pub admin_access: Vec<String>,
    pub ssh_access: Vec<String>,
    pub balancer_class: Option<BalancerClass>,
    pub balancer_type: Option<BalancerType>,
    pub ssl_certificate: Option<String>,
    pub associate_public_ip: Option<bool>,
    pub bastion: bool,
    pub bastion_image: Option<String>,
    /// `key=value` pairs, joined by commas or line breaks. Double quotes protect either.
    pub cloud_labels: Option<String>,
    pub disable_subnet_tags: bool,
    pub dns: Option<DnsType>,
    pub dns_zone: Option<String>,
    pub encrypt_etcd_storage: Option<bool>,
    pub etcd_storage_type: Option<String>,
    pub network_id: Option<String>,
    /// Ids of shared subnets, in the order of the zones.
    pub subnets: Vec<String>,
    pub utility_subnets: Vec<String>,
    pub topology: Option<Topology>,
}

/// An enum whose variants are spelled as in a manifest, and read in any case.
macro_rules! choice {
    ($(#[$doc:meta])* $name:ident: $($variant:ident),+) => {
        $(#[$doc])*
        #[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize)]
        pub enum $name {
            $($variant),+
        }

        impl FromStr for $name {
            type Err = String;

            fn from_str(text: &str) -> Result<Self, String> {
                let all = [$((stringify!($variant), Self::$variant)),+];
                let found = all.iter().find(|(name, _)| name.eq_ignore_ascii_case(text)).map(|(_, choice)| *choice);
                found.ok_or_else(|| format!("write one of {}", all.map(|(name, _)| name).join(", ").to_lowercase()))
            }
        }
    };
}

choice!(
    /// Who may do what through the API.
    Authorization: Rbac, AlwaysAllow
);
choice!(
    /// The kind of the API's load balancer.
    BalancerClass: Network, Classic
);
choice!(
    /// Whether the API's load balancer faces the internet.
    BalancerType: Public, Internal
);
choice!(
    /// The kind of DNS zone that holds the cluster's names.
    DnsType: Public, Private, None
);
choice!(
    /// Whether machines are in subnets that face the internet.
    Topology: Public, Private
);

/// A pod network that kedger supports.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Networking {
    #[default]
    Kubenet,
    Cni,
    Calico,
    AmazonVpc,
}

impl Networking {
    /// Its section under `spec.networking`.
    pub(super) fn field(self) -> &'static str {
        match self {
            Self::Kubenet => "kubenet",
            Self::Cni => "cni",
            Self::Calico => "calico",
            Self::AmazonVpc => "amazonvpc",
        }
    }
}

impl FromStr for Networking {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text {
            "kubenet" => Ok(Self::Kubenet),
            "cni" => Ok(Self::Cni),
            "calico" => Ok(Self::Calico),
            "amazonvpc" | "amazon-vpc-routed-eni" => Ok(Self::AmazonVpc),
            "cilium" | "cilium-eni" | "cilium-etcd" => {
                Err("Cilium is not supported yet; choose cni, then install Cilium from its Helm chart".into())
            }
            "canal" | "external" | "flannel" | "flannel-udp" | "flannel-vxlan" | "gce" | "gcp" | "kindnet"
            | "kopeio" | "kopeio-vxlan" | "kube-router" | "weave" => {
                Err("that network is not supported yet; choose cni, then install it from its own manifest".into())
            }
            _ => Err("write one of kubenet, cni, calico, amazonvpc".into()),
        }
    }
}
