//! Chooses the next configuration by its expected improvement and its chance of working.
//!
//! One Gaussian process models a trial's *utility*, which is a blend of its speed and its rank. A
//! second one models whether a trial works, and a third how long it takes. The hints give the first
//! its prior mean.

use super::block_shape::BlockShape;
use super::prior::Prior;
use crate::gaussian_process::{Covariance, Features, KernelFn, Posterior, subsample};
use crate::space::{Config, Grid, Neighbourhood};
use crate::strategy::Setup;
use rand::RngExt;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use std::collections::VecDeque;

/// The distance over which a correlation fades, in features that run from 0 to 1.
const LENGTH_SCALE: f64 = 1.4;
/// Every other proposal multiplies the model's uncertainty by this, which gets it off a plateau.
const EXPLORATION: f64 = 1.3;
/// The share that a trial's rank has in its utility. Ranks tell the fastest few apart.
const RANK_SHARE: f64 = 0.7;
/// For each irregular size that a candidate has beyond the best trial's, its score is divided by e
/// to this power.
const IRREGULARITY_PENALTY: f64 = 4.0;
/// That penalty fades, and is halved after this many trials.
const PENALTY_TRIALS: f64 = 50.0;
/// The same two figures for each doubling by which its block is further from the usual shapes.
const MISFIT_PENALTY: f64 = 6.0;
const MISFIT_PENALTY_TRIALS: f64 = 20.0;
/// The model blurs the steps of a long axis. So one proposal in this many is a single step from the
/// best trial along such an axis, with no penalty.
const LOCAL_STEP_PERIOD: usize = 5;
/// Those steps begin after this many trials. Until then the best trial is seldom near the optimum.
const TRIALS_BEFORE_LOCAL_STEPS: usize = 25;
/// An axis counts as long if it has more values than this.
const LONG_AXIS: usize = 8;
/// With fewer trials than this, the hyperparameters take two steps for each proposal, not one.
const FEW_TRIALS: usize = 60;
/// The models of what works and of time learn from this many of the latest trials.
const FEASIBILITY_TRIALS: usize = 120;

/// A candidate's score is divided by its trial's expected time, to this power.
const TIME_WEIGHT: f64 = 0.5;
/// All trials that are quicker than this count as equally quick, so that noise steers nothing.
const QUICK_TRIAL_MS: f64 = 500.0;

/// The candidates for a proposal include this many neighbours of the best few trials.
const NEIGHBOUR_CANDIDATES: usize = 300;
const NEIGHBOUR_PARENTS: usize = 5;
/// They also include up to this many mutations of the best trials.
const MUTATED_CANDIDATES: usize = 300;
const MUTATION_PARENTS: usize = 20;
/// The number of parameters that a mutation draws anew, on average.
const MUTATED_AXES: f64 = 2.5;
/// They also include this many random configurations.
const RANDOM_CANDIDATES: usize = 400;

/// The models, whose hyperparameters are learned a little further with each proposal.
pub struct Surrogate {
    features: Features,
    utility: Covariance,
    feasibility: Covariance,
    time: Covariance,
    /// The logarithm of each of the latest trials' times, if time is to be weighed.
    log_times: VecDeque<(Config, f64)>,
    prior: Prior,
    block: BlockShape,
    proposal_count: usize,
}

/// The model of utility for one proposal.
struct UtilityModel {
    /// It models what is left once `hint_weight` times the hints' speed is subtracted.
    posterior: Posterior,
    hint_weight: f64,
    /// The utility to improve on.
    best: f64,
}

impl Surrogate {
    pub fn new(setup: &Setup) -> Self {
        let grid = setup.space.grid();
        let features = Features::of_values(grid);
        let covariance = Covariance::new(KernelFn::Matern32, &features, LENGTH_SCALE);
        Self {
            prior: Prior::new(grid, &features, &setup.hints),
            block: BlockShape::of(setup),
            utility: covariance.clone(),
            time: covariance.clone(),
            log_times: VecDeque::new(),
            feasibility: covariance,
            features,
            proposal_count: 0,
        }
    }

    /// From now on, proposals also go by how long a trial is likely to take.
    pub fn add_time(&mut self, config: Config, milliseconds: f64) {
        if self.log_times.len() == FEASIBILITY_TRIALS {
            self.log_times.pop_front();
        }
        let log_time = (milliseconds / QUICK_TRIAL_MS).max(1.0).ln();
        self.log_times.push_back((config, log_time));
    }

    /// The best new candidate, given each trial's cost or failure.
    ///
    /// Returns `None` until some trial has worked, or if no candidate is new.
    pub fn propose(
        &mut self,
        grid: Grid<'_>,
        trials: &[(Config, Option<f64>)],
        pending: &[Config],
        is_new: &dyn Fn(Config) -> bool,
        rng: &mut ChaCha8Rng,
    ) -> Option<Config> {
        self.proposal_count += 1;
        let (ranked, utilities) = utilities(trials)?;
        let is_local_step = trials.len() >= TRIALS_BEFORE_LOCAL_STEPS
            && self.proposal_count.is_multiple_of(LOCAL_STEP_PERIOD);
        let mut candidates = Vec::new();
        if is_local_step {
            candidates = local_steps(grid, ranked[0], is_new);
        }
        if candidates.is_empty() {
            candidates = self.candidates(grid, &ranked, is_new, rng);
        }

        let model = self.fit_utility(grid, &ranked, &utilities, pending)?;
        let mut scores = self.acquisition(grid, &model, trials, &candidates);
        if !is_local_step {
            for (score, &config) in scores.iter_mut().zip(&candidates) {
                *score *= (-self.penalty(grid, config, ranked[0], trials.len())).exp();
            }
        }
        let best = (0..candidates.len()).max_by(|&a, &b| scores[a].total_cmp(&scores[b]))?;
        Some(candidates[best])
    }

    /// How much less usual `config` is than the `best` trial. That counts for less as trials come in.
    fn penalty(&self, grid: Grid<'_>, config: Config, best: Config, trials: usize) -> f64 {
        let faded =
            |penalty: f64, halved_at: f64| penalty * halved_at / (halved_at + trials as f64);
        let irregular = irregular_sizes(grid, config).saturating_sub(irregular_sizes(grid, best));
        let misfit = (self.block.misfit(config) - self.block.misfit(best)).max(0.0);
        faded(IRREGULARITY_PENALTY, PENALTY_TRIALS) * irregular as f64
            + faded(MISFIT_PENALTY, MISFIT_PENALTY_TRIALS) * misfit
    }

    /// Fits the model of utility to the trials `ranked`, of which the best comes first.
    fn fit_utility(
        &mut self,
        grid: Grid<'_>,
        ranked: &[Config],
        utilities: &[f64],
        pending: &[Config],
    ) -> Option<UtilityModel> {
        let hinted = self.prior.speeds(grid, &self.features, ranked);
        let hint_weight = hint_weight(&hinted, utilities);
        let mut residuals: Vec<_> = utilities
            .iter()
            .zip(hinted)
            .map(|(utility, hinted)| utility - hint_weight * hinted)
            .collect();
        let steps = if ranked.len() < FEW_TRIALS { 2 } else { 1 };
        let table = self.features.table(grid, ranked);
        let mut posterior = self.utility.fit(&table, &residuals, steps)?;
        let mut best = utilities[0];
        if !pending.is_empty() {
            // Pending trials are assumed to turn out as predicted, so that a batch spreads out.
            // This is known as the kriging believer.
            let predicted = posterior.means(&self.features.table(grid, pending));
            let hinted = self.prior.speeds(grid, &self.features, pending);
            for (residual, hinted) in predicted.iter().zip(hinted) {
                best = best.max(residual + hint_weight * hinted);
            }
            residuals.extend(predicted);
            let table = self.features.table(grid, &[ranked, pending].concat());
            posterior = self.utility.posterior(table, &residuals)?;
        }
        Some(UtilityModel {
            posterior,
            hint_weight,
            best,
        })
    }

    /// Each candidate's expected improvement, weighed by its chance of working and by its time.
    fn acquisition(
        &mut self,
        grid: Grid<'_>,
        model: &UtilityModel,
        trials: &[(Config, Option<f64>)],
        candidates: &[Config],
    ) -> Vec<f64> {
        let table = self.features.table(grid, candidates);
        let chances = match self.fit_feasibility(grid, trials) {
            Some(feasibility) => feasibility.means(&table),
            None => vec![1.0; candidates.len()],
        };
        let log_times = match self.fit_time(grid) {
            Some(time) => time.means(&table),
            None => vec![0.0; candidates.len()],
        };
        let hinted = self.prior.speeds(grid, &self.features, candidates);
        let mut scores = Vec::new();
        for (index, mut prediction) in model.posterior.predict(&table).into_iter().enumerate() {
            if self.proposal_count.is_multiple_of(2) {
                prediction.deviation *= EXPLORATION;
            }
            let threshold = model.best - model.hint_weight * hinted[index];
            let chance = chances[index].clamp(0.02, 1.0);
            let weight = chance.powi(2) * (-TIME_WEIGHT * log_times[index]).exp();
            scores.push(prediction.expected_improvement(threshold) * weight);
        }
        scores
    }

    /// Fits the model of a trial's time. Returns `None` if all recent trials were quick.
    fn fit_time(&mut self, grid: Grid<'_>) -> Option<Posterior> {
        let (configs, log_times): (Vec<_>, Vec<_>) = self.log_times.iter().copied().unzip();
        if log_times.iter().all(|&log_time| log_time == 0.0) {
            return None;
        }
        self.time
            .fit(&self.features.table(grid, &configs), &log_times, 1)
    }

    /// Fits the model of what works. Returns `None` if no recent trial has failed.
    fn fit_feasibility(
        &mut self,
        grid: Grid<'_>,
        trials: &[(Config, Option<f64>)],
    ) -> Option<Posterior> {
        let recent = &trials[trials.len().saturating_sub(FEASIBILITY_TRIALS)..];
        if recent.iter().all(|(_, cost)| cost.is_some()) {
            return None;
        }
        let (configs, outcomes): (Vec<_>, Vec<_>) = recent
            .iter()
            .map(|&(config, cost)| (config, f64::from(cost.is_some())))
            .unzip();
        self.feasibility
            .fit(&self.features.table(grid, &configs), &outcomes, 1)
    }

    /// New configurations from around the best trials, from the hints, and from anywhere.
    fn candidates(
        &self,
        grid: Grid<'_>,
        ranked: &[Config],
        is_new: &dyn Fn(Config) -> bool,
        rng: &mut ChaCha8Rng,
    ) -> Vec<Config> {
        let mut neighbours = Vec::new();
        for &config in ranked.iter().take(NEIGHBOUR_PARENTS) {
            neighbours.extend(grid.neighbours(config, Neighbourhood::Hamming));
        }
        neighbours.retain(|&config| is_new(config));
        let mut candidates: Vec<_> = neighbours
            .sample(rng, NEIGHBOUR_CANDIDATES)
            .copied()
            .collect();
        for _ in 0..MUTATED_CANDIDATES {
            let child = mutation(grid, ranked, rng);
            if grid.allows(child) {
                candidates.push(child);
            }
        }
        for _ in 0..RANDOM_CANDIDATES {
            candidates.push(grid.random(rng));
        }
        candidates.extend(&self.prior.candidates);
        candidates.retain(|&config| is_new(config));
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }
}

/// One of the best trials, with a few values taken from a random configuration. It may not be
/// valid.
fn mutation(grid: Grid<'_>, ranked: &[Config], rng: &mut ChaCha8Rng) -> Config {
    // Squaring the draw favours the best parents.
    let parent_count = ranked.len().min(MUTATION_PARENTS);
    let mut child = ranked[(rng.random::<f64>().powi(2) * parent_count as f64) as usize];
    let donor = grid.random(rng);
    let rate = MUTATED_AXES / grid.axes().len() as f64;
    for axis in grid.axes() {
        if rng.random::<f64>() < rate {
            child = axis.moved(child, axis.rank(donor));
        }
    }
    child
}

/// The new configurations that are one step from `best` along a long axis.
fn local_steps(grid: Grid<'_>, best: Config, is_new: &dyn Fn(Config) -> bool) -> Vec<Config> {
    let long_axes = grid.axes().iter().filter(|axis| axis.size() > LONG_AXIS);
    long_axes
        .flat_map(|axis| grid.neighbours_along(axis, best, Neighbourhood::Adjacent))
        .filter(|&config| is_new(config))
        .collect()
}

/// The trials that worked, with the best first, and the utility of each from 0 to 1.
fn utilities(trials: &[(Config, Option<f64>)]) -> Option<(Vec<Config>, Vec<f64>)> {
    let min_cost = trials
        .iter()
        .filter_map(|(_, cost)| *cost)
        .reduce(f64::min)?;
    let speeds = trials
        .iter()
        .filter_map(|&(config, cost)| Some((config, min_cost / cost?)));
    let mut speeds = subsample(speeds.collect());
    speeds.sort_by(|a, b| b.1.total_cmp(&a.1));
    let mut configs = Vec::new();
    let mut utilities = Vec::new();
    for (index, &(config, speed)) in speeds.iter().enumerate() {
        let rank_score = 1.0 - (index as f64 + 1.0).ln() / (speeds.len() as f64 + 1.0).ln();
        configs.push(config);
        utilities.push((1.0 - RANK_SHARE) * speed + RANK_SHARE * rank_score);
    }
    Some((configs, utilities))
}

/// The slope of a regression of the utilities on the hints' speeds, shrunk towards 1.
///
/// So it is 1 at first, and falls to 0 once the hints prove misleading.
fn hint_weight(hinted: &[f64], utilities: &[f64]) -> f64 {
    const SHRINKAGE: f64 = 0.1;
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let mean_hinted = mean(hinted);
    let mean_utility = mean(utilities);
    let mut covariance = 0.0;
    let mut variance = 0.0;
    for (hinted, utility) in hinted.iter().zip(utilities) {
        covariance += (hinted - mean_hinted) * (utility - mean_utility);
        variance += (hinted - mean_hinted).powi(2);
    }
    ((covariance + SHRINKAGE) / (variance + SHRINKAGE)).clamp(0.0, 1.0)
}

/// How many of the values of `config` are above 8 and not a power of two.
///
/// Hardware is built in powers of two, so such sizes are less likely to win.
pub fn irregular_sizes(grid: Grid<'_>, config: Config) -> usize {
    let sizes = grid
        .axes()
        .iter()
        .filter_map(|axis| Some(axis.numbers.as_ref()?[axis.rank(config)]));
    sizes
        .filter(|size| *size > 8.0 && size.log2().fract() != 0.0)
        .count()
}
