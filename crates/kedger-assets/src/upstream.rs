//! Where each asset's makers publish it.

use kedger_spec::Version;

use crate::{Arch, Part};

/// A dated release, since the content behind the undated URL changes.
const UBUNTU_RELEASE: &str = "release-20261017";

/// A published file, and the name of the checksum file in the same directory.
pub(crate) struct Release {
    pub(crate) site: &'static str,
    pub(crate) dir: String,
    pub(crate) file: String,
    pub(crate) checksums: String,
}

pub(crate) fn part(part: Part, version: Version, arch: Arch) -> Release {
    let github = |repository: &str, file: &str, checksums: &str| Release {
        site: "https://github.com",
        dir: format!("/{repository}/releases/download/v{version}"),
        file: file.to_owned(),
        checksums: checksums.to_owned(),
    };
    match part {
        Part::Etcd => github("etcd-io/etcd", &format!("etcd-v{version}-linux-{arch}.tar.gz"), "SHA256SUMS"),
        Part::Containerd => {
            let file = format!("containerd-{version}-linux-{arch}.tar.gz");
            github("containerd/containerd", &file, &format!("{file}.sha256sum"))
        }
        Part::Runc => github("opencontainers/runc", &format!("runc.{arch}"), "runc.sha256sum"),
        Part::CniPlugins => {
            let file = format!("cni-plugins-linux-{arch}-v{version}.tgz");
            github("containernetworking/plugins", &file, &format!("{file}.sha256"))
        }
        Part::Crictl => {
            let file = format!("crictl-v{version}-linux-{arch}.tar.gz");
            github("kubernetes-sigs/cri-tools", &file, &format!("{file}.sha256"))
        }
        Part::Nerdctl => github("containerd/nerdctl", &format!("nerdctl-{version}-linux-{arch}.tar.gz"), "SHA256SUMS"),
        Part::Kubelet
        | Part::Kubectl
        | Part::KubeApiserver
        | Part::KubeControllerManager
        | Part::KubeScheduler
        | Part::KubeProxy => Release {
            site: "https://dl.k8s.io",
            dir: format!("/release/v{version}/bin/linux/{arch}"),
            file: part.to_string(),
            checksums: format!("{part}.sha256"),
        },
    }
}

pub(crate) fn ubuntu_root(arch: Arch) -> Release {
    Release {
        site: "https://cloud-images.ubuntu.com",
        dir: format!("/releases/noble/{UBUNTU_RELEASE}"),
        file: format!("ubuntu-24.04-server-cloudimg-{arch}-root.tar.xz"),
        checksums: "SHA256SUMS".to_owned(),
    }
}
