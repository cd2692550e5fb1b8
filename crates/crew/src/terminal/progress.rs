//! The one line that moves while something is waited for. It shows only on a terminal.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use crew_api::Notice;
use crew_core::{Job, JobId};
use indicatif::{ProgressBar, ProgressState, ProgressStyle};
use jiff::Timestamp;

/// Cleared from the screen when dropped.
pub(crate) struct ProgressLine {
    bar: ProgressBar,
    jobs: Arc<Mutex<BTreeMap<JobId, Job>>>,
}

impl ProgressLine {
    pub(crate) fn new() -> Self {
        Self::saying("")
    }

    pub(crate) fn saying(words: &'static str) -> Self {
        let line = Self { bar: ProgressBar::new_spinner().with_message(words), jobs: Arc::default() };
        if line.is_shown() {
            line.bar.enable_steady_tick(Duration::from_millis(100));
            line.restyle();
        }
        line
    }

    pub(crate) fn is_shown(&self) -> bool {
        !self.bar.is_hidden()
    }

    pub(crate) fn update(&self, notice: Notice) {
        if let (Notice::Progress(job), Ok(mut jobs)) = (notice, self.jobs.lock()) {
            jobs.insert(job.id.clone(), *job);
        }
    }

    /// Prints above the line.
    pub(crate) fn remark(&self, words: &str) {
        self.bar.suspend(|| super::remark(words));
    }

    fn restyle(&self) {
        let jobs = self.jobs.clone();
        // Rendered on each tick, so that the clock runs between events.
        let render = move |_: &ProgressState, line: &mut dyn std::fmt::Write| {
            let Ok(jobs) = jobs.lock() else { return };
            let lines: Vec<_> = jobs.values().take(12).map(|job| job.progress_line(Timestamp::now())).collect();
            _ = line.write_str(&lines.join("\n             "));
        };
        if let Ok(style) = ProgressStyle::with_template("{spinner:>12.cyan.bold} {msg}{jobs}") {
            self.bar.set_style(style.with_key("jobs", render).tick_chars("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏ "));
        }
    }
}

impl Drop for ProgressLine {
    fn drop(&mut self) {
        self.bar.finish_and_clear();
    }
}
