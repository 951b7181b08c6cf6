//! Tunes one site, family by family: trials on each case, finals for each key, and checks of what may serve other keys.

use super::basis::Basis;
use super::finals::Finals;
use super::fronts::{self, Points};
use super::report::{Entry, SiteReport};
use super::{Job, Problem, Session};
use crate::cli::TuneArgs;
use crate::digest;
use crate::error::{Error, Exit, Result};
use crate::evaluate::{Status, is_shared, lock_seats};
use crate::goal::Readings;
use crate::journal::{self, Journal};
use crate::recording::Recording;
use crate::search::Results;
use crate::search::strategy::Options;
use crate::select::{self, Arena, Decision, Field};
use crate::space::Config;
use crate::store::{SiteResults, Winner};
use ktune_learn::LEAST_SHAPES;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use std::cell::Cell;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// What the command line asks for.
#[derive(Clone, Copy)]
pub struct Orders<'s> {
    pub args: &'s TuneArgs,
    pub options: &'s Options,
    pub hints: &'s [Recording],
    /// How many pieces of work have been dealt out among the shards.
    pub dealt: &'s Cell<usize>,
}

impl Orders<'_> {
    /// Whether the next piece of work is this run's.
    fn takes_next(self) -> bool {
        let piece = self.dealt.replace(self.dealt.get() + 1);
        self.args.shard.is_none_or(|[number, count]| piece % count + 1 == number)
    }
}

pub(super) struct Tuning<'s, 'a> {
    pub session: &'s mut Session<'a>,
    pub job: &'s Job<'a>,
    pub orders: Orders<'s>,
    pub all_stored: Option<&'s SiteResults>,
    pub basis: Basis<'s>,
    pub journal: Journal,
    /// All by the job's problems.
    pub contexts: Vec<String>,
    pub points: Vec<Points>,
    pub searched: Vec<Duration>,
    pub results: Vec<Results>,
}

/// The problems of one key, and their winner.
pub(super) type Decided = (Vec<usize>, Won);

pub(super) struct Won {
    pub winner: Config,
    pub decision: Decision,
    pub readings: Readings,
}

/// `next_deadline` gives so many searches their share of the time limit.
pub fn tune_site<'a>(
    session: &mut Session<'a>,
    job: &Job<'a>,
    orders: Orders<'_>,
    next_deadline: &mut dyn FnMut(usize) -> Option<Instant>,
) -> Result<SiteReport> {
    let (site, shell) = (job.site, session.shell);
    site.warnings.iter().for_each(|warning| shell.warn(format_args!("{}: {warning}", job.label())));
    let has_front = job.problems.iter().any(|problem| problem.goal.has_front());
    if has_front && !orders.options.entry.seeks_a_front {
        shell.note(format_args!(
            "`{}` steers by the first objective alone; `auto` and `nsga2` seek the whole front",
            orders.options.entry.name
        ));
    }
    let _device = lock_seats(&job.seats, shell)?;
    let stored = site.store.read(&site.name)?;
    let mut tuning = Tuning::new(session, job, orders, stored.as_ref())?;

    let goals: BTreeSet<_> = job.problems.iter().map(|problem| problem.goal.label()).collect();
    if let Some(old) = tuning
        .basis
        .stored
        .iter()
        .flat_map(|stored| &stored.winners)
        .find(|old| !old.goal.is_empty() && !goals.contains(&old.goal))
    {
        shell.warn(format_args!("{} was tuned for {}, and this run has another goal", job.label(), old.goal));
    }

    let mut families = BTreeMap::<_, BTreeMap<_, Vec<usize>>>::new();
    for (index, problem) in job.problems.iter().enumerate() {
        families.entry(problem.defines()).or_default().entry(problem.key()).or_default().push(index);
    }
    let (mut entries, mut all_learned) = (Vec::new(), Vec::new());
    for (defines, shapes) in families {
        let (shapes, is_whole) = (Vec::from_iter(shapes.into_values()), !tuning.basis.leaves_keys_of(job, &defines));
        let (decided, mut checked) = if shapes.len() >= LEAST_SHAPES && is_whole && !has_front {
            let deadline = next_deadline(shapes.concat().len());
            if !orders.takes_next() {
                continue;
            }
            let (decided, learned, checked) = tuning.tune_shapes(&shapes, deadline)?;
            all_learned.push(learned);
            (decided, checked)
        } else {
            let (own, others): (Vec<_>, Vec<_>) = shapes.into_iter().partition(|_| orders.takes_next());
            next_deadline(others.concat().len());
            let decided = own
                .into_iter()
                .map(|problems| tuning.tune_alone(problems, next_deadline))
                .collect::<Result<Vec<_>>>()?;
            let checked = tuning.cross_check(&decided)?;
            for index in others.concat().into_iter().filter(|_| !checked.is_empty()) {
                tuning.in_finals(&[index], |finals| finals.admit(&Vec::from_iter(checked.iter().copied())))?;
            }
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
        let entry = |(problems, won): Decided| Entry::new(&tuning, problems, &won, checked.contains(&won.winner));
        entries.extend(decided.into_iter().map(entry));
    }
    let mut report = SiteReport::new(job, entries, all_learned, &tuning.results, &tuning.basis);
    report.results.shard = orders.args.shard;
    Ok(report)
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
        let shard = args.shard.map(|[number, count]| format!(".{number}-of-{count}")).unwrap_or_default();
        let path = folder.join(format!("{}{shard}.jsonl", journal::stem(&site.package, &site.name, job.device_id())));
        let mut journal = Journal::open(&path, session.shell)?;
        if args.fresh {
            journal.forget_trials();
        }
        let stored = all_stored.and_then(|stored| stored.on(job.device_id()));
        Ok(Self {
            basis: Basis::new(session, job, stored, args.run.selection.leaves_some_out()),
            contexts: job.problems.iter().map(|problem| digest::of(&(&problem.context, args.samples))).collect(),
            searched: vec![Duration::ZERO; job.problems.len()],
            points: vec![Points::new(); job.problems.len()],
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
    pub fn in_finals<T>(&mut self, problems: &[usize], work: impl Fn(&mut Finals<'_, 'a>) -> Result<T>) -> Result<T> {
        let before: Vec<_> = problems.iter().map(|&index| self.results[index].clone()).collect();
        let outcome = loop {
            let order = ChaCha8Rng::seed_from_u64(self.orders.args.search.seed.unwrap_or(0));
            let (session, results, knees, seen) =
                (&mut *self.session, &mut self.results, BTreeMap::new(), BTreeMap::new());
            match work(&mut Finals { session, job: self.job, problems, results, order, knees, seen }) {
                Ok(outcome) => break outcome,
                Err(error) => self
                    .session
                    .replace_first_device(error)
                    .map_err(|error| error.within(self.job.problems[problems[0]].label()))?,
            }
        };
        for (&index, before) in problems.iter().zip(before) {
            let posting = &self.job.problems[index].posting;
            let faults =
                self.results[index].iter().filter_map(|(config, verdict)| Some((config, verdict.as_ref().err()?)));
            for (config, fault) in faults.filter(|(config, fault)| {
                fault.status != Status::Excluded && before.get(config).is_none_or(Result::is_ok)
            }) {
                self.journal.record(
                    &self.contexts[index],
                    &posting.space.values(*config),
                    Err(fault.clone()).into(),
                    posting.limits,
                )?;
            }
        }
        Ok(outcome)
    }

    pub fn decide(&mut self, problems: &[usize]) -> Result<Won> {
        let problem = &self.job.problems[problems[0]];
        let (incumbent, baseline, margin) =
            (self.incumbent(problem), problem.posting.space.baseline(), self.orders.args.margin);
        self.session.shell.status("Comparing", format_args!("the finalists of {}", problem.label()));
        let (is_shared, points) = (is_shared(&self.job.device), std::mem::take(&mut self.points));
        let stored = self.stored_winner(problem);
        let pinned = incumbent.filter(|_| stored.is_some_and(|winner| winner.pinned));
        let has_same_goal = stored.is_some_and(|winner| winner.goal == problem.goal.label());
        let searched_ms = problems.iter().map(|&index| self.searched[index].as_secs_f64() * 1e3).sum();
        // If every finalist fails its second look, the next best get theirs.
        let won = self.in_finals(problems, |finals| {
            loop {
                let mut on_a_front = BTreeSet::new();
                for &index in problems.iter().filter(|_| problem.goal.has_front()) {
                    let (knee, front) = fronts::weigh(&points[index], &mut finals.results[index]);
                    finals.knees.insert(index, knee);
                    on_a_front.extend(front);
                }
                let may_win = |config: Config| !problem.goal.has_front() || on_a_front.contains(&config);
                let finalists = pinned
                    .filter(|&pinned| finals.is_eligible(pinned))
                    .map_or_else(|| finals.finalists(may_win), |pinned| vec![pinned]);
                // Noise alone may have put the winner of an earlier run behind the front.
                let incumbent = incumbent.filter(|&incumbent| has_same_goal || pinned.is_some() || may_win(incumbent));
                let entrants =
                    finalists.iter().copied().chain(incumbent).chain([baseline]).filter(|_| problem.goal.is_for_time());
                let times = entrants
                    .filter_map(|config| Some((config, *finals.results[problems[0]].get(&config)?.as_ref().ok()?)))
                    .collect();
                let field = Field {
                    finalists,
                    incumbent,
                    baseline,
                    baseline_holds: may_win(baseline),
                    margin,
                    is_shared,
                    searched_ms,
                    times,
                };
                let decision = select::decide(finals, &field)?;
                if field.finalists.is_empty() || field.finalists.iter().any(|&config| finals.is_eligible(config)) {
                    let Some(decision) = decision else { break Ok(None) };
                    break Ok(Some(Won {
                        winner: decision.winner,
                        readings: finals.readings(decision.winner, decision.time_ms)?,
                        decision,
                    }));
                }
            }
        });
        self.points = points;
        won?.ok_or_else(|| self.every_candidate_failed(problems).within(problem.label()))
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
        let Some((&config, fault)) = faults.min_by_key(|(config, fault)| (fault.status != Status::Excluded, **config))
        else {
            return Exit::Project
                .error("no configuration that was tried suits every case with this key")
                .help("add to `key(..)` what `require` depends on");
        };
        let described = self.job.problems[problems[0]].posting.space.describe(config);
        if fault.status == Status::Excluded {
            let error =
                Exit::Tuning.error(format!("no candidate that was tried can win; {described}: {}", fault.message));
            return error.help("loosen the bound or mend the metric, or search more; `--verbose` shows each trial");
        }
        let error =
            Exit::Tuning.error(format!("every candidate failed; {described} is {}: {}", fault.status, fault.message));
        error.help(if fault.status == Status::Wrong {
            "when all are wrong, suspect the reference or the tolerance"
        } else {
            "`--verbose` shows each failure"
        })
    }
}
