//! How the finals take their measurements.

use crate::error::Result;
use crate::space::Config;
use crate::statistics::quantile;
use crate::trial::{Evaluator, Verdict};
use rand::Rng;
use rand::seq::SliceRandom;

/// Noise only ever adds time, so this low quantile of a series is steadier than its median.
const LOW_QUANTILE: f64 = 0.1;

/// Checks and times finalists on every case that shares one key.
pub trait Benchmark {
    /// Checks each configuration thoroughly, and returns those that pass.
    fn admit(&mut self, configs: &[Config]) -> Result<Vec<Config>>;
    /// Takes `count` samples of each configuration, in alternating rounds.
    fn rounds(&mut self, configs: &[Config], count: usize) -> Result<Vec<Verdict<Series>>>;
    /// Says that the next rounds decide what ships, so their samples must leave nothing out.
    fn begin_duel(&mut self) {}
}

/// The samples of one configuration, with one for each round.
#[derive(Clone, Default)]
pub struct Series {
    /// The costs, which decide the finals. They are the times, unless there is another objective.
    pub costs: Vec<f64>,
    /// The times, in milliseconds.
    pub times: Vec<f64>,
    /// How long measuring them took.
    pub spent_ms: f64,
}

impl Series {
    /// A series whose costs are its times.
    pub fn of_times(times: Vec<f64>) -> Self {
        Self {
            costs: times.clone(),
            spent_ms: times.iter().sum(),
            times,
        }
    }

    pub(super) fn append(&mut self, more: Self) {
        self.costs.extend(more.costs);
        self.times.extend(more.times);
        self.spent_ms += more.spent_ms;
    }

    /// A robust estimate of the cost without noise.
    pub(super) fn low_cost(&self) -> f64 {
        quantile(&self.costs, LOW_QUANTILE)
    }
}

/// Takes `count` samples of each of `configs`, after one round that only warms up.
///
/// Each round has a new random order, so that neither drift nor a neighbour favours any of them.
pub fn interleave(
    evaluator: &mut dyn Evaluator,
    configs: &[Config],
    count: usize,
    rng: &mut impl Rng,
) -> Result<Vec<Verdict<Vec<f64>>>> {
    let mut verdicts = vec![Ok(Vec::new()); configs.len()];
    let mut order: Vec<_> = (0..configs.len()).collect();
    for round in 0..=count {
        order.shuffle(rng);
        for &index in &order {
            let Ok(samples) = &mut verdicts[index] else {
                continue;
            };
            match evaluator.sample(configs[index])? {
                Ok(_) if round == 0 => {}
                Ok(sample) => samples.push(sample),
                Err(fault) => verdicts[index] = Err(fault),
            }
        }
    }
    Ok(verdicts)
}
