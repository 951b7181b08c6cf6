//! Runs a candidate under the sanitizer of its backend, where one is installed.
//!
//! A candidate is rejected only for a fault that the default does not show too. Whatever keeps a
//! sanitizer from seeing a fault gives a note, and never a verdict.

mod address;
mod case;
mod compute;
mod early;
mod finding;
mod oclgrind;
mod program;
mod run;
mod select;
mod tool;
mod whole_call;

pub use case::SanitizerCase;
pub use early::EarlyRuns;
pub use program::{ProgramSanitizer, SanitizedRun};
pub use select::is_sanitizer;
pub use whole_call::CallVerdict;

use super::slots::DeviceSlot;
use crate::error::Result;
use crate::monitor::{Monitor, Step};
use case::SpeedGroup;
use finding::Finding;
use ktune_search::space::Config;
use run::{Obstacle, Outcome, Run};
use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::time::{Duration, Instant};
use tool::Tool;

/// Once a site has spent this long under its sanitizer, the optional passes are left out.
const TIME_FOR_OPTIONAL_PASSES: Duration = Duration::from_secs(30);
/// The runs that settle a suspicion are rare and matter most, so they get this much more time.
const TIME_FACTOR_FOR_SUSPECTS: u32 = 2;
/// A configuration that has a verdict on a smaller case gets the usual time divided by this.
const TIME_DIVISOR_AFTER_A_VERDICT: u32 = 5;

/// What a sanitizer says of one candidate on one case.
pub enum Sanitized {
    /// The candidate shows nothing that the default does not show too.
    Clean { tool: String },
    /// The candidate has a fault. The message names the tool, the fault and the kernel's line.
    Found { message: String },
    /// There is no verdict. The note says why, unless a user could do nothing about it.
    NotRun { note: Option<String> },
}

impl Sanitized {
    /// The verdict if the run that would confirm or clear `finding` has failed.
    fn of_suspicion(
        tool: &dyn Tool,
        case: &SanitizerCase<'_>,
        config: Config,
        finding: &Finding,
    ) -> Self {
        let name = tool.name();
        if !tool.is_often_mistaken(finding) {
            let message =
                format!("{name} suspects {finding}, and cannot run far enough to clear it");
            return Self::Found { message };
        }
        let candidate = case.eval.space.describe(config);
        let note = format!(
            "{name} suspects {candidate} of {finding}, but cannot run far enough to be sure"
        );
        Self::NotRun { note: Some(note) }
    }
}

/// Sanitizes the candidates of one site on one device. It remembers what the default shows on each
/// case, and what has kept the tool from running.
pub struct Sanitizer {
    slot: DeviceSlot,
    monitor: Monitor,
    /// What the default has shown, by the id of its run.
    defaults: HashMap<String, DefaultOutcome>,
    /// The default's faults that the user has been told of.
    reported_faults: BTreeSet<String>,
    /// Why the tool does not start, once that is known.
    cannot_start: Option<String>,
    /// The size of the smallest case that has run out of time or memory, by its group and by whether
    /// it had only the shorter time. That says nothing of what fits in the usual time.
    too_large: HashMap<(SpeedGroup, bool), f64>,
    /// The time that all checks have taken so far.
    spent: Duration,
    /// What has been started ahead of the present check.
    early_runs: EarlyRuns,
    /// Whether a call of several sites runs to its end, however slow it is.
    has_whole_calls: bool,
}

/// The [`Outcome`] of the default, without its log, which may be large.
#[derive(Clone)]
struct DefaultOutcome {
    findings: Vec<Finding>,
    obstacle: Option<Obstacle>,
}

/// What one pass says of a candidate.
enum Comparison {
    /// The candidate shows nothing that the default does not show too.
    Clean,
    /// The faults that only the candidate has, and the log that they are from.
    Suspect(Vec<Finding>, String),
    /// The tool has not seen a whole launch, and has found nothing that counts.
    Blocked(Obstacle),
    /// The candidate has this fault, but a run that would settle whether it counts has failed.
    Undecided(Finding),
}

impl Sanitizer {
    pub fn new(slot: &DeviceSlot, monitor: &Monitor, has_whole_calls: bool) -> Self {
        Self {
            slot: slot.clone(),
            monitor: monitor.clone(),
            defaults: HashMap::new(),
            reported_faults: BTreeSet::new(),
            cannot_start: None,
            too_large: HashMap::new(),
            spent: Duration::ZERO,
            early_runs: EarlyRuns::default(),
            has_whole_calls,
        }
    }

    /// Returns one verdict for each of `cases`. They must be of one workload, and each
    /// configuration must have given right results on its case. The smallest cases run first.
    pub fn check(
        &mut self,
        cases: &[(SanitizerCase<'_>, Config)],
        early_runs: EarlyRuns,
    ) -> Result<Vec<Sanitized>> {
        self.early_runs = early_runs;
        let mut verdicts = BTreeMap::new();
        let mut with_verdict = BTreeSet::new();
        for index in by_size(cases) {
            let (case, config) = &cases[index];
            let has_verdict = with_verdict.contains(config);
            let started = Instant::now();
            let verdict = match select::tool_for(case, &self.slot) {
                Ok(Some(tool)) => self.check_case(&*tool, case, *config, has_verdict)?,
                Ok(None) => Sanitized::NotRun { note: None },
                Err(note) => Sanitized::NotRun { note: Some(note) },
            };
            self.spent += started.elapsed();
            if !matches!(verdict, Sanitized::NotRun { .. }) {
                with_verdict.insert(*config);
            }
            verdicts.insert(index, verdict);
        }
        self.early_runs = EarlyRuns::default();
        Ok(verdicts.into_values().collect())
    }

    /// Runs `config` through the tool's passes. If it `has_verdict` from a smaller case, it gets
    /// less time, and there is no note if that is too little.
    fn check_case(
        &mut self,
        tool: &dyn Tool,
        case: &SanitizerCase<'_>,
        config: Config,
        has_verdict: bool,
    ) -> Result<Sanitized> {
        let time_limit = if self.has_whole_calls {
            tool.time_limit() * TIME_FACTOR_FOR_SUSPECTS
        } else {
            time_limit(tool, has_verdict)
        };
        let not_run = |obstacle: &Obstacle| match obstacle {
            Obstacle::TooLarge if has_verdict => Sanitized::NotRun { note: None },
            _ => Sanitized::NotRun {
                note: Some(note_on(obstacle, tool.name(), &case.eval.target.site)),
            },
        };
        if let Some(obstacle) = self.known_obstacle(case, config, has_verdict) {
            return Ok(not_run(&obstacle));
        }
        let name = tool.name();
        let mut verdict = Sanitized::Clean {
            tool: name.to_owned(),
        };
        for pass in tool.passes() {
            if pass.is_optional && self.spent > TIME_FOR_OPTIONAL_PASSES {
                continue;
            }
            let run = Run {
                tool,
                pass: &pass,
                case,
                config,
                beside: &[],
                time_limit,
                may_end_early: case.eval.has_other_sites && !self.has_whole_calls,
            };
            match self.judge(run)? {
                Comparison::Clean => {}
                Comparison::Suspect(findings, _) => {
                    return Ok(Sanitized::Found {
                        message: format!("{name} finds {}", findings[0]),
                    });
                }
                Comparison::Undecided(finding) => {
                    verdict = Sanitized::of_suspicion(tool, case, config, &finding);
                    if matches!(verdict, Sanitized::Found { .. }) {
                        break;
                    }
                }
                Comparison::Blocked(_) if pass.is_optional => break,
                Comparison::Blocked(obstacle) => {
                    self.record_obstacle(case, config, has_verdict, &obstacle);
                    return Ok(not_run(&obstacle));
                }
            }
        }
        Ok(verdict)
    }

    /// Runs one pass, and whatever others it takes to be sure of the result.
    fn judge(&mut self, run: Run<'_>) -> Result<Comparison> {
        let mut pass = run.pass.clone();
        let mut comparison = self.compare(&run)?;
        while let Comparison::Blocked(Obstacle::Failed(_)) = comparison
            && let Some(fallback) = run.tool.fallback(&pass)
        {
            pass = fallback;
            comparison = self.compare(&Run { pass: &pass, ..run })?;
        }
        while let Comparison::Suspect(suspected, log) = &comparison
            && let Some(second_pass) = run.tool.second_opinion(&pass, &suspected[0], log)
        {
            pass = second_pass;
            let second_run = Run {
                pass: &pass,
                time_limit: run.tool.time_limit() * TIME_FACTOR_FOR_SUSPECTS,
                may_end_early: false,
                ..run
            };
            comparison = match self.compare(&second_run)? {
                Comparison::Suspect(mut confirmed, log) => {
                    confirmed.retain(|finding| {
                        suspected.iter().any(|earlier| earlier.kind == finding.kind)
                    });
                    if confirmed.is_empty() {
                        Comparison::Clean
                    } else {
                        Comparison::Suspect(confirmed, log)
                    }
                }
                // The runner-up's first pass is much quicker, so this is no obstacle to that.
                Comparison::Blocked(_) => Comparison::Undecided(suspected[0].clone()),
                other => other,
            };
        }
        Ok(comparison)
    }

    /// Runs the candidate, and if it shows anything, the default too.
    fn compare(&mut self, run: &Run<'_>) -> Result<Comparison> {
        let Outcome {
            mut findings,
            obstacle,
            log,
            ..
        } = self.execute(run)?;
        let Some(first) = findings.first().cloned() else {
            return Ok(obstacle.map_or(Comparison::Clean, Comparison::Blocked));
        };
        if run.config != run.case.eval.space.baseline() {
            // A default that fails excuses nothing, and the user has not vouched for its stand-in.
            if run.case.eval.stand_in.is_some() {
                return Ok(Comparison::Suspect(findings, log));
            }
            let default = self.default_outcome(run)?;
            findings.retain(|finding| !finding.is_among(&default.findings));
            if let Some(finding) = findings.first() {
                // A default is often far slower than the winner. If it runs out of time, it excuses
                // only what it has shown.
                return Ok(match default.obstacle {
                    None | Some(Obstacle::TooLarge) => Comparison::Suspect(findings, log),
                    Some(_) => Comparison::Undecided(finding.clone()),
                });
            }
        }
        self.report_default_fault(run, &first, &log);
        Ok(obstacle.map_or(Comparison::Clean, Comparison::Blocked))
    }

    /// Repeats `run` with the default configuration, unless that has been done.
    fn default_outcome(&mut self, run: &Run<'_>) -> Result<DefaultOutcome> {
        let time_limit = run.tool.time_limit() * TIME_FACTOR_FOR_SUSPECTS;
        let of_default = Run {
            config: run.case.eval.space.baseline(),
            beside: &[],
            time_limit,
            may_end_early: false,
            ..*run
        };
        let key = of_default.id();
        if let Some(known) = self.defaults.get(&key) {
            return Ok(known.clone());
        }
        let outcome = self.execute(&of_default)?;
        let known = DefaultOutcome {
            findings: outcome.findings,
            obstacle: outcome.obstacle,
        };
        self.defaults.insert(key, known.clone());
        Ok(known)
    }

    /// Makes one run, and reports it as a detail.
    fn execute(&mut self, run: &Run<'_>) -> Result<Outcome> {
        let outcome = match self.early_runs.take(run) {
            Some(outcome) => outcome,
            None => run.on(&self.slot, &self.monitor)?,
        };
        let config = run.case.eval.space.describe(run.config);
        let seconds = outcome.duration.as_secs_f64();
        let command =
            shlex::try_join(run.pass.words.iter().map(String::as_str)).unwrap_or_default();
        self.monitor.detail(
            Step::Sanitized,
            format_args!("{config} in {seconds:.2}s, with `{command}`"),
        );
        for finding in &outcome.findings {
            self.monitor.detail(Step::Found, finding);
        }
        Ok(outcome)
    }

    /// The default's own faults reject nothing, but its author will want to know of a certain one.
    fn report_default_fault(&mut self, run: &Run<'_>, finding: &Finding, log: &str) {
        let is_certain = run.tool.second_opinion(run.pass, finding, log).is_none();
        if is_certain && self.reported_faults.insert(finding.to_string()) {
            let site = &run.case.eval.target.site;
            self.monitor.note(format_args!(
                "{} finds {finding} in the default of `{site}`",
                run.tool.name()
            ));
        }
    }

    /// Remembers `obstacle` if it would stop other runs too.
    fn record_obstacle(
        &mut self,
        case: &SanitizerCase<'_>,
        config: Config,
        is_brief: bool,
        obstacle: &Obstacle,
    ) {
        match obstacle {
            Obstacle::CannotStart(cause) => self.cannot_start = Some(cause.clone()),
            Obstacle::TooLarge => {
                self.too_large
                    .insert((case.speed_group(config), is_brief), case.size());
            }
            Obstacle::Failed(_) => {}
        }
    }

    /// What an earlier run has shown to be in the way of this one.
    fn known_obstacle(
        &self,
        case: &SanitizerCase<'_>,
        config: Config,
        is_brief: bool,
    ) -> Option<Obstacle> {
        if let Some(cause) = &self.cannot_start {
            return Some(Obstacle::CannotStart(cause.clone()));
        }
        // Only a much smaller case is worth another wait.
        let too_large = |was_brief| self.too_large.get(&(case.speed_group(config), was_brief));
        let too_large = too_large(is_brief).or(too_large(false))?;
        (case.size() > too_large / 2.0).then_some(Obstacle::TooLarge)
    }
}

/// The indices of `cases`, with the smallest case first.
fn by_size(cases: &[(SanitizerCase<'_>, Config)]) -> Vec<usize> {
    let size = |index: usize| cases[index].0.size();
    let mut indices = Vec::from_iter(0..cases.len());
    indices.sort_by(|&a, &b| size(a).total_cmp(&size(b)));
    indices
}

/// The time for a first pass. It is shorter for a configuration that `has_verdict` already.
fn time_limit(tool: &dyn Tool, has_verdict: bool) -> Duration {
    if has_verdict {
        tool.time_limit() / TIME_DIVISOR_AFTER_A_VERDICT
    } else {
        tool.time_limit()
    }
}

/// Tells the user why `tool` gives no verdict on `site`.
fn note_on(obstacle: &Obstacle, tool: &str, site: &str) -> String {
    match obstacle {
        Obstacle::CannotStart(cause) => format!("{tool} cannot check `{site}`: {cause}"),
        Obstacle::Failed(cause) => format!("{tool} cannot run `{site}`: {cause}"),
        Obstacle::TooLarge => {
            format!("{tool} is too slow for some cases of `{site}`; it can check a smaller one")
        }
    }
}
