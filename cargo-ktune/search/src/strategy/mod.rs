//! Decides what to try next. A strategy knows the space and the results, and nothing of devices.
//!
//! Most strategies and their options have the names that Kernel Tuner gives them. To add one, write
//! a file that defines a [`StrategyInfo`], and add a line to the table `STRATEGIES`.

mod auto;
mod basinhopping;
mod bayes_opt;
mod blocking;
mod brute_force;
mod diff_evo;
mod dual_annealing;
mod external;
mod firefly_algorithm;
mod genetic_algorithm;
mod greedy_ils;
mod hill_climbing;
mod minimize;
mod nsga2;
mod options;
mod pso;
mod random_sample;
mod simulated_annealing;

pub use options::{OptionSpec, StrategyOptions};

use crate::cancel::Cancel;
use crate::error::{Error, Result};
use crate::goal::Score;
use crate::space::{Config, Space};
use crate::text::did_you_mean;
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use std::sync::Arc;

/// An optimiser with an ask-and-tell interface.
///
/// Several proposals may be pending at once, so that they can be compiled ahead of their trials.
pub trait Strategy {
    /// Proposes up to `count` configurations. The search ends if there are none and none is
    /// pending.
    fn ask(&mut self, count: usize) -> Result<Vec<Config>>;
    /// Takes a trial's score, or `None` if it failed. The strategy need not have proposed it.
    fn tell(&mut self, config: Config, score: Option<&Score>);
    /// Takes what a trial has cost, just before its score, if that is known.
    fn tell_time(&mut self, _config: Config, _time: TrialTime) {}
    /// About how many configurations it will have tried by its end, as far as it knows by now.
    fn planned(&self) -> usize;
}

/// How long a trial took, with compiling and checking.
#[derive(Clone, Copy)]
pub struct TrialTime {
    /// By how much it lengthened the search. A journal keeps this.
    pub added_ms: f64,
    /// How long it took from its proposal to its result, beside any others.
    pub own_ms: Option<f64>,
}

/// Times from another case, device, version or tuner, with `None` for a failure. They steer a
/// search, and prove nothing.
pub type Hint = Vec<(Config, Option<f64>)>;

/// At most this many earlier searches of a site serve as hints for the next.
pub const MAX_HINTS: usize = 3;

/// Everything that a strategy starts from.
#[derive(Clone)]
pub struct Setup {
    /// The space to search.
    pub space: Arc<Space>,
    /// The strategy and its options.
    pub options: StrategyOptions,
    /// The seed of all random draws.
    pub seed: u64,
    /// The largest number of evaluations. It is `usize::MAX` if only time or patience limits them.
    /// With `None`, the strategy decides when to end.
    pub budget: Option<usize>,
    /// The configuration to begin at. The search tries it first.
    pub start: Option<Config>,
    /// Results from elsewhere, which the strategy may use.
    pub hints: Vec<Hint>,
    /// How many candidates can be prepared at once.
    pub parallel: usize,
    /// Whether the kernels run on a CPU, where what is usually fast on a GPU says nothing.
    pub is_on_cpu: bool,
    /// This stops a strategy that waits for another program.
    pub cancel: Cancel,
}

/// One line in the table of strategies.
pub struct StrategyInfo {
    /// The name that `--strategy` takes.
    pub name: &'static str,
    /// The strategy's options.
    pub options: &'static [OptionSpec],
    /// Whether it can resume from earlier results that it is given first. The other strategies
    /// resume by taking the same path again.
    pub builds_on_history: bool,
    /// Whether it suits several objectives. The other strategies optimise the first.
    pub seeks_a_front: bool,
    start: StartFn,
}

type StartFn = fn(Setup) -> Result<Box<dyn Strategy>>;

const STRATEGIES: &[StrategyInfo] = &[
    auto::ENTRY,
    brute_force::ENTRY,
    random_sample::ENTRY,
    genetic_algorithm::ENTRY,
    diff_evo::ENTRY,
    pso::ENTRY,
    firefly_algorithm::ENTRY,
    simulated_annealing::ENTRY,
    dual_annealing::ENTRY,
    basinhopping::ENTRY,
    minimize::ENTRY,
    greedy_ils::ENTRY,
    hill_climbing::GREEDY_MLS,
    hill_climbing::ORDERED_GREEDY_MLS,
    hill_climbing::MLS,
    bayes_opt::ENTRY,
    nsga2::ENTRY,
    external::ENTRY,
];

/// The names of all strategies. The default comes first.
pub fn names() -> Vec<&'static str> {
    STRATEGIES.iter().map(|entry| entry.name).collect()
}

impl StrategyInfo {
    const fn new(name: &'static str, options: &'static [OptionSpec], start: StartFn) -> Self {
        Self {
            name,
            options,
            builds_on_history: false,
            seeks_a_front: false,
            start,
        }
    }

    /// Looks up a strategy. The error suggests a name that is spelt similarly.
    pub fn named(name: &str) -> Result<&'static Self> {
        if let Some(entry) = STRATEGIES.iter().find(|entry| entry.name == name) {
            return Ok(entry);
        }
        let advice = did_you_mean(name, names());
        Err(Error::Options(format!("no strategy `{name}`; {advice}")))
    }

    fn option(&self, name: &str) -> Option<&'static OptionSpec> {
        self.options.iter().find(|spec| spec.name == name)
    }
}

impl Setup {
    /// A setup with no budget, starting point or hints.
    pub fn new(space: &Arc<Space>, options: &StrategyOptions, seed: u64) -> Self {
        Self {
            space: space.clone(),
            options: options.clone(),
            seed,
            budget: None,
            start: None,
            hints: Vec::new(),
            parallel: 1,
            is_on_cpu: false,
            cancel: Cancel::default(),
        }
    }

    /// Starts the strategy.
    pub fn begin(self) -> Result<Box<dyn Strategy>> {
        (self.options.entry.start)(self)
    }

    fn rng(&self) -> ChaCha8Rng {
        ChaCha8Rng::seed_from_u64(self.seed)
    }
}

/// A trial's cost, for a strategy with one objective. Breaking a bound counts as a failure.
fn cost_of(score: Option<&Score>) -> Option<f64> {
    score?.verdict().ok()
}

/// A strategy that proposes nothing, for a run that tries only given configurations.
pub fn none() -> Box<dyn Strategy> {
    Box::new(FixedOrder {
        order: std::iter::empty(),
        planned: usize::MAX,
    })
}

/// A strategy whose order is fixed before any result is known.
struct FixedOrder<I> {
    order: I,
    planned: usize,
}

impl<I: Iterator<Item = Config>> Strategy for FixedOrder<I> {
    fn ask(&mut self, count: usize) -> Result<Vec<Config>> {
        Ok(self.order.by_ref().take(count).collect())
    }

    fn tell(&mut self, _: Config, _: Option<&Score>) {}

    fn planned(&self) -> usize {
        self.planned
    }
}
