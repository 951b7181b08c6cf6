//! Tunes one site: a search for each case, finals for each key, and every winner checked on every case.

use super::finals::Finals;
use super::report::{Entry, SiteReport};
use super::trials::TrialLog;
use super::{Job, Problem, Session, hints};
use crate::cli::TuneArgs;
use crate::digest;
use crate::error::{Error, Exit, Result};
use crate::evaluate::{Status, is_shared, lock_device};
use crate::journal::Journal;
use crate::recording::Recording;
use crate::search::strategy::Options;
use crate::search::{self, Budget, Results};
use crate::select::{self, Arena, Decision, Field};
use crate::space::Config;
use crate::store::{DeviceResults, SiteResults, Winner};
use crate::ui::Progress;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use serde_json::json;
use std::collections::BTreeMap;
use std::time::Instant;

/// What the command line asks for.
#[derive(Clone, Copy)]
pub struct Orders<'s> {
    pub args: &'s TuneArgs,
    pub options: &'s Options,
    pub hints: &'s [Recording],
}

struct Tuning<'s, 'a> {
    session: &'s mut Session<'a>,
    job: &'s Job<'a>,
    orders: Orders<'s>,
    all_stored: Option<&'s SiteResults>,
    /// This device's.
    stored: Option<&'s DeviceResults>,
    journal: Journal,
    /// Both by the job's problems.
    contexts: Vec<String>,
    results: Vec<Results>,
}

/// `next_deadline` gives each search its share of the time limit.
pub fn tune_site<'a>(
    session: &mut Session<'a>,
    job: &Job<'a>,
    orders: Orders<'_>,
    next_deadline: &mut dyn FnMut() -> Option<Instant>,
) -> Result<SiteReport> {
    let (site, shell, args) = (job.site, session.shell, orders.args);
    site.warnings.iter().for_each(|warning| shell.warn(format_args!("{}: {warning}", job.label())));
    let _device = lock_device(&job.device, shell)?;
    let stored = site.store.read(&site.name)?;
    let contexts: Vec<_> = job.problems.iter().map(|problem| digest::of(&(&problem.context, args.samples))).collect();
    let folder = args.journal.clone().unwrap_or_else(|| session.plan.work_folder.join("journal"));
    let path = folder.join(format!("{}.{}.{}.jsonl", site.package, site.name, &digest::of(&job.device_id())[..8]));
    let mut journal = Journal::open(&path, shell)?;
    if args.fresh {
        journal.forget_trials();
    }
    let mut tuning = Tuning {
        journal,
        all_stored: stored.as_ref(),
        stored: stored.as_ref().and_then(|stored| stored.on(job.device_id())),
        results: vec![Results::new(); job.problems.len()],
        session,
        job,
        orders,
        contexts,
    };

    let mut by_key: BTreeMap<_, Vec<usize>> = BTreeMap::new();
    for (index, problem) in job.problems.iter().enumerate() {
        by_key.entry((problem.defines(), problem.key())).or_default().push(index);
    }
    let mut decided = Vec::new();
    for problems in by_key.into_values() {
        for &index in &problems {
            tuning.search(index, next_deadline()).map_err(|error| error.within(job.problems[index].label()))?;
        }
        let decision = tuning.decide(&problems).map_err(|error| error.within(job.problems[problems[0]].label()))?;
        decided.push((problems, decision));
    }
    let winners: Vec<_> =
        decided.iter().map(|(problems, decision)| (&job.problems[problems[0]], decision.winner)).collect();
    for index in 0..job.problems.len() {
        tuning.cross_check(index, &winners).map_err(|error| error.within(job.problems[index].label()))?;
    }
    let entries = decided
        .into_iter()
        .map(|(problems, decision)| Entry::new(job, problems, &decision, &tuning.results, tuning.stored));
    Ok(SiteReport::new(job, entries.collect(), &tuning.results, tuning.stored))
}

impl<'a> Tuning<'_, 'a> {
    fn stored_winner(&self, problem: &Problem<'_>) -> Option<&Winner> {
        self.stored?.winners.iter().find(|winner| winner.id() == (&problem.defines(), &problem.key()))
    }

    fn incumbent(&self, problem: &Problem<'_>) -> Option<Config> {
        problem.posting.space.find(&self.stored_winner(problem)?.config)
    }

    fn search(&mut self, index: usize, deadline: Option<Instant>) -> Result {
        let (job, Orders { args, options, hints }, shell) = (self.job, self.orders, self.session.shell);
        let (problem, context) = (&job.problems[index], &self.contexts[index]);
        let space = &problem.posting.space;
        let (mut setup, budget) = args.search.setup(space, options, hints, shell)?;
        let budget = Budget { samples: args.samples.map(usize::from), ..budget };
        setup.hints.extend(hints::gather(job, index, &self.results, &self.contexts, &self.journal, self.all_stored));
        setup.parallel = if job.is_plain_rust() { 1 } else { self.session.jobs };
        let mut first: Vec<_> =
            [space.baseline()].into_iter().chain(setup.start).chain(self.incumbent(problem)).collect();
        if options.entry.builds_on_history {
            first.extend(self.journal.history(context).filter_map(|(values, _)| space.find(&values)));
        }
        let mut strategy = setup.begin()?;
        let (valid, total, planned) = (space.count(), space.total(), budget.planned(space, &*strategy));

        let extent = match (planned as u64) < valid {
            true if budget.evaluations == Some(planned) => format!("{planned} of "),
            true => "some of ".to_owned(),
            false => String::new(),
        };
        let about = if space.is_sampled() { "about " } else { "" };
        shell.status("Tuning", format_args!("{}: {extent}{about}{valid} valid configurations", problem.label()));
        shell.event(|| {
            job.event("space", problem, json!({"total": total, "valid": valid, "estimated": space.is_sampled()}))
        });
        let about = json!({"driver": job.device.driver, "compiler": job.compiler, "require": problem.clauses, "features": problem.features, "limits": limits_of(&job.device)});
        self.journal.describe(context, job.event("search", problem, about))?;

        let progress = Progress::start(shell, "Searching", planned, deadline);
        let mut log = TrialLog {
            job,
            problem,
            journal: &mut self.journal,
            context,
            shell,
            progress,
            deadline,
            best: None,
            cached: 0,
        };
        let searched =
            search::run(space, &first, &mut *strategy, &mut self.session.evaluator(job, problem), budget, &mut log);
        if log.cached > 0 {
            shell.status("Reused", format_args!("{} from the journal", crate::ui::count(log.cached, "trial")));
        }
        self.results[index] = searched.map_err(|error| match log.best_so_far() {
            Some(best) if error.exit == Exit::Interrupted => {
                error.exit.error(format!("interrupted; the best so far for {} is {best}", problem.label()))
            }
            _ => error,
        })?;
        Ok(())
    }

    fn finals<'f>(&'f mut self, problems: &'f [usize]) -> Finals<'f, 'a> {
        Finals {
            session: self.session,
            job: self.job,
            problems,
            results: &mut self.results,
            order: ChaCha8Rng::seed_from_u64(self.orders.args.search.seed.unwrap_or(0)),
        }
    }

    fn decide(&mut self, problems: &[usize]) -> Result<Decision> {
        let problem = &self.job.problems[problems[0]];
        let (incumbent, baseline, margin) =
            (self.incumbent(problem), problem.posting.space.baseline(), self.orders.args.margin);
        self.session.shell.status("Comparing", format_args!("the finalists of {}", problem.label()));
        let (before, is_shared) = (self.results.clone(), is_shared(&self.job.device));
        let pinned = incumbent.filter(|_| self.stored_winner(problem).is_some_and(|winner| winner.pinned));
        let mut finals = self.finals(problems);
        // If every finalist fails its second look, the next fastest get theirs.
        let decision = loop {
            let finalists = pinned
                .filter(|&pinned| finals.is_eligible(pinned))
                .map_or_else(|| finals.finalists(), |pinned| vec![pinned]);
            let field = Field { finalists, incumbent, baseline, margin, is_shared };
            let decision = select::decide(&mut finals, &field)?;
            if field.finalists.is_empty() || field.finalists.iter().any(|&config| finals.is_eligible(config)) {
                break decision;
            }
        };
        self.journal_late_faults(&before)?;
        decision.ok_or_else(|| self.every_candidate_failed(problems))
    }

    /// Checks the winners of the other keys on this case too.
    fn cross_check(&mut self, index: usize, winners: &[(&Problem<'_>, Config)]) -> Result {
        let problem = &self.job.problems[index];
        let others =
            winners.iter().filter(|(theirs, _)| theirs.defines() == problem.defines() && theirs.key() != problem.key());
        let mut configs: Vec<_> = others.map(|(_, winner)| *winner).collect();
        configs.sort_unstable();
        configs.dedup();
        let before = self.results.clone();
        self.finals(&[index]).admit(&configs)?;
        self.journal_late_faults(&before)
    }

    /// A fault that only a second look showed must not be forgotten by the next run.
    fn journal_late_faults(&mut self, before: &[Results]) -> Result {
        for (index, results) in self.results.iter().enumerate() {
            let posting = &self.job.problems[index].posting;
            for (config, verdict) in
                results.iter().filter(|(config, verdict)| before[index].get(config) != Some(verdict))
            {
                self.journal.record(
                    &self.contexts[index],
                    &posting.space.values(*config),
                    &verdict.clone().map(|time| vec![time]),
                    posting.limits,
                )?;
            }
        }
        Ok(())
    }

    fn every_candidate_failed(&self, problems: &[usize]) -> Error {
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

fn limits_of(device: &ktune::__private::tuning::DeviceInfo) -> [usize; 4] {
    let limits = device.limits;
    [limits.max_threads, limits.shared_bytes, limits.warp_size, limits.compute_units]
}
