//! Makes a simulator's first runs in the background, while the real device makes the other checks.
//!
//! Nothing is concluded here. [`Sanitizer::check`] goes the same way as ever, and takes the outcome
//! of a run that has been made already.

use super::case::SanitizerCase;
use super::run::{Outcome, Run};
use super::{Sanitizer, by_size, select, time_limit};
use crate::cases::Case;
use crate::device_filter::is_shared;
use crate::monitor::Monitor;
use crate::plan::Workload;
use crate::workers::eval_target::EvalTarget;
use crate::workers::slots::DeviceSlot;
use ktune_search::cancel::Cancel;
use ktune_search::space::Config;
use std::sync::mpsc;
use std::thread::JoinHandle;

/// Beside a device that takes all the cores, a run gets this much more time.
const TIME_FACTOR_BESIDE_A_CPU: f64 = 1.5;

/// Runs that are under way. Dropping this ends them.
#[derive(Default)]
pub struct EarlyRuns {
    /// The id of each run, and where its outcome arrives if it is made.
    outcomes: Vec<(String, mpsc::Receiver<Outcome>)>,
    thread: Option<(JoinHandle<()>, Cancel)>,
}

/// One run, with all that it needs on another thread.
struct Order {
    workload: Workload,
    case: Case,
    eval: EvalTarget,
    config: Config,
    /// Whether the configuration will have a verdict from a smaller case.
    has_verdict: bool,
}

impl Sanitizer {
    /// Starts the first pass on each of `cases`, if the tool does not need the device.
    pub fn start_early(&self, cases: &[(SanitizerCase<'_>, Config)]) -> EarlyRuns {
        let mut early = EarlyRuns::default();
        if self.has_whole_calls {
            return early;
        }
        let mut orders = Vec::new();
        for (case, config) in by_size(cases).into_iter().map(|index| &cases[index]) {
            let order = Order {
                workload: case.workload.clone(),
                case: case.case.clone(),
                eval: case.eval.clone(),
                config: *config,
                has_verdict: !orders.is_empty(),
            };
            let obstacle = self.known_obstacle(case, *config, order.has_verdict);
            let Some(id) = order.with_run(&self.slot, |run| run.id()) else {
                break;
            };
            if obstacle.is_some() {
                break;
            }
            let (sender, receiver) = mpsc::channel();
            early.outcomes.push((id, receiver));
            orders.push((order, sender));
        }
        if !orders.is_empty() {
            let (slot, monitor) = (self.slot.clone(), self.monitor.with_own_cancel());
            let cancel = monitor.cancel().clone();
            let thread = std::thread::spawn(move || run_in_turn(orders, &slot, &monitor));
            early.thread = Some((thread, cancel));
        }
        early
    }
}

/// Makes the runs, up to the first that is not clean.
fn run_in_turn(orders: Vec<(Order, mpsc::Sender<Outcome>)>, slot: &DeviceSlot, monitor: &Monitor) {
    for (order, sender) in orders {
        let outcome = order.with_run(slot, |mut run| {
            if is_shared(&slot.device) {
                run.time_limit = run.time_limit.mul_f64(TIME_FACTOR_BESIDE_A_CPU);
            }
            run.on(slot, monitor)
        });
        let Some(Ok(outcome)) = outcome else {
            return;
        };
        let is_clean = outcome.obstacle.is_none() && outcome.findings.is_empty();
        if sender.send(outcome).is_err() || !is_clean {
            return;
        }
    }
}

impl Order {
    /// Gives the run to `work`, if it can be made beside the device. One behind a launcher cannot,
    /// since there may be only one allocation.
    fn with_run<T>(&self, slot: &DeviceSlot, work: impl FnOnce(Run<'_>) -> T) -> Option<T> {
        let case = SanitizerCase {
            workload: &self.workload,
            case: &self.case,
            eval: &self.eval,
        };
        let tool = select::tool_for(&case, slot).ok()??;
        tool.simulator().filter(|_| slot.is_local())?;
        Some(work(Run {
            tool: &*tool,
            pass: tool.passes().first()?,
            case: &case,
            config: self.config,
            beside: &[],
            time_limit: time_limit(&*tool, self.has_verdict),
            may_end_early: self.eval.has_other_sites,
        }))
    }
}

impl EarlyRuns {
    /// Waits for the outcome of `run`. If that is not among these runs, they end, so that the caller
    /// can make it with the cores to itself.
    pub(super) fn take(&mut self, run: &Run<'_>) -> Option<Outcome> {
        let id = run.id();
        let position = self.outcomes.iter().position(|(own, _)| *own == id);
        let outcome = position.and_then(|it| self.outcomes.remove(it).1.recv().ok());
        if outcome.is_none() {
            *self = Self::default();
        }
        outcome
    }
}

impl Drop for EarlyRuns {
    fn drop(&mut self) {
        if let Some((thread, cancel)) = self.thread.take() {
            cancel.cancel();
            _ = thread.join();
        }
    }
}
