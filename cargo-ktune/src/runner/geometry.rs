//! The sizes of a launch.

use super::formula::{Formula, Scope};
use crate::job::spec::{Launch, items};
use crate::python::Value;
use serde_json::Value as Json;

const USUAL_BLOCK: [usize; 3] = [256, 1, 1];

#[derive(Clone, Copy, Default)]
pub struct Geometry {
    pub block: [usize; 3],
    /// In blocks, and in threads.
    pub grid: [usize; 3],
    pub global: [usize; 3],
    pub shared_bytes: usize,
}

pub struct Sizes {
    block: Vec<Formula>,
    extent: Vec<Formula>,
    counts: Counts,
    shared_bytes: Vec<Formula>,
}

enum Counts {
    Blocks,
    Threads,
    /// For each axis, the factors of what one block covers; with none, its threads.
    Elements(Vec<Vec<Formula>>),
}

impl Sizes {
    pub fn new(launch: &Launch, scope: &Scope) -> Result<Self, String> {
        let axes = |key: &str, written: &Json| match items(written).len() {
            0..=3 => scope.formulas(&format!("[launch] `{key}`"), written),
            _ => Err(format!("[launch] `{key}` has more than three sizes")),
        };
        let given = [("problem_size", &launch.problem_size), ("grid", &launch.grid), ("global", &launch.global)];
        let [(key, extent)] =
            given.into_iter().filter(|(_, written)| !items(written).is_empty()).collect::<Vec<_>>()[..]
        else {
            return Err(
                "[launch] needs exactly one of `problem_size`, `grid` (in blocks) and `global` (in threads)".to_owned()
            );
        };
        let counts = match key {
            "problem_size" => Counts::Elements(
                items(&launch.grid_div)
                    .iter()
                    .map(|axis| scope.formulas("[launch] `grid_div`", axis))
                    .collect::<Result<_, _>>()?,
            ),
            _ if !launch.grid_div.is_null() => {
                return Err("[launch] `grid_div` divides `problem_size`, which is not given".to_owned());
            }
            "grid" => Counts::Blocks,
            _ => Counts::Threads,
        };
        let usual =
            ["block_size_x", "block_size_y", "block_size_z"].into_iter().zip(USUAL_BLOCK).map(|(name, size)| {
                if scope.params.iter().any(|param| param.name == name) { Json::from(name) } else { size.into() }
            });
        let block = if items(&launch.block).is_empty() { usual.collect() } else { launch.block.clone() };
        let shared_bytes = scope.formulas("[launch] `shared_bytes`", &launch.shared_bytes)?;
        Ok(Self { block: axes("block", &block)?, extent: axes(key, extent)?, counts, shared_bytes })
    }

    pub fn params(&self) -> impl Iterator<Item = usize> {
        let divisors = match &self.counts {
            Counts::Elements(axes) => axes.as_slice(),
            _ => &[],
        };
        [&self.block, &self.extent, &self.shared_bytes]
            .into_iter()
            .chain(divisors)
            .flatten()
            .flat_map(Formula::params)
            .copied()
    }

    pub fn of(&self, setting: &[Value]) -> Result<Geometry, String> {
        let mut geometry = Geometry::default();
        for axis in 0..3 {
            let size = |sizes: &[Formula]| sizes.get(axis).map_or(Ok(1), |size| size.count(setting, 1));
            let (block, extent) = (size(&self.block)?, size(&self.extent)?);
            let covered = match &self.counts {
                Counts::Blocks => 1,
                Counts::Elements(axes) if let Some(factors) = axes.get(axis).filter(|factors| !factors.is_empty()) => {
                    factors.iter().try_fold(1usize, |product, factor| {
                        factor.count(setting, 1).map(|factor| product.saturating_mul(factor))
                    })?
                }
                _ => block,
            };
            let grid = extent.div_ceil(covered);
            (geometry.block[axis], geometry.grid[axis]) = (block, grid);
            geometry.global[axis] =
                if matches!(self.counts, Counts::Threads) { extent } else { grid.saturating_mul(block) };
        }
        geometry.shared_bytes = self.shared_bytes.iter().map(|bytes| bytes.count(setting, 0)).sum::<Result<_, _>>()?;
        Ok(geometry)
    }
}
