//! Lists the valid configurations of a space, or samples them where they are too many.
//!
//! Rules are asked as each parameter is fixed, so a refusal prunes all that lies below it.
#![allow(missing_docs, reason = "shared with the CLI alone")]

use crate::tuner::Random;

/// At 8 bytes each, a list that is still quick to make and send.
const MOST_LISTED: usize = 1 << 22;
const MOST_STEPS: usize = 1 << 25;
const SAMPLE: usize = 1 << 15;
const MOST_DRAWS: usize = 1 << 20;
const PROBES: usize = 1 << 12;

pub struct Listing {
    /// Ascending.
    pub configs: Vec<u64>,
    /// About how many are valid, if `configs` is only a sample.
    pub estimate: Option<u64>,
}

/// The first `fixed` parameters of `config`, the last of which has its `digit`th value.
#[derive(Clone, Copy)]
pub struct Prefix {
    pub fixed: usize,
    pub config: u64,
    pub digit: usize,
}

/// `admits` is asked about a prefix only right after it admitted that prefix's parent, or a sibling.
pub struct Tree<A> {
    /// Each parameter's number of values, and its stride.
    levels: Vec<(usize, u64)>,
    admits: A,
}

impl<A: FnMut(Prefix) -> bool> Tree<A> {
    pub fn new(counts: &[usize], admits: A) -> Self {
        let stride = |index: usize| counts[index + 1..].iter().map(|&count| count as u64).product();
        Self { levels: counts.iter().enumerate().map(|(index, &count)| (count, stride(index))).collect(), admits }
    }

    pub fn allows(&mut self, config: u64) -> bool {
        let mut prefix = Prefix::EMPTY;
        (self.admits)(prefix)
            && self.levels.iter().all(|&(count, stride)| {
                prefix = prefix.then((config / stride % count as u64) as usize, stride);
                (self.admits)(prefix)
            })
    }

    pub fn list(&mut self) -> Listing {
        let total: u64 = self.levels.iter().map(|&(count, _)| count as u64).product();
        let mut random = Random::default();
        let probes: Vec<_> =
            (0..if total > MOST_STEPS as u64 / 2 { PROBES } else { 0 }).map(|_| self.probe(&mut random)).collect();
        let mean = |of: fn(&Probe) -> f64| probes.iter().map(of).sum::<f64>() / PROBES as f64;
        let (valid, steps) = (mean(|probe| probe.valid), mean(|probe| probe.steps));

        let is_hopeless = valid > MOST_LISTED as f64 || steps > MOST_STEPS as f64;
        let (mut configs, mut steps) = (Vec::new(), if is_hopeless { MOST_DRAWS } else { 2 * MOST_STEPS });
        if !(self.admits)(Prefix::EMPTY) || self.walk(Prefix::EMPTY, &mut configs, &mut steps) {
            return Listing { configs, estimate: None };
        }
        // The first valid one stays: it is what an untuned build runs.
        configs.truncate(1);
        let mut draws = 0;
        while configs.len() < SAMPLE && draws < MOST_DRAWS {
            let config = (random.wide_bits() % u128::from(total)) as u64;
            configs.extend(self.allows(config).then_some(config));
            draws += 1;
        }
        // Draws are uniform, but find too few where nearly all is refused.
        let is_sparse = configs.len() < PROBES;
        let estimate = if is_sparse { valid } else { total as f64 * configs.len() as f64 / draws as f64 };
        configs.extend(probes.iter().filter(|_| is_sparse).filter_map(|probe| probe.reached));
        configs.sort_unstable();
        configs.dedup();
        Listing { estimate: Some((estimate as u64).max(configs.len() as u64)), configs }
    }

    /// Whether it got through all that is below `parent`.
    fn walk(&mut self, parent: Prefix, found: &mut Vec<u64>, steps: &mut usize) -> bool {
        let Some(&(count, stride)) = self.levels.get(parent.fixed) else {
            found.push(parent.config);
            return found.len() <= MOST_LISTED;
        };
        *steps = steps.saturating_sub(count);
        *steps > 0
            && (0..count)
                .map(|digit| parent.then(digit, stride))
                .all(|child| !(self.admits)(child) || self.walk(child, found, steps))
    }

    /// One random way down, which also estimates the tree's size (Knuth, 1975).
    fn probe(&mut self, random: &mut Random) -> Probe {
        let (mut prefix, mut width, mut steps) = (Prefix::EMPTY, f64::from((self.admits)(Prefix::EMPTY)), 0.0);
        for &(count, stride) in &self.levels {
            let children = (0..count).map(|digit| prefix.then(digit, stride));
            let open: Vec<_> = children.filter(|&child| width > 0.0 && (self.admits)(child)).collect();
            (steps, width) = (steps + width * count as f64, width * open.len() as f64);
            if open.is_empty() {
                return Probe { reached: None, valid: 0.0, steps };
            }
            prefix = open[random.bits() as usize % open.len()];
            (self.admits)(prefix);
        }
        Probe { reached: Some(prefix.config), valid: width, steps }
    }
}

struct Probe {
    reached: Option<u64>,
    valid: f64,
    steps: f64,
}

impl Prefix {
    const EMPTY: Self = Self { fixed: 0, config: 0, digit: 0 };

    #[inline]
    fn then(self, digit: usize, stride: u64) -> Self {
        Self { fixed: self.fixed + 1, config: self.config + digit as u64 * stride, digit }
    }
}
