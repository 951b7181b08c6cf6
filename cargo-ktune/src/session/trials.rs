//! Where one search's trials go: to the journal, the JSON stream and the progress bar.

use super::{Job, Problem};
use crate::error::Result;
use crate::evaluate::{Status, Verdict, default_failed};
use crate::journal::Journal;
use crate::search::{Log, Trial};
use crate::select::statistics::median;
use crate::space::Config;
use crate::ui::{Progress, Shell, duration};
use serde_json::json;
use std::time::Instant;

pub struct TrialLog<'a> {
    pub job: &'a Job<'a>,
    pub problem: &'a Problem<'a>,
    pub journal: &'a mut Journal,
    pub context: &'a str,
    pub shell: &'a Shell,
    pub progress: Progress,
    pub deadline: Option<Instant>,
    /// The lowest median so far, and its configuration.
    pub best: Option<(f64, Config)>,
    pub is_warm: bool,
    pub cached: usize,
}

impl TrialLog<'_> {
    pub fn best_so_far(&self) -> Option<String> {
        self.best
            .map(|(time, config)| format!("{} with {}", duration(time), self.problem.posting.space.describe(config)))
    }

    fn show(&mut self, trial: &Trial) {
        let space = &self.problem.posting.space;
        let time = trial.verdict.as_ref().ok().map(|samples| median(samples));
        self.shell.event(|| {
            let mut fields = json!({"config": space.values(trial.config), "status": Status::Ok, "time_ms": time, "cached": trial.is_cached});
            match &trial.verdict {
                Ok(samples) => fields["samples_ms"] = json!(samples),
                Err(fault) => (fields["status"], fields["message"]) = (json!(fault.status), json!(fault.message)),
            }
            self.job.event("trial", self.problem, fields)
        });
        let result = trial
            .verdict
            .as_ref()
            .map_or_else(|fault| format!("{}: {}", fault.status, fault.message), |samples| duration(median(samples)));
        self.shell.detail(
            if trial.is_cached { "Recalled" } else { "Tried" },
            format_args!("{}: {result}", space.describe(trial.config)),
        );

        self.cached += usize::from(trial.is_cached);
        self.progress.advance(!trial.is_cached);
        if let Some(time) = time.filter(|&time| self.best.is_none_or(|(best, _)| time < best)) {
            self.best = Some((time, trial.config));
            self.best_so_far().iter().for_each(|best| self.progress.show_best(best));
        }
    }
}

impl Log for TrialLog<'_> {
    fn recall(&self, config: Config) -> Option<Verdict<Vec<f64>>> {
        let posting = &self.problem.posting;
        // The survey has just run the baseline, so an old failure of it is not to be believed.
        self.journal.find(self.context, &posting.space.values(config), posting.limits).filter(|verdict| {
            config != posting.space.baseline()
                || verdict.as_ref().err().is_none_or(|fault| fault.status == Status::Wrong)
        })
    }

    fn has_time(&self) -> bool {
        self.deadline.is_none_or(|deadline| Instant::now() < deadline)
    }

    fn time_to_beat(&self) -> f64 {
        self.best.map_or(f64::INFINITY, |(time, _)| time)
    }

    fn is_warm(&self) -> bool {
        self.is_warm
    }

    fn report(&mut self, trial: &Trial, planned: usize) -> Result {
        self.progress.expect(planned);
        let posting = &self.problem.posting;
        if !trial.is_cached {
            self.journal.record(self.context, &posting.space.values(trial.config), &trial.verdict, posting.limits)?;
        }
        self.show(trial);
        match &trial.verdict {
            Err(fault) if trial.config == posting.space.baseline() => {
                if fault.status != Status::Wrong || !self.problem.has_explicit_reference {
                    return Err(default_failed(fault));
                }
                self.shell.warn(format_args!(
                    "{}: the default configuration is wrong: {}\nIt will not run on this device, but it still ships to untuned ones.",
                    self.problem.label(),
                    fault.message
                ));
                Ok(())
            }
            _ => Ok(()),
        }
    }
}
