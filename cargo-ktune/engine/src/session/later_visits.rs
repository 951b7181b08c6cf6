//! Puts the later visits of sites that share a call under the sanitizer, once all have winners.

use super::context::Session;
use super::leaders::{PointId, point_of};
use super::problem::Problem;
use super::task::SiteTask;
use crate::error::Result;
use crate::workers::{CallVerdict, Sanitizer, SanitizerCase};
use ktune::__private::tuning::Candidate;
use ktune_search::space::Config;
use std::collections::{BTreeMap, BTreeSet};
use std::time::{Duration, Instant};

/// A winner that is not its problem's default.
struct Winner<'t> {
    /// The index of its task.
    task: usize,
    problem: &'t Problem<'t>,
    config: Config,
}

impl Winner<'_> {
    fn case(&self) -> SanitizerCase<'_> {
        let call = &self.problem.call;
        SanitizerCase {
            workload: call.workload,
            case: &call.case,
            eval: &call.eval,
        }
    }

    fn candidate(&self) -> Candidate {
        self.problem.call.eval.candidate(self.config)
    }
}

/// The indices of the tasks whose winners may have a fault on a later visit. From now on, the
/// session's sanitizer runs have whole calls, so verifying those tasks tells which does.
pub fn suspects(
    session: &mut Session<'_>,
    tasks: &[SiteTask<'_>],
    end: Option<Instant>,
) -> Result<BTreeSet<usize>> {
    let mut calls = winners_by_call(session, tasks);
    calls.sort_by(|a, b| a[0].case().size().total_cmp(&b[0].case().size()));
    let mut seen = BTreeSet::new();
    let mut suspects = BTreeSet::new();
    for winners in calls {
        // A larger case is run only for a winner that no smaller one has had.
        let seen_before = seen.len();
        seen.extend(winners.iter().map(|it| {
            let call = &it.problem.call;
            let point = (call.workload_index, call.eval.point.ordinal);
            (it.task, point, it.problem.defines(), it.config)
        }));
        if seen.len() > seen_before && is_suspect(session, tasks, &winners, end)? {
            suspects.extend(winners.iter().map(|it| it.task));
        }
    }
    session.sanitizes_whole_calls = true;
    Ok(suspects)
}

/// This run's winners at each tune point that reaches several sites.
fn winners_by_call<'t>(session: &Session<'_>, tasks: &'t [SiteTask<'_>]) -> Vec<Vec<Winner<'t>>> {
    let mut calls = BTreeMap::<PointId, Vec<_>>::new();
    for (index, task) in tasks.iter().enumerate() {
        for problem in &task.problems {
            let eval = &problem.call.eval;
            let target = (task.device.label(), eval.target.clone());
            if let Some(values) = session.latest_winners.get(&target)
                && let Some(config) = problem.find_allowed(values)
                && config != eval.space.baseline()
                && eval.has_other_sites
            {
                let point = point_of(&task.device, &problem.call);
                calls.entry(point).or_default().push(Winner {
                    task: index,
                    problem,
                    config,
                });
            }
        }
    }
    calls.into_values().collect()
}

fn is_suspect(
    session: &mut Session<'_>,
    tasks: &[SiteTask<'_>],
    winners: &[Winner<'_>],
    end: Option<Instant>,
) -> Result<bool> {
    let first = &winners[0];
    let beside = Vec::from_iter(winners[1..].iter().map(Winner::candidate));
    let device = &tasks[first.task].device;
    let _lock = device.lock(session.monitor)?;
    let slots = session.pools.release_devices(device);
    let time_left = end.map_or(Duration::MAX, |end| end - Instant::now());
    let mut sanitizer = Sanitizer::new(&slots[0], session.monitor, true);
    let verdict = sanitizer.check_whole_call(&first.case(), first.config, &beside, time_left)?;
    if let CallVerdict::Unfinished { tool } = verdict {
        let workload = &first.problem.call.workload.id;
        let note = format!(
            "{tool} had no time for all of the call in `{workload}`, so it has not seen each later \
             visit of its sites; it can check a smaller case"
        );
        if session.monitor.is_first_mention(&note) {
            session.monitor.note(note);
        }
    }
    Ok(matches!(verdict, CallVerdict::Suspect))
}
