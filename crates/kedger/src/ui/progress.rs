//! Progress on stderr: live lines on a terminal, and plain ones elsewhere.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use kedger_ops::Progress;

use super::say;
use super::tally::Tally;

const TICK: Duration = Duration::from_millis(120);

#[derive(Default)]
struct State {
    tally: Tally,
    /// On a terminal, a line for each task under way.
    spinners: HashMap<String, ProgressBar>,
    /// On a terminal, how far the running plan is.
    total: Option<ProgressBar>,
}

pub struct Reporter {
    /// Absent when stderr is no terminal.
    live: Option<MultiProgress>,
    state: Mutex<State>,
}

impl Reporter {
    pub fn new() -> Self {
        let live = std::io::stderr().is_terminal().then(MultiProgress::new).filter(|live| !live.is_hidden());
        Self { live, state: Mutex::default() }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Writes what live lines would show, where there are none.
    fn log(&self, line: Option<String>) {
        line.into_iter().filter(|_| self.live.is_none()).for_each(say);
    }
}

fn live_line(live: &MultiProgress, bar: ProgressBar, template: &str) -> ProgressBar {
    let style = ProgressStyle::with_template(template).expect("the template is valid");
    let bar = live.add(bar.with_style(style).with_finish(ProgressFinish::AndClear));
    bar.enable_steady_tick(TICK);
    bar
}

impl Progress for Reporter {
    fn started(&self, task: &str) {
        let mut state = self.state();
        self.log(state.tally.started(task));
        if let Some(live) = &self.live {
            let spinner = ProgressBar::new_spinner().with_message(task.to_owned());
            // The message wraps: its end, which says what is awaited, would not fit in 80 columns.
            state.spinners.insert(task.to_owned(), live_line(live, spinner, "{spinner} {elapsed:>3} {msg}"));
        }
    }

    fn waiting(&self, task: &str, reason: &str) {
        let mut state = self.state();
        self.log(state.tally.waiting(task, reason));
        if let Some(spinner) = state.spinners.get(task) {
            spinner.set_message(super::one_line(&format!("{task}: {reason}")));
        }
    }

    fn finished(&self, task: &str) {
        let mut state = self.state();
        state.spinners.remove(task);
        state.total.iter().for_each(|total| total.inc(1));
        match (state.tally.finished(task), &self.live) {
            (Some(done), Some(live)) => live.suspend(|| say(done)),
            (done, _) => self.log(done),
        }
    }

    fn abandoned(&self, task: &str) {
        let mut state = self.state();
        state.spinners.remove(task);
        state.tally.abandoned(task);
    }

    fn plan_started(&self, steps: usize) {
        let mut state = self.state();
        state.tally.plan_started(steps);
        let template = "{bar:30} {pos} of {len} steps, {elapsed}";
        let live = self.live.as_ref().filter(|_| steps > 1);
        state.total = live.map(|live| live_line(live, ProgressBar::new(steps as u64), template));
    }

    fn plan_continues(&self) {
        self.log(self.state().tally.under_way());
    }

    fn plan_ended(&self) {
        *self.state() = State::default();
    }
}
