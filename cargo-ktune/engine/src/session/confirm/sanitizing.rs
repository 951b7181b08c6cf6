//! Chooses the probes on which a configuration runs under a sanitizer, and records the verdicts.

use super::plan::ProbePlan;
use super::probes::Probe;
use super::request::CheckRequest;
use super::running::Runner;
use super::sizes::volume;
use crate::error::Result;
use crate::session::task::SiteKind;
use crate::workers::{EarlyRuns, Sanitized, SanitizerCase};
use ktune_search::space::{Config, Values};

impl Runner<'_, '_> {
    /// Starts the runs that [`sanitize`](Self::sanitize) will need if every probe passes.
    pub(super) fn start_sanitizing(&self, request: &CheckRequest, plan: &ProbePlan) -> EarlyRuns {
        let all = &self.log.probes.all;
        let will_pass = |index: usize| all[index].find_allowed(&request.config).is_some();
        let chosen = self.probes_to_sanitize(request, plan, &will_pass);
        let cases = cases_of(all, &chosen.unwrap_or_default(), &request.config);
        self.sanitizer.start_early(&cases)
    }

    /// Runs the request's configuration under the sanitizer, once its probes have run.
    pub(super) fn sanitize(
        &mut self,
        request: &CheckRequest,
        plan: &ProbePlan,
        early_runs: EarlyRuns,
    ) -> Result {
        let has_passed = |index: usize| self.log.record(&request.config).has_passed(index);
        let Some(chosen) = self.probes_to_sanitize(request, plan, &has_passed) else {
            return Ok(());
        };
        let cases = cases_of(&self.log.probes.all, &chosen, &request.config);
        let verdicts = self.sanitizer.check(&cases, early_runs)?;
        for (index, verdict) in chosen.into_iter().zip(verdicts) {
            if let Sanitized::NotRun { note: Some(note) } = &verdict {
                self.notes.note(note.clone());
            }
            self.log
                .record_mut(&request.config)
                .add_sanitized(index, verdict);
        }
        Ok(())
    }

    /// The smallest declared case that the configuration would serve, and a small derived one if it
    /// would serve that too. A configuration that will not ship as a choice needs no sanitizer.
    fn probes_to_sanitize(
        &self,
        request: &CheckRequest,
        plan: &ProbePlan,
        passes: &dyn Fn(usize) -> bool,
    ) -> Option<Vec<usize>> {
        // One later run of a program has all its winners under the sanitizer.
        if self.log.task.kind == SiteKind::InProgram {
            return None;
        }
        let config = &request.config;
        let findings = self.findings();
        let has_failed = !findings.key_results(config).failed.is_empty();
        let is_only_the_default = request.keys.is_empty() && config == self.log.default_config();
        if findings.fault_everywhere(config).is_some()
            || (has_failed && request.must_be_flawless)
            || is_only_the_default
        {
            return None;
        }

        let all = &self.log.probes.all;
        let record = self.log.record(config);
        let is_served =
            |index: usize| passes(index) && findings.fault_at(config, &all[index].key).is_none();
        let declared = plan
            .probes
            .iter()
            .copied()
            .filter(|&index| is_served(index) && !all[index].is_derived);
        let smallest =
            declared.min_by(|&a, &b| volume(&all[a].case).total_cmp(&volume(&all[b].case)))?;
        let derived = plan.for_sanitizer.iter().copied().find(|&index| {
            is_served(index)
                && all[index].workload.id == all[smallest].workload.id
                && (!has_failed || request.keys.contains(&all[index].key))
        });

        // The run of the whole call with all the winners will have the declared case.
        let is_left_for_later = all[smallest].eval.has_other_sites
            && request.keys.contains(&all[smallest].key)
            && derived.is_some()
            && !self.session.sanitizes_whole_calls;
        let mut chosen = Vec::new();
        if record.sanitized.is_empty() && !is_left_for_later {
            chosen.push(smallest);
        }
        chosen.extend(derived.filter(|index| !record.sanitized.contains(index)));
        chosen.dedup();
        // A sanitizer rejects no default, so that is not worth a run of other sites' kernels too.
        chosen.retain(|&index| {
            let Probe { eval, .. } = &all[index];
            !eval.has_other_sites || eval.stand_in.is_some() || !all[index].made_reference(config)
        });
        Some(chosen)
    }
}

/// What the sanitizer is to run for `config` on the `chosen` probes, all of which allow it.
fn cases_of<'p>(
    all: &'p [Probe<'_>],
    chosen: &[usize],
    config: &Values,
) -> Vec<(SanitizerCase<'p>, Config)> {
    let case_of = |&index: &usize| {
        let probe = &all[index];
        let case = SanitizerCase {
            workload: probe.workload,
            case: &probe.case,
            eval: &probe.eval,
        };
        Some((case, probe.find_allowed(config)?))
    };
    chosen.iter().filter_map(case_of).collect()
}
