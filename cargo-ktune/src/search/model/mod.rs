//! A Gaussian process: what the trials so far say about the configurations that were not tried.

mod features;
mod process;

pub use features::Features;
pub use process::{Belief, Covariance, Posterior, Shape};

use crate::space::Config;

/// The cost of a proposal grows with the cube of this.
const MOST_OBSERVATIONS: usize = 200;

/// All of `observed`, or of too many the highest half and an even sample of the rest.
pub fn most_telling(mut observed: Vec<(Config, f64)>) -> Vec<(Config, f64)> {
    if observed.len() > MOST_OBSERVATIONS {
        observed.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (half, rest) = (MOST_OBSERVATIONS / 2, observed.split_off(MOST_OBSERVATIONS / 2));
        observed.extend((0..half).map(|place| rest[place * rest.len() / half]));
    }
    observed
}

pub fn x(name: &str, default: f64) -> f64 {
    static ALL: std::sync::OnceLock<Vec<(String, f64)>> = std::sync::OnceLock::new();
    ALL.get_or_init(|| {
        std::env::var("X")
            .unwrap_or_default()
            .split_whitespace()
            .filter_map(|p| p.split_once('='))
            .map(|(k, v)| (k.to_owned(), v.parse().unwrap()))
            .collect()
    })
    .iter()
    .rev()
    .find(|(k, _)| k == name)
    .map_or(default, |(_, v)| *v)
}
