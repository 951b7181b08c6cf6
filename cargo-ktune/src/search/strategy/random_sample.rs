//! Valid configurations at random, none twice.

use super::{InOrder, Settings, Strategy};
use crate::error::{Exit, Result};
use crate::space::Space;
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

/// The share of the space to try when no budget is given, as in Kernel Tuner.
const USUAL_FRACTION: f64 = 0.1;

pub fn start(space: &Space, settings: Settings<'_>) -> Result<Box<dyn Strategy>> {
    let fraction = match settings.option("fraction") {
        Some(text) => text.parse().ok().filter(|fraction| *fraction > 0.0 && *fraction <= 1.0).ok_or_else(|| {
            Exit::Usage
                .error(format!("`fraction={text}` is not a share of the space; give a number above 0 and at most 1"))
        })?,
        None if settings.has_budget => 1.0,
        None => USUAL_FRACTION,
    };
    Ok(shuffled(space, settings.seed, (fraction * space.valid().len() as f64).ceil() as usize))
}

/// The first `count` of one seeded order, so that a larger budget continues a smaller one.
pub fn shuffled(space: &Space, seed: u64, count: usize) -> Box<dyn Strategy> {
    let mut order = space.valid().to_vec();
    order.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    order.truncate(count);
    Box::new(InOrder(order.into_iter()))
}
