//! Reports units that have failed or keep restarting, with their last words.

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::time::Duration;

use kedger_revision::Rendering;
use kedger_state::problem;

use crate::Machine;
use crate::report::diagnosed;
use crate::system::{run, systemctl};

const PERIOD: Duration = Duration::from_secs(5);
const LOG_LINES: usize = 3;
const LONGEST_LINE: usize = 400;

#[derive(Debug, Default, PartialEq, Eq)]
struct UnitState {
    name: String,
    failed: bool,
    restarts: u32,
}

pub(crate) async fn watch_units(machine: &Machine, rendering: &Rendering) -> Infallible {
    let show = ["show", "--property=Id,ActiveState,NRestarts", "--"];
    let units = rendering.services.iter().chain(&rendering.hooks).map(String::as_str);
    let args: Vec<&str> = show.into_iter().chain(units).collect();
    let mut restarts = BTreeMap::new();
    let pass = async || {
        for unit in parse(&systemctl(&args).await?) {
            let has_restarted =
                restarts.insert(unit.name.clone(), unit.restarts).is_some_and(|before| unit.restarts > before);
            let outcome = match (unit.failed, has_restarted) {
                (false, false) => Ok(()),
                (true, _) => Err(failing(&unit.name, "has failed").await),
                (false, true) => Err(failing(&unit.name, "has exited and is being restarted").await),
            };
            machine.reporter.outcome(&unit.name, outcome);
        }
        Ok(())
    };
    machine.reporter.every(PERIOD, "units", pass).await
}

async fn failing(unit: &str, how: &str) -> anyhow::Error {
    let args = ["--output=cat", "--no-pager", &format!("--lines={LOG_LINES}"), &format!("_SYSTEMD_UNIT={unit}")];
    let log = run("journalctl", args).await.unwrap_or_default();
    let lines: Vec<String> = log.lines().map(|line| line.chars().take(LONGEST_LINE).collect()).collect();
    diagnosed(problem::UNIT, format!("{unit} {how}; its log ends: {}", lines.join(" | ")))
}

fn parse(shown: &str) -> Vec<UnitState> {
    let parse_unit = |block: &str| {
        let fields: BTreeMap<_, _> = block.lines().filter_map(|line| line.split_once('=')).collect();
        Some(UnitState {
            name: (*fields.get("Id")?).to_owned(),
            failed: fields.get("ActiveState") == Some(&"failed"),
            restarts: fields.get("NRestarts").and_then(|count| count.parse().ok()).unwrap_or(0),
        })
    };
    shown.split("\n\n").filter_map(parse_unit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn reads_services_and_units_that_have_no_restart_count() {
        let shown = "NRestarts=4\nId=kubelet.service\nActiveState=activating\n\nId=trim.timer\nActiveState=failed\n";
        let kubelet = UnitState { name: "kubelet.service".into(), failed: false, restarts: 4 };
        let timer = UnitState { name: "trim.timer".into(), failed: true, restarts: 0 };
        assert_eq!(parse(shown), [kubelet, timer]);
    }
}
