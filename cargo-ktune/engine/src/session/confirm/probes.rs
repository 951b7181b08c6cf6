//! The cases that a family's configurations are confirmed on, and what is right on each.
//!
//! A *probe* is one call of the site on one case, with the reference that a worker made there with
//! the defaults. A case is *declared* if it is the user's, and *derived* if ktune made it up.

use super::sizes::volume;
use super::tune_points::{PointId, PointRun, SharedPoints};
use crate::cases::Case;
use crate::error::{Error, Result};
use crate::limits::Limits;
use crate::monitor::{Monitor, Step};
use crate::plan::Workload;
use crate::results::{self, Defines, Key};
use crate::session::family::Family;
use crate::session::problem::SiteCall;
use crate::session::task::SiteTask;
use crate::workers::{
    DeviceSlot, EvalTarget, Reference, TunePoint, Worker, are_of_several_sites, fault_of,
    literal_for, unexpected,
};
use ktune::__private::tuning::{
    Candidate, DeviceInfo, Reply, Request, Target, TargetId, stand_in_for,
};
use ktune_search::space::{Config, Space, Values};
use ktune_search::text::assignments;
use ktune_search::trial::{Fault, Status, Verdict};
use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;
use std::time::{Duration, Instant};

/// An untuned case gets this long, plus [`UNTUNED_TIME_FACTOR`] times the slowest tuned case's
/// time.
const MIN_UNTUNED_TIME: Duration = Duration::from_secs(5);
const UNTUNED_TIME_FACTOR: u32 = 20;
/// Varying the memory takes about ten launches. A derived case is spared that if its volume is over
/// both this and [`LARGE_VOLUME_FACTOR`] times the smallest tuned one's. The sizes around that
/// smallest one have the same kinds of edges.
const LARGE_VOLUME: f64 = (1 << 18) as f64;
const LARGE_VOLUME_FACTOR: f64 = 16.0;

/// One call of the site on one case, and its reference.
pub struct Probe<'a> {
    pub workload: &'a Workload,
    pub case: Case,
    pub key: Key,
    pub eval: EvalTarget,
    /// The probes of one tune point share this.
    pub reference: Arc<Reference>,
    pub companions: Vec<Companion>,
    /// A declared case must work, but a derived one may be outside the site's domain.
    pub is_derived: bool,
}

/// Another site that the same call reaches, or the same site with other defines or another key.
pub struct Companion {
    pub target: TargetId,
    pub space: Space,
}

impl Probe<'_> {
    /// The number of `config`, if the site lists it and allows it here.
    pub fn find_allowed(&self, config: &Values) -> Option<Config> {
        let space = &self.eval.space;
        space.find(config).filter(|&number| space.allows(number))
    }

    /// Whether `config` made the reference: it is the default, or the stand-in for it.
    pub fn made_reference(&self, config: &Values) -> bool {
        self.find_allowed(config) == Some(self.eval.working_config())
    }

    /// The checks that its default has passed on many launches, whichever target those were for.
    pub fn checks_of_default(&self) -> Option<Vec<String>> {
        let steady = self.reference.steady_defaults.lock().ok()?;
        steady.get(&self.eval.target).cloned()
    }

    /// Notes that many launches have passed `checks`, in which all but the targets of `changed` ran
    /// their defaults.
    pub fn note_steady_defaults(&self, changed: &[Candidate], checks: &[String]) {
        let companions = self.companions.iter().map(|companion| &companion.target);
        let targets = companions.chain([&self.eval.target]);
        let unchanged = targets.filter(|&target| changed.iter().all(|it| it.target != *target));
        if let Ok(mut steady) = self.reference.steady_defaults.lock() {
            steady.extend(unchanged.map(|target| (target.clone(), checks.to_vec())));
        }
    }

    /// Its name in messages, such as `n=4097`.
    pub fn label(&self) -> String {
        if self.case.values.is_empty() {
            results::label(&Defines::new(), &self.key)
        } else {
            assignments(&self.case.values)
        }
    }
}

/// What came of running one case with the defaults.
#[derive(Clone, Default)]
pub struct CaseRun {
    /// The indices of the probes that it gave.
    pub probes: Vec<usize>,
    /// What kept the workload or the default from getting through it.
    pub fault: Option<Fault>,
}

/// A case that is about to run with the defaults.
struct NewCase<'c, 'a> {
    workload: &'a Workload,
    case: &'c Case,
    is_derived: bool,
    limits: Limits,
}

/// Makes and keeps the probes of one family. Each case is run only once.
pub struct Probes<'a> {
    pub all: Vec<Probe<'a>>,
    /// The device that the probes and their checks run on.
    pub slot: DeviceSlot,
    /// The family's default, which `require` may refuse on other sizes.
    pub default: Values,
    /// Whether a case could not be checked although the site may support it: a stand-in failed on
    /// it, or the program ran it on another device.
    pub has_gaps: bool,
    /// The first derived case on which the default disagreed with the user's reference, and how.
    pub wrong_default: Option<String>,
    /// Whether the default is wrong on a declared case. If so, its failure on a derived case does
    /// not show that the case is outside the site's domain.
    is_default_wrong: bool,
    task: &'a SiteTask<'a>,
    family: &'a Family,
    monitor: Monitor,
    /// The ordinals of the tune points that reach the family, by the workload's id.
    ordinals: HashMap<&'a str, BTreeSet<u32>>,
    /// The cases that have run, by the workload's id and the case's text.
    runs: HashMap<(&'a str, String), CaseRun>,
    shared_points: SharedPoints,
    /// The worker that runs the defaults, and its workload.
    worker: Option<(&'a Workload, Worker)>,
    /// The limits for one check of a candidate on a tuned case.
    limits: Limits,
    slowest_tuned_case: Duration,
    smallest_tuned_volume: f64,
}

impl<'a> Probes<'a> {
    pub fn new(
        task: &'a SiteTask<'a>,
        family: &'a Family,
        monitor: &Monitor,
        shared_points: SharedPoints,
    ) -> Self {
        let first = &task.problems[family.problems[0]];
        let mut ordinals = HashMap::<_, BTreeSet<_>>::new();
        let mut limits = first.call.eval.limits;
        let mut smallest_tuned_volume = f64::INFINITY;
        for &index in &family.problems {
            let call = &task.problems[index].call;
            let workload = call.workload.id.as_str();
            ordinals
                .entry(workload)
                .or_default()
                .insert(call.eval.point.ordinal);
            limits.run = limits.run.max(call.eval.limits.run);
            limits.compile = limits.compile.max(call.eval.limits.compile);
            smallest_tuned_volume = smallest_tuned_volume.min(volume(&call.case));
        }
        shared_points.keep_only(|workload| ordinals.contains_key(workload));
        Self {
            shared_points,
            all: Vec::new(),
            slot: task.device.slots[0].clone(),
            default: first.default_config(),
            has_gaps: false,
            wrong_default: None,
            is_default_wrong: false,
            task,
            family,
            monitor: monitor.clone(),
            ordinals,
            runs: HashMap::new(),
            worker: None,
            limits,
            slowest_tuned_case: Duration::ZERO,
            smallest_tuned_volume,
        }
    }

    /// The probes of a case that this run tunes, however long they take to make.
    pub fn of_tuned(&mut self, call: &SiteCall<'a>) -> Result<CaseRun> {
        let started = Instant::now();
        let run = self.run_once(&NewCase {
            workload: call.workload,
            case: &call.case,
            is_derived: false,
            limits: Limits::FOR_USER_CODE,
        })?;
        self.slowest_tuned_case = self.slowest_tuned_case.max(started.elapsed());
        Ok(run)
    }

    /// The probes of a declared case that this run does not tune.
    pub fn of_declared(&mut self, workload: &'a Workload, case: &Case) -> Result<CaseRun> {
        self.run_once(&NewCase {
            workload,
            case,
            is_derived: false,
            limits: self.untuned_limits(),
        })
    }

    pub fn of_derived(&mut self, workload: &'a Workload, case: &Case) -> Result<CaseRun> {
        self.run_once(&NewCase {
            workload,
            case,
            is_derived: true,
            limits: self.untuned_limits(),
        })
    }

    /// Ends the worker, so that a candidate's worker can have the device.
    pub fn release_device(&mut self) {
        self.worker = None;
    }

    /// The limits for one check of a candidate. A derived case can be several times as large as any
    /// tuned one.
    pub fn check_limits(&self, probe: &Probe<'_>) -> Limits {
        let mut limits = self.limits;
        if probe.is_derived {
            limits.run += self.slowest_tuned_case * 4;
        }
        limits
    }

    /// Brings `worker` to the probe's tune point. On the way, the site runs only the `dedicated`
    /// candidate, if there is one.
    pub fn go_to(
        &self,
        worker: &mut Worker,
        probe: &Probe<'_>,
        dedicated: Option<Candidate>,
    ) -> Result<Verdict> {
        let mut limits = self.check_limits(probe);
        limits.run += self.untuned_limits().run;
        let mut reached = worker.enter(&self.slot.device, &probe.case, dedicated, limits)?;
        for _ in 0..probe.eval.point.ordinal {
            if reached == Ok(true) {
                reached = worker.next_point(limits)?;
            }
        }
        Ok(match reached {
            Ok(true) => Ok(()),
            Ok(false) => Err(Fault::new(
                Status::Wrong,
                "with it, the workload calls `tune` less often",
            )),
            Err(fault) => Err(fault),
        })
    }

    /// The limits for the workload's own code and the default, on a case that was not tuned.
    fn untuned_limits(&self) -> Limits {
        Limits {
            run: MIN_UNTUNED_TIME + UNTUNED_TIME_FACTOR * self.slowest_tuned_case,
            ..self.limits
        }
    }

    /// Runs a case with the defaults, unless it has run before.
    fn run_once(&mut self, new: &NewCase<'_, 'a>) -> Result<CaseRun> {
        let workload = new.workload;
        let case_text = assignments(&new.case.values);
        let id = (workload.id.as_str(), case_text.clone());
        if let Some(run) = self.runs.get(&id) {
            // A case that was first derived may turn out to be a declared one.
            for &index in &run.probes {
                self.all[index].is_derived &= new.is_derived;
            }
            return Ok(run.clone());
        }
        let mut worker = match self.worker.take() {
            Some((running, worker)) if running.id == workload.id => worker,
            _ => self.slot.worker(workload, &self.monitor),
        };
        let first_probe = self.all.len();
        let fault = verdict_of(&mut worker, |worker| self.run_case(worker, new))?.err();
        if let Some(fault) = &fault {
            self.monitor.detail(
                Step::Skipped,
                format_args!("{case_text}: {}", fault.headline()),
            );
            // A default that has gone wrong may have damaged the process.
            worker.retire();
        }
        self.worker = Some((workload, worker));
        let run = CaseRun {
            probes: (first_probe..self.all.len()).collect(),
            fault,
        };
        self.runs.insert(id, run.clone());
        Ok(run)
    }

    /// Runs a case as far as its last tune point that reaches the family.
    fn run_case(&mut self, worker: &mut Worker, new: &NewCase<'_, 'a>) -> Result<Verdict> {
        let ordinals = self
            .ordinals
            .get(new.workload.id.as_str())
            .cloned()
            .unwrap_or_default();
        // The worker has come to this many of the case's tune points.
        let mut reached_count = 0;
        for ordinal in ordinals {
            let id = self.point_id(new, ordinal);
            let mut run = self.shared_points.get(&id);
            if run.is_none() {
                for next in reached_count..=ordinal {
                    let reached = if next == 0 {
                        worker.enter(&self.slot.device, new.case, None, new.limits)?
                    } else {
                        worker.next_point(new.limits)?
                    };
                    if reached != Ok(true) {
                        return Ok(reached.map(drop));
                    }
                }
                reached_count = ordinal + 1;
                match self.run_tune_point(worker, new, &id)? {
                    Ok(made) => self
                        .shared_points
                        .offer(new.workload, id, run.insert(made.into())),
                    Err(fault) => return Ok(Err(fault)),
                }
            }
            if let Some(run) = run
                && let Err(fault) = self.add_probes(new, ordinal, &run)
            {
                return Ok(Err(fault));
            }
        }
        Ok(Ok(()))
    }

    fn point_id(&self, new: &NewCase<'_, 'a>, ordinal: u32) -> PointId {
        let max_volume = LARGE_VOLUME.max(LARGE_VOLUME_FACTOR * self.smallest_tuned_volume);
        PointId {
            workload: new.workload.id.clone(),
            device: self.slot.label(),
            case: assignments(&new.case.values),
            ordinal,
            varies_memory: !new.is_derived || volume(new.case) <= max_volume,
        }
    }

    /// Runs the defaults at the worker's current tune point. If that reaches the family, this also
    /// gets its reference.
    fn run_tune_point(
        &mut self,
        worker: &mut Worker,
        new: &NewCase<'_, 'a>,
        id: &PointId,
    ) -> Result<Verdict<PointRun>> {
        let stand_ins = worker.stand_ins();
        let reply = worker.ask(&Request::DryRun, new.limits)?;
        let has_passed = matches!(reply, Ok(Reply::DryRunDone { failure: None, .. }));
        self.has_gaps |= !stand_ins.is_empty() && !has_passed;
        let mut run = match reply {
            Ok(Reply::DryRunDone {
                failure: Some(failure),
                ..
            }) => return fault_of(failure).map(Err),
            Ok(Reply::DryRunDone {
                targets, elsewhere, ..
            }) => {
                let mut elsewhere = Vec::from_iter(elsewhere.into_iter().map(|(id, _)| id));
                elsewhere.retain(|id| !targets.iter().any(|target| target.id == *id));
                PointRun {
                    targets,
                    elsewhere,
                    stand_ins,
                    reference: None,
                }
            }
            Ok(reply) => return Err(unexpected(&reply)),
            Err(fault) => return Ok(Err(fault)),
        };
        if let Some(target) = self.own_targets(&run).first() {
            let eval = self.eval_target(target, id.ordinal, &run);
            self.is_default_wrong |= eval.stand_in.is_some();
            let default = eval.candidate(eval.working_config());
            match worker.export_reference(default, id.varies_memory, new.limits)? {
                Ok(reference) => run.reference = Some(Arc::new(reference)),
                Err(fault) => return Ok(Err(fault)),
            }
        }
        Ok(Ok(run))
    }

    /// The family's targets at a tune point, if they have any valid configuration.
    fn own_targets<'r>(&self, run: &'r PointRun) -> Vec<&'r Target> {
        let is_own = |target: &&Target| self.is_of_family(&target.id) && !target.valid.is_empty();
        run.targets.iter().filter(is_own).collect()
    }

    /// Adds a probe for each target of the family that the tune point has reached.
    fn add_probes(&mut self, new: &NewCase<'_, 'a>, ordinal: u32, run: &PointRun) -> Verdict {
        self.has_gaps |= run.elsewhere.iter().any(|id| self.is_of_family(id));
        let Some(reference) = &run.reference else {
            return Ok(());
        };
        for target in self.own_targets(run) {
            let eval = self.eval_target(target, ordinal, run);
            self.judge_default(new, &eval, reference)?;
            self.all.push(Probe {
                workload: new.workload,
                case: new.case.clone(),
                key: target.id.key.iter().cloned().collect(),
                eval,
                reference: reference.clone(),
                companions: companions(target, &run.targets, &self.slot.device),
                is_derived: new.is_derived,
            });
        }
        Ok(())
    }

    /// The verdict is a fault if the default has failed in a way that makes the case useless.
    fn judge_default(
        &mut self,
        new: &NewCase<'_, 'a>,
        eval: &EvalTarget,
        reference: &Reference,
    ) -> Verdict {
        self.is_default_wrong |= eval.stand_in.is_some();
        let Some(fault) = reference.default_fault.clone() else {
            return Ok(());
        };
        let is_usable = reference.is_explicit && (fault.status == Status::Wrong || !new.is_derived);
        if !is_usable {
            return Err(fault);
        }
        // Where `require` refuses the default, the first that it allows has failed in its place.
        let own_default = eval.space.rule_default().or(eval.space.find(&self.default));
        let has_default_run = own_default == Some(eval.space.baseline());
        if !new.is_derived {
            self.is_default_wrong = true;
        } else if has_default_run && !self.is_default_wrong {
            let description = format!("{}: {}", assignments(&new.case.values), fault.headline());
            self.wrong_default.get_or_insert(description);
            return Err(fault);
        }
        Ok(())
    }

    fn is_of_family(&self, target: &TargetId) -> bool {
        target.package == self.task.site.package
            && target.site == self.task.site.name
            && Defines::from_iter(target.defines.iter().cloned()) == self.family.defines
    }

    fn eval_target(&self, target: &Target, ordinal: u32, run: &PointRun) -> EvalTarget {
        let is_usable = |config: &Config| {
            let is_baseline = target.baseline() == Some(*config);
            !is_baseline && (target.estimate.is_some() || target.valid.contains(config))
        };
        EvalTarget {
            stand_in: stand_in_for(&run.stand_ins, &target.id).filter(is_usable),
            point: TunePoint { case: 0, ordinal },
            target: target.id.clone(),
            space: Arc::new(space_of(target, &self.slot.device)),
            is_alone: false,
            has_other_sites: are_of_several_sites(run.targets.iter().map(|it| &it.id)),
            limits: self.limits,
            observers: Arc::default(),
            settings: Arc::default(),
        }
    }
}

/// The other `targets` of a tune point that have a valid configuration.
fn companions(own: &Target, targets: &[Target], device: &DeviceInfo) -> Vec<Companion> {
    let others = targets
        .iter()
        .filter(|other| other.id != own.id && !other.valid.is_empty());
    others
        .map(|other| Companion {
            target: other.id.clone(),
            space: space_of(other, device),
        })
        .collect()
}

/// If the space is only sampled, this allows everything, and the worker refuses what is not valid.
fn space_of(target: &Target, device: &DeviceInfo) -> Space {
    Space::of_site(target.clone(), literal_for(device), || Box::new(|_| true))
}

/// The worker in which one configuration is checked. It is replaced when the workload changes.
#[derive(Default)]
pub struct CheckWorker<'a> {
    running: Option<(&'a Workload, Worker)>,
}

impl<'a> CheckWorker<'a> {
    pub fn for_probe(&mut self, probe: &Probe<'a>, probes: &Probes<'_>) -> &mut Worker {
        let workload = probe.workload;
        self.running
            .take_if(|(running, _)| running.id != workload.id);
        let start = || (workload, probes.slot.worker(workload, &probes.monitor));
        &mut self.running.get_or_insert_with(start).1
    }
}

/// Runs one check on `worker`. A workload that cannot run some case ends a search, but here it
/// costs only that case.
///
/// A program runs no candidate on its way to a call, so such an error stays one. The check is first
/// tried again in a new process, since another call of the same key may have had unfit data.
pub fn verdict_of<T>(
    worker: &mut Worker,
    mut check: impl FnMut(&mut Worker) -> Result<Verdict<T>>,
) -> Result<Verdict<T>> {
    match check(worker) {
        Err(error) if worker.is_program() && matches!(error.root(), Error::Tuning(_)) => {
            worker.retire();
            check(worker)
        }
        Err(error) if matches!(error.root(), Error::Tuning(_) | Error::Project(_)) => {
            Ok(Err(Fault::new(Status::LaunchError, error.to_string())))
        }
        other => other,
    }
}
