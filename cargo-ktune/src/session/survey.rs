//! Runs each workload once with the defaults, to learn which sites it reaches and with what.

use super::crews::Started;
use super::{Job, Problem};
use crate::build::{Plan, PlannedSite, Workload};
use crate::cli::RunArgs;
use crate::digest;
use crate::error::{Error, Exit, Result};
use crate::evaluate::{
    Case, Limits, MOST_DEVICE_WORKERS, Posting, Seat, Seating, Status, Stop, Worker, consultant, default_failed,
    fault_of, is_shared, unexpected,
};
use crate::space::{Space, Values};
use crate::store;
use crate::ui::{Shell, assignments, did_you_mean};
use ktune::__private::tuning::{DeviceInfo, FailureKind, Reply, Request, Target};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;
use std::thread::JoinHandle;
use std::time::{Duration, Instant};

/// A derived time limit is this many times what the default took.
const OVER_BASELINE: u32 = 20;
const LEAST_LIMITS: Limits = Limits { run: Duration::from_secs(10), compile: Duration::from_secs(60) };

struct Survey<'a, 'b> {
    plan: &'a Plan,
    args: &'b RunArgs,
    shell: &'b Shell,
    wanted: Vec<&'a PlannedSite>,
    jobs: Vec<Job<'a>>,
    warned: BTreeSet<String>,
    /// What `--only` and `--skip` could name.
    names: BTreeSet<String>,
    /// The sites with a family that the device cannot run.
    excused: BTreeSet<String>,
    /// By backend: the groups of identical devices to use, or why its workloads cannot run.
    devices: BTreeMap<String, Result<Vec<Vec<Seat>>, Skipped>>,
}

enum Skipped {
    /// `--device` means another; these are the backend's own.
    NotAsked(Vec<DeviceInfo>),
    Unavailable(Error),
}

/// One workload, on its device.
struct Visit<'a> {
    workload: &'a Workload,
    worker: Worker,
    seats: Vec<Seat>,
    device: DeviceInfo,
    compiler: String,
}

/// The jobs, and the first workers that they need.
pub fn run<'a>(plan: &'a Plan, args: &RunArgs, shell: &Shell) -> Result<(Vec<Job<'a>>, Option<Started<'a>>)> {
    if let Some(unknown) = args.sites.iter().find(|name| !plan.sites.iter().any(|site| site.name == **name)) {
        let commands = <crate::cli::Cli as clap::CommandFactory>::command();
        let choices = did_you_mean(
            unknown,
            plan.sites.iter().map(|site| site.name.as_str()).chain(
                commands.get_subcommands().filter(|command| !command.is_hide_set()).map(clap::Command::get_name),
            ),
        );
        return Err(Exit::Usage.error(format!("there is no site or command `{unknown}`; {choices}")));
    }
    let wanted = plan.sites.iter().filter(|site| args.sites.is_empty() || args.sites.contains(&site.name)).collect();
    let mut survey = Survey {
        plan,
        args,
        shell,
        wanted,
        jobs: Vec::new(),
        warned: BTreeSet::new(),
        names: BTreeSet::new(),
        excused: BTreeSet::new(),
        devices: BTreeMap::new(),
    };
    let (mut kept, mut set_aside) = (None, None);
    // Backwards, so that the worker that is left running is the one that tuning starts with.
    for workload in plan.workloads.iter().rev() {
        let (mut running, within) = (vec![Worker::new(workload, shell)], |error: Error| error.within(workload.label()));
        let (backend, cases) = running[0].hello().map_err(within)?;
        for seats in survey.seats(&backend, workload, &mut running)?.into_iter().rev() {
            let own = running.iter().position(|worker| worker.launcher() == seats[0].launcher);
            let mut worker = own.map_or_else(|| seats[0].worker(workload, shell), |place| running.swap_remove(place));
            let (found_before, device) = (survey.problem_count(), seats[0].device.clone());
            let Some(compiler) = survey.open(&mut worker, &device)? else { continue };
            let helpers = start_helpers(plan, args, (workload, &cases), &seats, shell);
            let mut visit = Visit { workload, worker, seats, device, compiler };
            let walked = survey.walk(&mut visit, &cases);
            match walked {
                Ok(()) if survey.problem_count() > found_before => {
                    let helpers = helpers.into_iter().filter_map(|helper| helper.join().ok()?);
                    kept = Some((
                        workload,
                        visit.seats.swap_remove(0),
                        [visit.worker].into_iter().chain(helpers).collect(),
                    ));
                }
                Ok(()) => helpers.into_iter().for_each(|helper| drop(helper.join())),
                // A broken workload need not stop the tuning of sites that were asked for by name.
                Err(error)
                    if !args.sites.is_empty()
                        && error.exit == Exit::Tuning
                        && survey.problem_count() == found_before =>
                {
                    set_aside = Some(within(error));
                }
                Err(error) => return Err(within(error)),
            }
        }
    }
    survey.finish(set_aside).map(|jobs| (jobs, kept))
}

/// A CPU's OpenCL takes a second over a process's first kernel, so the other workers that tuning starts with get that
/// behind them during the survey.
fn start_helpers(
    plan: &Plan,
    args: &RunArgs,
    (workload, cases): (&Workload, &[Case]),
    seats: &[Seat],
    shell: &Shell,
) -> Vec<JoinHandle<Option<Worker>>> {
    let is_first = std::ptr::eq(workload, &plan.workloads[0]) && args.sites.is_empty();
    let seat = Some(&seats[0]).filter(|seat| {
        is_first && seats.len() == 1 && seat.is_local() && is_shared(&seat.device) && seat.device.backend == "opencl"
    });
    let Some((seat, case)) = seat.zip(cases.iter().position(|case| args.selection.may_take(&case.values))) else {
        return Vec::new();
    };
    let start = |_| {
        let (mut worker, device) = (seat.worker(workload, shell), seat.device.clone());
        std::thread::spawn(move || worker.go_to(&device, Stop { case: case as u32, ordinal: 0 }).ok().map(|()| worker))
    };
    (1..args.jobs().min(MOST_DEVICE_WORKERS)).map(start).collect()
}

impl<'a> Survey<'a, '_> {
    fn problem_count(&self) -> usize {
        self.jobs.iter().map(|job| job.problems.len()).sum()
    }

    /// The backend's groups of identical devices; none if its workloads are to be skipped.
    fn seats(&mut self, backend: &str, workload: &Workload, running: &mut Vec<Worker>) -> Result<Vec<Vec<Seat>>> {
        if !self.devices.contains_key(backend) {
            let filter = self.args.device();
            let found = match filter.as_ref().is_none_or(|filter| filter.admits_backend(backend)) {
                true => Seating::find(workload, self.args, filter.as_ref(), running, self.shell),
                false => Ok(Seating::default()),
            };
            let found = match found {
                Ok(seating) if seating.groups.is_empty() => Err(Skipped::NotAsked(seating.devices)),
                Ok(seating) => Ok(seating.groups),
                Err(error) if error.exit == Exit::Device => Err(Skipped::Unavailable(error)),
                Err(error) => return Err(error),
            };
            self.devices.insert(backend.to_owned(), found);
        }
        Ok(self.devices[backend].as_ref().cloned().unwrap_or_default())
    }

    /// Its compiler. If a backend's only device does not open, its workloads are skipped.
    fn open(&mut self, worker: &mut Worker, device: &DeviceInfo) -> Result<Option<String>> {
        let is_alone = self.devices[&device.backend].as_ref().is_ok_and(|groups| groups.len() == 1);
        match worker.open(device) {
            Err(error) if is_alone && error.exit == Exit::Device => {
                self.devices.insert(device.backend.clone(), Err(Skipped::Unavailable(error)));
                Ok(None)
            }
            opened => opened.map(Some),
        }
    }

    fn walk(&mut self, visit: &mut Visit<'a>, cases: &[Case]) -> Result {
        self.shell.status("Surveying", format_args!("{} on {}", visit.workload.id, visit.device.identity.name));
        if cases.is_empty() {
            return Err(Exit::Project.error("a list in `cases(..)` is empty, so there is no case to run"));
        }
        self.names.extend(cases[0].values.keys().cloned());
        for (case, listed) in (0..).zip(cases).filter(|(_, listed)| self.args.selection.may_take(&listed.values)) {
            let values = &listed.values;
            let within = |error: Error| if values.is_empty() { error } else { error.within(assignments(values)) };
            if !(0.0..f64::INFINITY).contains(&listed.weight) {
                return Err(within(
                    Exit::Project.error(format!("its weight is {}; give it one of 0 or more", listed.weight)),
                ));
            }
            visit.worker.open(&visit.device)?;
            let mut has_stopped = false;
            loop {
                match visit.worker.advance(case)? {
                    Ok(Some(stop)) => self.examine(visit, stop, listed).map_err(within)?,
                    Ok(None) => break,
                    Err(fault)
                        if has_stopped && fault.status == Status::Crash && !fault.message.starts_with("panicked") =>
                    {
                        self.shell.warn(format_args!(
                            "workload `{}` did not end cleanly after `tune`: {}",
                            visit.workload.id,
                            fault.headline()
                        ));
                        break;
                    }
                    Err(fault) => return Err(within(Exit::Tuning.error(fault.message))),
                }
                has_stopped = true;
            }
        }
        Ok(())
    }

    fn examine(&mut self, visit: &mut Visit<'a>, stop: Stop, listed: &Case) -> Result {
        let case = &listed.values;
        // The survey also lists the space, which takes time of its own.
        let run = self.args.timeout.map_or(Limits::PATIENT.run, |timeout| timeout + LEAST_LIMITS.run);
        let limits = Limits { run, compile: self.args.compile_timeout.unwrap_or(Limits::PATIENT.compile) };
        let (targets, failure, wishes) = match visit.worker.ask(&Request::Survey, limits)? {
            Ok(Reply::Surveyed { targets, failure, warnings, wishes }) => {
                warnings
                    .into_iter()
                    .filter(|warning| self.warned.insert(warning.clone()))
                    .for_each(|warning| self.shell.warn(warning));
                (targets, failure, wishes)
            }
            Ok(reply) => return Err(unexpected(&reply)),
            Err(fault) => return Err(default_failed(&fault)),
        };
        self.names.extend(targets.iter().flat_map(|target| described_by(target, case)).map(|(name, _)| name));
        if let Some((failure, family)) = failure.as_ref().zip(targets.last().map(|target| &target.id))
            && failure.kind == FailureKind::Unsupported
            && !family.defines.is_empty()
        {
            if !targets.iter().any(|target| self.site_of(target, case).is_some()) {
                return Ok(());
            }
            let defines = store::label(&family.defines.iter().cloned().collect(), &BTreeMap::new());
            let note = format!("skipped `{}` with {defines}: {}", family.site, failure.message);
            self.warned.insert(note.clone()).then(|| self.shell.note(note));
            self.excused.insert(family.site.clone());
            return Ok(());
        }
        let is_wanted = |target: &Target| self.site_of(target, case).is_some();
        if let Some(empty) = targets.iter().find(|target| target.valid.is_empty() && is_wanted(target)) {
            let error = Exit::Project.error(format!(
                "site `{}` has an empty space: no configuration satisfies `require({})`",
                empty.id.site,
                empty.clauses.join(", ")
            ));
            return Err(error.help("loosen `require`, list other values, or drop this case"));
        }
        if let Some(failure) = failure {
            let error = fault_of(failure).map_or_else(|error| error, |fault| default_failed(&fault));
            return Err(match targets.last().filter(|_| visit.workload.job.is_none()) {
                Some(last) => error.within(format_args!("site `{}`", last.id.site)),
                None => error,
            });
        }
        if targets.is_empty() {
            self.shell.warn(format_args!(
                "a call of `tune` in workload `{}` reaches no site of its backend",
                visit.workload.id
            ));
        }
        if !targets.iter().any(is_wanted) {
            return Ok(());
        }

        let (has_explicit_reference, input_digest) = visit.worker.reference()?;
        let limits = self.derive_limits(&mut visit.worker)?;
        let described: Vec<_> = targets
            .into_iter()
            .map(|target| {
                let (site, id, varies) = (self.site_of(&target, case), target.id.clone(), target.validity_varies);
                let clauses = (target.clauses.clone(), target.features.clone());
                let space = Space::of_site(target, || {
                    consultant(visit.seats[0].worker(visit.workload, self.shell), &visit.device, stop, &id)
                });
                (site, id, clauses, varies, Arc::new(space))
            })
            .collect();
        // Every site that the call reaches shapes the reference, through its default.
        let defaults: Vec<_> = described
            .iter()
            .map(|(.., space)| {
                (space.values(space.baseline()), space.kernels().map(digest::of_unit).collect::<Vec<_>>())
            })
            .collect();
        let (device, workload) = (&visit.device, visit.workload);
        let toolchain = (
            env!("CARGO_PKG_VERSION"),
            &self.plan.code_hash,
            &device.backend,
            &device.identity.name,
            &device.driver,
            device.limits.compute_units,
            &visit.compiler,
        );
        let surroundings = digest::of(&(toolchain, &workload.id, case, stop.ordinal, input_digest, defaults));

        let is_alone = described.len() == 1;
        for (site, target, (clauses, features), validity_varies, space) in described {
            let Some(site) = site else { continue };
            let tools: BTreeSet<_> =
                space.kernels().filter_map(|unit| Some(unit.tool.as_ref()?.version.as_str())).collect();
            let compiler = if tools.is_empty() { visit.compiler.clone() } else { Vec::from_iter(tools).join(", ") };
            let problem = Problem {
                workload,
                case: if case.is_empty() {
                    target.key.iter().map(|(name, value)| (name.clone(), (*value).into())).collect()
                } else {
                    case.clone()
                },
                context: digest::of(&(&surroundings, &target.package, &target.site, &target.defines, &target.key)),
                posting: Posting {
                    stop,
                    target,
                    space,
                    is_alone,
                    limits,
                    observers: Arc::default(),
                    settings: Arc::default(),
                },
                wishes: wishes.clone(),
                goal: Default::default(),
                noisy: BTreeSet::new(),
                weight: listed.weight,
                clauses,
                features,
                validity_varies,
                has_explicit_reference,
            };
            match self.jobs.iter_mut().find(|job| std::ptr::eq(job.site, site) && job.device == *device) {
                // A case that is listed twice is tuned once.
                Some(job) if job.problems.iter().any(|known| known.context == problem.context) => {}
                Some(job) => job.problems.push(problem),
                None => self.jobs.push(Job {
                    site,
                    device: device.clone(),
                    seats: visit.seats.clone(),
                    compiler,
                    problems: vec![problem],
                }),
            }
        }
        Ok(())
    }

    fn site_of(&self, target: &Target, case: &Values) -> Option<&'a PlannedSite> {
        let site =
            self.wanted.iter().copied().find(|site| site.package == target.id.package && site.name == target.id.site);
        site.filter(|_| self.args.selection.takes(&described_by(target, case)))
    }

    fn derive_limits(&self, worker: &mut Worker) -> Result<Limits> {
        let started = Instant::now();
        worker.ask(&Request::Reproduce, Limits::PATIENT)?.map_err(|fault| default_failed(&fault))?;
        Ok(Limits {
            run: self.args.timeout.unwrap_or(LEAST_LIMITS.run.max(OVER_BASELINE * started.elapsed())),
            compile: self
                .args
                .compile_timeout
                .unwrap_or(LEAST_LIMITS.compile.max(OVER_BASELINE * worker.longest_compile())),
        })
    }

    /// Accounts for every site that was asked for and not reached.
    fn finish(mut self, set_aside: Option<Error>) -> Result<Vec<Job<'a>>> {
        self.jobs.iter_mut().for_each(|job| job.problems.sort_by(|a, b| a.workload.id.cmp(&b.workload.id)));
        self.jobs.sort_by_key(|job| {
            (job.problems.first().map(|problem| problem.workload.id.clone()), job.site.name.clone(), job.device.kind)
        });
        let seated = self.devices.values().flatten().flatten().flatten().map(|seat| &seat.device);
        if let Some(unmet) = self.args.device().as_ref().and_then(|filter| filter.unmet(&Vec::from_iter(seated))) {
            return Err(Exit::Device
                .error(format!("`--device {unmet}` matches no device that a workload runs on"))
                .help("`cargo ktune devices` lists them"));
        }
        let selection = &self.args.selection;
        if let Some(unknown) = selection.names().find(|name| !self.names.contains(*name) && !self.names.is_empty()) {
            let guess = did_you_mean(unknown, self.names.iter().map(String::as_str));
            return Err(
                Exit::Usage.error(format!("no case that is left has a define, key or argument `{unknown}`; {guess}"))
            );
        }
        let is_narrowed = (selection.leaves_some_out() || selection.cases.is_some()) && !self.names.is_empty();
        if is_narrowed && self.jobs.is_empty() && self.excused.is_empty() && set_aside.is_none() {
            return Err(Exit::Usage
                .error("`--only`, `--skip` and `--cases` leave no case")
                .help("write values as the kernels see them, such as T=float"));
        }
        let is_unreached = |site: &PlannedSite| {
            !self.excused.contains(&site.name) && !self.jobs.iter().any(|job| std::ptr::eq(job.site, site))
        };
        let unreached: Vec<_> =
            self.wanted.iter().filter(|site| is_unreached(site) && (!is_narrowed || self.jobs.is_empty())).collect();
        let Some(first) = unreached.first() else {
            set_aside.iter().for_each(|error| self.shell.warn(&error.message));
            return Ok(self.jobs);
        };
        set_aside.map_or(Ok(()), Err)?;
        let names = unreached.iter().map(|site| format!("`{}`", site.name)).collect::<Vec<_>>().join(", ");
        let skipped: Vec<_> =
            self.devices.iter().filter_map(|(backend, device)| Some((backend, device.as_ref().err()?))).collect();
        if skipped.is_empty() {
            return Err(no_workload(first));
        }
        let usable = self.devices.iter().find(|(_, device)| device.is_ok()).map(|(backend, _)| backend);
        let unavailable = skipped.iter().find_map(|(_, skipped)| match skipped {
            Skipped::Unavailable(error) => Some(error.clone().within(format_args!("cannot tune {names}"))),
            Skipped::NotAsked(_) => None,
        });
        match (&self.args.device(), unavailable, usable) {
            (Some(filter), unavailable, Some(_))
                if !self.jobs.is_empty()
                    && self.args.sites.is_empty()
                    && (unavailable.is_none() || !filter.names_backend()) =>
            {
                self.shell.note(format_args!("left out {names}: no workload on `--device {filter}` reaches them"));
                Ok(self.jobs)
            }
            (None, Some(error), Some(backend)) => {
                Err(error.help(format_args!("`--device {backend}` tunes only what that backend runs")))
            }
            (None, Some(error), None) => Err(error),
            (Some(filter), Some(error), _) if filter.names_backend() || skipped.len() == 1 => Err(error),
            (filter, ..) => {
                let others = skipped.iter().flat_map(|(_, skipped)| match skipped {
                    Skipped::NotAsked(devices) => devices.as_slice(),
                    Skipped::Unavailable(_) => &[],
                });
                let others: Vec<_> = others
                    .map(|device| format!("{}:{} ({})", device.backend, device.index, device.identity.name))
                    .collect();
                let error = Exit::Device.error(format!(
                    "`--device {}` matches no device that can run {names}",
                    filter.as_ref().map(ToString::to_string).unwrap_or_default()
                ));
                Err(error.help(if others.is_empty() {
                    "`cargo ktune devices` lists them".to_owned()
                } else {
                    format!("there is {}", others.join(", "))
                }))
            }
        }
    }
}

/// What `--only` and `--skip` see of a target.
fn described_by(target: &Target, case: &Values) -> Values {
    let own = store::described(&target.id.defines.iter().cloned().collect(), &target.id.key.iter().cloned().collect());
    own.into_iter().chain(case.clone()).collect()
}

fn no_workload(site: &PlannedSite) -> Error {
    let name = site.name.replace('-', "_");
    Exit::Project.error(format!("site `{}` at {} has no workload", site.name, site.place)).help(format_args!(
        "add one that calls it (the tuner's type is `CommandQueue`, `Arc<CudaStream>` or `ktune::Host`); if another package has it, pass `--workspace`

#[ktune::workload(cases(n = [1 << 20]))]
fn tune_{name}(t: &ktune::Tuner<CommandQueue>, n: usize) -> ktune::Result {{
    let input = t.upload(&t.random::<f32>(n))?;
    let mut output = t.zeros::<f32>(n)?;
    t.tune(&mut output, |output| {name}(t.device(), &input, output, n))
}}"
    ))
}
