//! The container runtime's settings. They are stored in revisions, under the rules of `machine.rs`.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::machine::is_default;

/// The container runtime's settings.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Containerd {
    /// The pause image, after `assets.containerRegistry` and `containerProxy` have rewritten it.
    pub sandbox_image: String,
    /// The socket, unless it is [`Self::DEFAULT_ADDRESS`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub address: Option<String>,
    /// The folder of images and snapshots, unless it is [`Self::DEFAULT_ROOT`].
    #[serde(default, skip_serializing_if = "is_default")]
    pub root: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub state: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub log_level: Option<String>,
    /// A registry's host, or `_default` for any other, to its mirrors' URLs in the order of trying.
    #[serde(default, skip_serializing_if = "is_default")]
    pub mirrors: BTreeMap<String, Vec<String>>,
    /// Sorted by key.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_additions: Vec<ConfigAddition>,
    /// The whole configuration file. It is valid TOML.
    #[serde(default, skip_serializing_if = "is_default")]
    pub config_override: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub nri: Option<Nri>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub selinux: bool,
    /// Whether the image brings containerd, with its unit and configuration.
    #[serde(default, skip_serializing_if = "is_default")]
    pub skip_install: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub crictl: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub nerdctl: bool,
}

/// One value to set in containerd's configuration.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct ConfigAddition {
    /// The parts of its dotted key, without quotes.
    pub key: Vec<String>,
    pub value: Value,
}

/// The Node Resource Interface.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase", deny_unknown_fields)]
pub struct Nri {
    pub enabled: bool,
    #[serde(default, skip_serializing_if = "is_default")]
    pub registration_timeout: Option<String>,
    #[serde(default, skip_serializing_if = "is_default")]
    pub request_timeout: Option<String>,
}

impl Containerd {
    /// containerd's own socket.
    pub const DEFAULT_ADDRESS: &str = "/run/containerd/containerd.sock";
    /// containerd's own folder.
    pub const DEFAULT_ROOT: &str = "/var/lib/containerd";

    /// Where containerd listens.
    pub fn socket(&self) -> &str {
        self.address.as_deref().unwrap_or(Self::DEFAULT_ADDRESS)
    }

    /// The format of the configuration file: the one that the user's own settings are written in.
    pub fn format(&self) -> ConfigFormat {
        if let Some(text) = &self.config_override {
            let config: Value = toml::from_str(text).unwrap_or_default();
            return ConfigFormat(config["version"].as_u64().unwrap_or(1));
        }
        let additions = &self.config_additions;
        let named = additions.iter().find(|it| it.key == ["version"]).and_then(|it| it.value.as_u64());
        let implied = additions.iter().filter_map(ConfigAddition::format).max();
        // Version 2 is the one that both containerd 1.7 and 2.x read.
        named.map(ConfigFormat).or(implied).unwrap_or(ConfigFormat(2))
    }
}

impl ConfigAddition {
    /// The format that its key belongs to, if it is not the same in all of them.
    pub(crate) fn format(&self) -> Option<ConfigFormat> {
        let [plugins, plugin, setting, ..] = &self.key[..] else { return None };
        let is_for_the_server = setting.contains("stream") || setting == "disable_tcp_service";
        match (plugins.as_str(), plugin.as_str()) {
            ("plugins", "io.containerd.grpc.v1.cri") if !is_for_the_server => Some(ConfigFormat(2)),
            ("plugins", "io.containerd.cri.v1.runtime" | "io.containerd.cri.v1.images") => Some(ConfigFormat(3)),
            _ => None,
        }
    }
}

/// The `version` of containerd's configuration file, which decides where each setting goes.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub struct ConfigFormat(pub u64);

impl ConfigFormat {
    /// Whether only containerd 2 and later read it.
    pub fn needs_containerd_2(self) -> bool {
        self.0 >= 3
    }

    /// The key of a setting about running containers.
    pub fn runtime(self, setting: &[&'static str]) -> Vec<&'static str> {
        self.key("io.containerd.cri.v1.runtime", setting)
    }

    /// The key of a setting about pulling images.
    pub fn images(self, setting: &[&'static str]) -> Vec<&'static str> {
        self.key("io.containerd.cri.v1.images", setting)
    }

    /// The key of the pause image.
    pub fn sandbox_image(self) -> Vec<&'static str> {
        self.images(if self.needs_containerd_2() { &["pinned_images", "sandbox"] } else { &["sandbox_image"] })
    }

    fn key(self, since_3: &'static str, setting: &[&'static str]) -> Vec<&'static str> {
        let plugin = match self.0 {
            ..=1 => "cri",
            2 => "io.containerd.grpc.v1.cri",
            _ => since_3,
        };
        [&["plugins", plugin], setting].concat()
    }
}

/// A file that the manifest names in place of a component's official release.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct CustomRelease {
    /// `containerd` or `runc`.
    pub component: &'static str,
    /// `amd64` or `arm64`.
    pub architecture: &'static str,
    pub url: String,
    /// 64 hexadecimal digits.
    pub sha256: String,
}
