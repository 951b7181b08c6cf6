//! The progress bar of one search. It draws only on a terminal.

use super::Shell;
use indicatif::{ProgressBar, ProgressFinish, ProgressState, ProgressStyle};
use std::fmt::Write;
use std::time::{Duration, Instant};

pub struct Progress(ProgressBar);

impl Progress {
    /// The time left is to the last of `total` steps, or to `deadline` if that comes first.
    pub fn start(shell: &Shell, verb: &str, total: usize, deadline: Option<Instant>) -> Self {
        if shell.quiet {
            return Self(ProgressBar::hidden());
        }
        let colour = if shell.is_coloured() { clap_cargo::style::NOTE } else { anstyle::Style::new() };
        let left = move |state: &ProgressState, text: &mut dyn Write| {
            let left = deadline
                .map_or(Duration::MAX, |deadline| deadline.saturating_duration_since(Instant::now()))
                .min(state.eta());
            let _ = write!(text, "{}", humantime::format_duration(Duration::from_secs(left.as_secs())));
        };
        let style = ProgressStyle::with_template("{prefix} [{bar:25}] {pos}/{len}, {left} left{wide_msg}")
            .expect("the template is valid");
        let bar = ProgressBar::new(total as u64)
            .with_style(style.progress_chars("=> ").with_key("left", left))
            .with_prefix(format!("{colour}{verb:>12}{colour:#}"))
            .with_finish(ProgressFinish::AndClear);
        let bar = shell.bars.add(bar);
        bar.enable_steady_tick(Duration::from_millis(250));
        Self(bar)
    }

    /// A step that took no work says nothing about the time left.
    pub fn advance(&self, took_work: bool) {
        self.0.inc(1);
        if !took_work {
            self.0.reset_eta();
        }
    }

    pub fn show_best(&self, best: &str) {
        self.0.set_message(format!("; best {}", super::text::printable(best)));
    }
}
