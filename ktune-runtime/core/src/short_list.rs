//! Ranks configurations for a device that was never tuned, by their times on those that were.

use crate::numbering::Config;
use crate::results::{Kinship, Results};
use crate::rule::distance;

/// The most configurations that a short list has.
pub const MAX_LEN: usize = 16;
/// A configuration that a device has not timed is taken to be as slow there as the median member,
/// and at least this slow, since that device's own search has found better ones.
const MIN_TIME_IF_UNTIMED: f32 = 1.1;
/// One that does not run on a device counts as this slow there.
const TIME_IF_REFUSED: f32 = 20.0;

/// Some configurations, and their times on one device.
#[derive(Clone, Debug, Default)]
pub struct ShortList {
    /// The keys that they were timed on.
    pub keys: Vec<Vec<i64>>,
    /// The configurations.
    pub members: Vec<Member>,
}

/// One configuration of a short list.
#[derive(Clone, Debug)]
pub struct Member {
    /// The configuration's number.
    pub config: Config,
    /// Its time on each of the list's keys, in a unit of that key's own. It is 0 where it was not
    /// timed, and infinite where it does not run.
    pub times: Vec<f32>,
}

/// The members of all short lists, for the keys near one that was timed.
pub(crate) struct Order {
    pub key: Vec<i64>,
    /// The best compromise comes first.
    pub configs: Vec<Config>,
}

impl ShortList {
    /// The time of `config` as a multiple of the list's best, on the timed key nearest to `key`.
    /// Returns `None` if it was not timed there.
    pub fn relative_time(&self, config: Config, key: &[i64]) -> Option<f32> {
        let column = (0..self.keys.len()).min_by_key(|&it| distance(&self.keys[it], Some(key)))?;
        let time_of = |member: &Member| member.times.get(column).copied().filter(|&it| it > 0.0);
        let best = self.members.iter().filter_map(time_of).reduce(f32::min)?;
        let time = time_of(self.members.iter().find(|it| it.config == config)?)?;
        Some(if time.is_finite() { time / best } else { time })
    }

    /// The logarithm of each of `configs`' relative times, with guesses where none is known.
    fn costs(&self, configs: &[Config], key: &[i64]) -> Vec<f32> {
        let times = Vec::from_iter(configs.iter().map(|&it| self.relative_time(it, key)));
        let mut known = Vec::from_iter(times.iter().flatten().filter(|it| it.is_finite()));
        known.sort_by(|a, b| a.total_cmp(b));
        let median = known.get(known.len() / 2).map_or(1.0, |&&time| time);
        let cost = |time: &Option<f32>| match *time {
            Some(time) if time.is_finite() => time.ln(),
            Some(_) => TIME_IF_REFUSED.ln(),
            None => median.max(MIN_TIME_IF_UNTIMED).ln(),
        };
        times.iter().map(cost).collect()
    }
}

impl Kinship {
    /// How much the times of a device that is related in this way count.
    pub fn weight(self) -> u8 {
        match self {
            Self::Same | Self::Architecture => 9,
            Self::Vendor => 3,
            Self::Other => 1,
        }
    }
}

/// Orders the members for each timed key, by the weighted geometric mean of their times.
pub(crate) fn orders(devices: &[Results<'_>]) -> Vec<Order> {
    let mut keys = Vec::new();
    let mut members = Vec::new();
    for list in devices.iter().map(|device| &device.short_list) {
        keys.extend(list.keys.iter().cloned());
        members.extend(list.members.iter().map(|member| member.config));
    }
    keys.sort();
    keys.dedup();
    members.sort_unstable();
    members.dedup();
    let order_at = |key: Vec<i64>| {
        let mut costs = Vec::from_iter(members.iter().map(|&config| (0.0, config)));
        for device in devices {
            let weight = f32::from(device.kinship.weight());
            for (total, cost) in costs
                .iter_mut()
                .zip(device.short_list.costs(&members, &key))
            {
                total.0 += weight * cost;
            }
        }
        costs.sort_by(|a, b| f32::total_cmp(&a.0, &b.0));
        let configs = costs.into_iter().map(|(_, config)| config).collect();
        Order { key, configs }
    };
    keys.into_iter().map(order_at).collect()
}
