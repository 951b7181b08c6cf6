//! What lasts from the dry run to the end of a run.

use super::confirm::SharedPoints;
use super::coverage::Coverage;
use super::pools::WorkerPools;
use crate::events::EventHandler;
use crate::monitor::Monitor;
use crate::plan::Plan;
use ktune::__private::tuning::TargetId;
use ktune_search::space::Values;
use std::collections::BTreeMap;

/// What all the sites of a run share. The dry run makes it, and every later stage takes it.
pub struct Session<'a> {
    pub plan: &'a Plan,
    pub monitor: &'a Monitor,
    pub on_event: EventHandler<'a>,
    /// How many processes may compile at once.
    pub parallelism: usize,
    pub pools: WorkerPools,
    pub coverage: Coverage,
    /// The winners of the sites that are already confirmed. Later sites are checked beside them.
    pub latest_winners: LatestWinners,
    /// What is right at the tune points that several sites are confirmed at.
    pub shared_points: SharedPoints,
    /// Whether each site's sanitizer runs have all of a call that reaches other sites too.
    pub sanitizes_whole_calls: bool,
}

/// This run's winners, whether or not they are stored yet, by the device's label and the call.
pub type LatestWinners = BTreeMap<(String, TargetId), Values>;
