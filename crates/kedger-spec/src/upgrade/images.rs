//! Replaces the machine images whose distribution is past its support.

use super::Draft;
use crate::cursor::Cursor;
use crate::{Diagnostics, Manifest, Severity};

/// Canonical's account in the partitions `aws`, `aws-us-gov` and `aws-cn`.
const CANONICAL: [&str; 3] = ["099720109477", "513442679011", "837727238323"];
/// The other owners of stock images. An image of anyone else may hold work that a stock one lacks.
const PUBLISHERS: &str = "ubuntu kope.io 383156758163 debian debian9 debian10 debian11 136693071363 379101102735 \
    amazon amazon.com 137112412989 045324592363 141808717104 coreos.com 595879546273 redhat redhat.com 309956199498 \
    centos 125523088429";
const PUBLIC_PARAMETERS: &str = "ssm:/aws/service/";

/// Words of an image's name, in a row, and the distribution that they stand for.
const ENDED: [(&str, &str); 18] = [
    ("14.04", "Ubuntu 14.04"),
    ("16.04", "Ubuntu 16.04"),
    ("18.04", "Ubuntu 18.04"),
    ("20.04", "Ubuntu 20.04"),
    ("focal", "Ubuntu 20.04"),
    ("jessie", "Debian 8"),
    ("stretch", "Debian 9"),
    ("buster", "Debian 10"),
    ("debian-10", "Debian 10"),
    ("release-10", "Debian 10"),
    ("bullseye", "Debian 11"),
    ("debian-11", "Debian 11"),
    ("release-11", "Debian 11"),
    ("amzn2", "Amazon Linux 2"),
    ("coreos", "CoreOS"),
    ("centos-7", "CentOS 7"),
    ("centos-8", "CentOS 8"),
    ("rhel-7", "RHEL 7"),
];
const SUPPORTED: &str = "22.04 24.04 26.04 jammy noble debian-12 debian-13 release-12 release-13 al2023 flatcar \
    rhel-8 rhel-9 rhel-10 rocky-8 rocky-9 rocky-10";

/// What the images of one AWS cluster have in common.
pub(super) struct Images {
    /// `None` in a partition where Canonical's account is not known.
    owner: Option<&'static str>,
}

impl Images {
    /// `None` unless the manifest is for AWS.
    pub fn of(manifest: &Manifest) -> Option<Self> {
        let [commercial, government, china] = CANONICAL;
        let owner = match manifest.zones().first().map_or("", String::as_str) {
            zone if zone.starts_with("us-gov-") => Some(government),
            zone if zone.starts_with("cn-") => Some(china),
            zone if zone.starts_with("eusc-") || zone.contains("-iso") => None,
            _ => Some(commercial),
        };
        (manifest.cloud_provider() == Some("aws")).then_some(Self { owner })
    }

    pub fn renew(&self, field: &Cursor, draft: &mut Draft, notes: &mut Diagnostics) {
        let Some(image) = field.text() else { return };
        let words = format!("-{}-", image.to_ascii_lowercase().replace(['/', '_', ' '], "-"));
        // A dot may follow, as in RHEL-7.9.
        let has = |word: &str| ['-', '.'].iter().any(|end| words.contains(&format!("-{word}{end}")));
        let publisher = image.split_once('/').map(|(owner, _)| owner).unwrap_or_default();
        let is_stock = image.starts_with(PUBLIC_PARAMETERS)
            || PUBLISHERS.split_whitespace().chain(CANONICAL).any(|known| known == publisher);
        let doubt = match (ENDED.iter().find(|(word, _)| has(word)), self.owner) {
            (Some((_, distribution)), Some(owner)) if is_stock => {
                let architecture = if has("arm64") || has("aarch64") { "arm64" } else { "amd64" };
                let new =
                    format!("{owner}/ubuntu/images/hvm-ssd-gp3/ubuntu-noble-24.04-{architecture}-server-20260714");
                return draft.set(field, &new, format!("{distribution} is past its support"));
            }
            (Some((_, distribution)), _) => {
                format!("it seems to be {distribution}, which is past its support, but kedger knows no successor")
            }
            (None, _) if SUPPORTED.split_whitespace().any(has) => return,
            (None, _) => "its name does not tell whether its distribution is still supported".to_owned(),
        };
        notes.push(field.about(Severity::Note, "image-kept", format!("is left as it is: {doubt}")));
    }
}
