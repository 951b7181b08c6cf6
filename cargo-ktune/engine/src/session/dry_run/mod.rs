//! Runs each workload once with the defaults, to learn which sites it reaches and with what.
//!
//! Whatever is wrong with the project shows here, before any search.

mod calls;
mod copies;
mod defaults;
mod devices;
mod placement;
mod program;
mod unreached;
mod wanted;
mod workload_run;

pub use program::run_program;

use super::confirm::SharedPoints;
use super::context::Session;
use super::coverage::Coverage;
use super::pools::{IdleWorkers, PoolKey, WorkerPools};
use super::task::ReachedSite;
use super::unique_messages::UniqueMessages;
use crate::cases::Case;
use crate::error::{Error, Result};
use crate::events::EventHandler;
use crate::monitor::{Monitor, Step};
use crate::options::RunOptions;
use crate::plan::Plan;
use crate::workers::{DeviceSlot, TunePoint, Worker};
use calls::ReachedSites;
use defaults::DefaultsRunner;
use devices::Backends;
use ktune::__private::tuning::TargetId;
use ktune_search::text::assignments;
use ktune_search::trial::{Fault, Status};
use std::collections::{BTreeMap, BTreeSet};
use wanted::Wanted;
use workload_run::{WorkloadRun, WrongTuner};

/// Runs every workload of `plan` on each kind of device. Returns the session, and the wanted sites
/// that were reached. `slots` replace the devices that the options ask for.
pub fn run<'a>(
    plan: &'a Plan,
    options: &RunOptions,
    slots: Option<&[DeviceSlot]>,
    monitor: &'a Monitor,
    on_event: EventHandler<'a>,
) -> Result<(Session<'a>, Vec<ReachedSite<'a>>)> {
    let mut dry_run = DryRun::new(plan, options, slots, monitor);
    // This goes backwards, so that the worker left running is the one that tuning starts with.
    for index in (0..plan.workloads.len()).rev() {
        dry_run.run_workload(index)?;
    }

    let mut reached = std::mem::take(&mut dry_run.reached).into_sorted();
    copies::keep_one_for_each_name(&mut reached, monitor);
    copies::keep_workers_apart(&mut reached, &dry_run.spreading_workloads, monitor);
    let audit = unreached::Audit {
        plan,
        options,
        wanted: &dry_run.wanted,
        backends: &dry_run.backends,
        reached: &reached,
        wrong_tuners: &dry_run.wrong_tuners,
    };
    audit.check(dry_run.deferred_error.take(), monitor)?;
    Ok((dry_run.into_session(on_event), reached))
}

/// The state of a dry run, as it goes from workload to workload.
struct DryRun<'d, 'a> {
    plan: &'a Plan,
    options: &'d RunOptions,
    monitor: &'a Monitor,
    wanted: Wanted<'a>,
    backends: Backends,
    messages: UniqueMessages,
    reached: ReachedSites<'a>,
    /// The cases that each workload lists, by its id.
    listed_cases: BTreeMap<String, Vec<Case>>,
    /// The last workers that reached a wanted site.
    idle: Option<IdleWorkers>,
    /// The calls of wanted sites by workloads of other backends.
    wrong_tuners: Vec<WrongTuner<'a>>,
    /// The indices of the workloads that run sites on other devices than their worker's.
    spreading_workloads: BTreeSet<usize>,
    /// The ids of the workloads that failed before they reached a wanted site.
    broken_workloads: BTreeSet<&'a str>,
    /// Why each of a program's targets that cannot be tuned was left out.
    lost_targets: Vec<(TargetId, Error)>,
    /// The last error of such a workload. It ends the run only if a wanted site stays unreached.
    deferred_error: Option<Error>,
}

impl<'d, 'a> DryRun<'d, 'a> {
    fn new(
        plan: &'a Plan,
        options: &'d RunOptions,
        slots: Option<&[DeviceSlot]>,
        monitor: &'a Monitor,
    ) -> Self {
        for workload in &plan.workloads {
            workload.shared_kernels.begin_run(&plan.work_dir);
        }
        Self {
            plan,
            options,
            monitor,
            wanted: Wanted::new(plan, options),
            backends: Backends::new(slots),
            messages: UniqueMessages::new(monitor),
            reached: ReachedSites::default(),
            listed_cases: BTreeMap::new(),
            idle: None,
            wrong_tuners: Vec::new(),
            spreading_workloads: BTreeSet::new(),
            broken_workloads: BTreeSet::new(),
            lost_targets: Vec::new(),
            deferred_error: None,
        }
    }

    fn into_session(self, on_event: EventHandler<'a>) -> Session<'a> {
        let plan = self.plan;
        let parallelism = self.options.parallelism();
        let selection = &self.options.selection;
        Session {
            plan,
            monitor: self.monitor,
            on_event,
            parallelism,
            pools: WorkerPools::new(self.monitor, &plan.work_dir, parallelism, self.idle),
            coverage: Coverage::new(plan, selection, &self.broken_workloads, self.listed_cases),
            latest_winners: BTreeMap::new(),
            shared_points: SharedPoints::default(),
            sanitizes_whole_calls: false,
        }
    }

    /// Runs one workload on each group of identical devices that its backend has.
    fn run_workload(&mut self, workload_index: usize) -> Result {
        let workload = &self.plan.workloads[workload_index];
        let mut running = vec![Worker::new(workload, self.monitor)];
        // A worker behind a launcher holds an allocation that the next one may need. One on an
        // exclusive GPU would keep the next workload from opening that GPU itself.
        self.idle
            .take_if(|idle| !idle.key.slot.is_local() || idle.key.slot.device.is_exclusive);
        let (backend, cases) = running[0]
            .hello()
            .map_err(|error| error.within(workload.label()))?;
        self.listed_cases
            .insert(workload.id.clone(), running[0].own_cases()?);

        let groups = self.backends.device_groups(
            &backend,
            workload,
            self.options,
            &mut running,
            self.monitor,
        )?;
        for slots in groups.into_iter().rev() {
            let reusable = running
                .iter()
                .position(|worker| worker.launcher() == slots[0].launcher);
            let worker = match reusable {
                Some(index) => running.swap_remove(index),
                None => slots[0].worker(workload, self.monitor),
            };
            self.run_on_group(workload_index, slots, worker, &cases)?;
        }
        Ok(())
    }

    /// Runs a workload's cases on the first of `slots`. What they show is not [kept](Self::keep)
    /// yet, and a failure of theirs is part of the result.
    fn run_on_device(
        &mut self,
        workload_index: usize,
        slots: Vec<DeviceSlot>,
        mut worker: Worker,
        cases: &[Case],
    ) -> Result<WorkloadRun<'a>> {
        let device = slots[0].device.clone();
        let mut run = WorkloadRun {
            workload: &self.plan.workloads[workload_index],
            workload_index,
            compiler: worker.open(&device)?,
            worker,
            slots,
            device,
            spares: Vec::new(),
            calls: Vec::new(),
            elsewhere: Vec::new(),
            wrong_tuners: Vec::new(),
            uses_other_devices: false,
            error: None,
        };
        run.spares = devices::warm_up_spare_workers(&run, cases, self.options, self.monitor);
        run.error = self.run_cases(&mut run, cases).err();
        self.monitor.check_cancelled()?;
        Ok(run)
    }

    /// Keeps the calls of `run`, and its workers and their `peers` if there is any call.
    fn keep(&mut self, mut run: WorkloadRun<'a>, peers: Vec<(DeviceSlot, Worker)>) -> Result {
        let calls_before = self.reached.call_count();
        for (site, mut call) in std::mem::take(&mut run.calls) {
            // A batch of calls is timed as a whole, with any wait for another device.
            call.eval.is_alone &= !run.uses_other_devices;
            self.reached.add(site, &run, call);
        }
        let has_reached_site = self.reached.call_count() > calls_before;
        self.wrong_tuners.append(&mut run.wrong_tuners);
        if run.uses_other_devices {
            self.spreading_workloads.insert(run.workload_index);
        }

        if let Some(error) = run.error {
            let error = error.within(run.workload.label());
            // A broken workload need not stop the tuning of sites that were asked for by name.
            let may_be_unneeded = !self.options.sites.is_empty() && !has_reached_site;
            if !may_be_unneeded || !matches!(error.root(), Error::Tuning(_)) {
                return Err(error);
            }
            self.deferred_error = Some(error);
            self.broken_workloads.insert(&run.workload.id);
            return Ok(());
        }
        let spares: Vec<_> = run
            .spares
            .into_iter()
            .filter_map(|spare| spare.join().ok()?)
            .collect();
        if has_reached_site {
            let key = PoolKey {
                workload_index: run.workload_index,
                slot: run.slots.swap_remove(0),
            };
            let mut workers = vec![run.worker];
            workers.extend(spares);
            self.idle = Some(IdleWorkers {
                key,
                workers,
                peers,
            });
        }
        Ok(())
    }

    fn run_cases(&mut self, run: &mut WorkloadRun<'a>, cases: &[Case]) -> Result {
        if run.workload.program.is_some() {
            return self.run_calls(run, cases);
        }
        let device = &run.device.identity.name;
        self.monitor.status(
            Step::DryRun,
            format_args!("the defaults of {} on {device}", run.workload.id),
        );
        let Some(first) = cases.first() else {
            return Err(Error::project(
                "a list in `cases(..)` is empty, so there is no case to run",
            ));
        };
        self.wanted.known_names.extend(first.values.keys().cloned());
        for (number, case) in (0..).zip(cases) {
            if self.options.selection.may_take(&case.values) {
                self.run_case(run, number, case)?;
            }
        }
        Ok(())
    }

    /// Takes the worker through every tune point of one case.
    fn run_case(&mut self, run: &mut WorkloadRun<'a>, number: u32, case: &Case) -> Result {
        let within_case = |error: Error| {
            if case.values.is_empty() {
                error
            } else {
                error.within(assignments(&case.values))
            }
        };
        if !(0.0..f64::INFINITY).contains(&case.weight) {
            let message = format!("its weight is {}; give it one of 0 or more", case.weight);
            return Err(within_case(Error::project(message)));
        }
        run.worker.open(&run.device)?;
        let mut has_reached_point = false;
        loop {
            match run.worker.advance(number)? {
                Ok(Some(point)) => self.run_tune_point(run, point, case).map_err(within_case)?,
                Ok(None) => return Ok(()),
                Err(fault) if has_reached_point && is_crash_without_panic(&fault) => {
                    self.monitor.warn(format_args!(
                        "workload `{}` did not end cleanly after `tune`: {}",
                        run.workload.id,
                        fault.headline()
                    ));
                    return Ok(());
                }
                Err(fault) => return Err(within_case(Error::tuning(fault.message))),
            }
            has_reached_point = true;
        }
    }

    /// Runs the defaults at one tune point, and keeps its calls of wanted sites.
    fn run_tune_point(
        &mut self,
        run: &mut WorkloadRun<'a>,
        point: TunePoint,
        case: &Case,
    ) -> Result {
        let runner = DefaultsRunner {
            plan: self.plan,
            options: self.options,
            monitor: self.monitor,
            wanted: &mut self.wanted,
            messages: &mut self.messages,
            run,
            point,
            case: &case.values,
        };
        let Some(defaults) = runner.run()? else {
            return Ok(());
        };
        let calls = calls::at_tune_point(
            self.plan,
            &self.wanted,
            run,
            point,
            case,
            defaults,
            self.monitor,
        );
        run.calls.extend(calls);
        Ok(())
    }
}

/// Whether the process died without a panic. After `tune`, that does not spoil what has been found.
fn is_crash_without_panic(fault: &Fault) -> bool {
    fault.status == Status::Crash && !fault.is_panic
}
