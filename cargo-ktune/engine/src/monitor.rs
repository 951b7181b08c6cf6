//! How every part of the engine tells its caller what it is doing, and learns that it must stop.

use crate::error::Result;
use ktune_search::cancel::Cancel;
use std::collections::BTreeSet;
use std::fmt::{self, Display};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

/// Something for a person to read while a run goes on. Results come as [`Event`](crate::Event)s.
#[derive(Clone, Copy)]
pub enum Message<'a> {
    /// A step has begun or ended.
    Status(Step, &'a dyn Display),
    /// A small step. These are sent only to a monitor that [wants them](Monitor::with_details).
    Detail(Step, &'a dyn Display),
    /// Something worth knowing that needs no action.
    Note(&'a dyn Display),
    /// Something that the user should probably act on.
    Warning(&'a dyn Display),
    /// A line that the user's own program has printed.
    Output(&'a str),
    /// News of the step whose progress is being counted.
    Progress(ProgressUpdate<'a>),
}

/// What a status line, a detail or a progress count is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Step {
    /// The run waits for another to release a lock.
    Blocking,
    /// A worker is being started through a launcher.
    Launching,
    /// The user's own program runs, to find where its time goes.
    Profiling,
    /// A workload runs once with the defaults, to find the sites that it calls.
    DryRun,
    /// The observers are tried on the default configuration.
    Observing,
    /// The default is run at several clocks.
    Sweeping,
    /// A selector is learned from the trials on many shapes.
    Learning,
    /// The sweep has chosen the clocks to search.
    Narrowed,
    /// Results in an older format go through today's checks.
    Migrating,
    /// The whole run of workloads or of a job goes on.
    Overall,
    /// A site of the user's program has its turn.
    Program,
    /// A case's trials begin.
    Tuning,
    /// A case's trials go on.
    Searching,
    /// The way to time a site has been chosen.
    Timing,
    /// A configuration has been tried.
    Tried,
    /// A configuration's trial was in the journal.
    Recalled,
    /// Work from an earlier run has been used.
    Reused,
    /// The finalists are timed against each other.
    Comparing,
    /// The goal rules out a finalist.
    Excluded,
    /// A configuration goes through the checks that it needs before it ships.
    Confirming,
    /// A configuration has run under a sanitizer.
    Sanitized,
    /// A sanitizer has found a fault.
    Found,
    /// The winners have passed their checks.
    Confirmed,
    /// The new winners are tried in whole runs of the program.
    Judging,
    /// A size or a damaged record is left out.
    Skipped,
    /// Configurations are being predicted for a list of shapes.
    Predicting,
    /// A model has been saved.
    Saved,
    /// The model scores candidates.
    Scoring,
    /// A predicted table is complete.
    Predicted,
    /// A case's stored configurations are about to be checked.
    Verifying,
    /// They are being checked.
    Checking,
    /// One of them has been checked.
    Checked,
    /// A worker is started again.
    Restarting,
    /// A worker has printed a line.
    Worker,
    /// One configuration of a job has run.
    Ran,
    /// A file has been written.
    Wrote,
}

/// A change in the progress of a long step.
#[derive(Clone, Copy)]
pub enum ProgressUpdate<'a> {
    /// The step has begun. The updates up to the next [`Ended`](Self::Ended) are about it.
    Started {
        /// What is being done.
        step: Step,
        /// About how many items it has.
        total: usize,
        /// When it will be cut short, if it has a time limit.
        deadline: Option<Instant>,
    },
    /// The number of items has been estimated again.
    Total(usize),
    /// One more item is done.
    Advanced {
        /// This is false for an item from an earlier run, which says nothing of the pace.
        took_work: bool,
    },
    /// A search has a new best configuration, which this describes.
    Best(&'a str),
    /// The step is over.
    Ended,
}

/// Where a run's messages go, and how it is asked to stop. All clones reach the same caller.
#[derive(Clone)]
pub struct Monitor {
    on_message: Arc<dyn Fn(Message<'_>) + Send + Sync>,
    cancel: Cancel,
    wants_details: bool,
    /// Whether what a worker prints is [`Message::Output`], and not a detail.
    shows_output: bool,
    /// The texts that [`is_first_mention`](Self::is_first_mention) has seen.
    mentioned: Arc<Mutex<BTreeSet<String>>>,
}

impl Monitor {
    /// `on_message` is called from several threads. The run stops soon after `cancel` is used.
    pub fn new(on_message: impl Fn(Message<'_>) + Send + Sync + 'static, cancel: Cancel) -> Self {
        Self {
            on_message: Arc::new(on_message),
            cancel,
            wants_details: false,
            shows_output: false,
            mentioned: Arc::default(),
        }
    }

    /// A monitor that drops every message, and never stops the run.
    pub fn silent() -> Self {
        Self::new(|_| {}, Cancel::default())
    }

    /// Also asks for [`Message::Detail`]: every trial, and whatever workloads and kernels print.
    pub fn with_details(self, wants_details: bool) -> Self {
        Self {
            wants_details,
            ..self
        }
    }

    /// A monitor for a worker whose output the user is to see, or not to.
    pub(crate) fn with_output(&self, shows_output: bool) -> Self {
        Self {
            shows_output,
            ..self.clone()
        }
    }

    /// A monitor for work that can also be stopped by itself, with the run going on.
    pub(crate) fn with_own_cancel(&self) -> Self {
        Self {
            cancel: self.cancel.child(),
            ..self.clone()
        }
    }

    /// Passes on a line that a worker has printed.
    pub(crate) fn worker_line(&self, line: &str) {
        if self.shows_output {
            (self.on_message)(Message::Output(line));
        } else if !line.is_empty() {
            self.detail(Step::Worker, line);
        }
    }

    /// The flag that stops the run.
    pub fn cancel(&self) -> &Cancel {
        &self.cancel
    }

    /// Fails once the run has been asked to stop. Every wait calls this.
    pub(crate) fn check_cancelled(&self) -> Result {
        Ok(self.cancel.check()?)
    }

    pub(crate) fn wants_details(&self) -> bool {
        self.wants_details
    }

    /// Whether neither this monitor nor a clone of it has been asked about `text` before.
    pub(crate) fn is_first_mention(&self, text: &str) -> bool {
        let mut mentioned = self
            .mentioned
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        mentioned.insert(text.to_owned())
    }

    pub(crate) fn status(&self, step: Step, text: impl Display) {
        (self.on_message)(Message::Status(step, &text));
    }

    pub(crate) fn detail(&self, step: Step, text: impl Display) {
        if self.wants_details {
            (self.on_message)(Message::Detail(step, &text));
        }
    }

    pub(crate) fn note(&self, text: impl Display) {
        (self.on_message)(Message::Note(&text));
    }

    pub(crate) fn warn(&self, text: impl Display) {
        (self.on_message)(Message::Warning(&text));
    }
}

impl fmt::Debug for Monitor {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Monitor").finish_non_exhaustive()
    }
}

/// Reports the progress of one long step, which ends when this is dropped.
pub(crate) struct Progress(Monitor);

impl Progress {
    pub fn start(monitor: &Monitor, step: Step, total: usize, deadline: Option<Instant>) -> Self {
        let progress = Self(monitor.clone());
        progress.send(ProgressUpdate::Started {
            step,
            total,
            deadline,
        });
        progress
    }

    pub fn expect(&self, total: usize) {
        self.send(ProgressUpdate::Total(total));
    }

    pub fn advance(&self, took_work: bool) {
        self.send(ProgressUpdate::Advanced { took_work });
    }

    pub fn show_best(&self, best: &str) {
        self.send(ProgressUpdate::Best(best));
    }

    fn send(&self, update: ProgressUpdate<'_>) {
        (self.0.on_message)(Message::Progress(update));
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.send(ProgressUpdate::Ended);
    }
}
