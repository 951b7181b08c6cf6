//! One recorded trial.

use super::fields::number;
use crate::evaluate::Status;
use crate::goal::Readings;
use crate::space::Values;
use serde_json::Value;

/// All times are in milliseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub time: Result<f64, Status>,
    pub message: String,
    pub(super) samples: Vec<f64>,
    pub(super) compiling: Option<f64>,
    pub(super) verifying: Option<f64>,
    pub(super) benchmarking: Option<f64>,
    pub(super) timestamp: String,
    pub(super) metrics: Values,
}

impl Record {
    /// A time that is missing, zero or not a number is a failed launch.
    pub(super) fn new(failure: Option<Status>, time: Option<f64>) -> Self {
        let time =
            failure.map_or_else(|| time.filter(|&time| time > 0.0 && time.is_finite()).ok_or(Status::LaunchError), Err);
        Self {
            time,
            message: String::new(),
            samples: Vec::new(),
            compiling: None,
            verifying: None,
            benchmarking: None,
            timestamp: String::new(),
            metrics: Values::new(),
        }
    }

    /// Its other measurements, as far as they are numbers or stand for one that is missing.
    pub fn observed(&self) -> Readings {
        let reading =
            |value: &Value| number(value).or(value.as_bool().map(f64::from)).or(value.is_null().then_some(f64::NAN));
        self.metrics.iter().filter_map(|(name, value)| Some((name.clone(), reading(value)?))).collect()
    }

    /// The fastest sample, as a search ranks by.
    pub fn least(&self) -> Result<f64, Status> {
        self.time.map(|time| self.samples.iter().copied().fold(time, f64::min))
    }

    /// How long the trial took when it was recorded.
    pub fn cost(&self) -> f64 {
        let measuring =
            self.benchmarking.unwrap_or_else(|| self.samples.iter().sum::<f64>().max(self.time.unwrap_or(0.0)));
        (self.compiling.unwrap_or(0.0) + self.verifying.unwrap_or(0.0) + measuring).max(0.0)
    }
}
