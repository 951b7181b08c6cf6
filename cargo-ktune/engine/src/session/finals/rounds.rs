//! Checks, times and observes the finalists on a device, for [`ktune_search::finals`].

use crate::error::Result;
use crate::monitor::{Monitor, Step};
use crate::session::pools::WorkerPools;
use crate::session::problem::Problem;
use crate::session::state::{CombinedResults, SiteState};
use ktune_search::error::Result as SearchResult;
use ktune_search::finals::{Benchmark, Series, interleave};
use ktune_search::goal::{Knee, Score};
use ktune_search::space::Config;
use ktune_search::statistics::{geometric_mean, median};
use ktune_search::trial::{Depth, Evaluator, Fault, Readings, Scope, Status, Verdict};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;
use std::collections::{BTreeMap, BTreeSet};
use std::time::Instant;

/// This many rounds hold a configuration to the goal's bounds on a case where it was never tried.
const ROUNDS_FOR_BOUNDS: usize = 1;

/// Runs rounds on some problems of a site. A fault that comes to light goes into their results.
pub struct Rounds<'r, 'a> {
    pools: &'r mut WorkerPools,
    monitor: &'r Monitor,
    state: &'r mut SiteState<'a>,
    /// The indices of the problems that take part.
    problems: &'r [usize],
    /// Draws the order in which the configurations take turns.
    rng: ChaCha8Rng,
    /// The knee of each problem's Pareto front, by its index, if the goal has several objectives.
    knees: BTreeMap<usize, Knee>,
    /// What these rounds have measured, by a problem's index and the configuration.
    samples: BTreeMap<(usize, Config), Samples>,
    /// Whether the duel has begun. A site is then never timed without the rest of its call.
    is_duel: bool,
}

impl<'r, 'a> Rounds<'r, 'a> {
    pub fn new(
        pools: &'r mut WorkerPools,
        monitor: &'r Monitor,
        state: &'r mut SiteState<'a>,
        problems: &'r [usize],
        seed: u64,
    ) -> Self {
        Self {
            pools,
            monitor,
            state,
            problems,
            rng: ChaCha8Rng::seed_from_u64(seed),
            knees: BTreeMap::new(),
            samples: BTreeMap::new(),
            is_duel: false,
        }
    }

    /// The results of the problems that take part.
    pub fn results(&self) -> CombinedResults<'_> {
        self.state.combined(self.problems)
    }

    /// Scores each problem's Pareto front, and returns the members of them all. A goal with one
    /// objective has no front.
    pub fn score_fronts(&mut self) -> Option<BTreeSet<Config>> {
        if !self.results().first_problem().goal.has_front() {
            return None;
        }
        let mut members = BTreeSet::new();
        for &index in self.problems {
            let (knee, front) = self.state.problems[index].score_front();
            self.knees.insert(index, knee);
            members.extend(front);
        }
        Some(members)
    }

    /// Every reading and metric of `config` on the first case, given that it takes `time_ms`.
    pub fn readings(&mut self, config: Config, time_ms: f64) -> Result<Readings> {
        let index = self.problems[0];
        let task = self.state.task;
        let problem = &task.problems[index];
        let mut evaluator = self.pools.evaluator(&task.device, &problem.call);
        let samples = self.samples.entry((index, config)).or_default();
        if samples.exact.is_none() {
            samples.exact = evaluator.observe(config, Scope::Exact)?.ok();
        }
        if samples.noisy.is_empty() {
            samples
                .noisy
                .extend(evaluator.observe(config, Scope::Noisy)?);
        }
        let mut observer = Observer {
            evaluator: &mut evaluator,
            problem,
            config,
        };
        observer.with_metrics(time_ms, &samples.medians())
    }

    /// Those of `configs` that can still win.
    fn eligible(&self, configs: &[Config]) -> Vec<Config> {
        let results = self.results();
        configs
            .iter()
            .copied()
            .filter(|&config| results.is_eligible(config))
            .collect()
    }

    /// Gives each of `configs` the most thorough check on one problem.
    fn check_on(&mut self, index: usize, configs: &[Config]) -> SearchResult {
        let task = self.state.task;
        let mut evaluator = self
            .pools
            .evaluator(&task.device, &task.problems[index].call);
        for &config in configs {
            evaluator.announce(config);
        }
        let mut verdicts = Vec::new();
        for &config in configs {
            verdicts.push(evaluator.check(config, Depth::Everything)?);
        }
        drop(evaluator);
        self.record_faults(index, configs, &verdicts);
        Ok(())
    }

    /// Runs `count` rounds on one problem. All the timed samples come first, so that no observer
    /// runs between two of them.
    fn rounds_on(
        &mut self,
        index: usize,
        configs: &[Config],
        count: usize,
    ) -> Result<Vec<Verdict<Series>>> {
        let task = self.state.task;
        let problem = &task.problems[index];
        let evaluator = self.pools.evaluator(&task.device, &problem.call);
        let mut evaluator = evaluator.with_whole_calls(self.is_duel);
        let started = Instant::now();
        let timed = interleave(&mut evaluator, configs, count, &mut self.rng)?;
        // A sample also pays for the rest of its call, and for restoring the buffers.
        let spent_ms = started.elapsed().as_secs_f64() * 1e3 / configs.len() as f64;
        let series = |times| {
            let mut series = Series::of_times(times);
            series.spent_ms = series.spent_ms.max(spent_ms);
            series
        };
        let mut verdicts = Vec::from_iter(timed.into_iter().map(|times| times.map(series)));

        // The default goal has no label, and its costs are the times themselves.
        let scored_rounds = if problem.goal.label().is_empty() {
            0
        } else {
            count
        };
        for round in 0..scored_rounds {
            let mut turns = Vec::from_iter(0..configs.len());
            turns.shuffle(&mut self.rng);
            for turn in turns {
                let Ok(series) = &mut verdicts[turn] else {
                    continue;
                };
                let config = configs[turn];
                let samples = self.samples.entry((index, config)).or_default();
                let mut observer = Observer {
                    evaluator: &mut evaluator,
                    problem,
                    config,
                };
                match observer.score_round(samples, series, round, round + 1 == count)? {
                    Ok(score) => series.costs[round] = score.picked_cost(self.knees.get(&index)),
                    Err(fault) => verdicts[turn] = Err(fault),
                }
            }
        }
        drop(evaluator);
        self.record_faults(index, configs, &verdicts);
        Ok(verdicts)
    }

    /// Reports the faults among `verdicts`, and adds them to the problem's results.
    fn record_faults<T>(&mut self, index: usize, configs: &[Config], verdicts: &[Verdict<T>]) {
        let state = &mut self.state.problems[index];
        let problem = state.problem;
        for (&config, verdict) in configs.iter().zip(verdicts) {
            let Err(fault) = verdict else { continue };
            let subject = format!("{}: {}", problem.label(), problem.space().describe(config));
            if fault.status == Status::Excluded {
                self.monitor
                    .detail(Step::Excluded, format_args!("{subject}: {}", fault.message));
            } else {
                self.monitor.warn(format_args!(
                    "{subject} failed a later check ({}): {}",
                    fault.status,
                    fault.headline()
                ));
            }
            state.results.insert(config, Err(Fault::clone(fault)));
        }
    }
}

impl Benchmark for Rounds<'_, '_> {
    fn admit(&mut self, configs: &[Config]) -> SearchResult<Vec<Config>> {
        for &index in self.problems {
            let mut eligible = self.eligible(configs);
            self.check_on(index, &eligible)?;
            // The search has already held those that it tried to the bounds.
            let state = &self.state.problems[index];
            eligible.retain(|config| !state.results.contains_key(config));
            if state.problem.goal.has_bounds() && !eligible.is_empty() {
                self.rounds_on(index, &eligible, ROUNDS_FOR_BOUNDS)?;
            }
        }
        Ok(self.eligible(configs))
    }

    fn rounds(&mut self, configs: &[Config], count: usize) -> SearchResult<Vec<Verdict<Series>>> {
        let mut by_case = Vec::new();
        for &index in self.problems {
            by_case.push(self.rounds_on(index, configs, count)?);
        }
        let combined = |turn: usize| {
            let cases: Verdict<Vec<_>> = by_case.iter().map(|case| case[turn].clone()).collect();
            Ok(mean_series(&cases?, count))
        };
        Ok((0..configs.len()).map(combined).collect())
    }

    fn begin_duel(&mut self) {
        self.is_duel = true;
    }
}

/// Joins one configuration's series on several cases. The cases count equally, so each round gets
/// the geometric mean of theirs.
fn mean_series(cases: &[Series], rounds: usize) -> Series {
    let mean = |of: &dyn Fn(&Series) -> f64| geometric_mean(&Vec::from_iter(cases.iter().map(of)));
    Series {
        costs: (0..rounds)
            .map(|round| mean(&|series| series.costs[round]))
            .collect(),
        times: (0..rounds)
            .map(|round| mean(&|series| series.times[round]))
            .collect(),
        spent_ms: cases.iter().map(|series| series.spent_ms).sum(),
    }
}

/// All that the rounds have measured of one configuration on one case.
#[derive(Default)]
struct Samples {
    times: Vec<f64>,
    /// The readings that are the same every time, and so are taken once.
    exact: Option<Readings>,
    /// The readings that vary, with one entry for each observation.
    noisy: Vec<Readings>,
}

impl Samples {
    /// The exact readings, and the median of each noisy one.
    fn medians(&self) -> Readings {
        let mut medians = Readings::new();
        for name in self.noisy.first().into_iter().flat_map(Readings::keys) {
            let values = self
                .noisy
                .iter()
                .filter_map(|readings| readings.get(name).copied());
            let finite: Vec<_> = values.filter(|value| value.is_finite()).collect();
            medians.insert(name.clone(), median(&finite));
        }
        medians.extend(self.exact.clone().unwrap_or_default());
        medians
    }
}

/// Observes one configuration on one problem, and scores it by the problem's goal.
struct Observer<'o> {
    evaluator: &'o mut dyn Evaluator,
    problem: &'o Problem<'o>,
    config: Config,
}

impl Observer<'_> {
    /// Takes the readings that the goal needs, and scores them with the time of one round.
    fn score_round(
        &mut self,
        samples: &mut Samples,
        series: &mut Series,
        round: usize,
        is_last: bool,
    ) -> Result<Verdict<Score>> {
        let started = Instant::now();
        let decisive = self.problem.goal.decisive();
        let noisy_names = &self.problem.noisy_readings;
        let mut exact = samples.exact.clone();
        if exact.is_none() && !decisive.is_subset(noisy_names) {
            match self.evaluator.observe(self.config, Scope::Exact)? {
                Ok(readings) => exact = Some(readings),
                Err(fault) => return Ok(Err(fault)),
            }
        }
        let mut readings = exact.clone().unwrap_or_default();
        if !decisive.is_disjoint(noisy_names) {
            match self.evaluator.observe(self.config, Scope::Noisy)? {
                Ok(noisy) => {
                    readings.extend(noisy.clone());
                    samples.noisy.push(noisy);
                }
                Err(fault) => return Ok(Err(fault)),
            }
            series.spent_ms += started.elapsed().as_secs_f64() * 1e3;
        }
        samples.exact = exact;
        samples.times.push(series.times[round]);

        let score = self.score(series.times[round], &readings)?;
        // One sample may stray over a bound, but the median of them all may not.
        if is_last {
            let typical = self.score(median(&samples.times), &samples.medians())?;
            if let Err(fault) = typical.and_then(|typical| typical.verdict()) {
                return Ok(Err(fault));
            }
        }
        Ok(score)
    }

    fn score(&mut self, time_ms: f64, observed: &Readings) -> Result<Verdict<Score>> {
        let readings = self.with_metrics(time_ms, observed)?;
        let space = self.problem.space();
        Ok(self
            .problem
            .goal
            .judge(space, self.config, time_ms, &readings))
    }

    /// Adds the goal's metrics to what was observed. The worker computes those that are closures.
    fn with_metrics(&mut self, time_ms: f64, observed: &Readings) -> Result<Readings> {
        let space = self.problem.space();
        let mut closures = |closure, values| self.evaluator.derive(closure, values);
        let goal = &self.problem.goal;
        Ok(goal.derive(space, self.config, time_ms, observed, &mut closures)?)
    }
}
