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
/// After this many passes, about 30 s, a unit that still waits its turn is reported.
const PATIENT_PASSES: u32 = 6;

#[derive(Debug, Default, PartialEq, Eq)]
struct UnitState {
    name: String,
    active_state: String,
    has_job: bool,
    restarts: u32,
    exit_status: u32,
}

/// What earlier passes saw of one unit.
#[derive(Debug, Default)]
struct History {
    restarts: Option<u32>,
    passes_queued: u32,
}

#[derive(Debug, PartialEq, Eq)]
enum Fault {
    Failed,
    Restarting,
    HeldBack,
}

impl History {
    fn observe(&mut self, unit: &UnitState) -> Option<Fault> {
        let has_restarted = self.restarts.replace(unit.restarts).is_some_and(|before| unit.restarts > before);
        self.passes_queued = if unit.active_state == "inactive" && unit.has_job { self.passes_queued + 1 } else { 0 };
        (unit.active_state == "failed")
            .then_some(Fault::Failed)
            .or(has_restarted.then_some(Fault::Restarting))
            .or((self.passes_queued > PATIENT_PASSES).then_some(Fault::HeldBack))
    }
}

pub(crate) async fn watch_units(machine: &Machine, rendering: &Rendering) -> Infallible {
    let show = ["show", "--property=Id,ActiveState,Job,NRestarts,ExecMainStatus", "--"];
    let units = rendering.services.iter().chain(&rendering.hooks).map(String::as_str);
    let args: Vec<&str> = show.into_iter().chain(units).collect();
    let mut histories: BTreeMap<String, History> = BTreeMap::new();
    let pass = async || {
        let units = parse(&systemctl(&args).await?);
        for unit in &units {
            let name = &unit.name;
            let message = match histories.entry(name.clone()).or_default().observe(unit) {
                None => None,
                Some(Fault::Failed) => {
                    Some(format!("{name} has failed with status {}{}", unit.exit_status, log_tail(name).await))
                }
                Some(Fault::Restarting) => {
                    Some(format!("{name} has exited and is being restarted{}", log_tail(name).await))
                }
                Some(Fault::HeldBack) => {
                    let is_running_hook =
                        |it: &&UnitState| it.active_state == "activating" && rendering.hooks.contains(&it.name);
                    let hooks: Vec<&str> = units.iter().filter(is_running_hook).map(|it| &*it.name).collect();
                    Some(format!(
                        "{name} waits for a unit that must start before it; unfinished hooks: [{}]",
                        hooks.join(", ")
                    ))
                }
            };
            machine.reporter.outcome(name, message.map_or(Ok(()), |message| Err(diagnosed(problem::UNIT, message))));
        }
        Ok(())
    };
    machine.reporter.every(PERIOD, "units", pass).await
}

/// The unit's own last lines, without systemd's about it.
async fn log_tail(unit: &str) -> String {
    let args = ["--output=cat", "--no-pager", &format!("--lines={LOG_LINES}"), &format!("_SYSTEMD_UNIT={unit}")];
    let log = run("journalctl", args).await.unwrap_or_default();
    let lines: Vec<String> = log.lines().map(|line| line.chars().take(LONGEST_LINE).collect()).collect();
    if lines.is_empty() { String::new() } else { format!("; its log ends: {}", lines.join(" | ")) }
}

fn parse(shown: &str) -> Vec<UnitState> {
    let parse_unit = |block: &str| {
        let fields: BTreeMap<_, _> = block.lines().filter_map(|line| line.split_once('=')).collect();
        let number = |name| fields.get(name).and_then(|text: &&str| text.parse().ok()).unwrap_or(0);
        Some(UnitState {
            name: (*fields.get("Id")?).to_owned(),
            active_state: (*fields.get("ActiveState")?).to_owned(),
            has_job: number("Job") != 0,
            restarts: number("NRestarts"),
            exit_status: number("ExecMainStatus"),
        })
    };
    shown.split("\n\n").filter_map(parse_unit).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn faults(passes: &[&str]) -> Vec<Option<Fault>> {
        let mut history = History::default();
        passes.iter().map(|shown| history.observe(&parse(&format!("Id=a.service\n{shown}\n"))[0])).collect()
    }

    #[test]
    fn a_restart_counts_only_while_it_is_news() {
        let (fourth, fifth) = ("ActiveState=active\nNRestarts=4", "ActiveState=active\nNRestarts=5");
        assert_eq!(faults(&[fourth, fifth, fifth]), [None, Some(Fault::Restarting), None]);
        assert_eq!(faults(&["ActiveState=failed\nJob="]), [Some(Fault::Failed)]);
    }

    #[test]
    fn a_unit_may_wait_its_turn_for_a_while() {
        let found = faults(&["ActiveState=inactive\nJob=71"; 7]);
        assert_eq!(found[5..], [None, Some(Fault::HeldBack)]);
        assert_eq!(faults(&["ActiveState=inactive\nJob="; 7]).pop(), Some(None), "a finished hook waits for nothing");
    }
}
