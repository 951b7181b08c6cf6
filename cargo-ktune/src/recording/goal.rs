//! What a goal makes of recorded trials.

use super::Recording;
use crate::cli::GoalArgs;
use crate::error::Result;
use crate::evaluate::{Fault, Status, Verdict};
use crate::goal::{Goal, Readings};
use crate::space::Config;

impl Recording {
    pub fn goal(&self, args: &GoalArgs) -> Result<Goal> {
        let observed = self.records().flat_map(|record| record.observed().into_keys()).collect();
        let case = self
            .about
            .case
            .iter()
            .flat_map(|(name, value)| [format!("case.{name}"), name.clone()].map(|name| (name, value.clone())));
        Goal::new(&args.on_top_of(Default::default()), &self.space, &observed, &case.collect())
            .map_err(|error| error.within(&self.label))
    }

    /// A trial's time, and all that `goal` has of it.
    pub fn readings(&self, goal: &Goal, config: Config) -> Result<Verdict<(f64, Readings)>> {
        let time = match self.time(config) {
            Ok(time) => time,
            Err(fault) => return Ok(Err(fault)),
        };
        Ok(Ok((time, goal.derive((&self.space, config), time, &self.observed(config), &mut |_, _| Ok(f64::NAN))?)))
    }

    pub fn time(&self, config: Config) -> Verdict<f64> {
        let time = self.record(config).map_or(Err(Status::LaunchError), |record| record.time);
        time.map_err(|status| Fault::new(status, "as recorded"))
    }

    pub fn observed(&self, config: Config) -> Readings {
        self.record(config).map(|record| record.observed()).unwrap_or_default()
    }
}
