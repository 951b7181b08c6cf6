//! Tunes one site, family by family: trials on each case, finals for each key, and checks of what may serve other keys.

use super::basis::Basis;
use super::finals::Finals;
use super::report::{Entry, SiteReport};
use super::{Job, Problem, Session};
use crate::cli::TuneArgs;
use crate::digest;
use crate::error::{Error, Exit, Result};
use crate::evaluate::{Status, is_shared, lock_device};
use crate::journal::Journal;
use crate::recording::Recording;
use crate::search::Results;
use crate::search::strategy::Options;
use crate::select::{self, Arena, Decision, Field};
use crate::space::Config;
use crate::store::{SiteResults, Winner};
use ktune_learn::LEAST_SHAPES;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

/// What the command line asks for.
#[derive(Clone, Copy)]
pub struct Orders<'s> {
    pub args: &'s TuneArgs,
    pub options: &'s Options,
    pub hints: &'s [Recording],
}

pub(super) struct Tuning<'s, 'a> {
    pub session: &'s mut Session<'a>,
    pub job: &'s Job<'a>,
    pub orders: Orders<'s>,
    pub all_stored: Option<&'s SiteResults>,
    pub basis: Basis<'s>,
    pub journal: Journal,
    /// Both by the job's problems.
    pub contexts: Vec<String>,
    pub results: Vec<Results>,
}

/// The problems of one key, and their winner.
pub(super) type Decided = (Vec<usize>, Decision);

/// `next_deadline` gives so many searches their share of the time limit.
pub fn tune_site<'a>(
    session: &mut Session<'a>,
    job: &Job<'a>,
    orders: Orders<'_>,
    next_deadline: &mut dyn FnMut(usize) -> Option<Instant>,
) -> Result<SiteReport> {
    let (site, shell) = (job.site, session.shell);
    site.warnings.iter().for_each(|warning| shell.warn(format_args!("{}: {warning}", job.label())));
    let _device = lock_device(&job.device, shell)?;
    let stored = site.store.read(&site.name)?;
    let mut tuning = Tuning::new(session, job, orders, stored.as_ref())?;

    let mut families = BTreeMap::<_, BTreeMap<_, Vec<usize>>>::new();
    for (index, problem) in job.problems.iter().enumerate() {
        families.entry(problem.defines()).or_default().entry(problem.key()).or_default().push(index);
    }
    let (mut entries, mut all_learned) = (Vec::new(), Vec::new());
    for (defines, shapes) in families {
        let (shapes, is_whole) = (Vec::from_iter(shapes.into_values()), !tuning.basis.leaves_keys_of(job, &defines));
        let (decided, mut checked) = if shapes.len() >= LEAST_SHAPES && is_whole {
            let (decided, learned, checked) = tuning.tune_shapes(&shapes, next_deadline(shapes.concat().len()))?;
            all_learned.push(learned);
            (decided, checked)
        } else {
            let decided = shapes
                .into_iter()
                .map(|problems| tuning.tune_alone(problems, next_deadline))
                .collect::<Result<Vec<_>>>()?;
            let checked = tuning.cross_check(&decided)?;
            (decided, checked)
        };
        if !is_whole {
            let (space, stored) = (
                &job.problems[decided[0].0[0]].posting.space,
                tuning.basis.stored.iter().flat_map(|stored| &stored.winners),
            );
            let general: Vec<_> = stored
                .filter(|old| old.general && old.defines == defines)
                .filter_map(|old| space.find(&old.config))
                .collect();
            checked.retain(|config| general.contains(config));
        }
        let entry = |(problems, decision): Decided| {
            Entry::new(job, problems, &decision, checked.contains(&decision.winner), &tuning.results, &tuning.basis)
        };
        entries.extend(decided.into_iter().map(entry));
    }
    Ok(SiteReport::new(job, entries, all_learned, &tuning.results, &tuning.basis))
}

impl<'s, 'a> Tuning<'s, 'a> {
    pub fn new(
        session: &'s mut Session<'a>,
        job: &'s Job<'a>,
        orders: Orders<'s>,
        all_stored: Option<&'s SiteResults>,
    ) -> Result<Self> {
        let (site, args) = (job.site, orders.args);
        let folder = args.journal.clone().unwrap_or_else(|| session.plan.work_folder.join("journal"));
        let path = folder.join(format!("{}.{}.{}.jsonl", site.package, site.name, &digest::of(&job.device_id())[..8]));
        let mut journal = Journal::open(&path, session.shell)?;
        if args.fresh {
            journal.forget_trials();
        }
        let stored = all_stored.and_then(|stored| stored.on(job.device_id()));
        Ok(Self {
            basis: Basis::new(session, job, stored, args.run.selection.leaves_some_out()),
            contexts: job.problems.iter().map(|problem| digest::of(&(&problem.context, args.samples))).collect(),
            results: vec![Results::new(); job.problems.len()],
            journal,
            all_stored,
            session,
            job,
            orders,
        })
    }

    fn stored_winner(&self, problem: &Problem<'_>) -> Option<&Winner> {
        let (defines, key) = (problem.defines(), problem.key());
        self.basis.stored?.winners.iter().find(|winner| winner.id() == (&defines, &key))
    }

    fn incumbent(&self, problem: &Problem<'_>) -> Option<Config> {
        problem.posting.space.find(&self.stored_winner(problem)?.config)
    }

    /// A whole search on each of one key's problems.
    fn tune_alone(
        &mut self,
        problems: Vec<usize>,
        next_deadline: &mut dyn FnMut(usize) -> Option<Instant>,
    ) -> Result<Decided> {
        for &index in &problems {
            self.search(index, None, self.incumbent(&self.job.problems[index]), next_deadline(1))?;
        }
        self.decide(&problems).map(|decision| (problems, decision))
    }

    /// A fault that only a second look shows goes into the journal, so that the next run does not forget it.
    pub fn in_finals<T>(
        &mut self,
        problems: &[usize],
        work: impl FnOnce(&mut Finals<'_, 'a>) -> Result<T>,
    ) -> Result<T> {
        let before: Vec<_> = problems.iter().map(|&index| self.results[index].clone()).collect();
        let order = ChaCha8Rng::seed_from_u64(self.orders.args.search.seed.unwrap_or(0));
        let outcome =
            work(&mut Finals { session: self.session, job: self.job, problems, results: &mut self.results, order });
        let outcome = outcome.map_err(|error| error.within(self.job.problems[problems[0]].label()))?;
        for (&index, before) in problems.iter().zip(before) {
            let posting = &self.job.problems[index].posting;
            for (config, verdict) in
                self.results[index].iter().filter(|(config, verdict)| before.get(config) != Some(verdict))
            {
                let samples = verdict.clone().map(|time| vec![time]);
                self.journal.record(&self.contexts[index], &posting.space.values(*config), &samples, posting.limits)?;
            }
        }
        Ok(outcome)
    }

    pub fn decide(&mut self, problems: &[usize]) -> Result<Decision> {
        let problem = &self.job.problems[problems[0]];
        let (incumbent, baseline, margin) =
            (self.incumbent(problem), problem.posting.space.baseline(), self.orders.args.margin);
        self.session.shell.status("Comparing", format_args!("the finalists of {}", problem.label()));
        let is_shared = is_shared(&self.job.device);
        let pinned = incumbent.filter(|_| self.stored_winner(problem).is_some_and(|winner| winner.pinned));
        // If every finalist fails its second look, the next fastest get theirs.
        let decision = self.in_finals(problems, |finals| {
            loop {
                let finalists = pinned
                    .filter(|&pinned| finals.is_eligible(pinned))
                    .map_or_else(|| finals.finalists(), |pinned| vec![pinned]);
                let field = Field { finalists, incumbent, baseline, margin, is_shared };
                let decision = select::decide(finals, &field)?;
                if field.finalists.is_empty() || field.finalists.iter().any(|&config| finals.is_eligible(config)) {
                    break Ok(decision);
                }
            }
        })?;
        decision.ok_or_else(|| self.every_candidate_failed(problems).within(problem.label()))
    }

    /// Checks each of a family's winners on the cases of its other keys, and returns them.
    pub fn cross_check(&mut self, decided: &[Decided]) -> Result<BTreeSet<Config>> {
        let winners: BTreeSet<_> = decided.iter().map(|(_, decision)| decision.winner).collect();
        self.check_on_other_keys(decided, &Vec::from_iter(winners.iter().copied())).map(|()| winners)
    }

    /// On each key that it has not won.
    pub fn check_on_other_keys(&mut self, decided: &[Decided], configs: &[Config]) -> Result {
        for (problems, decision) in decided {
            let others: Vec<_> = configs.iter().copied().filter(|&config| config != decision.winner).collect();
            problems
                .iter()
                .try_for_each(|&index| self.in_finals(&[index], |finals| finals.admit(&others).map(drop)))?;
        }
        Ok(())
    }

    pub fn every_candidate_failed(&self, problems: &[usize]) -> Error {
        let faults = problems
            .iter()
            .flat_map(|&index| &self.results[index])
            .filter_map(|(config, verdict)| Some((config, verdict.as_ref().err()?)));
        let Some((&config, fault)) = faults.min_by_key(|(config, _)| **config) else {
            return Exit::Project
                .error("no configuration that was tried suits every case with this key")
                .help("add to `key(..)` what `require` depends on");
        };
        let described = self.job.problems[problems[0]].posting.space.describe(config);
        let error =
            Exit::Tuning.error(format!("every candidate failed; {described} is {}: {}", fault.status, fault.message));
        error.help(if fault.status == Status::Wrong {
            "when all are wrong, suspect the reference or the tolerance"
        } else {
            "`--verbose` shows each failure"
        })
    }
}
