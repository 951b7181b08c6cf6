//! Settles each problem's goal, observers and device settings. Whatever is missing or misspelt shows here, before any search.

use super::{Job, Problem, Session};
use crate::cli::{ObserveArgs, TuneArgs};
use crate::error::{Exit, Result};
use crate::evaluate::{Evaluator, Scope, default_failed, lock_device};
use crate::goal::{Goal, Readings};
use crate::observe::{self, Observers};
use crate::settings::{self, Settings};
use crate::space::Values;
use ktune::__private::tuning::{DeviceInfo, ERRORS, Wishes};
use ktune_syntax::formula::LIMITS;
use ktune_syntax::tokens::words;
use serde_json::Value;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// What the default gave: all its readings' names, and those of them that vary from run to run.
type Names = (BTreeSet<String>, BTreeSet<String>);

impl<'a> Session<'a> {
    pub(super) fn prepare(&mut self, jobs: &mut [Job<'a>], args: &TuneArgs) -> Result {
        let mut opened = BTreeMap::<_, Arc<Observers>>::new();
        for job in jobs {
            let (mut probed, label) = (BTreeMap::<_, Names>::new(), job.label());
            let settings = Arc::new(self.settings(job, &args.observe).map_err(|error| error.within(&label))?);
            for index in 0..job.problems.len() {
                let problem = &job.problems[index];
                let wishes = args.goal.on_top_of(problem.wishes.clone());
                let mut needed = needed_names(&wishes, &constants(job, problem), problem);
                needed.extend(args.observe.narrow_clocks.then_some("power"));
                let within = |error: crate::error::Error| error.within(&label);
                // What the workload's own observers record needs no other.
                if wishes.has_own_observers && !needed.is_empty() {
                    let own = Observers::open(&[], true, &job.device, args.observe.observe_for)?;
                    let (names, _) = self.probe(job, index, Arc::new(own), &mut probed).map_err(within)?;
                    needed.retain(|name| !names.contains(*name) && !names.contains(reading_behind(name)));
                }
                let asked = observers_for(&needed, args.observe.observe.iter().chain(&wishes.observers), &job.device);
                let observers = match opened.entry((asked.clone(), wishes.has_own_observers, job.device_label())) {
                    std::collections::btree_map::Entry::Occupied(known) => known.get().clone(),
                    std::collections::btree_map::Entry::Vacant(new) => new
                        .insert(Arc::new(Observers::open(
                            &asked,
                            wishes.has_own_observers,
                            &job.device,
                            args.observe.observe_for,
                        )?))
                        .clone(),
                };
                let (names, noisy) = self.probe(job, index, observers, &mut probed).map_err(within)?;
                if let Some(missing) =
                    needed.iter().find(|name| !names.contains(**name) && !names.contains(reading_behind(name)))
                {
                    let given = Vec::from_iter(names.iter().map(String::as_str));
                    let error = Exit::Device.error(format!(
                        "`{}` tells no `{missing}` on {}",
                        asked.join("`, `"),
                        job.device_label()
                    ));
                    return Err(within(error.help(crate::ui::did_you_mean(missing, given))));
                }
                let problem = &job.problems[index];
                let goal =
                    Goal::new(&wishes, &problem.posting.space, &names, &constants(job, problem)).map_err(within)?;
                let problem = &mut job.problems[index];
                (problem.goal, problem.noisy, problem.posting.settings) = (goal, noisy, settings.clone());
            }
            if args.observe.narrow_clocks {
                self.narrow_clocks(job).map_err(|error| error.within(&label))?;
            }
        }
        Ok(())
    }

    /// For `verify`: the declared bounds on errors alone. They are part of what is right.
    pub(super) fn prepare_checks(jobs: &mut [Job<'a>]) {
        let names = BTreeSet::from(ERRORS.map(str::to_owned));
        for job in jobs {
            for index in 0..job.problems.len() {
                let problem = &job.problems[index];
                let of = |bounds: Vec<String>| {
                    Goal::new(
                        &Wishes { bounds, ..Wishes::default() },
                        &problem.posting.space,
                        &names,
                        &constants(job, problem),
                    )
                    .ok()
                };
                let is_on_errors = |bound: &&String| {
                    !words(bound).any(|word| {
                        word.starts_with("time")
                            || observe::source_of(word, &job.device).is_some_and(|source| source != "accuracy")
                    }) && of(vec![(*bound).clone()]).is_some()
                };
                let goal =
                    of(problem.wishes.bounds.iter().filter(is_on_errors).cloned().collect()).filter(Goal::has_bounds);
                if let Some(goal) = goal {
                    let observers =
                        Observers { accuracy: true, tags: vec!["accuracy".to_owned()], ..Observers::default() };
                    (job.problems[index].goal, job.problems[index].posting.observers) = (goal, Arc::new(observers));
                }
            }
        }
    }

    fn settings(&self, job: &Job<'a>, args: &ObserveArgs) -> Result<Settings> {
        let space = &job.problems[0].posting.space;
        let Some(name) = settings::first_among(space) else { return Ok(Settings::default()) };
        if !args.allow_device_settings {
            let error =
                Exit::Usage.error(format!("the parameter `{name}` changes the device for every program that uses it"));
            return Err(error.help("`--allow-device-settings` allows that while tuning"));
        }
        let asked = args.observe.iter().chain(&job.problems[0].wishes.observers);
        let chip = asked.filter_map(|asked| asked.strip_prefix("hwmon:")?.split('/').next()).next();
        let (settings, _device) =
            (Settings::find(space, &job.device, chip.unwrap_or_default())?, lock_device(&job.device, self.shell)?);
        settings.rehearse(space).map(|()| settings)
    }

    /// Gives the problem its observers, and runs them on the default unless they have run at such a stop.
    fn probe(
        &mut self,
        job: &mut Job<'a>,
        index: usize,
        observers: Arc<Observers>,
        probed: &mut BTreeMap<(String, u32, Vec<String>), Names>,
    ) -> Result<Names> {
        job.problems[index].posting.observers = observers.clone();
        let problem = &job.problems[index];
        let stop = (problem.workload.id.clone(), problem.posting.stop.ordinal, observers.tags.clone());
        if observers.tags.is_empty() || probed.contains_key(&stop) {
            return Ok(probed.get(&stop).cloned().unwrap_or_default());
        }
        if observers.compiler
            && job.device.backend == "host"
            && problem.posting.space.kernels().all(|unit| unit.tool.is_none())
        {
            return Err(Exit::Device.error("cannot observe with `compiler`: plain Rust has no kernel"));
        }
        let (_device, baseline) = (lock_device(&job.device, self.shell)?, problem.posting.space.baseline());
        self.shell.status("Observing", format_args!("the default of {}", problem.label()));
        let mut evaluator = self.evaluator(job, problem);
        let mut read =
            |scope| -> Result<Readings> { evaluator.observe(baseline, scope)?.map_err(|fault| default_failed(&fault)) };
        let (noisy, exact) = (read(Scope::Noisy)?, read(Scope::Exact)?);
        if let Some(sensors) = &observers.sensors
            && let Some((name, _)) = noisy.iter().find(|(name, value)| name.ends_with("power") && value.is_nan())
        {
            let window = humantime::format_duration(sensors.window);
            let error =
                Exit::Device.error(format!("the sensor behind `{name}` has not advanced in {window}, or reads 0"));
            return Err(error.help("a slow one needs a longer `--observe-for`; a virtual machine may have a dead one"));
        }
        let names = (noisy.keys().chain(exact.keys()).cloned().collect(), noisy.into_keys().collect());
        Ok(probed.entry(stop).or_insert(names).clone())
    }
}

fn reading_behind(name: &str) -> &str {
    if name == "energy" { "power" } else { name }
}

/// The built-in names that the expressions read.
fn needed_names(wishes: &Wishes, constants: &Values, problem: &Problem<'_>) -> BTreeSet<&'static str> {
    let is_free = |name: &&str| {
        constants.get(*name).is_none_or(|value| *value == UNOBSERVED)
            && !wishes.metrics.iter().any(|(known, _)| known == name)
            && !problem.posting.space.params().iter().any(|param| param.name == *name)
    };
    let texts = wishes
        .metrics
        .iter()
        .flat_map(|(_, expression)| expression)
        .chain(&wishes.objectives)
        .chain(&wishes.bounds)
        .chain(&wishes.pick);
    let used: BTreeSet<_> =
        texts.flat_map(|text| text.split(|c: char| !c.is_alphanumeric() && !"_.".contains(c))).collect();
    observe::built_in_names().filter(|name| used.contains(name)).filter(is_free).collect()
}

/// Those that were `asked` for, and the usual ones for what else is `needed`.
fn observers_for<'t>(
    needed: &BTreeSet<&str>,
    asked: impl Iterator<Item = &'t String>,
    device: &DeviceInfo,
) -> Vec<String> {
    let mut all = Vec::<String>::new();
    for observer in asked.map(String::as_str) {
        all.extend((!all.iter().any(|known| known == observer)).then(|| observer.to_owned()));
    }
    for source in needed.iter().filter_map(|name| observe::source_of(name, device)) {
        let is_covered =
            all.iter().any(|known| known == source || (observe::is_sensor(known) && observe::is_sensor(source)));
        all.extend((!is_covered).then(|| source.to_owned()));
    }
    all
}

/// Stands for a built-in name, so that a misspelling of it gets the right advice.
const UNOBSERVED: &str = "not observed";

fn constants(job: &Job<'_>, problem: &Problem<'_>) -> Values {
    let built_in = observe::built_in_names().map(|name| (name.to_owned(), Value::from(UNOBSERVED)));
    let limits = LIMITS.iter().zip(job.limits()).map(|(name, limit)| (name.to_string(), limit.into()));
    let declared = problem.wishes.constants.iter().filter_map(|(name, json)| Some((name.clone(), json.parse().ok()?)));
    let case = problem.described().into_iter().chain(problem.case.clone());
    built_in
        .chain(limits)
        .chain(declared)
        .chain(case.flat_map(|(name, value)| [(format!("case.{name}"), value.clone()), (name, value)]))
        .collect()
}
