//! Searches one space: asks a strategy, runs the trials, and tells it the results.

mod sampling;
pub mod strategy;
#[cfg(test)]
mod tests;

use crate::error::Result;
use crate::evaluate::{Evaluator, Verdict};
use crate::interrupt;
use crate::select::statistics::least;
use crate::space::{Config, Space};
use sampling::Sampler;
use std::collections::{HashMap, HashSet, VecDeque};
use std::time::Instant;
use strategy::Strategy;

pub struct Trial {
    pub config: Config,
    /// The samples, in milliseconds.
    pub verdict: Verdict<Vec<f64>>,
    pub is_cached: bool,
}

/// Each configuration's fastest sample. Noise only ever adds time, so this ranks best.
pub type Results = HashMap<Config, Verdict<f64>>;

#[derive(Clone, Copy, Default)]
pub struct Budget {
    pub evaluations: Option<usize>,
    pub deadline: Option<Instant>,
    /// A fixed number of samples for every candidate.
    pub samples: Option<usize>,
}

/// The search's view of the journal and the user.
pub trait Log {
    fn recall(&self, config: Config) -> Option<Verdict<Vec<f64>>>;
    /// Called once for each configuration, in order, as soon as its result is known.
    fn report(&mut self, trial: &Trial) -> Result;
}

/// Tries `first`, then what the strategy proposes. A repeated or invalid proposal costs nothing.
pub fn run(
    space: &Space,
    first: &[Config],
    strategy: &mut dyn Strategy,
    evaluator: &mut dyn Evaluator,
    budget: Budget,
    log: &mut dyn Log,
) -> Result<Results> {
    let (mut results, mut sampler) = (Results::new(), Sampler::new(budget.samples));
    let (mut proposed, mut first) = (HashSet::new(), first.to_vec());
    let mut pending: VecDeque<(Config, Option<Verdict<Vec<f64>>>)> = VecDeque::new();
    // The baseline is always tried: nothing can be judged without it.
    while results.is_empty() || budget.deadline.is_none_or(|deadline| Instant::now() < deadline) {
        interrupt::check()?;
        let room = |proposed: &HashSet<Config>| budget.evaluations.map_or(usize::MAX, |most| most - proposed.len());
        while pending.len() < evaluator.lookahead() && room(&proposed) > 0 {
            let wanted = room(&proposed).min(evaluator.lookahead() - pending.len());
            let batch =
                if first.is_empty() { strategy.ask(wanted) } else { first.drain(..wanted.min(first.len())).collect() };
            if batch.is_empty() {
                break;
            }
            for config in
                batch.into_iter().take(wanted).filter(|&config| space.allows(config) && proposed.insert(config))
            {
                let recalled = log.recall(config);
                if recalled.is_none() {
                    evaluator.announce(config);
                }
                pending.push_back((config, recalled));
            }
        }
        let Some((config, recalled)) = pending.pop_front() else { break };
        let is_cached = recalled.is_some();
        let trial =
            Trial { config, is_cached, verdict: recalled.map_or_else(|| sampler.try_out(evaluator, config), Ok)? };
        log.report(&trial)?;
        let time = trial.verdict.map(|samples| least(&samples));
        time.iter().for_each(|&time| sampler.note(time));
        strategy.tell(config, time.as_ref().ok().copied());
        results.insert(config, time);
    }
    evaluator.settle();
    Ok(results)
}
