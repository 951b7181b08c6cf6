//! Gathers the evidence that a configuration needs before it ships.
//!
//! A search checks a candidate once, on the tuned case, in a worker that others share. Here it gets
//! a new worker, many launches, a sanitizer, and awkward sizes derived from the workload's own.
//!
//! A [`Confirmer`] takes a [`CheckRequest`] through these steps:
//!
//! 1. [`plan`] chooses the cases, and [`probes`] runs each with the defaults to get its reference.
//! 2. [`running`] runs the configuration on each probe, and [`sanitizing`] under a sanitizer. Where
//!    a call reaches several targets, [`jointly`] first tries a quicker way.
//! 3. [`together`] runs it beside the winners of the other sites that the same call reaches.
//!
//! The results go into a [`CheckLog`]. [`Findings`] says what they mean for a configuration, and
//! [`recording`] writes that into the stored results.

mod cases;
mod domain;
mod findings;
mod jointly;
mod log;
mod plan;
mod probes;
pub mod recording;
mod request;
mod running;
mod sanitizing;
mod sizes;
mod texts;
mod together;
mod tune_points;

pub use findings::{AWKWARD_SIZES, Findings};
pub use request::{CheckRequest, Serves};
pub use tune_points::SharedPoints;

use super::context::Session;
use super::family::Family;
use super::prior::PriorResults;
use super::state::{ProblemState, SiteState};
use super::unique_messages::UniqueMessages;
use crate::error::Result;
use crate::events::Event;
use crate::monitor::Monitor;
use crate::results::{DeviceResults, Failed, SiteResults, Winner};
use crate::workers::{MAX_LOSSES, Sanitizer, default_failed};
use cases::FamilyCases;
use ktune_search::space::{Config, Values};
use ktune_search::text::assignments;
use ktune_search::trial::Fault;
use log::{CheckLog, EarlierFailure};
use running::Runner;
use std::time::Instant;

/// Confirms the configurations of one family of a site, on one device.
pub struct Confirmer<'a> {
    cases: FamilyCases<'a>,
    log: CheckLog<'a>,
    sanitizer: Sanitizer,
    notes: UniqueMessages,
    has_warned_of_default: bool,
}

impl<'a> Confirmer<'a> {
    /// `stored` has the failures that earlier runs saw. The cases of `kept_winners` count as
    /// declared ones, although this run may not have them.
    pub fn new(
        session: &Session<'_>,
        family: &'a Family,
        stored: Option<&SiteResults>,
        prior: &PriorResults<'a>,
        kept_winners: &[&Winner],
    ) -> Self {
        let task = prior.task;
        let mut log = CheckLog::new(task, family, session.monitor, session.shared_points.clone());
        if let Some(stored) = stored {
            log.load_failures(stored, &prior.source);
        }
        Self {
            cases: FamilyCases::new(task, family, &session.coverage, kept_winners),
            log,
            sanitizer: Sanitizer::new(
                &task.device.slots[0],
                session.monitor,
                session.sanitizes_whole_calls,
            ),
            notes: UniqueMessages::new(session.monitor),
            has_warned_of_default: false,
        }
    }

    /// A confirmer for a run that keeps only the stored winners which it does not tune.
    pub fn for_tuning(
        session: &Session<'_>,
        family: &'a Family,
        stored: Option<&SiteResults>,
        prior: &PriorResults<'a>,
    ) -> Self {
        Self::new(session, family, stored, prior, &prior.kept_winners())
    }

    pub fn family(&self) -> &'a Family {
        self.log.family
    }

    /// What a winner may serve at most.
    pub fn widest_use(&self) -> Serves {
        self.log.widest_use()
    }

    /// What is known so far, from these checks and from the trials in `states`.
    pub fn findings<'f>(&'f self, states: &'f [ProblemState<'f>]) -> Findings<'f> {
        Findings::new(&self.log, states)
    }

    /// Takes note of a failure on a case that is not among the task's.
    pub fn add_failure(&mut self, row: Failed) {
        self.log.earlier_failures.push(EarlierFailure {
            row,
            still_counts: true,
        });
    }

    /// Runs the checks that `requests` need and have not had. If a worker is lost, they go on with
    /// the next device.
    pub fn confirm(
        &mut self,
        session: &mut Session<'_>,
        states: &[ProblemState<'_>],
        requests: &[CheckRequest],
    ) -> Result {
        if requests.is_empty() {
            return Ok(());
        }
        let slots = session.pools.release_devices(&self.log.task.device);
        let mut attempts = 0;
        loop {
            let slot = &slots[attempts % slots.len()];
            if self.log.probes.slot != *slot {
                self.log.probes.slot = slot.clone();
                self.sanitizer =
                    Sanitizer::new(slot, session.monitor, session.sanitizes_whole_calls);
            }
            let confirmed = self.run_checks(session, states, requests);
            self.log.probes.release_device();
            attempts += 1;
            match confirmed {
                Err(error) if error.is_worker_missing() && attempts < MAX_LOSSES * slots.len() => {
                    session.monitor.warn(&error);
                }
                confirmed => return confirmed,
            }
        }
    }

    /// Confirms `requests`. A failure that bars a configuration from a tuned key also goes into the
    /// results of that key's problems, and into the journal.
    pub fn confirm_and_reject(
        &mut self,
        session: &mut Session<'_>,
        state: &mut SiteState<'_>,
        requests: &[CheckRequest],
    ) -> Result {
        self.confirm(session, &state.problems, requests)?;
        for request in requests {
            let rejections = self.new_rejections(&state.problems, &request.config);
            if let Some(Rejection { index, fault, .. }) = rejections.first() {
                session.monitor.warn(format_args!(
                    "{}: {} failed a later check ({}): {}",
                    state.problems[*index].problem.label(),
                    assignments(&request.config),
                    fault.status,
                    fault.headline()
                ));
            }
            for rejection in rejections {
                rejection.apply(state)?;
            }
        }
        Ok(())
    }

    /// Confirms whatever `device` ships without sound evidence, and records all that is known in
    /// it.
    pub fn complete(
        &mut self,
        session: &mut Session<'_>,
        states: &[ProblemState<'_>],
        device: &mut DeviceResults,
    ) -> Result {
        let requests = recording::outstanding_requests(self.findings(states), device);
        self.confirm(session, states, &requests)?;
        recording::record_failures(self.findings(states), device);
        recording::record_evidence(self.findings(states), device);
        Ok(())
    }

    /// Takes `requests` through all the steps, on the current device.
    fn run_checks(
        &mut self,
        session: &mut Session<'_>,
        states: &[ProblemState<'_>],
        requests: &[CheckRequest],
    ) -> Result {
        let started = Instant::now();
        let monitor = session.monitor;
        let mut plans = Vec::new();
        for request in requests {
            plans.push(plan::for_request(
                &mut self.log,
                &self.cases,
                states,
                request,
            )?);
        }
        self.log.probes.release_device();

        for (request, plan) in requests.iter().zip(&plans) {
            self.runner(session, states).run(request, plan)?;
            let record = self.log.record_mut(&request.config);
            record.confirmed_for = record.confirmed_for.max(Some(request.serves));
        }
        for (request, plan) in requests.iter().zip(&plans) {
            together::publish_winners(session, self.findings(states), requests);
            together::run(session, &mut self.log, &request.config, plan)?;
        }
        together::publish_winners(session, self.findings(states), requests);
        self.runner(session, states).run_first_valid()?;

        self.warn_of_wrong_default(monitor);
        (session.on_event)(Event::Confirmation {
            site: &self.log.task.site.name,
            defines: &self.log.family.defines,
            configs: &Vec::from_iter(requests.iter().map(|request| &request.config)),
            spent: started.elapsed(),
        });
        Ok(())
    }

    fn runner<'r>(
        &'r mut self,
        session: &'r Session<'r>,
        states: &'r [ProblemState<'r>],
    ) -> Runner<'r, 'a> {
        Runner {
            log: &mut self.log,
            states,
            sanitizer: &mut self.sanitizer,
            notes: &mut self.notes,
            session,
        }
    }

    /// Warns once that the default disagrees with the user's reference on a derived size.
    fn warn_of_wrong_default(&mut self, monitor: &Monitor) {
        if let Some(size) = &self.log.probes.wrong_default
            && !self.has_warned_of_default
        {
            self.has_warned_of_default = true;
            monitor.warn(format_args!(
                "{}: the default is wrong at {size}\n\
                 help: such sizes count as unsupported, and no winner is checked on them; \
                 if your program has them, add one to the cases",
                self.log.task.label()
            ));
        }
    }

    /// The problems that `values` must no longer serve, and whose results do not say so yet.
    fn new_rejections(&self, states: &[ProblemState<'_>], values: &Values) -> Vec<Rejection> {
        let mut rejections = Vec::new();
        for &index in &self.log.family.problems {
            let state = &states[index];
            if let Some(config) = state.problem.find_allowed(values)
                && !state.has_failed(config)
                && let Some(fault) = self.findings(states).fault_at(values, &state.problem.key())
            {
                rejections.push(Rejection {
                    index,
                    config,
                    fault,
                });
            }
        }
        rejections
    }
}

/// A fault that bars a configuration from one problem.
struct Rejection {
    /// The problem's index in the task.
    index: usize,
    config: Config,
    fault: Fault,
}

impl Rejection {
    /// Records the fault. Fails if it is the default's, and the default is the only reference.
    fn apply(self, state: &mut SiteState<'_>) -> Result {
        let problem = state.problems[self.index].problem;
        if self.config == problem.space().baseline() && !problem.call.has_explicit_reference {
            return Err(default_failed(&self.fault).within(problem.label()));
        }
        state.journal_fault(self.index, self.config, &self.fault)?;
        state.problems[self.index]
            .results
            .insert(self.config, Err(self.fault));
        Ok(())
    }
}
