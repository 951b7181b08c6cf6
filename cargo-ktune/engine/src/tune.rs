//! The engine's entry points: tune or verify each site of a plan, and store what comes of it.

use crate::error::{Error, Result};
use crate::events::{Event, EventHandler};
use crate::monitor::{Monitor, Step};
use crate::options::{RunOptions, TuneOptions};
use crate::plan::Plan;
use crate::report::{Report, Verification};
use crate::results::DeviceResults;
use crate::session::predict::{self, ShapeList};
use crate::session::verify::{Extent, verify_site};
use crate::session::{
    Overall, SearchSettings, Session, Shard, SiteTask, TimeBudget, TunedSite, dry_run,
    later_visits, prepare, program, report, shares, store, tune_site,
};
use ktune_search::text::did_you_mean;
use std::slice;
use std::time::Instant;

/// Tunes every site of `plan`, and stores the winners. `on_event` gets each result as it comes.
///
/// A site whose kernel does not work is listed in [`Report::failures`], and the others are still
/// tuned. Any other error ends the run. Finished trials are then in the journal, and the same call
/// resumes from them.
pub fn tune(
    plan: &Plan,
    options: &TuneOptions,
    monitor: &Monitor,
    on_event: EventHandler<'_>,
) -> Result<Report> {
    options.validate()?;
    check_site_names(&options.run.sites, &site_names(plan), &[])?;
    // A shard stores only its own part, for `merge` to join. A job's results are never merged.
    if options.shard.is_some() && plan.sites.iter().any(|site| site.job_file.is_some()) {
        return Err(Error::options("a job cannot be sharded").help("`launcher` spreads its trials"));
    }
    let settings = SearchSettings::new(options, monitor)?;
    // A stored file that cannot be read should stop the run before any work is done.
    for site in &plan.sites {
        site.store.read_all()?;
    }
    if plan.program().is_some() {
        return program::tune(plan, &settings, monitor, on_event);
    }
    let end = options
        .search
        .time_limit
        .map(|limit| Instant::now() + limit);

    let (mut session, reached) = dry_run::run(plan, &options.run, None, monitor, on_event)?;
    let mut tasks = prepare::for_tuning(&mut session, reached, options)?;
    check_algorithm_name(&tasks, options)?;
    shares::measure(&mut session, &mut tasks)?;
    // Every shard must count off the same work in the same order, whatever it has measured.
    if options.shard.is_none() {
        shares::put_dominant_sites_first(&mut tasks);
    }
    let shape_lists: Vec<_> = tasks
        .iter()
        .map(|task| ShapeList::read(task, options))
        .collect::<Result<_>>()?;

    let searches = tasks.iter().map(SiteTask::weight).sum();
    let mut run = TuneRun {
        settings,
        shard: Shard::new(options.shard),
        time: TimeBudget::new(end, searches),
        overall: Overall::start(&tasks, end, monitor),
        report: Report::default(),
    };
    for (index, (task, shapes)) in tasks.iter().zip(shape_lists).enumerate() {
        if index > 0 && run.time.is_over() {
            warn_of_untuned_sites(&tasks[index..], monitor);
            break;
        }
        run.overall.begin_site(index, task);
        run.tune_and_store(&mut session, task, shapes.as_ref())?;
        run.overall.count_step();
    }
    for index in later_visits::suspects(&mut session, &tasks, end)? {
        run.replace_faulty_winners(&mut session, &tasks[index])?;
    }
    Ok(run.report)
}

fn warn_of_untuned_sites(tasks: &[SiteTask<'_>], monitor: &Monitor) {
    let labels = Vec::from_iter(tasks.iter().map(SiteTask::label));
    monitor.warn(format_args!(
        "no time was left for {}\n\
         help: give a longer `--time-limit`, or name the sites to tune",
        labels.join(", ")
    ));
}

/// What one call of [`tune`] carries from site to site.
struct TuneRun<'a> {
    settings: SearchSettings<'a>,
    shard: Shard,
    time: TimeBudget,
    overall: Overall,
    report: Report,
}

impl TuneRun<'_> {
    /// Tunes one site and stores its winners. With `shapes`, it then predicts tables for them.
    fn tune_and_store(
        &mut self,
        session: &mut Session<'_>,
        task: &SiteTask<'_>,
        shapes: Option<&ShapeList>,
    ) -> Result {
        let monitor = session.monitor;
        let mut tuned = match self.migrate_and_tune(session, task) {
            Ok(tuned) => tuned,
            Err(error) => return self.handle_failure(error),
        };
        (session.on_event)(Event::SiteTuned(&tuned.report));
        report::describe_findings(&tuned.report, task, monitor);
        self.store(task, slice::from_ref(&tuned.report.results), monitor)?;
        if let Some(shapes) = shapes {
            self.predict_and_store(session, task, shapes, &mut tuned)?;
        }
        report::warn_if_stale(&tuned.report, monitor);
        self.report.sites.push(tuned.report);
        Ok(())
    }

    fn migrate_and_tune(
        &mut self,
        session: &mut Session<'_>,
        task: &SiteTask<'_>,
    ) -> Result<TunedSite> {
        if self.settings.options.shard.is_none() {
            self.migrate(session, task)?;
        }
        tune_site(
            session,
            task,
            &self.settings,
            &mut self.shard,
            &mut self.time,
            &|| self.overall.count_step(),
        )
    }

    /// Puts what format 1 stored through today's checks.
    fn migrate(&mut self, session: &mut Session<'_>, task: &SiteTask<'_>) -> Result {
        let monitor = session.monitor;
        let stored = task.site.store.read(&task.site.name)?;
        let mut devices = stored.iter().flat_map(|stored| &stored.devices);
        let backend = &task.device.info.backend;
        if !devices.any(|device| device.backend == *backend && device.needs_migration()) {
            return Ok(());
        }
        monitor.status(
            Step::Migrating,
            format_args!("the stored results of {}", task.site.name),
        );
        self.verify_and_store(session, task, Extent::Migration)
            .map(drop)
    }

    /// Checks what has just been stored for `task` again, and has runners-up replace what fails.
    fn replace_faulty_winners(&mut self, session: &mut Session<'_>, task: &SiteTask<'_>) -> Result {
        let has_failed = self.verify_and_store(session, task, Extent::Shipped)?;
        // A shard has counted off its part already. Its default serves until the next tune.
        if has_failed && self.settings.options.shard.is_none() {
            let (site, device) = (task.site, task.device.id());
            self.report.sites.retain(|it| {
                (&it.package, &it.site, it.results.id()) != (&site.package, &site.name, device)
            });
            let shapes = ShapeList::read(task, self.settings.options)?;
            self.tune_and_store(session, task, shapes.as_ref())?;
        }
        Ok(())
    }

    /// Returns whether any check has failed.
    fn verify_and_store(
        &mut self,
        session: &mut Session<'_>,
        task: &SiteTask<'_>,
        extent: Extent,
    ) -> Result<bool> {
        let verified = verify_site(session, task, &self.settings.options.run, extent)?;
        for finding in &verified.findings {
            session.monitor.warn(finding);
        }
        self.store(task, &verified.devices, session.monitor)?;
        Ok(!verified.findings.is_empty())
    }

    /// Decides whether the error of one site ends the run.
    fn handle_failure(&mut self, error: Error) -> Result {
        // One site's bad kernel should not cost the others their results.
        if matches!(error.root(), Error::Tuning(_)) {
            self.report.failures.push(error);
            return Ok(());
        }
        if error.is_cancelled() || error.is_worker_missing() {
            let change = if self.settings.options.fresh {
                " without `--fresh`"
            } else {
                ""
            };
            return Err(error.help(format_args!(
                "finished trials are in the journal; run the same command{change} to resume"
            )));
        }
        Err(error)
    }

    /// Predicts a table for each family that has a selector, and stores each as soon as it is done.
    fn predict_and_store(
        &mut self,
        session: &mut Session<'_>,
        task: &SiteTask<'_>,
        shapes: &ShapeList,
        tuned: &mut TunedSite,
    ) -> Result {
        if tuned.learned.is_empty() {
            let error = Error::options("a prediction learns from all of a family's shapes");
            return Err(error.help("let `--only` and `--skip` name defines alone"));
        }
        let results = &mut tuned.report.results;
        for learned in &tuned.learned {
            predict::fill_table(session, task, &self.settings, learned, shapes, results)?;
            self.store(task, slice::from_ref(results), session.monitor)?;
        }
        Ok(())
    }

    fn store(
        &mut self,
        task: &SiteTask<'_>,
        devices: &[DeviceResults],
        monitor: &Monitor,
    ) -> Result {
        self.report.has_changed_files |= store(task, devices, monitor)?;
        Ok(())
    }
}

/// Fails if one of the `wanted` names is not among `sites`.
///
/// A command line may take a mistyped command for a site. The error then suggests `commands` too.
pub fn check_site_names(wanted: &[String], sites: &[&str], commands: &[&str]) -> Result {
    let Some(name) = wanted.iter().find(|name| !sites.contains(&name.as_str())) else {
        return Ok(());
    };
    let guess = did_you_mean(name, sites.iter().chain(commands).copied());
    let what = if commands.is_empty() {
        "site"
    } else {
        "site or command"
    };
    Err(Error::options(format!(
        "there is no {what} `{name}`; {guess}"
    )))
}

/// The names of the plan's sites.
fn site_names(plan: &Plan) -> Vec<&str> {
    plan.sites.iter().map(|site| site.name.as_str()).collect()
}

/// Fails if `--algorithm` names a parameter that no site has.
fn check_algorithm_name(tasks: &[SiteTask<'_>], options: &TuneOptions) -> Result {
    let Some(name) = &options.shapes.algorithm else {
        return Ok(());
    };
    let params = || tasks.iter().flat_map(SiteTask::param_names);
    if params().any(|param| param == name) {
        return Ok(());
    }
    let guess = did_you_mean(name, params());
    Err(Error::options(format!(
        "`--algorithm` names `{name}`, which is no parameter; {guess}"
    )))
}

/// Checks the stored results against today's source, with no timing and no search.
///
/// With `all_configs` it checks every valid configuration, and not only those that ship.
pub fn verify(
    plan: &Plan,
    options: &RunOptions,
    all_configs: bool,
    monitor: &Monitor,
    on_event: EventHandler<'_>,
) -> Result<Verification> {
    options.validate()?;
    check_site_names(&options.sites, &site_names(plan), &[])?;
    let extent = if all_configs {
        Extent::AllConfigs
    } else {
        Extent::Shipped
    };
    if plan.program().is_some() {
        return program::verify(plan, options, extent, monitor, on_event);
    }
    let (mut session, reached) = dry_run::run(plan, options, None, monitor, on_event)?;
    let tasks = prepare::for_verifying(reached);
    let mut verification = Verification {
        sites: tasks.len(),
        ..Verification::default()
    };
    let mut verify_and_store = |session: &mut Session<'_>, task: &SiteTask<'_>, extent| -> Result {
        let verified = verify_site(session, task, options, extent)?;
        verification.has_changed_files |= store(task, &verified.devices, monitor)?;
        verification.findings.extend(verified.findings);
        Ok(())
    };
    for task in &tasks {
        verify_and_store(&mut session, task, extent)?;
    }
    for index in later_visits::suspects(&mut session, &tasks, None)? {
        verify_and_store(&mut session, &tasks[index], Extent::Shipped)?;
    }
    Ok(verification)
}
