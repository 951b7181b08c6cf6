//! Runs one configuration on its probes, in a worker of its own.

use super::findings::Findings;
use super::jointly::JointRun;
use super::log::CheckLog;
use super::plan::ProbePlan;
use super::probes::{CheckWorker, Probe, verdict_of};
use super::request::{CheckRequest, Serves};
use super::sizes::volume;
use crate::error::Result;
use crate::monitor::Step;
use crate::results::Evidence;
use crate::session::context::Session;
use crate::session::state::ProblemState;
use crate::session::unique_messages::UniqueMessages;
use crate::workers::{Checks, Sanitizer, Worker};
use ktune::__private::tuning::Confirmation;
use ktune_search::space::Values;
use ktune_search::text::assignments;
use ktune_search::trial::Verdict;

/// A race is looked for in this many launches. The worker makes fewer if they take long.
const LAUNCHES_FOR_A_RACE: u32 = 400;
/// At most this many configurations are tried on a size where `require` refuses the default.
const MAX_FIRST_VALID: usize = 32;

/// Carries out the plans, and writes the results to the log.
pub struct Runner<'r, 'a> {
    pub log: &'r mut CheckLog<'a>,
    pub states: &'r [ProblemState<'r>],
    pub sanitizer: &'r mut Sanitizer,
    pub notes: &'r mut UniqueMessages,
    pub session: &'r Session<'r>,
}

impl<'a> Runner<'_, 'a> {
    /// Runs the request's configuration on each probe of `plan` that can still say something new.
    pub fn run(&mut self, request: &CheckRequest, plan: &ProbePlan) -> Result {
        let config = &request.config;
        let to_repeat = self.probes_to_repeat(request, plan);
        let early_runs = self.start_sanitizing(request, plan);
        let mut worker = CheckWorker::default();
        let mut may_run_jointly = true;
        for (position, &index) in plan.probes.iter().enumerate() {
            let is_repeated = |index: usize| {
                to_repeat.contains(&index) && !self.log.record(config).repeated.contains(&index)
            };
            let is_due = |&index: &usize| self.is_worth_running(request, index, is_repeated(index));
            if !is_due(&index) {
                continue;
            }
            let later = plan.probes[position + 1..].iter().copied().filter(is_due);
            if may_run_jointly
                && let Some(joint) = JointRun::plan(self.session, self.log, config, index, later)?
            {
                let is_repeated = joint.probes.iter().any(|&index| is_repeated(index));
                let passed = joint.run(&mut worker, &self.log.probes, launches(is_repeated))?;
                if let Some(confirmation) = passed {
                    for &index in &joint.probes {
                        self.record(config, index, Ok(confirmation.clone()), is_repeated);
                        let beside = joint.beside(&self.log.probes, index);
                        self.log.record_mut(config).run_beside.insert(index, beside);
                    }
                    continue;
                }
                may_run_jointly = false;
            }
            let is_repeated = is_repeated(index);
            let verdict = self.run_on(
                &mut worker,
                &self.log.probes.all[index],
                config,
                is_repeated,
            )?;
            self.record(config, index, verdict, is_repeated);
        }
        drop(worker);
        self.sanitize(request, plan, early_runs)
    }

    /// Where `require` refuses the default, a call runs the first allowed configuration that has
    /// not failed. This runs that one on each such derived size, so that its failure is stored.
    pub fn run_first_valid(&mut self) -> Result {
        if self.log.task.site.holds_one_config {
            return Ok(());
        }
        let mut index = 0;
        while let Some(probe) = self.log.probes.all.get(index) {
            let Some(config) = self.first_valid(probe) else {
                index += 1;
                continue;
            };
            let request = CheckRequest::for_key(config, probe.key.clone(), Serves::OwnKeys);
            let plan = ProbePlan {
                probes: vec![index],
                for_sanitizer: Vec::new(),
            };
            self.run(&request, &plan)?;
            // After a failure, calls pass over that configuration on the earlier sizes too.
            let has_failed = self.findings().first_fault(&request.config).is_some();
            index = if has_failed { 0 } else { index + 1 };
        }
        Ok(())
    }

    fn record(
        &mut self,
        config: &Values,
        index: usize,
        verdict: Verdict<Confirmation>,
        is_repeated: bool,
    ) {
        let (values, probe) = (assignments(config), self.log.probes.all[index].label());
        let text = format_args!("{values} at {probe}: {}", describe(&verdict));
        self.session.monitor.detail(Step::Confirming, text);
        self.log
            .record_mut(config)
            .add_run(index, verdict, is_repeated);
    }

    pub(super) fn findings(&self) -> Findings<'_> {
        Findings::new(self.log, self.states)
    }

    /// What a call would run on a derived probe that does not allow the default.
    fn first_valid(&self, probe: &Probe<'_>) -> Option<Values> {
        let space = &probe.eval.space;
        let allows_default = match space.rule_default() {
            Some(default) => default == space.baseline(),
            None => probe.find_allowed(self.log.default_config()).is_some(),
        };
        if !probe.is_derived || allows_default {
            return None;
        }
        let valid = space.listed().iter().take(MAX_FIRST_VALID);
        valid
            .map(|&config| space.values(config))
            .find(|config| self.findings().first_fault(config).is_none())
    }

    /// The probes on which a race is looked for: the smallest and the largest case of the request's
    /// own keys, or else one declared case of middle size.
    fn probes_to_repeat(&self, request: &CheckRequest, plan: &ProbePlan) -> Vec<usize> {
        let all = &self.log.probes.all;
        let mut declared = plan.probes.clone();
        declared.retain(|&index| {
            !all[index].is_derived && all[index].find_allowed(&request.config).is_some()
        });
        declared.sort_by(|&a, &b| volume(&all[a].case).total_cmp(&volume(&all[b].case)));
        let mut own = declared.clone();
        own.retain(|&index| request.keys.contains(&all[index].key));
        match (own.first(), own.last()) {
            (Some(&smallest), Some(&largest)) => vec![smallest, largest],
            _ if request.config == *self.log.default_config() => Vec::new(),
            _ => Vec::from_iter(declared.get(declared.len() / 2).copied()),
        }
    }

    /// Once a configuration has failed somewhere, only the cases that it might still serve matter.
    fn is_worth_running(&self, request: &CheckRequest, index: usize, is_repeated: bool) -> bool {
        let probe = &self.log.probes.all[index];
        if self
            .findings()
            .fault_at(&request.config, &probe.key)
            .is_some()
        {
            return false;
        }
        if self
            .log
            .record(&request.config)
            .results
            .contains_key(&index)
        {
            return is_repeated;
        }
        let keys = self.findings().key_results(&request.config);
        if keys.failed.is_empty() || request.keys.contains(&probe.key) {
            return true;
        }
        if request.must_be_flawless {
            return false;
        }
        let mut evidence = Evidence::default();
        keys.set_domain(&mut evidence);
        !probe.is_derived || evidence.serves(&probe.key)
    }

    fn run_on(
        &self,
        worker: &mut CheckWorker<'a>,
        probe: &Probe<'a>,
        config: &Values,
        is_repeated: bool,
    ) -> Result<Verdict<Confirmation>> {
        // The configuration that made the reference has already had a worker to itself.
        let made_reference = probe.made_reference(config);
        if made_reference && let Some(fault) = &probe.reference.default_fault {
            return Ok(Err(fault.clone()));
        }
        let space = &probe.eval.space;
        let has_other_default = space
            .rule_default()
            .is_some_and(|default| default != probe.eval.working_config());
        let is_same_as_reference = made_reference && !has_other_default;
        let already_passed = match is_repeated {
            false => Some(vec!["alone".to_owned()]),
            true if space.rule_default().is_none() => probe.checks_of_default(),
            true => None,
        };
        let already_passed = already_passed.filter(|_| is_same_as_reference);
        let wanted = match already_passed.clone() {
            // Only a launch reports what the site's expressions gave.
            Some(_) if space.is_generated() => Checks::default(),
            Some(checks) => {
                return Ok(Ok(Confirmation::Right {
                    checks,
                    texts: Vec::new(),
                    defaults: Vec::new(),
                }));
            }
            None => Checks {
                launches: launches(is_repeated),
                varies_memory: true,
                beside: Vec::new(),
            },
        };
        let worker = worker.for_probe(probe, &self.log.probes);
        let mut verdict = verdict_of(worker, |it| self.launch(it, probe, config, &wanted))?;
        match (&mut verdict, already_passed) {
            (Ok(Confirmation::Right { checks, .. }), Some(passed)) => *checks = passed,
            (Ok(Confirmation::Right { checks, .. }), None) if is_repeated => {
                let own = probe.find_allowed(config).filter(|_| !is_same_as_reference);
                let changed = own.map(|config| probe.eval.candidate(config));
                probe.note_steady_defaults(changed.as_slice(), checks);
            }
            (Ok(_), _) => {}
            (Err(_), _) => worker.retire(),
        }
        Ok(verdict)
    }

    fn launch(
        &self,
        worker: &mut Worker,
        probe: &Probe<'_>,
        config: &Values,
        checks: &Checks,
    ) -> Result<Verdict<Confirmation>> {
        let Some(config) = probe.find_allowed(config) else {
            return Ok(Ok(Confirmation::Refused));
        };
        let probes = &self.log.probes;
        let candidate = probe.eval.candidate(config);
        if let Err(fault) = probes.go_to(worker, probe, Some(candidate.clone()))? {
            return Ok(Err(fault));
        }
        let limits = probes.check_limits(probe);
        worker.confirm(candidate, &probe.reference, checks.clone(), limits)
    }
}

fn launches(is_repeated: bool) -> u32 {
    if is_repeated { LAUNCHES_FOR_A_RACE } else { 1 }
}

fn describe(verdict: &Verdict<Confirmation>) -> String {
    match verdict {
        Ok(Confirmation::Right { .. }) => "ok".to_owned(),
        Ok(Confirmation::Unsteady { message }) => message.clone(),
        Ok(Confirmation::Refused) => "not allowed".to_owned(),
        Err(fault) => format!("{}: {}", fault.status, fault.headline()),
    }
}
