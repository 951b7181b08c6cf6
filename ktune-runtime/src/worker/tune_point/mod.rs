//! Serves the engine's requests at a tune point, which is one call of `tune`.
//!
//! This file dispatches the requests and runs the tuned call. Each submodule adds the methods of
//! [`TunePoint`] for one kind of check or measurement.

mod checking;
mod confirming;
mod data_digest;
mod guard_zones;
mod in_program;
mod judging;
mod large_inputs;
mod longer_buffers;
mod observing;
mod output_contents;
pub mod site_alone;
mod timing;
mod workspaces;

use super::failure::{guarded, out_of_turn};
use super::hook::{self, Watch};
use super::seen_digests::SeenDigests;
use super::snapshot::Snapshot;
use super::stopwatch::Reading;
use super::{channel, program_calls};
use crate::backend::{DeviceOps, Region};
use crate::subject::{Bench, Bytes, GoalHooks, OutputInfo, Subject};
use judging::Judge;
use ktune_core::protocol::{Candidate, Failure, FailureKind, Reply, Request, TargetId};
use large_inputs::KnownInputs;
use std::any::Any;
use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// After this many builds the loaded kernels are dropped, which keeps a long search's memory flat.
const MAX_BUILDS: usize = 256;
/// The kernels are also dropped once this many candidates have run with them.
const MAX_WARM: usize = 1024;

/// The result of a step, whose failure goes to the engine.
type Outcome<T = ()> = Result<T, Failure>;

/// What the worker keeps while it stays at one tune point.
struct TunePoint<'a> {
    ops: &'a Arc<dyn DeviceOps>,
    subject: &'a mut dyn Subject,
    outputs: Vec<OutputInfo>,
    goal_hooks: GoalHooks<'a>,
    snapshot: Snapshot<'a>,
    /// The digest of the data that was uploaded before this tune point.
    input_digest: u64,
    /// The outputs that the defaults gave. It is empty until the reference is established.
    baseline: Bytes,
    /// The outputs that the user, or another worker, says are right. They outrank `baseline`.
    explicit: Option<Bytes>,
    /// The outputs that were read last. The memory is reused, since fresh pages would cost as much
    /// as the transfer.
    actual: Bytes,
    judge: Judge,
    inputs: KnownInputs,
    /// Whether `require` refused the candidate of the last launch.
    was_refused: bool,
    /// Whether the candidate that this worker is dedicated to is wrong or refused here.
    is_rejected: bool,
    /// Whether a candidate has written outside its memory, so that the process cannot be trusted.
    is_damaged: bool,
    /// Whether there may be outputs that the program allocated itself, which have no guard zones.
    /// This turns false once every output is known to have zones, or to be unable to have any.
    may_have_own_outputs: bool,
    /// The candidates that have run since their kernels were loaded.
    warm: HashSet<Candidate>,
    /// The targets whose work is done only after their site has returned.
    timed_as_whole_calls: HashSet<TargetId>,
    /// How many units have been built since the kernels were last dropped.
    builds: usize,
    /// A buffer that is written to push the data out of a GPU's cache, and its owner.
    evictor: Option<(Region, Box<dyn Any>)>,
    /// What the site's expressions have given since a confirmation last began.
    digests: SeenDigests,
    /// What other targets run during the present request, whenever a candidate is forced.
    beside: Vec<Candidate>,
    /// Whether a dry run has found that the defaults should give the same bits in every run.
    is_repeatable: bool,
}

/// Serves the engine until it leaves the tune point. The outputs are then those of one ordinary
/// call.
pub fn serve_tune_point(
    bench: &Bench,
    goal_hooks: GoalHooks<'_>,
    subject: &mut dyn Subject,
) -> crate::Result {
    channel::send(&Reply::Stopped {
        has_reference: subject.has_reference(),
    });
    let outcome = match serve_until_left(bench, goal_hooks, subject) {
        Ok(Outputs::Restored) => call_for_workload(bench, subject),
        Ok(Outputs::Final) => Ok(()),
        Err(error) => Err(error),
    };
    hook::set_stand_ins(Vec::new());
    outcome
}

/// Serves the engine at a program's own call. The outputs are then as they were before.
pub fn serve_programs_call(bench: &Bench, subject: &mut dyn Subject) -> crate::Result {
    channel::send(&Reply::Stopped {
        has_reference: false,
    });
    let outcome = serve_until_left(bench, GoalHooks::default(), subject);
    hook::set_stand_ins(Vec::new());
    outcome.and_then(|_| bench.ops.finish())
}

/// What the outputs hold once the engine has left a tune point.
enum Outputs {
    /// They hold what they did before.
    Restored,
    /// They hold the call's result, so that it need not be made.
    Final,
}

/// Waits for a request other than `StandIn`. That one is served here, so that a tune point that is
/// only passed through needs no snapshot.
fn next_request() -> Request {
    loop {
        match channel::receive() {
            Request::StandIn { candidates } => hook::set_stand_ins(candidates),
            request => return request,
        }
        channel::send(&Reply::Passed);
    }
}

fn serve_until_left(
    bench: &Bench,
    goal_hooks: GoalHooks<'_>,
    subject: &mut dyn Subject,
) -> crate::Result<Outputs> {
    let mut request = next_request();
    if !matches!(request, Request::Leave) {
        let mut tune_point = TunePoint::new(bench, goal_hooks, subject)?;
        while !matches!(request, Request::Leave) {
            if let Some(next) = tune_point.time_site_alone(&request) {
                request = next;
                continue;
            }
            channel::answer(guarded(|| tune_point.serve(request)));
            tune_point.beside.clear();
            request = next_request();
        }
        tune_point.snapshot.restore(tune_point.subject)?;
        // A call that uploads must not make later tune points depend on how often it ran.
        bench.digest.set(tune_point.input_digest);
        if tune_point.is_rejected && !program_calls::is_program() {
            tune_point.leave_with_reference()?;
            return Ok(Outputs::Final);
        }
    }
    Ok(Outputs::Restored)
}

/// Makes the call whose outputs the workload goes on with.
fn call_for_workload(bench: &Bench, subject: &mut dyn Subject) -> crate::Result {
    bench.ops.finish()?;
    let (called, watch) = hook::watching(Watch::default(), || guarded(|| Ok(subject.call())));
    // A family that the device cannot run must not keep the workload from its next one.
    if let Some(failure) = watch.failure
        && failure.kind == FailureKind::Unsupported
    {
        return Ok(());
    }
    match called {
        Ok(result) => result,
        Err(panic) => Err(panic.into()),
    }
}

impl<'a> TunePoint<'a> {
    fn new(
        bench: &'a Bench,
        goal_hooks: GoalHooks<'a>,
        subject: &'a mut dyn Subject,
    ) -> crate::Result<Self> {
        Ok(Self {
            snapshot: Snapshot::take(bench, subject)?,
            ops: &bench.ops,
            outputs: subject.outputs(),
            subject,
            goal_hooks,
            input_digest: bench.digest.get(),
            baseline: Bytes::new(),
            explicit: None,
            actual: Bytes::new(),
            judge: Judge::default(),
            inputs: KnownInputs::default(),
            was_refused: false,
            is_rejected: false,
            is_damaged: false,
            may_have_own_outputs: true,
            warm: HashSet::new(),
            timed_as_whole_calls: HashSet::new(),
            builds: 0,
            evictor: None,
            digests: SeenDigests::default(),
            beside: Vec::new(),
            is_repeatable: false,
        })
    }

    /// Answers one request.
    fn serve(&mut self, request: Request) -> Outcome<Reply> {
        match request {
            Request::DryRun => Ok(self.dry_run()),
            Request::Exit => std::process::exit(0),
            Request::Consult { target } => {
                let watch = Watch {
                    consulted: Some(target),
                    ..Watch::default()
                };
                // The call returns only if it never reaches the target.
                self.run(watch, Self::call_afresh).0?;
                Err(call_varies())
            }
            Request::Reference => {
                self.establish_reference()?;
                let (input_digest, given_digest) = self.data_digests()?;
                Ok(Reply::Referenced {
                    is_explicit: self.explicit.is_some(),
                    input_digest,
                    given_digest,
                })
            }
            Request::Confirm {
                candidate,
                reference,
                launches,
                beside,
            } => {
                self.beside = beside;
                let confirmation = self.confirm(&candidate, reference, launches)?;
                Ok(Reply::Confirmed { confirmation })
            }
            Request::Launch {
                candidate,
                beside,
                enough_seconds,
            } => {
                self.beside = beside;
                let end = |seconds| Instant::now() + Duration::from_secs_f64(seconds);
                let watch = Watch {
                    cut_short_after: enough_seconds.map(end),
                    ..forcing(&candidate)
                };
                self.run(watch, Self::call_afresh).0?;
                Ok(Reply::Passed)
            }
            Request::ForgetKernels => {
                self.forget_kernels();
                Ok(Reply::Passed)
            }
            request if self.baseline.is_empty() => Err(out_of_turn(&request)),
            request => self.serve_with_reference(request),
        }
    }

    /// Answers a request that can come only once the reference is established.
    fn serve_with_reference(&mut self, request: Request) -> Outcome<Reply> {
        match request {
            Request::Export { default } => {
                let reference = self.export_reference(default);
                Ok(Reply::Exported { reference })
            }
            Request::ProbeZones { default } => {
                let (zones, failure) = self.probe_zones(&default)?;
                Ok(Reply::ZonesProbed { zones, failure })
            }
            Request::ProbeOutput { default, output } => {
                let overwritten = self.probe_output(&default, output)?;
                Ok(Reply::OutputProbed { overwritten })
            }
            Request::ProbeWorkspaces { default } => {
                let workspaces = self.probe_workspaces(&default)?;
                Ok(Reply::WorkspacesProbed { workspaces })
            }
            Request::Reproduce => self.reproduce().map(|()| Reply::Passed),
            Request::Recheck if self.is_damaged => Err(Failure::new(
                FailureKind::Crash,
                "a candidate has written outside its memory",
            )),
            Request::Recheck => self.recheck().map(|()| Reply::Passed),
            Request::Check {
                candidate,
                inputs_too,
                artifacts,
            } => {
                self.limit_memory();
                self.check_trial(candidate, inputs_too, artifacts)?;
                Ok(Reply::Passed)
            }
            Request::Calibrate {
                candidate,
                may_batch,
                in_program,
            } => {
                let timing = self.calibrate(&candidate, may_batch, in_program)?;
                Ok(Reply::Calibrated { timing })
            }
            Request::Time {
                candidate,
                timing,
                beside,
            } => {
                self.beside = beside;
                let Reading {
                    seconds, gate_held, ..
                } = self.sample(&candidate, timing)?;
                Ok(Reply::Timed { seconds, gate_held })
            }
            Request::Accuracy { candidate } => {
                let values = self.accuracy(&candidate)?;
                Ok(Reply::Observed { values })
            }
            Request::Observe { candidate } => {
                let values = self.observe(&candidate)?;
                Ok(Reply::Observed { values })
            }
            Request::KeepBusy { candidate, seconds } => {
                let busy = self.keep_busy(&candidate, Duration::from_secs_f64(seconds))?;
                Ok(Reply::Number {
                    value: busy.as_secs_f64(),
                })
            }
            Request::Profile { candidate } => self.profile(&candidate).map(|never| match never {}),
            Request::Derive { closure, values } => {
                let value = self.derive(closure, &values)?;
                Ok(Reply::Number { value })
            }
            request => Err(out_of_turn(&request)),
        }
    }

    /// Runs the defaults once, and reports the targets that the call reaches.
    fn dry_run(&mut self) -> Reply {
        let watch = Watch {
            dry_run_targets: Some(Vec::new()),
            ..Watch::default()
        };
        let (outcome, watch) = self.run(watch, Self::call_afresh);
        self.is_repeatable = watch
            .dry_run_targets
            .as_deref()
            .is_some_and(data_digest::are_repeatable);
        Reply::DryRunDone {
            targets: watch.dry_run_targets.unwrap_or_default(),
            elsewhere: watch.elsewhere,
            of_other_backends: watch.of_other_backends,
            failure: outcome.err(),
            warnings: watch.warnings,
            goal_spec: self.goal_hooks.goal_spec.clone(),
            opened_as: self.ops.opened_as(),
        }
    }

    /// Restores the buffers, and makes the tuned call.
    fn call_afresh(&mut self) -> crate::Result {
        self.snapshot.restore(self.subject)?;
        self.call_when_idle()
    }

    /// Waits for the device, and makes the tuned call. Work on another queue would not wait for a
    /// restore that is still under way.
    fn call_when_idle(&mut self) -> crate::Result {
        self.ops.finish()?;
        self.subject.call()
    }

    /// Runs `calls` under `watch`, waits for the device, and names the first thing that went wrong.
    fn run(
        &mut self,
        mut watch: Watch,
        calls: impl FnOnce(&mut Self) -> crate::Result,
    ) -> (Outcome, Watch) {
        watch.is_first_run = watch
            .forced
            .as_ref()
            .is_none_or(|candidate| !self.warm.contains(candidate));
        if watch.forced.is_some() {
            watch.beside.clone_from(&self.beside);
        }
        let reused = watch.forced.as_ref().filter(|_| watch.reuses_preparation);
        let is_prepared = self.subject.reuse_preparation(reused);
        // The site has had its visit when the call was prepared.
        watch.was_forced = is_prepared == Some(true);
        let (called, mut watch) = hook::watching(watch, || guarded(|| Ok(calls(self)?)));
        self.subject.reuse_preparation(None);
        self.inputs.note_run(watch.forced.as_ref());
        if let Some(candidate) = &watch.forced
            && (watch.leaves_work_to_caller || is_prepared.is_some())
        {
            self.timed_as_whole_calls.insert(candidate.target.clone());
        }
        self.builds += watch.builds;
        self.digests.append(&mut watch.digests);
        self.was_refused = watch.was_refused;
        if watch.is_first_run {
            self.ops.discover_other_queues();
        }
        if let Err(error) = self.ops.finish() {
            let mut message = format!("the device failed: {error}");
            // A call that returns early may leave the device unusable, as in the capture of a
            // graph.
            if let Some(first) = watch.failure.as_ref().or(called.as_ref().err()) {
                message = format!("{message}; the call had failed: {}", first.message);
            }
            return (Err(Failure::new(FailureKind::Crash, message)), watch);
        }
        self.snapshot.forget_transient_buffers();
        let outcome = match (watch.failure.take(), called) {
            (Some(failure), _) => Err(failure),
            (None, Err(failure))
                if failure.kind == FailureKind::Launch && is_about_limits(&failure.message) =>
            {
                Err(Failure::new(
                    failure.kind,
                    with_launch_rules(&failure.message, &self.ops.launch_limits()),
                ))
            }
            (None, Ok(())) if watch.forced.is_some() && !watch.was_forced => Err(call_varies()),
            (None, called) => called,
        };
        if let (Ok(()), Some(candidate)) = (&outcome, &watch.forced) {
            self.warm.insert(candidate.clone());
        }
        if self.ops.has_dropped_contexts() {
            self.forget_kernels();
        }
        (outcome, watch)
    }

    /// Drops the loaded kernels if there are too many.
    fn limit_memory(&mut self) {
        if self.builds > MAX_BUILDS || self.warm.len() > MAX_WARM {
            self.forget_kernels();
        }
    }

    fn forget_kernels(&mut self) {
        self.subject.forget_kernels();
        self.warm.clear();
        self.inputs = KnownInputs::default();
        self.builds = 0;
    }
}

/// Makes a failure that is the fault of the workload or job, and of no candidate.
fn workload_failure(message: impl Into<String>) -> Failure {
    Failure::new(FailureKind::Workload, message)
}

/// Fails as a wrong result, if a check has found something.
fn fail_if_found(finding: Option<String>) -> Outcome {
    match finding {
        Some(message) => Err(Failure::new(FailureKind::Wrong, message)),
        None => Ok(()),
    }
}

/// Makes the failure of a tuned call that does not do the same in every run.
fn call_varies() -> Failure {
    workload_failure(
        "the tuned call must reach the same sites, with the same keys, every time it runs; \
         a graph that it launches must be captured in every run",
    )
}

/// Makes a watch under which the candidate's target runs the candidate.
fn forcing(candidate: &Candidate) -> Watch {
    Watch {
        forced: Some(candidate.clone()),
        ..Watch::default()
    }
}

/// Whether a driver's message has one of the codes for a launch that is too large. Drivers never
/// say which limit it hit.
fn is_about_limits(message: &str) -> bool {
    [
        "_INVALID_VALUE",
        "_OUT_OF_RESOURCES",
        "CL_INVALID_WORK_",
        "hipErrorInvalid",
    ]
    .iter()
    .any(|code| message.contains(code))
}

/// Adds the device's limits to a driver's message.
///
/// OpenCL has one code for a group that is too large, and for one that does not suit the kernel or
/// the global size. So that code gets all three rules.
fn with_launch_rules(message: &str, limits: &str) -> String {
    if message.contains("CL_INVALID_WORK_GROUP_SIZE") {
        format!(
            "{message}; the global size must be a multiple of the group's, the group must match \
             any `reqd_work_group_size`, and {limits}"
        )
    } else {
        format!("{message}; {limits}")
    }
}
