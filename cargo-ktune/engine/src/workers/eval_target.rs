//! What a pool is asked to evaluate.

use super::worker::TunePoint;
use crate::device_settings::Settings;
use crate::limits::Limits;
use crate::sensors::Observers;
use ktune::__private::tuning::{Candidate, DeviceInfo, TargetId, backend_named};
use ktune_core::param::Kind;
use ktune_search::space::{Config, Space};
use std::collections::BTreeSet;
use std::sync::Arc;

/// One site at one tune point, and how its configurations are to be run.
#[derive(Clone)]
pub struct EvalTarget {
    /// Where in the workload the site is called.
    pub point: TunePoint,
    /// Which of the calls at that tune point is meant.
    pub target: TargetId,
    /// The site's configurations.
    pub space: Arc<Space>,
    /// What the workers run in place of a default that fails.
    pub stand_in: Option<Config>,
    /// Whether the tune point reaches no other target.
    pub is_alone: bool,
    /// Whether it reaches another site, so that each launch pays for that one too.
    pub has_other_sites: bool,
    /// How long one candidate may compile and run.
    pub limits: Limits,
    /// What is measured beside time.
    pub observers: Arc<Observers>,
    /// The parameters that set the device's clocks or power limit.
    pub settings: Arc<Settings>,
}

/// How the workers on `device` write a value for its kernels. Another crate's backend gets C's
/// literals.
pub fn literal_for(device: &DeviceInfo) -> fn(Kind, &str) -> String {
    match backend_named(&device.backend) {
        Some(backend) => backend.literal,
        None => Kind::define,
    }
}

/// Whether `targets`, which one tune point reaches, are of more than one site.
pub fn are_of_several_sites<'a>(targets: impl Iterator<Item = &'a TargetId>) -> bool {
    let sites = BTreeSet::from_iter(targets.map(|target| (&target.package, &target.site)));
    sites.len() > 1
}

impl EvalTarget {
    /// The configuration that is known to run: the default, or its stand-in.
    pub fn working_config(&self) -> Config {
        self.stand_in.unwrap_or(self.space.baseline())
    }

    /// Names `config` of this target in the protocol's terms.
    pub fn candidate(&self, config: Config) -> Candidate {
        Candidate {
            target: self.target.clone(),
            config,
        }
    }
}
