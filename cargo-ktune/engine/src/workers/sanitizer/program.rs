//! Shows all of a program's new winners to a sanitizer in one run.
//!
//! The program runs with its defaults. Each winner is launched once, at the first call of its
//! target, and the run ends after the last. Only a winner with a finding costs further runs.

use super::case::SanitizerCase;
use super::finding::Finding;
use super::run::distinct_findings;
use super::tool::{Pass, Tool};
use super::{Sanitized, select};
use crate::error::Result;
use crate::monitor::{Monitor, Step};
use crate::plan::Transcript;
use crate::workers::slots::DeviceSlot;
use ktune::__private::tuning::{Candidate, LAUNCH_BEGINS, LAUNCH_ENDS};
use ktune_search::space::Config;
use std::collections::BTreeMap;
use std::ffi::OsString;
use std::time::{Duration, Instant};

/// One run of the program under a tool.
pub struct SanitizedRun {
    /// The words that come before the program's command.
    pub wrapper: Vec<OsString>,
    /// This must get all that the program and the tool print.
    pub transcript: Transcript,
    /// Whether the tool takes the driver's place, and has the only device.
    pub is_simulated: bool,
    pub launches: Vec<Candidate>,
    pub time_limit: Duration,
}

/// Sanitizes the winners that a program has on one device.
pub struct ProgramSanitizer<'a> {
    pub slot: &'a DeviceSlot,
    pub monitor: &'a Monitor,
    /// How long one run may take, compiles aside.
    pub time_limit: Duration,
    /// Makes a run. Returns how the program failed in it, if it did.
    pub run: &'a dyn Fn(SanitizedRun) -> Result<Option<String>>,
}

/// A winner, and the tool that reads the reports on its kernels.
struct Subject<'a> {
    /// Its place among all the winners.
    index: usize,
    case: &'a SanitizerCase<'a>,
    config: Config,
    tool: Box<dyn Tool>,
}

/// What one run has shown of one launch.
struct Watched {
    findings: Vec<Finding>,
    /// What was printed from the launch's start up to the next one's.
    log: String,
    /// Why the tool has not seen the whole launch, if it has not.
    obstacle: Option<String>,
    has_tool_failed: bool,
}

impl ProgramSanitizer<'_> {
    /// Returns one verdict for each of `winners`.
    pub fn check(&self, winners: &[(SanitizerCase<'_>, Config)]) -> Result<Vec<Sanitized>> {
        let mut verdicts = Vec::new();
        let mut by_tool = BTreeMap::<_, Vec<_>>::new();
        for (index, (case, config)) in winners.iter().enumerate() {
            verdicts.push(match select::tool_for(case, self.slot) {
                Ok(Some(tool)) => {
                    let name = tool.name();
                    by_tool.entry(name).or_default().push(Subject {
                        index,
                        case,
                        config: *config,
                        tool,
                    });
                    let tool = name.to_owned();
                    Sanitized::Clean { tool }
                }
                Ok(None) => Sanitized::NotRun { note: None },
                Err(note) => Sanitized::NotRun { note: Some(note) },
            });
        }
        for subjects in by_tool.values() {
            let started = Instant::now();
            for pass in subjects[0].tool.passes() {
                let is_clean =
                    |it: &&Subject<'_>| matches!(verdicts[it.index], Sanitized::Clean { .. });
                let clean: Vec<_> = subjects.iter().filter(is_clean).collect();
                let has_time = !pass.is_optional || started.elapsed() < self.time_limit;
                if has_time && !clean.is_empty() {
                    self.check_pass(pass, &clean, &mut verdicts)?;
                }
            }
        }
        Ok(verdicts)
    }

    /// Runs one pass, and replaces the verdict of each subject that is not clean in it.
    fn check_pass(
        &self,
        mut pass: Pass,
        subjects: &[&Subject<'_>],
        verdicts: &mut [Sanitized],
    ) -> Result {
        let mut watched = self.watch(&pass, subjects, |subject| subject.config)?;
        while watched[0].has_tool_failed
            && let Some(fallback) = subjects[0].tool.fallback(&pass)
        {
            pass = fallback;
            watched = self.watch(&pass, subjects, |subject| subject.config)?;
        }
        let mut suspects = Vec::new();
        for (&subject, watched) in subjects.iter().zip(watched) {
            if let Some(obstacle) = watched.obstacle.as_ref().filter(|_| !pass.is_optional) {
                let note = Some(format!("{} {obstacle}", subject.tool.name()));
                verdicts[subject.index] = Sanitized::NotRun { note };
            }
            if !watched.findings.is_empty() {
                suspects.push((subject, watched));
            }
        }
        if suspects.is_empty() {
            return Ok(());
        }
        let subjects: Vec<_> = suspects.iter().map(|&(subject, _)| subject).collect();
        let defaults = self.watch(&pass, &subjects, Subject::default)?;
        for ((subject, own), default) in suspects.into_iter().zip(defaults) {
            if let Some(verdict) = self.settle(subject, pass.clone(), own, default)? {
                verdicts[subject.index] = verdict;
            }
        }
        Ok(())
    }

    /// Decides whether what `own` shows is a fault of the winner. Returns `None` if it is not.
    fn settle(
        &self,
        subject: &Subject<'_>,
        mut pass: Pass,
        mut own: Watched,
        mut default: Watched,
    ) -> Result<Option<Sanitized>> {
        let name = subject.tool.name();
        let undecided = |finding: &Finding| {
            let Subject { case, config, .. } = *subject;
            let verdict = Sanitized::of_suspicion(&*subject.tool, case, config, finding);
            Ok(Some(verdict))
        };
        loop {
            let is_own = |finding: &&Finding| !finding.is_among(&default.findings);
            let Some(finding) = own.findings.iter().find(is_own).cloned() else {
                return Ok(None);
            };
            if default.obstacle.is_some() {
                return undecided(&finding);
            }
            let Some(second) = subject.tool.second_opinion(&pass, &finding, &own.log) else {
                let message = format!("{name} finds {finding}");
                return Ok(Some(Sanitized::Found { message }));
            };
            pass = second;
            own = self.watch(&pass, &[subject], |it| it.config)?.remove(0);
            own.findings.retain(|other| other.kind == finding.kind);
            if !own.findings.is_empty() {
                default = self.watch(&pass, &[subject], Subject::default)?.remove(0);
            } else if own.obstacle.is_some() {
                return undecided(&finding);
            }
        }
    }

    /// Runs the program once, with a launch of `config_of` for each of `subjects`.
    fn watch<'s>(
        &self,
        pass: &Pass,
        subjects: &[&Subject<'s>],
        config_of: impl Fn(&Subject<'s>) -> Config,
    ) -> Result<Vec<Watched>> {
        let tool = &*subjects[0].tool;
        let transcript = Transcript::default();
        let launch = |subject: &&Subject<'s>| subject.case.eval.candidate(config_of(subject));
        let started = Instant::now();
        let failure = (self.run)(SanitizedRun {
            wrapper: pass.wrapper(tool),
            transcript: transcript.clone(),
            is_simulated: tool.simulator().is_some(),
            launches: subjects.iter().map(launch).collect(),
            time_limit: self.time_limit,
        })?;
        let seconds = started.elapsed().as_secs_f64();
        let command = shlex::try_join(pass.words.iter().map(String::as_str)).unwrap_or_default();
        let detail = format_args!("the program in {seconds:.2}s, with `{command}`");
        self.monitor.detail(Step::Sanitized, detail);

        let log = transcript.take();
        let tool_failure = tool.tool_failure(&log);
        let mut watched = Vec::new();
        for (index, subject) in subjects.iter().enumerate() {
            let own_log = log_of_launch(&log, index);
            let has_finished = own_log.contains(LAUNCH_ENDS);
            let obstacle = match tool_failure.as_ref().or(failure.as_ref()) {
                _ if has_finished && tool_failure.is_none() => None,
                Some(cause) => Some(format!("cannot run the program: {cause}")),
                None => Some("ran out of time; the next tune goes on with them".to_owned()),
            };
            watched.push(Watched {
                findings: distinct_findings(&*subject.tool, subject.case.workload, own_log),
                log: own_log.to_owned(),
                obstacle,
                has_tool_failed: tool_failure.is_some(),
            });
        }
        Ok(watched)
    }
}

impl Subject<'_> {
    fn default(&self) -> Config {
        self.case.eval.space.baseline()
    }
}

/// The part of `log` from the start of a launch up to that of the next. A tool that prints from
/// another process may report a fault only after its launch has ended.
fn log_of_launch(log: &str, index: usize) -> &str {
    let Some((_, rest)) = log.split_once(&format!("{LAUNCH_BEGINS}{index}\n")) else {
        return "";
    };
    rest.split(LAUNCH_BEGINS).next().unwrap_or(rest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_launch_has_the_lines_up_to_the_next_one() {
        let log = format!("early\n{LAUNCH_BEGINS}10\nten\n{LAUNCH_BEGINS}1\none\n");
        assert_eq!(log_of_launch(&log, 10), "ten\n");
        assert_eq!(log_of_launch(&log, 1), "one\n");
        assert_eq!(log_of_launch(&log, 0), "");
    }
}
