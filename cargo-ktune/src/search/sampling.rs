//! How much measuring one candidate deserves.

use crate::error::Result;
use crate::evaluate::{Depth, Evaluator, Verdict};
use crate::select::statistics::least;
use crate::space::Config;
use std::time::{Duration, Instant};

const MOST_SAMPLES: usize = 5;
/// A candidate this many times slower than the best so far has lost.
const LOST: f64 = 1.3;
/// On a CPU, one sample of the best candidate can be this slow by chance.
const LOST_AT_FIRST_SIGHT_ON_A_CPU: f64 = 2.5;
/// A device that was idle runs slowly at first.
const WARM_UP: Duration = Duration::from_millis(250);

pub struct Sampler {
    fixed: Option<usize>,
    best: f64,
    is_warm: bool,
}

impl Sampler {
    pub fn new(fixed: Option<usize>, best: f64, is_warm: bool) -> Self {
        Self { fixed, best, is_warm }
    }

    /// Returns whether `time` is the best so far.
    pub fn note(&mut self, time: f64) -> bool {
        let is_best = time < self.best;
        self.best = self.best.min(time);
        is_best
    }

    /// Checks `config`, and times it for as long as it might win.
    pub fn try_out(&mut self, evaluator: &mut dyn Evaluator, config: Config) -> Result<Verdict<Vec<f64>>> {
        if let Err(fault) = evaluator.check(config, Depth::Outputs)? {
            return Ok(Err(fault));
        }
        let (started, mut warming_ms, mut samples) = (Instant::now(), 0.0, Vec::new());
        while self.wants_more(&samples, evaluator.is_shared()) {
            match evaluator.sample(config)? {
                Ok(sample) if self.is_warm => samples.push(sample),
                Ok(sample) => {
                    warming_ms += sample;
                    self.is_warm = started.elapsed().max(Duration::from_secs_f64(warming_ms / 1e3)) >= WARM_UP;
                }
                Err(fault) => return Ok(Err(fault)),
            }
        }
        if least(&samples) > LOST * self.best {
            return Ok(Ok(samples));
        }
        Ok(evaluator.check(config, Depth::Everything)?.map(|()| samples))
    }

    fn wants_more(&self, samples: &[f64], is_shared: bool) -> bool {
        match (self.fixed, samples) {
            (Some(fixed), _) => samples.len() < fixed,
            (None, []) => true,
            (None, [only]) if is_shared => *only <= LOST_AT_FIRST_SIGHT_ON_A_CPU * self.best,
            (None, _) => samples.len() < MOST_SAMPLES && least(samples) <= LOST * self.best,
        }
    }
}
