//! Chooses the next configuration: the one whose expected gain, times its chance of working, is greatest.

use super::prior::Prior;
use crate::search::model::{Covariance, Features, Posterior, Shape, most_telling, x};
use crate::search::strategy::Setup;
use crate::space::{Config, Grid, Neighbourhood};
use rand::seq::IndexedRandom;
use rand::{Rng, RngExt};

pub struct Guide {
    features: Features,
    speed: Covariance,
    success: Covariance,
    prior: Prior,
    turn: usize,
}

impl Guide {
    pub fn new(setup: &Setup) -> Self {
        let (grid, features) = (setup.space.grid(), Features::of_values(setup.space.grid()));
        let shape = [Shape::Matern12, Shape::Matern32, Shape::Matern52][x("shape", 1.0) as usize];
        let covariance = Covariance::fixed(shape, &features, x("length", 1.0));
        Self {
            prior: Prior::new(grid, &features, &setup.hints),
            speed: covariance.clone(),
            success: covariance,
            features,
            turn: 0,
        }
    }

    /// `None` until something has worked, or if no candidate is new.
    pub fn propose(
        &mut self,
        grid: Grid<'_>,
        trials: &[(Config, Option<f64>)],
        pending: &[Config],
        is_new: &dyn Fn(Config) -> bool,
        rng: &mut impl Rng,
    ) -> Option<Config> {
        self.turn += 1;
        let least = trials.iter().filter_map(|(_, time)| *time).reduce(f64::min)?;
        let mut observed = most_telling(
            trials.iter().filter_map(|&(config, time)| Some((config, (least / time?).powf(x("power", 1.0))))).collect(),
        );
        observed.sort_by(|a, b| b.1.total_cmp(&a.1));
        let (configs, mut speeds): (Vec<_>, Vec<_>) = observed.into_iter().unzip();
        if x("clip", 0.0) > 0.0 {
            let floor = speeds[((speeds.len() - 1) as f64 * (1.0 - x("clip", 0.0))) as usize];
            speeds.iter_mut().for_each(|s| *s = s.max(floor));
        }
        if x("rank", 0.0) > 0.0 {
            let n = speeds.len() as f64;
            speeds.iter_mut().enumerate().for_each(|(i, s)| {
                *s = *s * (1.0 - x("rank", 0.0)) + x("rank", 0.0) * (1.0 - ((i + 1) as f64).ln() / (n + 1.0).ln())
            });
        }
        let candidates = self.candidates(grid, &configs, is_new, rng);

        let suggested = self.prior.speeds(grid, &self.features, &configs);
        let trust = trust(&suggested, &speeds);
        let surprises: Vec<_> =
            speeds.iter().zip(suggested).map(|(speed, suggested)| speed - trust * suggested).collect();
        let steps = if configs.len() < 60 { x("steps", 2.0) as usize } else { 1 };
        let mut model = self.speed.fit(&self.features.table(grid, &configs), &surprises, steps)?;
        let mut bar = speeds[0];
        if !pending.is_empty() {
            // Trials that are still out are taken to come out as expected, so that a batch spreads.
            let believed = model.means(&self.features.table(grid, pending));
            bar = believed
                .iter()
                .zip(self.prior.speeds(grid, &self.features, pending))
                .map(|(surprise, suggested)| surprise + trust * suggested)
                .fold(bar, f64::max);
            model = self
                .speed
                .given(self.features.table(grid, &[&configs, pending].concat()), &[surprises, believed].concat())?;
        }

        let table = self.features.table(grid, &candidates);
        let chances =
            self.success_model(grid, trials).map_or_else(|| vec![1.0; candidates.len()], |model| model.means(&table));
        let suggested = self.prior.speeds(grid, &self.features, &candidates);
        let widen = if self.turn % 2 == 0 { x("widen", 1.0) } else { x("widen2", 1.0) };
        let worth =
            model.beliefs(&table).into_iter().zip(suggested).zip(chances).map(|((mut belief, suggested), chance)| {
                belief.deviation *= widen;
                belief.expected_gain(bar + x("xi", 0.0) - trust * suggested)
                    * chance.clamp(0.02, 1.0).powf(x("fail", 2.0))
            });
        let fade = x("p2", 0.0) * (x("half", 50.0) / (x("half", 50.0) + trials.len() as f64));
        worth
            .zip(candidates)
            .map(|(worth, config)| (worth * (-fade * oddness(grid, config)).exp(), config))
            .max_by(|a, b| a.0.total_cmp(&b.0))
            .map(|(_, config)| config)
    }

    fn success_model(&mut self, grid: Grid<'_>, trials: &[(Config, Option<f64>)]) -> Option<Posterior> {
        let recent = &trials[trials.len().saturating_sub(120)..];
        recent.iter().find(|(_, time)| time.is_none())?;
        let (configs, outcomes): (Vec<_>, Vec<_>) =
            recent.iter().map(|&(config, time)| (config, f64::from(time.is_some()))).unzip();
        self.success.fit(&self.features.table(grid, &configs), &outcomes, 1)
    }

    /// Around the fastest, where the hints point, and anywhere.
    fn candidates(
        &self,
        grid: Grid<'_>,
        fastest: &[Config],
        is_new: &dyn Fn(Config) -> bool,
        rng: &mut impl Rng,
    ) -> Vec<Config> {
        let is_local = x("local", 0.0) > 0.0 && self.turn % x("local", 0.0) as usize == 0;
        let near = |count: usize| {
            fastest
                .iter()
                .take(count)
                .flat_map(|&config| grid.neighbours(config, Neighbourhood::Hamming))
                .filter(|&config| is_new(config))
                .collect::<Vec<_>>()
        };
        if is_local && !near(1).is_empty() {
            return near(1);
        }
        let mut candidates: Vec<_> = near(x("top", 5.0) as usize).sample(rng, 300).copied().collect();
        for _ in 0..x("mut", 300.0) as usize {
            let parent = fastest[(rng.random::<f64>().powi(2) * fastest.len().min(20) as f64) as usize];
            let donor = grid.random(rng);
            let share = 2.5 / grid.axes().len() as f64;
            let child = grid
                .axes()
                .iter()
                .filter(|_| rng.random::<f64>() < share)
                .fold(parent, |child, axis| axis.moved(child, axis.rank(donor)));
            candidates.extend(grid.allows(child).then_some(child));
        }
        candidates.extend((0..x("rand", 400.0) as usize).map(|_| grid.random(rng)));
        candidates.extend(&self.prior.leads);
        candidates.retain(|&config| is_new(config));
        candidates.sort_unstable();
        candidates.dedup();
        candidates
    }
}

/// How much of the hints' differences in speed shows here: 1 at first, and 0 once they prove misleading.
fn trust(suggested: &[f64], speeds: &[f64]) -> f64 {
    let mean = |values: &[f64]| values.iter().sum::<f64>() / values.len() as f64;
    let (usual_suggested, usual) = (mean(suggested), mean(speeds));
    let together: f64 =
        suggested.iter().zip(speeds).map(|(suggested, speed)| (suggested - usual_suggested) * (speed - usual)).sum();
    let alone: f64 = suggested.iter().map(|suggested| (suggested - usual_suggested).powi(2)).sum();
    ((together + 0.1) / (alone + 0.1)).clamp(0.0, 1.0) * x("trust", 1.0)
}

pub fn oddness(grid: Grid<'_>, config: Config) -> f64 {
    grid.axes()
        .iter()
        .filter_map(|axis| {
            let value = axis.numbers.as_ref()?[axis.rank(config)];
            (value > 0.0 && value.log2().fract() != 0.0).then(|| if value > 8.0 { 1.0 } else { x("small", 0.0) })
        })
        .sum()
}
