//! Predicts how much slower one configuration is than another on any shape: boosted trees, for each algorithm.

use super::boosting::{Binned, Tree};
use super::columns::Columns;
use super::{Family, Times, fastest, features};
use crate::space::{Config, digits};
use ktune_syntax::formula::Formula;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;
use serde::{Deserialize, Serialize};

const ROUNDS: usize = 120;
const RATE: f32 = 0.12;
/// Beyond these, a sample is used that favours the fast.
const MOST_ROWS: usize = 20_000;
const MOST_ROWS_FOR_FEATURES: usize = 3000;

#[derive(Serialize, Deserialize)]
pub struct Model {
    /// By the algorithm's place among its parameter's values. One that was never timed has none.
    parts: Vec<Option<Part>>,
}

#[derive(Serialize, Deserialize)]
struct Part {
    #[serde(with = "as_text")]
    features: Vec<Formula>,
    trees: Vec<Tree>,
}

/// A trial's shape, configuration and share of that shape's best speed.
type Trial = (usize, Config, f64);

/// Trials to learn from, sorted by shape.
pub struct Rows<'a> {
    pub columns: Columns<'a>,
    shapes: Vec<usize>,
    /// The logarithm of the slowdown.
    pub targets: Vec<f32>,
    /// What is slow need only be known to be slow.
    pub weights: Vec<f32>,
}

impl<'a> Rows<'a> {
    fn new(family: &'a Family, trials: &[Trial], most: usize, rng: &mut ChaCha8Rng) -> Self {
        let sampled = (trials.len() > most).then(|| trials.sample_weighted(rng, most, |trial| trial.2).ok()).flatten();
        let mut kept: Vec<_> = sampled.map_or_else(|| trials.iter().collect(), Iterator::collect);
        kept.sort_by_key(|&&(shape, config, _)| (shape, config));
        let mut columns = Columns::new(family, &Vec::from_iter(kept.iter().map(|trial| trial.1)));
        columns.set_keys(&Vec::from_iter(kept.iter().map(|trial| &family.shapes[trial.0].key[..])));
        Self {
            columns,
            shapes: kept.iter().map(|trial| trial.0).collect(),
            targets: kept.iter().map(|trial| -trial.2.ln() as f32).collect(),
            weights: kept.iter().map(|trial| trial.2 as f32).collect(),
        }
    }

    fn add_sums(&self, values: &[f32], sums: &mut [[f32; 2]]) {
        for ((&shape, weight), value) in self.shapes.iter().zip(&self.weights).zip(values) {
            sums[shape] = [sums[shape][0] + weight, sums[shape][1] + weight * value];
        }
    }

    fn remove_means(&self, values: &mut [f32], sums: &[[f32; 2]]) {
        values.iter_mut().zip(&self.shapes).for_each(|(value, &shape)| *value -= sums[shape][1] / sums[shape][0]);
    }

    /// Takes each shape's mean from `values`: only differences within a shape matter.
    pub fn centre(&self, values: &mut [f32]) {
        let mut sums = vec![[0.0; 2]; self.shapes.last().map_or(0, |last| last + 1)];
        self.add_sums(values, &mut sums);
        self.remove_means(values, &sums);
    }
}

impl Family {
    fn algorithm_of(&self, config: Config) -> usize {
        self.algorithm.map_or(0, |place| digits(&self.params, config)[place])
    }
}

impl Model {
    /// `times` is by shape. A shape with none is left out.
    pub fn fit(family: &Family, times: &[Times]) -> Self {
        let (mut rng, count) =
            (ChaCha8Rng::seed_from_u64(0), family.algorithm.map_or(1, |place| family.params[place].values.len()));
        let mut by_algorithm = vec![Vec::new(); count];
        for (shape, times) in times.iter().enumerate() {
            let best = fastest(times).map_or(0.0, |(_, time)| time);
            for (&config, time) in times {
                by_algorithm[family.algorithm_of(config)].extend(time.map(|time| (shape, config, best / time)));
            }
        }
        let start = |trials: &Vec<Trial>| {
            let features = features::choose(family, &Rows::new(family, trials, MOST_ROWS_FOR_FEATURES, &mut rng));
            let rows = Rows::new(family, trials, MOST_ROWS, &mut rng);
            let binned: Vec<_> = features.iter().map(|feature| Binned::new(&rows.columns.of(feature))).collect();
            (Part { features, trees: Vec::new() }, binned, rows.targets.clone(), rows)
        };
        let mut growing: Vec<_> = by_algorithm.iter().map(start).collect();
        for _ in 0..ROUNDS {
            // The algorithms share each shape's level, so that their scores compare.
            let mut sums = vec![[0.0; 2]; times.len()];
            growing.iter().for_each(|(.., residuals, rows)| rows.add_sums(residuals, &mut sums));
            for (part, binned, residuals, rows) in &mut growing {
                rows.remove_means(residuals, &sums);
                part.trees.push(Tree::fit(binned, &rows.weights, residuals, RATE, &mut rng));
            }
        }
        Self { parts: growing.into_iter().map(|(part, .., rows)| (rows.columns.len() > 0).then_some(part)).collect() }
    }

    pub fn features(&self) -> impl Iterator<Item = &Formula> {
        self.parts.iter().flatten().flat_map(|part| &part.features)
    }

    /// Whether it can be used, as one from a file might not.
    pub fn is_whole(&self) -> bool {
        self.parts.iter().flatten().all(|part| part.trees.iter().all(|tree| tree.is_whole(part.features.len())))
    }

    pub fn scorer<'a>(&'a self, family: &'a Family, configs: &[Config]) -> Scorer<'a> {
        Scorer {
            model: self,
            algorithms: configs.iter().map(|&config| family.algorithm_of(config)).collect(),
            columns: Columns::new(family, configs),
        }
    }
}

/// Scores one list of configurations on any shape.
pub struct Scorer<'a> {
    model: &'a Model,
    algorithms: Vec<usize>,
    columns: Columns<'a>,
}

impl Scorer<'_> {
    /// The logarithm of each one's time, less some constant. It is infinite for one that is not `wanted`, by its place.
    pub fn scores(&self, key: &[i64], wanted: impl Fn(usize) -> bool) -> Vec<f32> {
        let mut scores = vec![f32::INFINITY; self.algorithms.len()];
        for (algorithm, part) in self.model.parts.iter().enumerate() {
            let places: Vec<_> =
                (0..scores.len()).filter(|&place| self.algorithms[place] == algorithm && wanted(place)).collect();
            let Some(part) = part.as_ref().filter(|_| !places.is_empty()) else { continue };
            let mut columns = self.columns.only(&places);
            columns.set_keys(&[key]);
            let features: Vec<_> = part.features.iter().map(|feature| columns.of(feature)).collect();
            let (mut sums, mut room) = (vec![0.0; places.len()], vec![0; places.len()]);
            part.trees.iter().for_each(|tree| tree.add_to(&mut sums, &features, &mut room));
            places.into_iter().zip(sums).for_each(|(place, sum)| scores[place] = sum);
        }
        scores
    }

    /// The share of the best one's speed that each loses. `None` for one that is not `wanted`.
    pub fn losses(&self, key: &[i64], wanted: impl Fn(usize) -> bool) -> Vec<Option<f64>> {
        let scores = self.scores(key, &wanted);
        let least = scores.iter().copied().fold(f32::MAX, f32::min);
        scores
            .iter()
            .enumerate()
            .map(|(place, score)| wanted(place).then(|| 1.0 - f64::from(least - score).exp()))
            .collect()
    }
}

/// The places of the `most` lowest finite scores, the lowest first.
pub fn lowest(scores: &[f32], most: usize) -> Vec<usize> {
    let mut places: Vec<_> = (0..scores.len()).filter(|&place| scores[place].is_finite()).collect();
    let order = |a: &usize, b: &usize| scores[*a].total_cmp(&scores[*b]).then(a.cmp(b));
    if most < places.len() {
        places.select_nth_unstable_by(most, order);
        places.truncate(most);
    }
    places.sort_by(order);
    places
}

mod as_text {
    use super::Formula;
    use serde::{Deserialize, Deserializer, Serializer, de::Error};

    pub fn serialize<S: Serializer>(formulas: &[Formula], to: S) -> Result<S::Ok, S::Error> {
        to.collect_seq(formulas.iter().map(ToString::to_string))
    }

    pub fn deserialize<'a, D: Deserializer<'a>>(from: D) -> Result<Vec<Formula>, D::Error> {
        Vec::<String>::deserialize(from)?.iter().map(|text| Formula::parse(text).map_err(D::Error::custom)).collect()
    }
}
