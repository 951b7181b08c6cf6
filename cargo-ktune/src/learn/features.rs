//! Derives features from sizes and parameters: how many tiles cover a size, and how much they overhang.
//!
//! Nothing says which parameters make a tile along which size, so every product of up to three is tried.

use super::Family;
use super::columns::Columns;
use super::model::Rows;
use ktune_syntax::formula::Formula;
use ktune_syntax::formula::Operation::{Ceil, Divide, Multiply};

/// How many of the tried features are kept.
const MOST_PICKED: usize = 14;
/// With more parameters than this, tiles are products of two at most.
const MOST_FOR_TRIPLES: usize = 10;
const MOST_KEYS: usize = 6;
const TILES_PER_SIZE: usize = 2;

fn product(factors: impl IntoIterator<Item = Formula>) -> Formula {
    factors.into_iter().reduce(|a, b| a.with(Multiply, b)).unwrap_or(Formula::Number(1.0))
}

fn count(size: &Formula, tile: &Formula) -> Formula {
    Formula::Apply(Ceil, vec![size.clone().with(Divide, tile.clone())])
}

/// What the tiles cover, over what they need to.
fn waste(size: &Formula, tile: &Formula) -> Formula {
    count(size, tile).with(Multiply, tile.clone()).with(Divide, size.clone())
}

/// The products of `least` to `most` different ones.
fn products(names: &[Formula], least: usize, most: usize) -> Vec<Formula> {
    let mut sets = vec![Vec::new()];
    for name in names {
        let longer = sets
            .iter()
            .filter(|set: &&Vec<_>| set.len() < most)
            .map(|set| [&set[..], std::slice::from_ref(name)].concat());
        sets.extend(longer.collect::<Vec<_>>());
    }
    sets.into_iter().filter(|set| set.len() >= least).map(product).collect()
}

/// Only names that a formula can be written with.
fn named<'a>(names: impl Iterator<Item = &'a String>) -> Vec<Formula> {
    names.filter(|name| ktune_syntax::tuned::is_variable(name)).map(|name| Formula::Name(name.clone())).collect()
}

impl Family {
    fn sizes(&self) -> Vec<Formula> {
        let varies = |place: usize| self.shapes.iter().any(|shape| shape.key[place] != self.shapes[0].key[place]);
        named(self.key.iter().enumerate().filter(|(place, _)| varies(*place)).map(|(_, name)| name).take(MOST_KEYS))
    }

    /// The sizes, and their products and ratios.
    pub(super) fn shape_features(&self) -> Vec<Formula> {
        let sizes = self.sizes();
        let ratios = sizes
            .iter()
            .enumerate()
            .flat_map(|(place, a)| sizes[..place].iter().map(|b| a.clone().with(Divide, b.clone())));
        products(&sizes, 1, 3).into_iter().chain(ratios).collect()
    }

    fn tiles(&self) -> Vec<Formula> {
        let is_size = |param: &&crate::space::Param| {
            param.values.len() > 1 && param.values.iter().all(|value| value.as_i64().is_some_and(|size| size > 0))
        };
        let names = named(self.params.iter().filter(is_size).map(|param| &param.name));
        products(&names, 1, if names.len() > MOST_FOR_TRIPLES { 2 } else { 3 })
    }
}

/// The features for a model of `rows`.
pub fn choose(family: &Family, rows: &Rows<'_>) -> Vec<Formula> {
    let (sizes, tiles) = (family.sizes(), family.tiles());
    let params = named(family.params.iter().filter(|param| param.values.len() > 1).map(|param| &param.name));
    let mut fit = Fit::new(rows);
    params.iter().chain(&family.features).for_each(|formula| fit.take(&fit.column(formula)));

    let pairs: Vec<_> = sizes.iter().flat_map(|size| tiles.iter().map(move |tile| (size, tile))).collect();
    let picked = fit.pick(pairs.iter().map(|(size, tile)| waste(size, tile)), MOST_PICKED);
    let mut chosen = [family.shape_features(), params, family.features.clone()].concat();
    let mut counts = Vec::new();
    for size in &sizes {
        let own = picked.iter().map(|&place| pairs[place]).filter(|(along, _)| *along == size).take(TILES_PER_SIZE);
        chosen.extend(own.clone().flat_map(|(size, tile)| [tile.clone(), waste(size, tile), count(size, tile)]));
        counts.push(own.map(|(size, tile)| count(size, tile)).next().unwrap_or(size.clone()));
    }
    // Likely numbers of groups, and how much of the device their last wave leaves idle.
    let units = Formula::Name("DEVICE.compute_units".to_owned());
    for groups in products(&counts, 1, 2) {
        chosen.extend([waste(&groups, &units), groups]);
    }
    let warp = Formula::Name("DEVICE.warp_size".to_owned());
    let own: Vec<_> = tiles.iter().flat_map(|tile| [tile.clone(), waste(tile, &warp)]).collect();
    chosen.extend(fit.pick_bends(&own, MOST_PICKED / 2).into_iter().map(|place| own[place].clone()));
    let mut distinct = Vec::new();
    chosen.into_iter().for_each(|formula| {
        if !distinct.contains(&formula) {
            distinct.push(formula)
        }
    });
    distinct
}

/// A least-squares fit of log time within each shape, that grows by one feature at a time.
struct Fit<'a> {
    rows: &'a Rows<'a>,
    columns: &'a Columns<'a>,
    residuals: Vec<f32>,
    /// Orthonormal.
    basis: Vec<Vec<f32>>,
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    let (chunks, rest) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let lanes = chunks
        .0
        .iter()
        .zip(rest.0)
        .fold([0.0; 8], |sums: [f32; 8], (a, b)| std::array::from_fn(|i| sums[i] + a[i] * b[i]));
    lanes.iter().sum::<f32>() + chunks.1.iter().zip(rest.1).map(|(a, b)| a * b).sum::<f32>()
}

fn remove(from: &mut [f32], unit: &[f32]) {
    let share = dot(from, unit);
    from.iter_mut().zip(unit).for_each(|(value, unit)| *value -= share * unit);
}

pub fn log(value: f32) -> f32 {
    if value > 0.0 && value.is_finite() { value.ln() } else { -1.0 }
}

impl<'a> Fit<'a> {
    fn new(rows: &'a Rows<'a>) -> Self {
        let mut fit = Self { rows, columns: &rows.columns, residuals: Vec::new(), basis: Vec::new() };
        fit.residuals = fit.centred(rows.targets.clone());
        fit
    }

    fn centred(&self, mut values: Vec<f32>) -> Vec<f32> {
        self.rows.centre(&mut values);
        values.iter_mut().zip(&self.rows.weights).for_each(|(value, weight)| *value *= weight.sqrt());
        values
    }

    fn logs(&self, formula: &Formula) -> Vec<f32> {
        self.columns.of(formula).into_iter().map(log).collect()
    }

    fn column(&self, formula: &Formula) -> Vec<f32> {
        self.what_is_new_in(self.logs(formula))
    }

    fn what_is_new_in(&self, values: Vec<f32>) -> Vec<f32> {
        let mut column = self.centred(values);
        self.basis.iter().for_each(|unit| remove(&mut column, unit));
        column
    }

    fn take(&mut self, column: &[f32]) {
        let length = dot(column, column).sqrt();
        if length > 1e-2 {
            self.basis.push(column.iter().map(|value| value / length).collect());
            remove(&mut self.residuals, &self.basis[self.basis.len() - 1]);
        }
    }

    /// Those with which time rises most.
    fn pick(&mut self, formulas: impl Iterator<Item = Formula>, most: usize) -> Vec<usize> {
        let columns = formulas.map(|formula| self.column(&formula)).collect();
        self.pick_among(columns, most)
    }

    /// Those with which time falls and rises again: a product's own logarithm says nothing new.
    fn pick_bends(&mut self, formulas: &[Formula], most: usize) -> Vec<usize> {
        let squared = |formula| self.what_is_new_in(self.logs(formula).into_iter().map(|log| log * log).collect());
        self.pick_among(formulas.iter().map(squared).collect(), most)
    }

    fn pick_among(&mut self, mut columns: Vec<Vec<f32>>, most: usize) -> Vec<usize> {
        let mut picked = Vec::new();
        while picked.len() < most {
            let merit = |column: &Vec<f32>| dot(column, &self.residuals) / (dot(column, column) + 1e-2).sqrt();
            let best = columns.iter().map(merit).enumerate().max_by(|a, b| a.1.total_cmp(&b.1));
            let Some((place, _)) = best.filter(|(place, merit)| *merit > 1e-2 && !picked.contains(place)) else {
                break;
            };
            picked.push(place);
            self.take(&columns[place]);
            self.basis.last().iter().for_each(|unit| columns.iter_mut().for_each(|column| remove(column, unit)));
        }
        picked
    }
}
