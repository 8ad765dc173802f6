//! Reports the feature gates, admission plugins and API versions with which a component would not start.

use super::component::last;
use crate::cursor::Cursor;
use crate::lifecycle::Standing;
use crate::mentions::{Misfit, mentions};
use crate::typing::did_you_mean;
use crate::yaml::boolean;
use crate::{Diagnostics, Manifest, OLDEST_KUBERNETES, Severity, Version, parse_duration};

const UPGRADE: &str = "remove it, or run `kedger upgrade cluster`, which does";

/// A kubelet setting, its gate, the first version in which that is on by default, and a duration that needs no gate.
const GATED: [(&str, &str, Version, Option<&str>); 2] = [
    ("cpuCFSQuotaPeriod", "CustomCPUCFSQuotaPeriod", Version::new(1, 36, 0), Some("100ms")),
    ("crashLoopBackOffMaxContainerRestartPeriod", "KubeletCrashLoopBackOffMax", Version::new(1, 35, 0), None),
];

pub(super) fn check(manifest: &Manifest, kubernetes: Version, found: &mut Diagnostics) {
    // The lists begin with the oldest version that runs, which is the least that an older manifest must reach.
    let kubernetes = kubernetes.max(OLDEST_KUBERNETES);
    for mention in [&manifest.cluster].into_iter().chain(&manifest.groups).flat_map(mentions) {
        let Some(misfit) = mention.misfit(kubernetes) else { continue };
        let stops = "would stop its component from starting";
        let (severity, code, effect, help) = match misfit {
            Misfit::Gone => (Severity::Blocker, "removed", stops, UPGRADE.to_owned()),
            Misfit::Locked(_) => (Severity::Blocker, "locked", stops, UPGRADE.to_owned()),
            Misfit::Inert => (Severity::Warning, "removed", "has no effect", UPGRADE.to_owned()),
            Misfit::Ahead(_) => {
                (Severity::Blocker, "too-old", stops, "remove it, or run `kedger upgrade cluster`".to_owned())
            }
            Misfit::Unknown => {
                let usable =
                    mention.topic.names().iter().filter(|(_, life)| life.standing(kubernetes) != Standing::Gone);
                let help = did_you_mean(mention.name, usable.map(|(name, _)| *name));
                let help = help.unwrap_or_else(|| "check it against the component's --help".to_owned());
                (Severity::Warning, "unknown-name", "may stop its component from starting", help)
            }
        };
        let predicate = format!("{effect}: {}", mention.reason(misfit, kubernetes));
        found.push(mention.at.about_key(severity, code, predicate).with_help(help));
    }
}

/// Checks the settings that a kubelet refuses while their gate is off. `layers` are merged in order.
pub(super) fn check_kubelet(layers: &[Cursor], kubernetes: Version, found: &mut Diagnostics) {
    for (name, gate, on_by_default, free) in GATED {
        let Some(setting) = last(layers, name) else { continue };
        let duration = |text: Option<&str>| parse_duration(text?).ok();
        let switch = layers.iter().rev().find_map(|layer| layer.get("featureGates").find(gate));
        let is_on = switch.and_then(|switch| boolean(switch.text()?)).unwrap_or(kubernetes >= on_by_default);
        if !is_on && duration(setting.text()) != duration(free) {
            let help = format!("add `{gate}: \"true\"` to the kubelet's featureGates");
            found.push(setting.blocker("needs-gate", format!("needs the feature gate {gate}"), help));
        }
    }
}
