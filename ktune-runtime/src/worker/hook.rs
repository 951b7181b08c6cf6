//! The hooks through which the worker controls a site's prologue.
//!
//! A hook records the site for a dry run, forces a candidate on it, or times it. The state is
//! global because the tuned call may reach a site from any thread. The state's lock is released
//! before `require` runs, since that is the user's code and may call a site itself.

use super::seen_digests::SeenDigests;
use super::stopwatch::Stopwatch;
use super::visit::Visit;
use super::{channel, dry_run, isolation, pause, program_calls, queues};
use crate::backend::{DeviceInfo, DeviceOps, Unit};
use crate::error::{Cause, Error, Result};
use ktune_core::protocol::{Artifact, Candidate, Failure, Reply, Target, TargetId, stand_in_for};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Instant;

/// What the hooks are to do during one run of the tuned call, and what they saw.
#[derive(Default)]
pub(super) struct Watch {
    /// The targets that the call has reached. This is `Some` only in a dry run.
    pub dry_run_targets: Option<Vec<Target>>,
    /// The targets that a dry run has seen on another device than the open one.
    pub elsewhere: Vec<(TargetId, DeviceInfo)>,
    /// The targets of other backends that a dry run has seen, each with its backend's name.
    pub of_other_backends: Vec<(TargetId, String)>,
    /// The worker stays in this target's prologue, and answers questions about its `require`.
    pub consulted: Option<TargetId>,
    /// The candidate on trial, which its target must run.
    pub forced: Option<Candidate>,
    /// What other targets run in this call. Each outranks its target's stand-in.
    pub beside: Vec<Candidate>,
    /// After this moment, the end of a visit of the forced candidate's target ends the process.
    pub cut_short_after: Option<Instant>,
    /// This times the visits of the forced candidate's target.
    pub stopwatch: Option<Stopwatch>,
    /// The units that the engine has had compiled ahead of this run.
    pub artifacts: Vec<Artifact>,
    /// Whether the call has reached the forced candidate's target.
    pub was_forced: bool,
    /// Whether the forced candidate has yet to run at this tune point. Such a run is never timed.
    pub is_first_run: bool,
    /// Whether the call may use what it has prepared for the forced candidate in an earlier run.
    pub reuses_preparation: bool,
    /// Whether the forced candidate's site may return before the device has been given its work.
    pub leaves_work_to_caller: bool,
    /// Whether `require`, or a job's restrictions, refused the forced candidate.
    pub was_refused: bool,
    /// The first failure in a hook. It is kept because a site may turn ktune's error into its own.
    pub failure: Option<Failure>,
    /// What the site's expressions gave in the forced candidate's visits.
    pub digests: SeenDigests,
    /// How many units were built during the run.
    pub builds: usize,
    /// The warnings for the user. Only a dry run collects them.
    pub warnings: Vec<String>,
}

/// What the hooks of all threads share.
struct HookState {
    /// The name of the backend that this worker tunes, and its open device.
    device: Option<(&'static str, Arc<dyn DeviceOps>)>,
    /// This is `Some` while the tuned call runs.
    watch: Option<Watch>,
    /// The watch of a tuned call that waits at one of its sites.
    suspended: Option<Watch>,
    /// The candidate that this worker is dedicated to. Its target runs it when nothing is forced.
    dedicated: Option<Candidate>,
    /// The *stand-ins*: configurations that other targets run in place of their defaults.
    stand_ins: Vec<Candidate>,
}

static STATE: Mutex<HookState> = Mutex::new(HookState {
    device: None,
    watch: None,
    suspended: None,
    dedicated: None,
    stand_ins: Vec::new(),
});

/// From now on, every call of the candidate's target runs the candidate.
pub(super) fn dedicate(candidate: Candidate) {
    state().dedicated = Some(candidate);
    crate::unix::spoil_free_memory();
}

/// From now on, the targets of `candidates` run those in place of their defaults.
pub(super) fn set_stand_ins(candidates: Vec<Candidate>) {
    state().stand_ins = candidates;
}

/// Returns the configuration that a target runs in place of its default, if it has one.
pub fn stand_in(target: impl FnOnce() -> TargetId) -> Option<u64> {
    let state = state();
    if state.stand_ins.is_empty() {
        None
    } else {
        stand_in_for(&state.stand_ins, &target())
    }
}

/// Whether the tuned call is making its dry run.
pub fn is_dry_run() -> bool {
    with_watch(|watch| watch.dry_run_targets.is_some()) == Some(true)
}

/// Whether the tuned call is running one of many candidates that share this worker.
pub fn is_search_trial() -> bool {
    with_watch(|watch| watch.forced.is_some()) == Some(true) && state().dedicated.is_none()
}

fn state() -> MutexGuard<'static, HookState> {
    STATE.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Runs `work` under the lock, if the tuned call is running. A program's other threads are no part
/// of that call.
fn with_watch<T>(work: impl FnOnce(&mut Watch) -> T) -> Option<T> {
    if program_calls::is_programs_own() {
        return None;
    }
    state().watch.as_mut().map(work)
}

/// Names the backend and the device that this worker tunes.
pub fn set_device(backend: &'static str, ops: Arc<dyn DeviceOps>) {
    state().device = Some((backend, ops));
}

/// Runs `calls`, which must not unwind, under `watch`.
pub(super) fn watching<T>(watch: Watch, calls: impl FnOnce() -> T) -> (T, Watch) {
    let mut before = state();
    let candidate = watch.forced.clone().or_else(|| before.dedicated.clone());
    before.watch = Some(watch);
    drop(before);
    pause::set_running(true);
    let result = isolation::run_as(candidate.as_ref(), calls);
    pause::set_running(false);
    (result, state().watch.take().unwrap_or_default())
}

/// Runs `work`, which must not unwind, from within the tuned call but not under its watch.
pub(super) fn apart<T>(work: impl FnOnce() -> T) -> T {
    let mut before = state();
    before.suspended = before.watch.take();
    drop(before);
    let result = work();
    let mut after = state();
    after.watch = after.suspended.take();
    result
}

/// Whether the work of [`apart`] is running.
pub(super) fn is_apart() -> bool {
    state().suspended.is_some()
}

/// A guard that a visit holds until the site returns, if it is timed or may cut the call short.
pub struct Span;

impl Drop for Span {
    fn drop(&mut self) {
        with_watch(|watch| watch.stopwatch.as_mut().map(Stopwatch::stop));
        let end = with_watch(|watch| {
            watch
                .cut_short_after
                .filter(|_| !watch.leaves_work_to_caller)
        });
        if let Some(end) = end.flatten() {
            exit_if_past(end);
        }
    }
}

/// Waits for the device. If `end` has then passed, this answers the engine, and exits when told to.
fn exit_if_past(end: Instant) {
    let Some((_, ops)) = state().device.clone() else {
        return;
    };
    let has_finished = !std::thread::panicking() && !ops.is_capturing() && ops.finish().is_ok();
    if has_finished && Instant::now() > end {
        channel::send(&Reply::Passed);
        channel::receive();
        std::process::exit(0);
    }
}

/// Returns the configuration that this visit must use, or `None` for its default.
pub(crate) fn intercept(visit: &Visit<'_>, span: &mut Option<Span>) -> Option<Result<u64>> {
    if program_calls::is_programs_own() {
        return None;
    }
    let ops = open_device_of(visit)?;
    on_trial(visit, &*ops, span).or_else(|| {
        let beside = with_watch(|watch| {
            let mut candidates = watch.beside.iter();
            candidates.find_map(|candidate| visit.config_from(Some(candidate)))
        });
        let config = beside.flatten().or_else(|| stand_in(|| visit.target()))?;
        visit.allows(config).then_some(Ok(config))
    })
}

/// Returns the device that this worker tunes, if the visit is on it.
fn open_device_of(visit: &Visit<'_>) -> Option<Arc<dyn DeviceOps>> {
    let mut state = state();
    let (backend, ops) = state.device.clone()?;
    if backend != visit.backend.name {
        queues::record_other_backend(visit, &mut state.watch);
        return None;
    }
    queues::is_on_open_device(&*ops, visit, &mut state.watch).then_some(ops)
}

/// Does what the watch asks for this visit. Returns the configuration that the visit must use, if
/// its target is the one on trial.
fn on_trial(
    visit: &Visit<'_>,
    ops: &dyn DeviceOps,
    span: &mut Option<Span>,
) -> Option<Result<u64>> {
    let mut state = state();
    let is_any_forced = state
        .watch
        .as_ref()
        .is_some_and(|watch| watch.forced.is_some());
    if !is_any_forced && let Some(config) = visit.config_from(state.dedicated.as_ref()) {
        drop(state);
        return visit.allows(config).then_some(Ok(config));
    }
    if state.watch.as_ref()?.is_first_run {
        let forced = visit.config_from(state.watch.as_ref()?.forced.as_ref());
        drop(state);
        enter_library_mode(visit, forced);
        state = self::state();
    }
    let watch = state.watch.as_mut()?;
    if let Some(targets) = &watch.dry_run_targets {
        let is_settled = targets
            .iter()
            .any(|target| visit.belongs_to(&target.id) && !target.validity_varies);
        drop(state);
        if !is_settled {
            record_target(visit);
        }
        return None;
    }
    if watch
        .consulted
        .take_if(|target| visit.belongs_to(target))
        .is_some()
    {
        drop(state);
        dry_run::answer_for(&|key, config| visit.allows_at(key.unwrap_or(visit.key), config));
    }
    let config = visit.config_from(watch.forced.as_ref())?;
    watch.was_forced = true;
    drop(state);
    // In a sampled space, the candidate was tested only against the first visit's `require`.
    if let Some(clause) = visit.site.broken_clause(config, visit.require) {
        with_watch(|watch| watch.was_refused = true);
        return Some(Err(Error::new(format!(
            "a later call of the site breaks `{}`",
            clause.text
        ))));
    }
    let needs_span = |watch: &mut Watch| {
        queues::start_timing(ops, visit, watch) || watch.cut_short_after.is_some()
    };
    if with_watch(needs_span) == Some(true) {
        *span = Some(Span);
    }
    Some(Ok(config))
}

/// Sets the floating-point mode that the visit's libraries set when they were loaded. The lock must
/// not be held.
fn enter_library_mode(visit: &Visit<'_>, forced: Option<u64>) {
    // A failure here comes again when the call goes on, and is reported there.
    let config = forced.or_else(|| (visit.default)().ok());
    if let Some(config) = config.filter(|&config| visit.allows(config))
        && let Ok(units) = visit.library_units(config)
    {
        isolation::enter_library_mode(units);
    }
}

/// Notes what the expressions of a visit on the open device gave. Returns whether the visit belongs
/// to the forced candidate's target.
pub(crate) fn record_digests(visit: &Visit<'_>, text: Option<u64>, default: Option<u64>) -> bool {
    let recorded = with_watch(|watch| {
        visit.config_from(watch.forced.as_ref())?;
        watch.digests.generated.extend(text);
        watch.digests.defaults.extend(default);
        Some(())
    });
    recorded.flatten().is_some()
}

/// Notes that the forced candidate has loaded a kernel of the generated text with this digest.
pub(crate) fn record_loaded_text(digest: u64) {
    with_watch(|watch| watch.digests.loaded.insert(digest));
}

/// Adds the visit's target to those that the dry run has reached. The lock must not be held.
fn record_target(visit: &Visit<'_>) {
    let described = dry_run::describe(visit);
    with_watch(|watch| match described {
        Ok(target) => dry_run::add(watch.dry_run_targets.get_or_insert_default(), target),
        Err(failure) => {
            watch.failure.get_or_insert(failure);
        }
    });
}

/// Returns the configuration that a job's call must use, or `None` for its default.
///
/// This does for a job, which has one target and no site, what `intercept` does for a site.
pub fn forced_config(
    describe: impl FnOnce() -> Target,
    allows: &dyn Fn(u64) -> bool,
) -> Result<Option<u64>> {
    let mut state = state();
    let dedicated = state.dedicated.as_ref().map(|dedicated| dedicated.config);
    let Some(watch) = &mut state.watch else {
        return Ok(None);
    };
    if let Some(targets) = &mut watch.dry_run_targets {
        dry_run::add(targets, describe());
    }
    if watch.consulted.is_some() {
        drop(state);
        dry_run::answer_for(&|_, config| allows(config));
    }
    let Some(forced) = &watch.forced else {
        return Ok(dedicated.filter(|&config| allows(config)));
    };
    watch.was_forced = true;
    if watch.is_first_run && !allows(forced.config) {
        watch.was_refused = true;
        return Err(Error::new(
            "the job's restrictions refuse this configuration",
        ));
    }
    Ok(Some(forced.config))
}

/// Starts the stopwatch, if this run is timed. It stops when the result is dropped.
pub fn start_span() -> Option<Span> {
    let mut state = state();
    state.watch.as_mut()?.stopwatch.as_mut()?.start();
    Some(Span)
}

/// Passes warnings on to the user. It calls `messages` only in a dry run, so each is shown once.
pub fn warn(messages: impl FnOnce() -> Vec<String>) {
    if is_dry_run() {
        let messages = messages();
        with_watch(|watch| watch.warnings.extend(messages));
    }
}

/// Builds `unit`, from its artifact if the engine sent one. It tells the engine to switch time
/// limits.
pub fn build<T>(unit: &Unit, build: impl FnOnce(Option<&[u8]>) -> Result<T>) -> Result<T> {
    let sent = with_watch(|watch| {
        watch
            .artifacts
            .iter()
            .find(|(built, _)| built == unit)
            .map(|(_, artifact)| artifact.clone())
    });
    // A call that opens a context of its own compiles in every run, and that is not to be timed.
    let paused = with_watch(|watch| watch.stopwatch.as_mut().map(Stopwatch::pause)).flatten();
    channel::send(&Reply::Compiling);
    let started = Instant::now();
    pause::set_running(false);
    let built = match sent.flatten().transpose() {
        Ok(artifact) => isolation::load(unit, || build(artifact.as_deref())),
        Err(failure) => Err(Error::caused_by(Cause::Compile, failure.message)),
    };
    channel::send(&Reply::Compiled);
    with_watch(|watch| {
        pause::set_running(true);
        if let (Some(stopwatch), Some(depth)) = (&mut watch.stopwatch, paused) {
            stopwatch.resume(depth);
        }
        watch.builds += 1;
        if let Some(end) = &mut watch.cut_short_after {
            *end += started.elapsed();
        }
        if let Err(error) = &built {
            watch.failure.get_or_insert(error.duplicate().into());
        }
    });
    built
}
