//! Assets made from conda-forge's and Debian's packages.

use std::env;
use std::fs;
use std::path::PathBuf;
use std::process::Command;

use anyhow::{Context, Result, ensure};
use kedger_assets::Part;
use kedger_spec::Version;

use super::Supplier;
use super::workshop::Workshop;
use crate::host;

const SUITE: &str = "trixie";
// Debian's versions in that suite.
const ETCD: Version = Version::new(3, 5, 16);
const CONTAINERD: Version = Version::new(1, 7, 24);
// runc also runs on the host, so it comes from the suite before. trixie's needs glibc 2.38 and
// conda-forge's libseccomp 2.6, which Debian 12 lacks.
const RUNC_SUITE: &str = "bookworm";
const RUNC: Version = Version::new(1, 1, 5);
// conda-forge's.
const CNI_PLUGINS: Version = Version::new(1, 3, 0);
const COREDNS: Version = Version::new(1, 8, 4);

const ROOT_PACKAGES: &str = "systemd,systemd-sysv,dbus,cloud-init,curl,ca-certificates,nftables,iptables,\
                             iproute2,conntrack,mount,e2fsprogs,procps,libseccomp2";

/// Removes what mmdebstrap took from this host. An empty machine id is made anew at each boot.
const FORGET_HOST: &str = r#"cd "$1" && rm -f etc/hostname etc/resolv.conf etc/apt/sources.list var/lib/dbus/machine-id && : > etc/machine-id"#;

/// Whether this host has both package managers.
pub fn available() -> bool {
    on_path("micromamba") && on_path("apt-get")
}

fn on_path(program: &str) -> bool {
    env::split_paths(&env::var_os("PATH").unwrap_or_default()).any(|dir| dir.join(program).is_file())
}

/// Gets packages with micromamba and mmdebstrap, each once a run.
pub struct Packages<'a> {
    workshop: &'a Workshop,
}

impl<'a> Packages<'a> {
    pub fn new(workshop: &'a Workshop) -> Self {
        Self { workshop }
    }

    /// The directory that holds a conda-forge package's files.
    fn conda(&self, package: &str, version: Version) -> Result<PathBuf> {
        let prefix = self.workshop.path(&format!("{package}-{version}"));
        if !prefix.exists() {
            self.workshop.run(
                Command::new("micromamba")
                    .args(["create", "--yes", "--no-deps", "--override-channels", "--channel", "conda-forge"])
                    // Copies, so that nothing is shared with micromamba's cache.
                    .args(["--always-copy", "--prefix"])
                    .arg(&prefix)
                    .arg(format!("{package}=={version}")),
            )?;
        }
        Ok(prefix)
    }

    /// The directory that holds the programs taken from Debian.
    fn debian_programs(&self) -> Result<PathBuf> {
        let packages = format!("etcd-server={ETCD}*,etcd-client={ETCD}*,containerd={CONTAINERD}*,busybox-static");
        Ok(self.extract(SUITE, &packages)?.join("usr/bin"))
    }

    fn runc(&self) -> Result<PathBuf> {
        let runc = self.extract(RUNC_SUITE, &format!("runc={RUNC}*"))?.join("usr/sbin/runc");
        self.workshop
            .run(Command::new(&runc).arg("--version"))
            .context("Debian's runc does not run here: it needs glibc 2.34 and libseccomp 2.5")?;
        Ok(runc)
    }

    /// The directory that holds the files of the packages taken from a suite.
    fn extract(&self, suite: &str, packages: &str) -> Result<PathBuf> {
        let dir = self.workshop.path(suite);
        if !dir.exists() {
            let include = format!("--include={packages}");
            self.mmdebstrap(&["--variant=extract", "--format=directory", &include], suite, suite)?;
        }
        Ok(dir)
    }

    fn mmdebstrap(&self, options: &[&str], suite: &str, target: &str) -> Result<PathBuf> {
        ensure!(nix::unistd::geteuid().is_root(), "unpacking Debian's packages needs root: run this again as root");
        if !on_path("mmdebstrap") || !fs::exists("/usr/share/keyrings/debian-archive-keyring.gpg")? {
            host::apt_install(&["mmdebstrap", "debian-archive-keyring"])?;
        }
        let target = self.workshop.path(target);
        // In a mount namespace of its own, a killed mmdebstrap leaves no mount behind.
        let mut command = Command::new("unshare");
        command.args(["--mount", "mmdebstrap", "--mode=root"]).args(options).arg(suite).arg(&target);
        self.workshop.run(command.args(debian_mirror()).env("TMPDIR", self.workshop.path("")))?;
        Ok(target)
    }
}

/// The Debian mirror that this host uses, if it uses one.
fn debian_mirror() -> Option<String> {
    let query = ["indextargets", "--format", "$(REPO_URI)", "Label: Debian"];
    let output = Command::new("apt-get").args(query).output().ok()?;
    String::from_utf8(output.stdout).ok()?.lines().find(|uri| uri.starts_with("http")).map(str::to_owned)
}

impl Supplier for Packages<'_> {
    fn version(&self, part: Part, kubernetes: Version) -> Version {
        match part {
            Part::Etcd => ETCD,
            Part::Containerd => CONTAINERD,
            Part::Runc => RUNC,
            Part::CniPlugins => CNI_PLUGINS,
            _ => kubernetes,
        }
    }

    fn part(&self, part: Part, version: Version) -> Result<PathBuf> {
        let package = match part {
            Part::Etcd | Part::Containerd => {
                return self.workshop.pack(part, &self.debian_programs()?);
            }
            Part::CniPlugins => {
                return self.workshop.pack(part, &self.conda("cni-plugins", version)?.join("lib/cni"));
            }
            Part::Runc => return self.runc(),
            Part::Crictl | Part::Nerdctl => anyhow::bail!("the folder is made without {part}"),
            Part::Kubectl => "kubernetes-client",
            Part::Kubelet | Part::KubeProxy => "kubernetes-node",
            Part::KubeApiserver | Part::KubeControllerManager | Part::KubeScheduler => "kubernetes-server",
        };
        Ok(self.conda(package, version)?.join(format!("bin/{part}")))
    }

    fn root(&self) -> Result<PathBuf> {
        let options = [
            "--variant=essential",
            "--format=tar",
            &format!("--include={ROOT_PACKAGES}"),
            &format!("--customize-hook={FORGET_HOST}"),
            "--dpkgopt=path-exclude=/usr/share/man/*",
            "--dpkgopt=path-exclude=/usr/share/locale/*",
            "--dpkgopt=path-exclude=/usr/share/doc/*",
            "--dpkgopt=path-include=/usr/share/doc/*/copyright",
        ];
        self.mmdebstrap(&options, SUITE, "root.tar")
    }

    fn coredns(&self) -> Result<PathBuf> {
        Ok(self.conda("coredns", COREDNS)?.join("bin/coredns"))
    }

    fn busybox(&self) -> Result<PathBuf> {
        Ok(self.debian_programs()?.join("busybox"))
    }
}
