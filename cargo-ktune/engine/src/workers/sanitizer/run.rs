//! One launch of one configuration, in a worker of its own under a sanitizer.

use super::case::SanitizerCase;
use super::finding::Finding;
use super::tool::{Pass, Tool};
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::monitor::Monitor;
use crate::plan::{Steering, Transcript, Workload};
use crate::workers::slots::DeviceSlot;
use crate::workers::worker::Worker;
use ktune::__private::tuning::{Candidate, DeviceInfo, Request};
use ktune_search::space::Config;
use ktune_search::trial::{Fault, Status, Verdict};
use std::time::{Duration, Instant};

/// How long a launcher may take to find a node for the worker.
const MAX_QUEUEING: Duration = Duration::from_secs(30);

/// A call that may end early does so once it has run for this long.
const ENOUGH_SECONDS: f64 = 0.25;

/// One configuration, on one case, under one pass of a tool.
pub struct Run<'a> {
    pub tool: &'a dyn Tool,
    pub pass: &'a Pass,
    pub case: &'a SanitizerCase<'a>,
    pub config: Config,
    /// What the call's other targets run, in place of their defaults.
    pub beside: &'a [Candidate],
    pub time_limit: Duration,
    /// Whether a slow call may end with a visit of the target, before its other sites have run.
    pub may_end_early: bool,
}

/// What a [`Run`] has shown.
pub struct Outcome {
    /// The distinct faults. Those of a run that did not finish are real, but there may be more.
    pub findings: Vec<Finding>,
    pub obstacle: Option<Obstacle>,
    /// All that the worker and the tool printed.
    pub log: String,
    pub duration: Duration,
}

/// What has kept a sanitizer from seeing a whole launch.
#[derive(Clone)]
pub enum Obstacle {
    /// No other run would start either.
    CannotStart(String),
    /// It ran out of time or memory, as it would on any larger case.
    TooLarge,
    /// The tool or the workload failed in this run, for the given reason.
    Failed(String),
}

impl Run<'_> {
    /// A hash of all that the outcome depends on, if the other targets run their defaults.
    pub fn id(&self) -> String {
        let SanitizerCase {
            workload,
            case,
            eval,
        } = self.case;
        let point = (&workload.id, case.index, &case.given, eval.point.ordinal);
        let candidate = (&eval.target.defines, &eval.target.key, self.config);
        let limits = (self.time_limit, self.may_end_early);
        crate::digest::of(&(&self.pass.words, point, candidate, limits))
    }

    /// Makes the run on the device of `slot`. The only error is that the user has cancelled.
    pub fn on(&self, slot: &DeviceSlot, monitor: &Monitor) -> Result<Outcome> {
        let started = Instant::now();
        let transcript = Transcript::default();
        let mut workload = Workload {
            wrapper: self.pass.wrapper(self.tool),
            transcript: Some(transcript.clone()),
            ..self.case.workload.clone()
        };
        // A simulator takes the driver's place, and is the only device.
        if self.tool.simulator().is_some() {
            workload.steering = Steering::default();
        }
        let mut worker = slot.worker(&workload, monitor);
        worker.prepare_for(&slot.device);

        let mut obstacle = match as_verdict(self.open(&mut worker, slot))? {
            Ok(device) => self.launch_and_exit(&mut worker, &device)?,
            Err(fault) => Some(Obstacle::CannotStart(one_line(&fault))),
        };
        drop(worker);

        if transcript.is_full() {
            obstacle = obstacle.or(Some(Obstacle::TooLarge));
        }
        let log = transcript.take();
        if log.contains("std::bad_alloc") {
            obstacle = Some(Obstacle::TooLarge);
        }
        obstacle = obstacle.or_else(|| self.tool.tool_failure(&log).map(Obstacle::Failed));
        Ok(Outcome {
            findings: distinct_findings(self.tool, self.case.workload, &log),
            obstacle,
            log,
            duration: started.elapsed(),
        })
    }

    /// Starts the worker, and opens the device that the kernels are to run on.
    fn open(&self, worker: &mut Worker, slot: &DeviceSlot) -> Result<DeviceInfo> {
        if !worker.wait_until_launched(MAX_QUEUEING)? {
            return Err(Error::WorkerLost(
                "the launcher finds no node for its worker".to_owned(),
            ));
        }
        let mut device = slot.device.clone();
        if let Some(name) = self.tool.simulator() {
            let simulator = worker
                .devices()?
                .into_iter()
                .find(|found| found.identity.name.contains(name))
                .ok_or_else(|| Error::device("the worker does not see its device"))?;
            // A job's space follows the limits, and must stay the same.
            device = DeviceInfo {
                limits: device.limits,
                ..simulator
            };
        }
        worker.open(&device)?;
        Ok(device)
    }

    /// Launches the candidate, and then has the worker exit so that the tool ends its report.
    fn launch_and_exit(
        &self,
        worker: &mut Worker,
        device: &DeviceInfo,
    ) -> Result<Option<Obstacle>> {
        let limits = Limits {
            run: self.time_limit,
            compile: self.case.eval.limits.compile,
        };
        let launched = as_verdict(self.launch(worker, device, limits))?.flatten();
        if worker.is_running() {
            // There is no reply, and only the report matters.
            let _ = as_verdict(worker.ask(&Request::Exit, limits))?;
        }
        Ok(match launched {
            Ok(()) => None,
            Err(fault) if limits.hit_by(&fault).is_some() => Some(Obstacle::TooLarge),
            Err(fault) => Some(Obstacle::Failed(fault.headline().to_owned())),
        })
    }

    /// Runs the workload up to the tune point, and launches the candidate there. The limit for
    /// running covers both.
    fn launch(&self, worker: &mut Worker, device: &DeviceInfo, limits: Limits) -> Result<Verdict> {
        let candidate = self.case.eval.candidate(self.config);
        let started = Instant::now();
        let mut reached = worker.enter(device, self.case.case, Some(candidate.clone()), limits)?;
        for _ in 0..self.case.eval.point.ordinal {
            if reached == Ok(true) {
                reached = worker.next_point(limits)?;
            }
        }
        let spent = started.elapsed().saturating_sub(worker.longest_compile());
        let limits = limits.with_run(limits.run.saturating_sub(spent));
        let request = Request::Launch {
            candidate,
            beside: self.beside.to_vec(),
            enough_seconds: self.may_end_early.then_some(ENOUGH_SECONDS),
        };
        match reached {
            Ok(true) => Ok(worker.ask(&request, limits)?.map(drop)),
            Ok(false) => Ok(Err(Fault::new(
                Status::LaunchError,
                "the workload ends before it calls `tune`",
            ))),
            Err(fault) => Ok(Err(fault)),
        }
    }
}

/// The faults in `log`, each once, with paths that start from the workload's folder.
pub fn distinct_findings(tool: &dyn Tool, workload: &Workload, log: &str) -> Vec<Finding> {
    let dir = workload.working_dir.canonicalize().unwrap_or_default();
    let mut distinct = Vec::new();
    for finding in tool.findings(log) {
        let finding = finding.relative_to(&dir);
        if !distinct.contains(&finding) {
            distinct.push(finding);
        }
    }
    distinct
}

/// Turns an error into a fault. Under a sanitizer, only a cancellation may end the whole run.
fn as_verdict<T>(result: Result<T>) -> Result<Verdict<T>> {
    match result {
        Ok(value) => Ok(Ok(value)),
        Err(error) if error.is_cancelled() => Err(error),
        Err(error) => Ok(Err(Fault::new(Status::Crash, error.to_string()))),
    }
}

/// Joins the fault's first line and the last line that the worker printed.
fn one_line(fault: &Fault) -> String {
    match fault.message.lines().skip(1).last() {
        Some(last) => format!("{}: {}", fault.headline(), last.trim()),
        None => fault.headline().to_owned(),
    }
}
