//! What the checks and the trials so far mean for a configuration: where it fails, and where it
//! may run.

use super::domain::KeyResults;
use super::log::{CheckLog, ProbeResult};
use super::probes::Probe;
use super::request::{self, CheckRequest, Serves};
use crate::results::{self, Defines, DeviceResults, Evidence, Failed, Key};
use crate::session::problem::is_rule_default;
use crate::session::state::ProblemState;
use ktune_search::space::Values;
use ktune_search::text::assignments;
use ktune_search::trial::{Fault, Status, Verdict};

/// The stored name of the check that a configuration passes by being right on every derived size.
pub const AWKWARD_SIZES: &str = "awkward-sizes";

/// A view of all that is known about one family's configurations.
#[derive(Clone, Copy)]
pub struct Findings<'f> {
    pub(super) log: &'f CheckLog<'f>,
    /// The trials of all the task's problems, by their index.
    pub(super) states: &'f [ProblemState<'f>],
}

/// One failure of a configuration.
pub(super) struct Failure {
    /// The row that would store it.
    pub row: Failed,
    pub fault: Fault,
}

impl<'f> Findings<'f> {
    pub(super) fn new(log: &'f CheckLog<'f>, states: &'f [ProblemState<'f>]) -> Self {
        Self { log, states }
    }

    /// Why `config` must not run for `key`, if anything speaks against it.
    pub fn fault_at(self, config: &Values, key: &Key) -> Option<Fault> {
        if let Some(fault) = self.fault_everywhere(config) {
            return Some(fault);
        }
        let mut failures = self.failures(config).into_iter();
        let at_key = failures.find(|failure| failure.row.key.as_ref() == Some(key))?;
        Some(at_key.fault)
    }

    /// The first fault of `config`, on any case.
    pub fn first_fault(self, config: &Values) -> Option<Fault> {
        let first = self.failures(config).into_iter().next()?;
        Some(first.fault)
    }

    /// Whether `config` has been confirmed for all sizes, and has failed on none.
    pub fn is_flawless(self, config: &Values) -> bool {
        let keys = self.key_results(config);
        self.log.record(config).confirmed_for == Some(Serves::AllSizes)
            && keys.failed.is_subset(&self.log.unchecked_keys)
            && !keys.declared.is_empty()
    }

    /// The label of a size that `config` is not allowed on, if there is one.
    pub fn first_refusal(self, config: &Values) -> Option<String> {
        let mut results = self.probe_results(config);
        let (probe, _) = results.find(|(_, result)| matches!(result, ProbeResult::Refused))?;
        // One case may reach several keys, of which the configuration serves some.
        if probe.companions.is_empty() || probe.key.is_empty() {
            Some(probe.label())
        } else {
            Some(results::label(&Defines::new(), &probe.key))
        }
    }

    /// Where `config` may run, by what has been seen here. `won_keys` are the keys that it has won.
    pub fn evidence(self, config: &Values, won_keys: &[Key]) -> Evidence {
        let mut evidence = Evidence {
            defines: self.log.family.defines.clone(),
            config: config.clone(),
            ..Evidence::default()
        };
        if self.fault_everywhere(config).is_some() {
            return evidence;
        }
        let record = self.log.record(config);
        let keys = self.key_results(config);
        if record.confirmed_for > Some(Serves::OwnKeys) {
            keys.set_domain(&mut evidence);
        }
        let is_confirmed = |key: &&Key| {
            self.passed_probes(config).any(|probe| probe.key == **key)
                && !keys.failed.contains(*key)
        };
        evidence.keys = won_keys.iter().filter(is_confirmed).cloned().collect();
        let mut checks = record.checks.clone();
        if !keys.derived.is_empty() && keys.failed.is_empty() {
            checks.insert(AWKWARD_SIZES.to_owned());
        }
        evidence.checks = checks.into_iter().collect();
        evidence.texts = self.texts_for(&evidence);
        evidence
    }

    /// The requests for all that `device` ships in this family, and that the site still lists.
    pub fn shipped_by(self, device: &DeviceResults) -> Vec<CheckRequest> {
        let space = self.log.first_problem().space();
        let defines = &self.log.family.defines;
        let mut requests = request::for_shipped(device, defines, self.log.widest_use());
        requests.retain(|request| space.find(&request.config).is_some());
        requests
    }

    /// The request for the default, which serves whatever nothing else does.
    pub fn default_request(self) -> CheckRequest {
        CheckRequest::new(self.log.default_config().clone(), self.log.widest_use())
    }

    /// A fault that bars `config` from every size.
    pub(super) fn fault_everywhere(self, config: &Values) -> Option<Fault> {
        for (_, result) in self.probe_results(config) {
            if let ProbeResult::FailedEverywhere(fault) = result {
                return Some(fault.clone());
            }
        }
        let mut failures = self.failures(config).into_iter();
        Some(failures.find(|failure| failure.row.everywhere)?.fault)
    }

    pub(super) fn passed_probes(self, config: &Values) -> impl Iterator<Item = &'f Probe<'f>> {
        self.probe_results(config)
            .filter(|(_, result)| matches!(result, ProbeResult::Right))
            .map(|(probe, _)| probe)
    }

    /// Every failure of `config`: the earlier ones, then those in trials, then those on probes.
    pub(super) fn failures(self, config: &Values) -> Vec<Failure> {
        let mut failures = Vec::new();
        for row in self.earlier_failures(config) {
            failures.push(Failure {
                row: row.clone(),
                fault: earlier_fault(row),
            });
        }
        for &index in &self.log.family.problems {
            if let Some(Err(fault)) = self.trial_verdict(index, config) {
                let row = self.states[index].problem.failure(config, &fault);
                failures.push(Failure { row, fault });
            }
        }
        for (probe, result) in self.probe_results(config) {
            failures.extend(self.failure_on(probe, config, result));
        }
        for Failure { row, .. } in &mut failures {
            row.everywhere |= self.log.contradicts_stored(row);
        }
        failures
    }

    /// The keys on which `config` has passed and failed.
    pub(super) fn key_results(self, config: &Values) -> KeyResults {
        let log = self.log;
        let mut keys = KeyResults {
            is_incomplete: log.is_incomplete || log.probes.has_gaps,
            failed: log.unchecked_keys.clone(),
            ..KeyResults::default()
        };
        for failure in self.failures(config) {
            keys.failed.extend(failure.row.key);
        }
        for &index in &log.family.problems {
            if self.trial_verdict(index, config) == Some(Ok(())) {
                keys.declared.insert(self.states[index].problem.key());
            }
        }
        // A header or a `built` kernel has nothing to fall back on when a call breaks `require`.
        // For its default, a site then returns an error as it would untuned, but a header cannot.
        let may_be_refused = !log.task.site.holds_one_config
            || (log.task.kind.can_refuse_default() && config == log.default_config());
        for (probe, result) in self.probe_results(config) {
            let set = match result {
                ProbeResult::Right if probe.is_derived => &mut keys.derived,
                ProbeResult::Right => &mut keys.declared,
                ProbeResult::Refused if !may_be_refused => &mut keys.failed,
                _ => continue,
            };
            set.insert(probe.key.clone());
        }
        keys
    }

    /// What the trials found for `config` on the problem with this index, if it was tried there.
    pub(super) fn trial_verdict(self, index: usize, config: &Values) -> Option<Verdict> {
        let state = &self.states[index];
        let verdict = state.results.get(&state.problem.space().find(config)?)?;
        Some(verdict.clone().map(drop))
    }

    fn probe_results(
        self,
        config: &Values,
    ) -> impl Iterator<Item = (&'f Probe<'f>, &'f ProbeResult)> + use<'f> {
        let results = self.log.record(config).results.iter();
        results.map(|(&index, result)| (&self.log.probes.all[index], result))
    }

    /// The earlier failures of `config` that still count.
    fn earlier_failures(self, config: &Values) -> impl Iterator<Item = &'f Failed> {
        let earlier = self.log.earlier_failures.iter();
        earlier
            .filter(move |earlier| earlier.still_counts && earlier.row.config == *config)
            .map(|earlier| &earlier.row)
    }

    fn failure_on(
        self,
        probe: &Probe<'_>,
        config: &Values,
        result: &ProbeResult,
    ) -> Option<Failure> {
        let (ProbeResult::Failed(fault) | ProbeResult::FailedEverywhere(fault)) = result else {
            return None;
        };
        let row = Failed {
            defines: self.log.family.defines.clone(),
            config: config.clone(),
            status: Some(fault.status),
            key: Some(probe.key.clone()),
            case: Some(probe.case.values.clone()),
            data: self.log.data_hash(probe),
            everywhere: matches!(result, ProbeResult::FailedEverywhere(_)),
            in_program: probe.case.call.is_some(),
            rule_default: is_rule_default(&probe.eval.space, config),
        };
        let is_tuned = self
            .log
            .problems()
            .any(|problem| problem.call.case.values == probe.case.values);
        let message = if probe.is_derived || !is_tuned {
            format!("at {}, {}", probe.label(), fault.message)
        } else {
            fault.message.clone()
        };
        Some(Failure {
            row,
            fault: Fault::new(fault.status, message),
        })
    }
}

/// Words a stored failure as a fault.
fn earlier_fault(row: &Failed) -> Fault {
    let at_case = match &row.case {
        Some(case) if !case.is_empty() => format!(" at {}", assignments(case)),
        _ => String::new(),
    };
    let message = format!(
        "it has failed{at_case} before; to try it again with this source, delete its row in \
         `failed` and pass `--fresh`"
    );
    Fault::new(row.status.unwrap_or(Status::Wrong), message)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::monitor::Monitor;
    use crate::results::SiteResults;
    use crate::session::coverage::Coverage;
    use crate::session::fixtures::{Project, config, key, wrong};
    use crate::session::prior::PriorResults;

    #[test]
    fn a_failed_trial_bars_a_configuration_from_that_key_alone() {
        let project = Project::new();
        let task = project.task(&[("float", 64), ("float", 128)]);
        let log = CheckLog::new(
            &task,
            &task.families[0],
            &Monitor::silent(),
            Default::default(),
        );
        let mut states = ProblemState::all_of(&task, None);
        states[0].results.insert(1, Ok(1.0));
        states[1].results.insert(1, Err(wrong()));

        let findings = Findings::new(&log, &states);
        assert_eq!(findings.fault_at(&config(2), &key(64)), None);
        assert_eq!(findings.fault_at(&config(2), &key(128)), Some(wrong()));
    }

    #[test]
    fn a_stored_failure_counts_until_the_source_changes() {
        let project = Project::new();
        let task = project.task(&[("float", 64)]);
        let mut device = PriorResults::new(&task, &Coverage::default(), None).blank();
        device
            .failed
            .push(task.problems[0].failure(&config(2), &wrong()));
        let source = device.source.clone();
        let stored = SiteResults::new("p", "saxpy", vec![device]);
        let states = ProblemState::all_of(&task, None);

        let counts_for = |source: &str| {
            let mut log = CheckLog::new(
                &task,
                &task.families[0],
                &Monitor::silent(),
                Default::default(),
            );
            log.load_failures(&stored, source);
            Findings::new(&log, &states)
                .first_fault(&config(2))
                .is_some()
        };
        assert!(counts_for(&source));
        assert!(!counts_for("newer"));
    }
}
