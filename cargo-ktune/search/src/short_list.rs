//! Chooses the members of a short list: configurations that may be the best on another device.
//!
//! Each device puts forward its *own* members, in an order. The list takes the first of each
//! device, then the second of each, and so on. So all devices come to time the same configurations.

use crate::gaussian_process::{product, subsample};
use crate::space::{Config, Space};
use nalgebra::DMatrix;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rand_distr::StandardNormal;
use std::collections::BTreeMap;

/// The members are chosen to serve this many simulated devices.
const SIMULATED_DEVICES: usize = 1024;
/// By about this much, the logarithm of a time on such a device differs from that on this one.
const DEVIATION: f32 = 0.4;
/// Configurations that are much closer than this [`distance`] gain or lose alike on such a device.
const LENGTH_SCALE: f64 = 3.0;
/// This keeps the matrix of correlations positive definite.
const JITTER: f64 = 1e-4;

/// Extends `members` to `len`. `slowdowns` has each candidate's time, as a multiple of the best.
///
/// Each new member adds the most speed to a set of simulated devices, if each of those runs the
/// member that suits it best. So a configuration like an earlier member adds little, and an unlike
/// one may be chosen although it is slow here.
pub fn fill(
    space: &Space,
    members: &mut Vec<Config>,
    slowdowns: &BTreeMap<Config, f64>,
    len: usize,
) {
    if members.len() >= len {
        return;
    }
    let speed = |(&config, slowdown): (&Config, &f64)| (config, 1.0 / slowdown);
    let (listed, others): (Vec<_>, Vec<_>) = slowdowns
        .iter()
        .map(speed)
        .partition(|(config, _)| members.contains(config));
    let mut candidates = [listed, subsample(others)].concat();
    // Of two that add the same, the faster one is then taken.
    candidates.sort_by(|a, b| a.1.total_cmp(&b.1));
    let shares = simulated_shares(space, &candidates);

    while members.len() < len {
        let (taken, left): (Vec<_>, Vec<_>) =
            (0..candidates.len()).partition(|&row| members.contains(&candidates[row].0));
        let best_taken = |device: usize| {
            let of_members = taken.iter().map(|&row| shares[(row, device)]);
            of_members.fold(0.0, f32::max)
        };
        let reached = Vec::from_iter((0..SIMULATED_DEVICES).map(best_taken));
        let gain = |row: usize| -> f32 {
            let on_device = |device: usize| (shares[(row, device)] - reached[device]).max(0.0);
            (0..SIMULATED_DEVICES).map(on_device).sum()
        };
        let gains = left.into_iter().map(|row| (row, gain(row)));
        let Some((row, _)) = gains.max_by(|a, b| a.1.total_cmp(&b.1)) else {
            return;
        };
        members.push(candidates[row].0);
    }
}

/// The speed of each candidate on each simulated device, as a share of the best there. There is a
/// row for each candidate, and a column for each device.
///
/// A simulated device is this one, with its speeds changed by a draw from a Gaussian process.
fn simulated_shares(space: &Space, speeds: &[(Config, f64)]) -> DMatrix<f32> {
    let params = Vec::from_iter(0..space.params().len());
    let digits = Vec::from_iter(speeds.iter().map(|it| space.part(it.0, &params)));
    let count = speeds.len();
    let correlations = DMatrix::from_fn(count, count, |a, b| {
        let jitter = if a == b { JITTER } else { 0.0 };
        (-distance(space, &digits[a], &digits[b]) / LENGTH_SCALE).exp() + jitter
    });
    let factor = match correlations.cholesky() {
        Some(cholesky) => cholesky.unpack().cast::<f32>(),
        None => DMatrix::identity(count, count),
    };
    let mut rng = ChaCha8Rng::seed_from_u64(0);
    let draws = DMatrix::from_fn(count, SIMULATED_DEVICES, |_, _| rng.sample(StandardNormal));
    let mut shares = product(&factor, &draws);
    for mut device in shares.column_iter_mut() {
        for (share, &(_, speed)) in device.iter_mut().zip(speeds) {
            *share = speed as f32 * (DEVIATION * *share).exp();
        }
        let best = device.iter().copied().fold(f32::MIN_POSITIVE, f32::max);
        device /= best;
    }
    shares
}

/// Each parameter that differs adds from a half to one, by how far apart its values are listed.
fn distance(space: &Space, a: &[usize], b: &[usize]) -> f64 {
    let mut sum = 0.0;
    for ((param, a), b) in space.params().iter().zip(a).zip(b) {
        if a != b {
            sum += 0.5 + 0.5 * a.abs_diff(*b) as f64 / (param.values.len() - 1) as f64;
        }
    }
    sum
}

/// Takes up to `len` members from the devices' `orders`, in turns. It does not matter which device
/// comes first.
pub fn take_in_turns(mut orders: Vec<Vec<Config>>, len: usize) -> Vec<Config> {
    orders.sort();
    let mut members = Vec::new();
    for rank in 0..orders.iter().map(Vec::len).max().unwrap_or(0) {
        for &config in orders.iter().filter_map(|order| order.get(rank)) {
            if members.len() < len && !members.contains(&config) {
                members.push(config);
            }
        }
    }
    members
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::space::Param;

    /// Four parameters of ten values. A configuration's decimal digits are its values.
    fn space() -> Space {
        let param = |name: &str| Param {
            name: name.to_owned(),
            values: (0..10).map(Into::into).collect(),
        };
        let params = Vec::from(["A", "B", "C", "D"].map(param));
        Space::of(params, (0..10_000).collect())
    }

    #[test]
    fn a_slower_configuration_that_is_unlike_the_winner_comes_before_its_neighbours() {
        let slowdowns = BTreeMap::from([(0, 1.0), (1, 1.02), (2, 1.03), (9999, 1.1), (5555, 30.0)]);
        let mut members = vec![0];
        fill(&space(), &mut members, &slowdowns, 16);
        assert_eq!(members[..2], [0, 9999]);
        assert_eq!(members[4..], [5555]);
    }

    #[test]
    fn a_list_is_filled_from_many_trials_and_from_none() {
        let slowdowns = BTreeMap::from_iter((0..10_000).map(|it| (it, 1.0 + it as f64 / 1e3)));
        let mut members = vec![0, 7777];
        fill(&space(), &mut members, &slowdowns, 16);
        assert_eq!(std::collections::BTreeSet::from_iter(&members).len(), 16);

        let mut members = vec![0];
        fill(&space(), &mut members, &BTreeMap::new(), 16);
        assert_eq!(members, [0]);
    }

    #[test]
    fn devices_agree_on_the_list_once_each_has_stored_its_part_of_it() {
        let orders = [vec![1, 0, 2, 3, 4, 9], vec![9, 0, 8, 7, 1, 6]];
        let list = take_in_turns(orders.to_vec(), 6);
        assert_eq!(list, [1, 9, 0, 2, 8, 3]);
        let mut stored = orders.map(|mut order| {
            order.retain(|config| list.contains(config));
            order
        });
        stored.reverse();
        assert_eq!(take_in_turns(stored.to_vec(), 6), list);
    }
}
