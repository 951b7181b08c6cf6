//! The default strategy. It tries all of a small space, and searches a larger one by Bayesian
//! optimisation.
//!
//! It first tries the winners of the hints, then a few configurations that lie far apart, and then what the
//! [`Surrogate`] proposes. With no budget, it ends once it has stopped making gains.

mod block_shape;
mod first_trials;
mod patience;
mod prior;
mod scalarise;
mod surrogate;

use super::options::OptionSpec;
use super::{Setup, Strategy, StrategyInfo, TrialTime, cost_of};
use crate::error::Result;
use crate::goal::{Score, add_to_front};
use crate::space::{Config, Neighbourhood};
use block_shape::BlockShape;
use patience::Patience;
use rand_chacha::ChaCha8Rng;
use std::collections::HashSet;
use surrogate::Surrogate;

const OPTIONS: &[OptionSpec] = &[
    OptionSpec::count("initial", 1, &["5", "3", "10", "20"]),
    OptionSpec::count("batch", 1, &[""]),
];
/// With no budget, a space that is no larger than this is tried in full.
const MAX_EXHAUSTIVE: u64 = 128;
/// A gain that is smaller than this share is within the noise.
const MIN_GAIN: f64 = 0.01;
/// Old trials are pruned, so that a proposal takes no longer as they pile up. This many of the
/// latest are kept, and twice as many of the best.
const RECENT_TRIALS: usize = 500;

pub const ENTRY: StrategyInfo = StrategyInfo {
    builds_on_history: true,
    seeks_a_front: true,
    ..StrategyInfo::new("auto", OPTIONS, |setup| Ok(Box::new(Auto::new(setup))))
};

struct Auto {
    setup: Setup,
    rng: ChaCha8Rng,
    block: BlockShape,
    surrogate: Surrogate,
    /// The winners of the hints that are still to be tried. The last is proposed first.
    hinted: Vec<Config>,
    /// The results that the surrogate learns from, with `None` for a failure.
    trials: Vec<(Config, Option<Score>)>,
    /// The proposals that have no result yet.
    pending: Vec<Config>,
    /// Every configuration that is pending or has a result.
    seen: HashSet<Config>,
    /// The Pareto front of the gains so far. With one objective, it is just the best cost.
    front: Vec<Vec<f64>>,
    patience: Patience,
}

impl Auto {
    fn new(setup: Setup) -> Self {
        Self {
            rng: setup.rng(),
            block: BlockShape::of(&setup),
            surrogate: Surrogate::new(&setup),
            hinted: prior::winners(&setup.hints).into_iter().rev().collect(),
            trials: Vec::new(),
            pending: Vec::new(),
            seen: HashSet::new(),
            front: Vec::new(),
            patience: Patience::default(),
            setup,
        }
    }

    /// Whether the whole space will be tried.
    fn is_exhaustive(&self) -> bool {
        let count = self.setup.space.count();
        match self.setup.budget {
            None => count <= MAX_EXHAUSTIVE,
            Some(usize::MAX) => false,
            Some(budget) => count <= budget as u64,
        }
    }

    /// A new configuration, or `None` if the search is over or results must come in first.
    fn propose(&mut self) -> Option<Config> {
        let grid = self.setup.space.grid();
        let is_new = |config: Config| !self.seen.contains(&config);
        while let Some(config) = self.hinted.pop() {
            if is_new(config) {
                return Some(config);
            }
        }
        if self.is_exhaustive() {
            return grid.random_among(&is_new, &mut self.rng);
        }
        if self.seen.len() < self.setup.options.count("initial") {
            return first_trials::next(grid, &self.block, &self.seen, &mut self.rng);
        }
        if self.setup.budget.is_none() && self.seen.len() >= self.patience.limit() {
            return self
                .final_candidates()
                .into_iter()
                .find(|&config| is_new(config));
        }
        if self.pending.len() >= self.setup.options.batch().unwrap_or(self.setup.parallel) {
            return None;
        }
        let costs = scalarise::costs(&self.trials, &mut self.rng);
        self.surrogate
            .propose(grid, &costs, &self.pending, &is_new, &mut self.rng)
            .or_else(|| grid.random_among(&is_new, &mut self.rng))
    }

    /// Keeps only the latest trials, and the best of the others by each objective.
    fn prune_trials(&mut self) {
        let mut older = std::mem::take(&mut self.trials);
        let recent = older.split_off(older.len() - RECENT_TRIALS);
        let objective_count = self.front.first().map_or(1, Vec::len);
        for objective in 0..objective_count {
            let value = |score: &Option<Score>| match score {
                Some(score) if score.is_feasible() => score.point[objective],
                _ => f64::INFINITY,
            };
            older.sort_by(|a, b| value(&a.1).total_cmp(&value(&b.1)));
            self.trials
                .extend(older.drain(..2 * RECENT_TRIALS / objective_count));
        }
        self.trials.extend(recent);
    }

    /// What is tried before the search ends: the best configuration's adjacent neighbours, and the
    /// best configuration with each value that no trial has had.
    fn final_candidates(&self) -> Vec<Config> {
        let grid = self.setup.space.grid();
        let costs = self
            .trials
            .iter()
            .filter_map(|(config, score)| Some((cost_of(score.as_ref())?, *config)));
        let Some((_, best)) = costs.min_by(|a, b| a.0.total_cmp(&b.0)) else {
            return Vec::new();
        };
        let mut candidates = grid.neighbours(best, Neighbourhood::Adjacent);
        for axis in grid.axes() {
            if axis.size() > patience::MAX_TRIALS {
                continue;
            }
            let tried_ranks: HashSet<_> =
                self.seen.iter().map(|&config| axis.rank(config)).collect();
            for neighbour in grid.neighbours_along(axis, best, Neighbourhood::Hamming) {
                if !tried_ranks.contains(&axis.rank(neighbour)) {
                    candidates.push(neighbour);
                }
            }
        }
        candidates
    }
}

impl Strategy for Auto {
    fn ask(&mut self, count: usize) -> Result<Vec<Config>> {
        let mut proposals = Vec::new();
        while proposals.len() < count
            && let Some(config) = self.propose()
        {
            self.pending.push(config);
            self.seen.insert(config);
            proposals.push(config);
        }
        Ok(proposals)
    }

    fn tell(&mut self, config: Config, score: Option<&Score>) {
        self.pending.retain(|&pending| pending != config);
        self.seen.insert(config);
        self.trials.push((config, score.cloned()));
        if self.trials.len() > 4 * RECENT_TRIALS {
            self.prune_trials();
        }
        let is_gain = score
            .filter(|score| score.is_feasible())
            .is_some_and(|score| {
                let point = if score.point.len() > 1 {
                    &score.point[..]
                } else {
                    &[score.cost]
                };
                add_to_front(&mut self.front, point, MIN_GAIN)
            });
        self.patience.add_trial(is_gain);
    }

    fn tell_time(&mut self, config: Config, time: TrialTime) {
        self.patience.add_time(time.added_ms);
        // Where the budget counts trials, a slow one costs no more than a quick one.
        if self.setup.budget.is_none_or(|budget| budget == usize::MAX)
            && let Some(own_ms) = time.own_ms
        {
            self.surrogate.add_time(config, own_ms);
        }
    }

    fn planned(&self) -> usize {
        if self.is_exhaustive() {
            usize::MAX
        } else {
            self.setup.budget.unwrap_or(self.patience.limit())
        }
    }
}
