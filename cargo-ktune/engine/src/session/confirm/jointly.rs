//! Checks a configuration on all the keys that one call reaches, in one series of launches.
//!
//! Each launch runs the whole call. So all those keys run the configuration at once, and the other
//! sites their winners. Each key then gets one more launch beside the defaults. If a check fails
//! every time, each key is checked by itself, to find which is to blame.

use super::log::CheckLog;
use super::probes::{CheckWorker, Probe, Probes, verdict_of};
use super::together::choice_for;
use crate::error::Result;
use crate::session::context::Session;
use crate::session::leaders::changes_its_process;
use crate::workers::{Checks, Worker};
use ktune::__private::tuning::{Candidate, Confirmation};
use ktune_search::space::Values;
use ktune_search::trial::{Status, Verdict};
use std::sync::Arc;

/// One configuration on some probes of one tune point.
pub struct JointRun {
    /// The probes, by their index.
    pub probes: Vec<usize>,
    /// The configuration on each of those probes, and then the winners of the other families.
    candidates: Vec<Candidate>,
}

/// The candidate of `config` on `probe`, unless only a check of its own tells all about it.
fn candidate_on(probe: &Probe<'_>, config: &Values) -> Option<Candidate> {
    let space = &probe.eval.space;
    let is_plain = !space.is_generated() && !space.is_sampled() && space.rule_default().is_none();
    let number = probe.find_allowed(config).filter(|_| is_plain)?;
    (!probe.made_reference(config)).then(|| probe.eval.candidate(number))
}

impl JointRun {
    /// Plans a run on the probe `first`, and on those of `later` that share its tune point. Returns
    /// `None` if that would be no quicker.
    pub fn plan(
        session: &Session<'_>,
        log: &CheckLog<'_>,
        config: &Values,
        first: usize,
        later: impl Iterator<Item = usize>,
    ) -> Result<Option<Self>> {
        let all = &log.probes.all;
        let probe = &all[first];
        let may_join = !probe.companions.is_empty()
            && probe.workload.program.is_none()
            && !changes_its_process(&log.task.device);
        let Some(own) = candidate_on(probe, config).filter(|_| may_join) else {
            return Ok(None);
        };
        let mut joint = Self {
            probes: vec![first],
            candidates: vec![own],
        };
        for index in later.filter(|&it| Arc::ptr_eq(&all[it].reference, &probe.reference)) {
            if let Some(candidate) = candidate_on(&all[index], config) {
                joint.probes.push(index);
                joint.candidates.push(candidate);
            }
        }
        for companion in &probe.companions {
            if !companion.target.is_of_one_family_with(&probe.eval.target)
                && let Some(config) = choice_for(session, &log.task.device, companion)?
            {
                let target = companion.target.clone();
                joint.candidates.push(Candidate { target, config });
            }
        }
        Ok((joint.candidates.len() > 1).then_some(joint))
    }

    /// What runs beside the configuration, as the probe with this index sees it.
    pub fn beside(&self, probes: &Probes<'_>, index: usize) -> Vec<Candidate> {
        let mut others = self.candidates.clone();
        others.retain(|it| it.target != probes.all[index].eval.target);
        others
    }

    /// Returns the verdict that holds for all the probes, if there is one.
    ///
    /// A wrong result that does not come again is a race, which a check of each key might miss. The
    /// other sites' winners have been tested for one, so it is the configuration's.
    pub fn run<'a>(
        &self,
        worker: &mut CheckWorker<'a>,
        probes: &Probes<'a>,
        launches: u32,
    ) -> Result<Option<Confirmation>> {
        let worker = worker.for_probe(&probes.all[self.probes[0]], probes);
        let mut attempt = || -> Result<_> {
            let verdict = verdict_of(worker, |worker| self.launch(worker, probes, launches))?;
            if !is_right(&verdict) {
                worker.retire();
            }
            Ok(verdict)
        };
        Ok(match attempt()? {
            Ok(Confirmation::Refused) => None,
            Ok(confirmation) => Some(confirmation),
            Err(fault) if fault.status == Status::Wrong && attempt()?.is_ok() => {
                let message = format!(
                    "right on some launches and wrong on others: {}",
                    fault.message
                );
                Some(Confirmation::Unsteady { message })
            }
            Err(_) => None,
        })
    }

    fn launch(
        &self,
        worker: &mut Worker,
        probes: &Probes<'_>,
        launches: u32,
    ) -> Result<Verdict<Confirmation>> {
        let probe = &probes.all[self.probes[0]];
        let limits = probes.check_limits(probe);
        let first = &self.candidates[0];
        if let Err(fault) = probes.go_to(worker, probe, Some(first.clone()))? {
            return Ok(Err(fault));
        }
        let checks = Checks {
            launches,
            varies_memory: true,
            beside: self.candidates[1..].to_vec(),
        };
        let joint = worker.confirm(first.clone(), &probe.reference, checks, limits)?;
        if !is_right(&joint) {
            return Ok(joint);
        }
        for candidate in &self.candidates[..self.probes.len()] {
            let alone = worker.confirm(
                candidate.clone(),
                &probe.reference,
                Checks::default(),
                limits,
            )?;
            if !is_right(&alone) {
                return Ok(alone);
            }
        }
        if let Ok(Confirmation::Right { checks, .. }) = &joint
            && launches > 1
        {
            probe.note_steady_defaults(&self.candidates, checks);
        }
        Ok(joint)
    }
}

fn is_right(verdict: &Verdict<Confirmation>) -> bool {
    matches!(verdict, Ok(Confirmation::Right { .. }))
}
