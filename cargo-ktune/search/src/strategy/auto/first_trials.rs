//! Chooses the trials that come before any model: regular configurations that lie far apart.

use super::block_shape::BlockShape;
use super::surrogate::irregular_sizes;
use crate::space::{Axis, Config, Grid};
use rand_chacha::ChaCha8Rng;
use std::collections::HashSet;

/// Each trial is the best of this many random draws.
const DRAWS: usize = 100;
/// The greatest distance from all earlier trials outweighs this many irregular sizes.
const DISTANCE_WEIGHT: f64 = 3.0;
/// So does a block that misses the usual shapes by one doubling.
const MISFIT_WEIGHT: f64 = 3.0;

/// A configuration that is not among `seen`, if one can be found.
pub fn next(
    grid: Grid<'_>,
    block: &BlockShape,
    seen: &HashSet<Config>,
    rng: &mut ChaCha8Rng,
) -> Option<Config> {
    let is_new = |config: Config| !seen.contains(&config);
    let merit = |config: Config| {
        let distances = seen.iter().map(|&other| distance(grid, config, other));
        DISTANCE_WEIGHT * distances.fold(1.0, f64::min)
            - irregular_sizes(grid, config) as f64
            - MISFIT_WEIGHT * block.misfit(config)
    };
    let drawn = (0..DRAWS).filter_map(|_| grid.random_among(&is_new, rng));
    let best = drawn
        .map(|config| (merit(config), config))
        .max_by(|a, b| a.0.total_cmp(&b.0));
    best.map(|(_, config)| config)
}

/// How far apart two configurations are, from 0 to 1, as the mean over the parameters.
fn distance(grid: Grid<'_>, a: Config, b: Config) -> f64 {
    let along =
        |axis: &Axis| axis.rank(a).abs_diff(axis.rank(b)) as f64 / (axis.size().max(2) - 1) as f64;
    grid.axes().iter().map(along).sum::<f64>() / grid.axes().len() as f64
}
