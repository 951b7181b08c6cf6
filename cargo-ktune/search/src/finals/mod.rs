//! Chooses a winner by measuring the finalists again, side by side.
//!
//! A search's best time is the luckiest of many, and was taken at another moment than the rest. So
//! the winner is decided in two further stages:
//!
//! 1. The *screening* races the finalists against each other. Its leader is the *challenger*.
//! 2. The *duel* times the challenger against the incumbent in new rounds, until a sign test
//!    decides.

mod benchmark;
mod duel;
mod race;
mod screening;
#[cfg(test)]
mod tests;

pub use benchmark::{Benchmark, Series, interleave};
pub use race::{Decision, RaceInput};

use crate::error::Result;
use race::Race;

/// Runs the finals. Returns `None` if no candidate passes its checks.
pub fn decide(benchmark: &mut dyn Benchmark, input: &RaceInput) -> Result<Option<Decision>> {
    let mut race = Race::admit(benchmark, input)?;
    // If a configuration fails in the duel, the finals start again without it.
    loop {
        let incumbent = race.incumbent();
        let mut challengers = race.entrants().to_vec();
        challengers
            .retain(|&config| Some(config) != incumbent && input.finalists.contains(&config));
        let challenger = screening::leader(&mut race, challengers)?;
        race.begin_duel();
        let decision = match (incumbent, challenger) {
            (Some(incumbent), challenger) => duel::run(&mut race, incumbent, challenger)?,
            (None, Some(unopposed)) => duel::run(&mut race, unopposed, None)?,
            (None, None) => return Ok(None),
        };
        if decision.is_some() {
            return Ok(decision);
        }
    }
}
