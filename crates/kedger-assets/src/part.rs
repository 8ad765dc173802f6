//! The programs on a machine, and the version of each that goes with a Kubernetes release.

use std::fmt;

use kedger_spec::Version;
use serde::{Deserialize, Serialize};

/// A processor architecture, under Go's name for it.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Arch {
    Amd64,
    Arm64,
}

impl Arch {
    /// The architecture of the running binary, if machines can have it.
    pub fn host() -> Option<Self> {
        match std::env::consts::ARCH {
            "x86_64" => Some(Self::Amd64),
            "aarch64" => Some(Self::Arm64),
            _ => None,
        }
    }
}

impl fmt::Display for Arch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Amd64 => "amd64",
            Self::Arm64 => "arm64",
        })
    }
}

/// A program, or an archive of programs, that is released as one file.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Part {
    Kubelet,
    Kubectl,
    KubeApiserver,
    KubeControllerManager,
    KubeScheduler,
    KubeProxy,
    Etcd,
    Containerd,
    Runc,
    CniPlugins,
    Crictl,
    Nerdctl,
}

impl Part {
    /// Every part but the tools that a manifest must ask for.
    pub const ALL: [Self; 10] = [
        Self::Kubelet,
        Self::Kubectl,
        Self::KubeApiserver,
        Self::KubeControllerManager,
        Self::KubeScheduler,
        Self::KubeProxy,
        Self::Etcd,
        Self::Containerd,
        Self::Runc,
        Self::CniPlugins,
    ];

    /// Whether the file is a tar archive of programs, rather than a program.
    pub fn is_archive(self) -> bool {
        matches!(self, Self::Etcd | Self::Containerd | Self::CniPlugins | Self::Crictl | Self::Nerdctl)
    }

    /// Whether the part belongs to a Kubernetes release, and so has its version.
    pub fn is_kubernetes(self) -> bool {
        !self.is_archive() && self != Self::Runc
    }
}

impl fmt::Display for Part {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Self::Kubelet => "kubelet",
            Self::Kubectl => "kubectl",
            Self::KubeApiserver => "kube-apiserver",
            Self::KubeControllerManager => "kube-controller-manager",
            Self::KubeScheduler => "kube-scheduler",
            Self::KubeProxy => "kube-proxy",
            Self::Etcd => "etcd",
            Self::Containerd => "containerd",
            Self::Runc => "runc",
            Self::CniPlugins => "cni-plugins",
            Self::Crictl => "crictl",
            Self::Nerdctl => "nerdctl",
        })
    }
}

/// The version of `part` that goes with a Kubernetes release: the one that kOps pins, but for the two tools.
pub fn default_version(part: Part, kubernetes: Version) -> Version {
    match (part, kubernetes.minor) {
        (Part::Etcd, ..=33) => Version::new(3, 5, 31),
        (Part::Etcd, 34..=36) => Version::new(3, 6, 12),
        (Part::Etcd, _) => Version::new(3, 7, 0),
        (Part::Containerd, _) => Version::new(2, 3, 4),
        (Part::Runc, _) => Version::new(1, 4, 3),
        (Part::CniPlugins, ..=33) => Version::new(1, 6, 2),
        (Part::CniPlugins, 34) => Version::new(1, 7, 1),
        (Part::CniPlugins, 35) => Version::new(1, 8, 0),
        (Part::CniPlugins, _) => Version::new(1, 9, 1),
        // Each minor version of Kubernetes gets a crictl, but not on the day of its release.
        (Part::Crictl, minor) => Version::new(1, minor.min(34), 0),
        (Part::Nerdctl, _) => Version::new(2, 1, 6),
        _ => kubernetes,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn stored_and_displayed_names_agree() {
        for part in Part::ALL.into_iter().chain([Part::Crictl, Part::Nerdctl]) {
            assert_eq!(serde_json::to_value(part).unwrap(), part.to_string());
        }
        for arch in [Arch::Amd64, Arch::Arm64] {
            assert_eq!(serde_json::to_value(arch).unwrap(), arch.to_string());
        }
    }

    #[test]
    fn no_kubernetes_upgrade_downgrades_a_part() {
        for part in Part::ALL {
            let versions = (30..40).map(|minor| default_version(part, Version::new(1, minor, 0)));
            assert!(versions.is_sorted(), "{part}");
        }
    }
}
