//! Checks configurations for correctness, with no timing and no search.

use super::basis::Basis;
use super::{Job, Problem, Session};
use crate::cli::VerifyArgs;
use crate::error::Result;
use crate::evaluate::{Depth, Evaluator, Fault, Scope, Status, lock_seats};
use crate::space::Config;
use crate::store::{SiteResults, Winner, described};
use crate::ui::{Progress, count};
use ktune_syntax::tuned::Row;
use serde_json::json;
use std::collections::BTreeSet;

/// Describes each configuration that failed.
pub fn verify_site<'a>(session: &mut Session<'a>, job: &Job<'a>, args: &VerifyArgs) -> Result<Vec<String>> {
    let shell = session.shell;
    let _device = lock_seats(&job.seats, shell)?;
    let (stored, mut findings) = (job.site.store.read(&job.site.name)?, Vec::new());
    let own = stored.iter().filter_map(|stored| stored.on(job.device_id())).flat_map(|own| &own.winners);
    let target = &job.problems[0].posting;
    let is_named_alike = |winner: &Winner| {
        winner.key.keys().eq(job.problems[0].key().keys()) && winner.defines.keys().eq(job.problems[0].defines().keys())
    };
    for ignored in own.filter(|winner| !is_named_alike(winner) || target.space.find(&winner.config).is_none()) {
        findings.push(format!(
            "{} {}: the stored winner does not fit the attribute; `cargo ktune check` says why",
            job.site.name,
            ignored.label()
        ));
    }
    for problem in &job.problems {
        let configs = if args.all_configs {
            problem.posting.space.listed().to_vec()
        } else {
            shipped(job, problem, stored.as_ref())
        };
        check(session, job, problem, &configs, &mut findings)?;
    }
    let source = Basis::new(session, job, stored.as_ref().and_then(|stored| stored.on(job.device_id())), true).source;
    for table in stored.iter().filter_map(|stored| stored.on(job.device_id())).flat_map(|own| &own.tables) {
        let is_like =
            |problem: &&Problem<'_>| problem.defines() == table.defines && problem.key().keys().eq(&table.key);
        let Some(like) = job.problems.iter().find(is_like) else { continue };
        let is_selected = |row: &Row| {
            let key = table.key.iter().cloned().zip(row.key.iter().copied()).collect();
            args.run.selection.takes(&like.case.clone().into_iter().chain(described(&table.defines, &key)).collect())
        };
        let mut rows = table.read_rows().unwrap_or_default();
        rows.retain(|row| (!row.is_measured || table.source != source) && is_selected(row));
        let keys: Vec<_> = rows.iter().map(|row| row.key.as_slice()).collect();
        session.at_other_shapes((job, like), &keys, (&args.run, None), |session, job, places| {
            places.iter().try_for_each(|&(index, row)| {
                let space = &job.problems[index].posting.space;
                let config = space.find(&table.configs[rows[row].config]).filter(|&config| space.allows(config));
                check(session, job, &job.problems[index], config.as_slice(), &mut findings)
            })
        })?;
    }
    Ok(findings)
}

fn check<'a>(
    session: &mut Session<'a>,
    job: &Job<'a>,
    problem: &Problem<'a>,
    configs: &[Config],
    findings: &mut Vec<String>,
) -> Result {
    let (shell, space) = (session.shell, &problem.posting.space);
    shell.status("Verifying", format_args!("{}: {}", problem.label(), count(configs.len(), "configuration")));
    let progress = Progress::start(shell, "Checking", configs.len(), None);
    let mut evaluator = session.evaluator(job, problem);
    for batch in configs.chunks(evaluator.lookahead()) {
        batch.iter().for_each(|&config| evaluator.announce(config));
        for &config in batch {
            let fault = fault_of(&mut evaluator, problem, config).map_err(|error| error.within(problem.label()))?;
            let (status, message) =
                (fault.as_ref().map_or(Status::Ok, |fault| fault.status), fault.as_ref().map(|fault| &fault.message));
            shell.event(|| {
                job.event(
                    "verified",
                    problem,
                    json!({"config": space.values(config), "status": status, "message": message}),
                )
            });
            findings.extend(
                message.map(|message| format!("{}: {}: {status}: {message}", problem.label(), space.describe(config))),
            );
            shell.detail("Checked", format_args!("{}: {status}", space.describe(config)));
            progress.advance(true);
        }
    }
    Ok(())
}

fn fault_of(evaluator: &mut dyn Evaluator, problem: &Problem<'_>, config: Config) -> Result<Option<Fault>> {
    let checked = evaluator.check(config, Depth::Everything)?;
    if checked.is_err() || !problem.goal.has_bounds() {
        return Ok(checked.err());
    }
    let judged = evaluator
        .observe(config, Scope::Exact)?
        .and_then(|errors| problem.goal.judge((&problem.posting.space, config), f64::NAN, &errors));
    Ok(judged.and_then(|score| score.verdict()).err().map(|fault| match fault.status {
        Status::Excluded => Fault { status: Status::Wrong, ..fault },
        _ => fault,
    }))
}

/// What a release build might run for this case: this device's winners and portfolio, or if it has none every
/// other's, and the default.
fn shipped(job: &Job<'_>, problem: &Problem<'_>, stored: Option<&SiteResults>) -> Vec<Config> {
    let (space, defines, key) = (&problem.posting.space, problem.defines(), problem.key());
    let own = stored.and_then(|stored| stored.on(job.device_id()));
    let devices = stored.iter().flat_map(|stored| &stored.devices);
    let devices =
        devices.filter(|device| own.map_or(device.backend == job.device.backend, |own| own.id() == device.id()));
    let members = devices.clone().flat_map(|device| &device.selectors).filter(|selector| selector.defines == defines);
    let members = members.flat_map(|selector| &selector.portfolio);
    let winners = devices
        .flat_map(|device| &device.winners)
        .filter(|winner| winner.defines == defines && (winner.general || (own.is_some() && winner.key == key)));
    let is_barred = own
        .iter()
        .flat_map(|own| &own.failed)
        .any(|failed| failed.defines == defines && space.find(&failed.config) == Some(space.baseline()));
    let configs: BTreeSet<_> = winners
        .map(|winner| &winner.config)
        .chain(members)
        .filter_map(|config| space.find(config))
        .chain((!is_barred).then(|| space.baseline()))
        .collect();
    configs.into_iter().filter(|&config| space.allows(config)).collect()
}
