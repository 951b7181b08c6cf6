//! What is known of a GPU's thread blocks before any trial.
//!
//! Blocks of 128 to 256 threads seldom do badly, and rows of at least a warp read memory in whole
//! lines. This only orders the early trials, and rules nothing out.

use crate::space::{Config, Space};
use crate::strategy::Setup;
use std::sync::Arc;

/// A parameter is a dimension of the block if its name is one of these, in any case, and then `x`,
/// `y` or `z`. The first is Kernel Tuner's convention.
const PREFIXES: [&str; 2] = ["block_size_", "block_"];
const MIN_THREADS: f64 = 128.0;
const MAX_THREADS: f64 = 256.0;
const WARP: f64 = 32.0;

/// The parameters that give a block's shape.
#[derive(Clone)]
pub struct BlockShape {
    space: Arc<Space>,
    /// Their indices, with that of `x` first. It is empty if there is none, or no GPU.
    params: Vec<usize>,
}

impl BlockShape {
    pub fn of(setup: &Setup) -> Self {
        let params = setup.space.params();
        let find = |name: String| {
            let index = params
                .iter()
                .position(|it| it.name.eq_ignore_ascii_case(&name))?;
            let mut values = params[index].values.iter();
            values.all(|it| it.as_u64() > Some(0)).then_some(index)
        };
        let dimensions = |prefix: &&str| {
            let [x, y, z] = ["x", "y", "z"].map(|axis| find(format!("{prefix}{axis}")));
            x.map(|x| Vec::from_iter([x].into_iter().chain(y).chain(z)))
        };
        let found = PREFIXES.iter().find_map(dimensions);
        Self {
            space: setup.space.clone(),
            params: found.filter(|_| !setup.is_on_cpu).unwrap_or_default(),
        }
    }

    /// By how many doublings or halvings the block of `config` misses the usual shapes.
    pub fn misfit(&self, config: Config) -> f64 {
        let digits = self.space.part(config, &self.params);
        let size =
            |(&param, digit): (&usize, usize)| self.space.params()[param].values[digit].as_f64();
        let sizes = Vec::from_iter(self.params.iter().zip(digits).filter_map(size));
        let Some(width) = sizes.first() else {
            return 0.0;
        };
        let threads: f64 = sizes.iter().product();
        let ratios = [MIN_THREADS / threads, threads / MAX_THREADS, WARP / width];
        ratios.iter().map(|ratio| ratio.log2().max(0.0)).sum()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::space::Param;
    use crate::strategy::StrategyOptions;

    fn misfits(names: [&str; 2], is_on_cpu: bool) -> Vec<f64> {
        let param = |name: &str, values: &[u64]| Param {
            name: name.to_owned(),
            values: values.iter().map(|&it| it.into()).collect(),
        };
        let params = vec![param(names[0], &[8, 32, 256]), param(names[1], &[4])];
        let space = Arc::new(Space::of(params, vec![0, 1, 2]));
        let options = StrategyOptions::new("auto", &[]).unwrap();
        let setup = Setup {
            is_on_cpu,
            ..Setup::new(&space, &options, 0)
        };
        Vec::from_iter((0..3).map(|config| BlockShape::of(&setup).misfit(config)))
    }

    #[test]
    fn only_the_named_dimensions_of_a_gpus_block_count() {
        assert_eq!(
            misfits(["block_size_x", "block_size_y"], false),
            [4.0, 0.0, 2.0]
        );
        assert_eq!(misfits(["BLOCK_X", "TILE_Y"], false), [6.0, 2.0, 0.0]);
        assert_eq!(misfits(["BLOCK_M", "BLOCK_Y"], false), [0.0; 3]);
        assert_eq!(misfits(["BLOCK_X", "BLOCK_Y"], true), [0.0; 3]);
    }
}
