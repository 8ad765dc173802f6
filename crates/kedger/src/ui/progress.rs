//! Progress on stderr: live lines on a terminal, and plain ones elsewhere.

use std::collections::HashMap;
use std::io::IsTerminal;
use std::sync::{Mutex, PoisonError};
use std::time::{Duration, Instant};

use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use kedger_ops::Progress;

use super::{one_line, say};

const TICK: Duration = Duration::from_millis(120);

struct Task {
    since: Instant,
    reason: String,
    bar: Option<ProgressBar>,
}

pub struct Reporter {
    /// Absent when stderr is no terminal.
    live: Option<MultiProgress>,
    tasks: Mutex<HashMap<String, Task>>,
}

impl Reporter {
    pub fn new() -> Self {
        let live = std::io::stderr().is_terminal().then(MultiProgress::new).filter(|live| !live.is_hidden());
        Self { live, tasks: Mutex::default() }
    }

    fn tasks(&self) -> std::sync::MutexGuard<'_, HashMap<String, Task>> {
        self.tasks.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Progress for Reporter {
    fn started(&self, task: &str) {
        let bar = self.live.as_ref().map(|live| {
            let style =
                ProgressStyle::with_template("{spinner} {elapsed:>3} {wide_msg}").expect("the template is valid");
            let bar = live.add(ProgressBar::new_spinner().with_style(style).with_finish(ProgressFinish::AndClear));
            bar.set_message(task.to_owned());
            bar.enable_steady_tick(TICK);
            bar
        });
        if bar.is_none() {
            say(format_args!("{task} ..."));
        }
        self.tasks().insert(task.to_owned(), Task { since: Instant::now(), reason: String::new(), bar });
    }

    fn waiting(&self, task: &str, reason: &str) {
        let mut tasks = self.tasks();
        let Some(state) = tasks.get_mut(task).filter(|state| state.reason != reason) else {
            return;
        };
        state.reason = reason.to_owned();
        match &state.bar {
            Some(bar) => bar.set_message(one_line(reason)),
            None => say(format_args!("{task}: {}", one_line(reason))),
        }
    }

    fn finished(&self, task: &str) {
        let Some(state) = self.tasks().remove(task) else {
            return;
        };
        let done = format!("{task}: done in {:.1} s", state.since.elapsed().as_secs_f64());
        drop(state);
        match &self.live {
            Some(live) => live.suspend(|| say(done)),
            None => say(done),
        }
    }

    fn abandoned(&self, task: &str) {
        self.tasks().remove(task);
    }
}
