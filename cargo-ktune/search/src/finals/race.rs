//! The input and the result of the finals, and the state that their two stages share.

use super::benchmark::{Benchmark, Series};
use crate::error::Result;
use crate::space::Config;
use std::collections::BTreeMap;

/// A CPU can run one of two identical kernels a third slower for dozens of rounds on end. So on a
/// shared device, only a ratio of costs above this is trusted after a few rounds.
pub const SHARED_NOISE_RATIO: f64 = 2.0;

/// The configurations that enter the finals, and what the search has learned of them.
pub struct RaceInput {
    /// The best configurations of the search.
    pub finalists: Vec<Config>,
    /// The stored winner.
    pub incumbent: Option<Config>,
    /// What an untuned build runs. It is always timed, so that the speedup can be reported.
    pub baseline: Config,
    /// Whether the baseline counts as the incumbent if there is no other.
    pub baseline_holds: bool,
    /// The share of the incumbent's cost that a challenger must save.
    pub margin: f64,
    /// Whether other programs can disturb a sample.
    pub is_shared: bool,
    /// How long the search took.
    pub searched_ms: f64,
    /// About how long the finals may take. Each stage has a limit of its own besides, and a least
    /// number of rounds.
    pub budget_ms: f64,
    /// The milliseconds that the search measured for each entrant, if time is the objective.
    pub times: BTreeMap<Config, f64>,
}

/// The result of the finals.
#[derive(Debug)]
pub struct Decision {
    /// The configuration to store.
    pub winner: Config,
    /// The median of the winner's times in the last stage.
    pub time_ms: f64,
    /// Half the interquartile range of those times, as a share of their median.
    pub spread: f64,
    /// The baseline's median time. It is `None` if the baseline fails, or breaks a bound.
    pub baseline_time_ms: Option<f64>,
}

/// The samples that one stage has taken.
pub type Samples = BTreeMap<Config, Series>;

/// The finals while they run.
pub struct Race<'a> {
    benchmark: &'a mut dyn Benchmark,
    pub input: &'a RaceInput,
    /// The configurations that have passed their checks, and have not failed since.
    entrants: Vec<Config>,
}

impl<'a> Race<'a> {
    /// Checks the finalists, the incumbent and the baseline, and enters those that pass.
    pub fn admit(benchmark: &'a mut dyn Benchmark, input: &'a RaceInput) -> Result<Self> {
        let mut candidates = input.finalists.clone();
        candidates.extend(input.incumbent);
        candidates.push(input.baseline);
        candidates.sort_unstable();
        candidates.dedup();
        let entrants = benchmark.admit(&candidates)?;
        Ok(Self {
            benchmark,
            input,
            entrants,
        })
    }

    pub fn entrants(&self) -> &[Config] {
        &self.entrants
    }

    /// The entrant that wins unless a challenger beats it by the margin.
    pub fn incumbent(&self) -> Option<Config> {
        match self.input.incumbent {
            Some(stored) if self.entrants.contains(&stored) => Some(stored),
            _ if self.input.baseline_holds => self.baseline(),
            _ => None,
        }
    }

    /// The baseline, if it is still an entrant.
    pub fn baseline(&self) -> Option<Config> {
        Some(self.input.baseline).filter(|baseline| self.entrants.contains(baseline))
    }

    /// Adds `count` rounds of `configs` to `samples`, and returns whether all of them worked.
    ///
    /// A configuration that fails is no longer an entrant.
    pub fn measure(
        &mut self,
        configs: &[Config],
        count: usize,
        samples: &mut Samples,
    ) -> Result<bool> {
        let mut all_worked = true;
        for (&config, verdict) in configs.iter().zip(self.benchmark.rounds(configs, count)?) {
            if let Ok(series) = verdict {
                samples.entry(config).or_default().append(series);
            } else {
                self.entrants.retain(|&entrant| entrant != config);
                all_worked = false;
            }
        }
        Ok(all_worked)
    }

    pub fn begin_duel(&mut self) {
        self.benchmark.begin_duel();
    }
}
