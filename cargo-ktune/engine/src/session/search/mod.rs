//! Runs the trials of one problem: those that a strategy proposes, or a given list.

mod hints;
mod log;

use super::context::Session;
use super::problem::Problem;
use super::state::SiteState;
use crate::error::{Error, Result};
use crate::events::Event;
use crate::monitor::{Monitor, Progress, Step};
use crate::options::TuneOptions;
use crate::recording::{self, Recording};
use crate::results::SiteResults;
use ktune_search::search::{self, Budget, Sampler};
use ktune_search::space::Config;
use ktune_search::strategy::{self, Setup, Strategy};
use ktune_search::text::count;
use log::TrialLog;
use serde_json::json;
use std::time::Instant;

/// A run's options, with the strategy looked up and the files of `--hints` read.
pub struct SearchSettings<'a> {
    pub options: &'a TuneOptions,
    pub strategy: strategy::StrategyOptions,
    hints: Vec<Recording>,
}

impl<'a> SearchSettings<'a> {
    pub fn new(options: &'a TuneOptions, monitor: &Monitor) -> Result<Self> {
        Ok(Self {
            options,
            strategy: options.search.strategy()?,
            hints: recording::read_all(&options.search.hints, monitor)?,
        })
    }
}

/// Searches the problems of one site. Its methods take a problem by its index in the task.
pub struct Searcher<'a> {
    pub settings: &'a SearchSettings<'a>,
    /// The site's stored results. The winners of every device are hints.
    stored: Option<&'a SiteResults>,
}

/// What one series of trials runs, and when it ends.
struct TrialPlan<'a> {
    /// These configurations are tried before the strategy is asked.
    first: &'a [Config],
    strategy: &'a mut dyn Strategy,
    budget: Budget,
    deadline: Option<Instant>,
}

impl<'a> Searcher<'a> {
    pub fn new(settings: &'a SearchSettings<'a>, stored: Option<&'a SiteResults>) -> Self {
        Self { settings, stored }
    }

    /// The most trials that the options allow on `problem`.
    pub fn max_trials(&self, problem: &Problem<'_>) -> Option<usize> {
        self.settings
            .options
            .search
            .budget(problem.space())
            .evaluations
    }

    /// Lets the strategy search a problem. `max_trials` replaces the limit in the options, and the
    /// `incumbent` is tried early.
    pub fn search(
        &self,
        session: &mut Session<'_>,
        state: &mut SiteState<'_>,
        index: usize,
        max_trials: Option<usize>,
        incumbent: Option<Config>,
        deadline: Option<Instant>,
    ) -> Result {
        let problem = state.problems[index].problem;
        let space = problem.space();
        let mut budget = self.settings.options.search.budget(space);
        let mut setup = self.strategy_setup(session, state, index)?;
        if max_trials.is_some() {
            budget.evaluations = max_trials;
            setup.budget = max_trials;
        }

        // The working configuration is first, so that even the smallest budget has a trial pass.
        let mut first = vec![problem.call.eval.working_config(), space.baseline()];
        first.extend(setup.start);
        first.extend(incumbent);
        if self.settings.strategy.entry.builds_on_history {
            let history = state
                .journal
                .history(&state.problems[index].journal_context);
            first.extend(history.filter_map(|(values, _)| space.find(&values)));
        }

        let mut strategy = setup.begin()?;
        let planned = budget.planned(space, &*strategy);
        let extent = if planned as u64 >= space.count() {
            String::new()
        } else if budget.evaluations == Some(planned) {
            format!("{planned} of ")
        } else {
            "some of ".to_owned()
        };
        announce(session, state, index, &extent)?;
        let plan = TrialPlan {
            first: &first,
            strategy: &mut *strategy,
            budget,
            deadline,
        };
        self.run_trials(session, state, index, plan)
    }

    /// Tries those of `configs` that are new to a problem, until it has had `max_trials` in all.
    pub fn try_configs(
        &self,
        session: &mut Session<'_>,
        state: &mut SiteState<'_>,
        index: usize,
        configs: &[Config],
        max_trials: Option<usize>,
        deadline: Option<Instant>,
    ) -> Result {
        let space = state.problems[index].problem.space();
        let tried = &state.problems[index].results;
        let mut new = configs.to_vec();
        new.retain(|&config| space.allows(config) && !tried.contains_key(&config));
        if let Some(max_trials) = max_trials {
            new.truncate(max_trials.saturating_sub(tried.len()));
        }
        let is_late = deadline.is_some_and(|deadline| Instant::now() > deadline);
        if new.is_empty() || (is_late && !tried.is_empty()) {
            return Ok(());
        }
        if tried.is_empty() {
            announce(session, state, index, "the likeliest of ")?;
        }
        let plan = TrialPlan {
            first: &new,
            strategy: &mut *strategy::none(),
            budget: Budget {
                evaluations: Some(new.len()),
                patience: None,
            },
            deadline,
        };
        self.run_trials(session, state, index, plan)
    }

    /// Gathers what the strategy is given at its start.
    fn strategy_setup(
        &self,
        session: &Session<'_>,
        state: &SiteState<'_>,
        index: usize,
    ) -> Result<Setup> {
        let settings = self.settings;
        let device = &state.task.device;
        let space = &state.problems[index].problem.call.eval.space;
        let (mut setup, _) = settings.options.search.setup(space, &settings.strategy)?;
        setup.cancel = session.monitor.cancel().clone();
        setup.hints = recording::hints_for(space, &settings.hints, session.monitor);
        setup
            .hints
            .extend(hints::gather(state, index, self.stored)?);
        let compilers = if device.runs_plain_rust {
            1
        } else {
            session.parallelism
        };
        setup.parallel = compilers.max(device.slots.len());
        setup.is_on_cpu = device.is_cpu();
        Ok(setup)
    }

    /// Runs the trials on all the devices, and adds them to the problem's state and the journal.
    fn run_trials(
        &self,
        session: &mut Session<'_>,
        site: &mut SiteState<'_>,
        index: usize,
        plan: TrialPlan<'_>,
    ) -> Result {
        let TrialPlan {
            first,
            strategy,
            budget,
            deadline,
        } = plan;
        let monitor = session.monitor;
        let device = &site.task.device;
        let problem = site.problems[index].problem;
        let planned = budget.planned(problem.space(), strategy);
        let progress = Progress::start(monitor, Step::Searching, planned, deadline);
        let mut log = TrialLog::new(monitor, session.on_event, site, index, progress, deadline);

        // A CPU is warm because it has just been compiling.
        let is_warm = (device.is_cpu() && !device.runs_plain_rust) || session.pools.is_warm();
        let samples = self.settings.options.samples.map(usize::from);
        let sampler = Sampler {
            best: log.cost_to_beat(),
            is_warm,
            ..Sampler::new(problem.space(), &problem.goal, samples)
        };
        let started = Instant::now();
        let searched =
            session
                .pools
                .on_all_devices(device, &problem.call, &sampler.clone(), |trials| {
                    Ok(search::run(
                        sampler, first, strategy, trials, budget, &mut log,
                    )?)
                });
        log.state.time_searched += started.elapsed();

        if log.reused > 0 && log.state.results.is_empty() {
            let trials = count(log.reused, "trial");
            monitor.status(Step::Reused, format_args!("{trials} from the journal"));
        }
        let results = searched.map_err(|error| match log.best_so_far() {
            Some(best) if error.is_cancelled() => Error::Cancelled {
                best: Some(format!("the best so far for {} is {best}", problem.label())),
            },
            _ => error.within(problem.label()),
        })?;
        if results.len() > log.reused {
            session.pools.mark_warm();
        }
        log.state.results.extend(results);
        Ok(())
    }
}

/// Reports that a problem's trials begin, and describes it in the journal. `extent` says how much
/// of the space they cover.
fn announce(
    session: &Session<'_>,
    state: &mut SiteState<'_>,
    index: usize,
    extent: &str,
) -> Result {
    let task = state.task;
    let problem = &task.problems[index];
    let space = problem.space();
    let valid = space.count();
    let about = if space.is_sampled() { "about " } else { "" };
    session.monitor.status(
        Step::Tuning,
        format_args!(
            "{}: {extent}{about}{valid} valid configurations",
            problem.label()
        ),
    );
    let case = task.case_id(problem);
    (session.on_event)(Event::SearchStarted { case: &case, space });
    let details = json!({
        "driver": task.device.info.driver,
        "compiler": task.device.compiler,
        "require": problem.call.clauses,
        "features": problem.call.features,
        "limits": task.device.limits(),
    });
    let context = &state.problems[index].journal_context;
    state
        .journal
        .describe(context, case.to_json("search", details))
}
