//! What tuning a site came to: the results to store, and what to tell the user.

use super::Job;
use crate::discover::source_hash;
use crate::evaluate::{Fault, Status};
use crate::search::Results;
use crate::select::Decision;
use crate::space::{Config, Values};
use crate::store::{Checked, DeviceResults, Failed, Winner};
use crate::ui::Shell;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

pub struct SiteReport {
    pub site: String,
    pub device: String,
    pub entries: Vec<Entry>,
    pub default: Values,
    /// What to store: the same as before wherever the winner stayed.
    pub results: DeviceResults,
    /// The first fault of each kind, and its configuration.
    examples: BTreeMap<Status, (String, Fault)>,
}

/// One key's winner, as measured in this run.
pub struct Entry {
    pub winner: Winner,
    pub outcome: Outcome,
    problems: Vec<usize>,
    tried: usize,
    failures: BTreeMap<Status, usize>,
}

#[derive(PartialEq)]
pub enum Outcome {
    New,
    Kept,
    /// The same configuration, for source that has changed.
    Refreshed,
    Replaced(Values),
}

fn faults(results: &Results) -> impl Iterator<Item = (Config, &Fault)> {
    results.iter().filter_map(|(config, verdict)| Some((*config, verdict.as_ref().err()?)))
}

/// Four significant digits: more would be noise.
fn rounded(value: f64) -> f64 {
    format!("{value:.3e}").parse().unwrap_or(value)
}

impl Job<'_> {
    fn source(&self) -> String {
        source_hash(&self.site.hash, self.problems.iter().map(|problem| problem.workload.hash.as_str()))
    }
}

impl Entry {
    pub(super) fn new(
        job: &Job<'_>,
        problems: Vec<usize>,
        decision: &Decision,
        results: &[Results],
        stored: Option<&DeviceResults>,
    ) -> Self {
        let first = &job.problems[problems[0]];
        let mut family = job.problems.iter().zip(results).filter(|(problem, _)| problem.defines() == first.defines());
        let is_explicit = problems.iter().all(|&index| job.problems[index].has_explicit_reference);
        let mut winner = Winner {
            pinned: false,
            defines: first.defines(),
            key: first.key(),
            config: first.posting.space.values(decision.winner),
            general: !family.any(|(_, results)| matches!(results.get(&decision.winner), Some(Err(_)))),
            checked_against: if is_explicit { Checked::Reference } else { Checked::Default },
            time_ms: rounded(decision.time_ms),
            spread_percent: (decision.spread * 1000.0).round() / 10.0,
            default_time_ms: decision.baseline_time_ms.map(rounded),
        };
        let old = stored.and_then(|stored| Some((stored, stored.winners.iter().find(|old| old.id() == winner.id())?)));
        winner.pinned = old.is_some_and(|(_, old)| old.pinned && old.config == winner.config);
        let outcome = match old {
            None => Outcome::New,
            Some((_, old)) if old.config != winner.config => Outcome::Replaced(old.config.clone()),
            Some((stored, old))
                if stored.source == job.source()
                    && old.time_ms > 0.0
                    && (old.general, old.checked_against) == (winner.general, winner.checked_against) =>
            {
                Outcome::Kept
            }
            Some(_) => Outcome::Refreshed,
        };
        let mut failures = BTreeMap::new();
        problems
            .iter()
            .flat_map(|&index| faults(&results[index]))
            .for_each(|(_, fault)| *failures.entry(fault.status).or_default() += 1);
        Self { winner, outcome, tried: problems.iter().map(|&index| results[index].len()).sum(), problems, failures }
    }
}

impl SiteReport {
    pub(super) fn new(job: &Job<'_>, entries: Vec<Entry>, results: &[Results], stored: Option<&DeviceResults>) -> Self {
        let stored = stored.filter(|stored| stored.source == job.source());
        let to_store = |entry: &Entry| {
            let old = stored.iter().flat_map(|stored| &stored.winners).find(|old| old.id() == entry.winner.id());
            old.filter(|_| entry.outcome == Outcome::Kept).unwrap_or(&entry.winner).clone()
        };
        let identity = job.device.identity.clone();
        let fresh = DeviceResults {
            backend: job.device.backend.clone(),
            name: identity.name,
            architecture: identity.architecture,
            vendor: identity.vendor,
            driver: job.device.driver.clone(),
            compiler: job.compiler.clone(),
            ktune: env!("CARGO_PKG_VERSION").to_owned(),
            source: job.source(),
            origin: job.site.origin.clone(),
            files: job.site.files.clone(),
            workloads: job
                .problems
                .iter()
                .map(|problem| problem.workload.id.clone())
                .collect::<BTreeSet<_>>()
                .into_iter()
                .collect(),
            failed: failed(job, results, stored),
            winners: entries.iter().map(to_store).collect(),
            selectors: Vec::new(),
            tables: Vec::new(),
        };
        // A new driver or ktune alone is no reason to touch a committed file.
        let unchanged = stored.filter(|old| {
            (&old.winners, &old.failed, &old.workloads) == (&fresh.winners, &fresh.failed, &fresh.workloads)
        });

        let (first, mut examples) = (&job.problems[0].posting.space, BTreeMap::new());
        for (problem, results) in job.problems.iter().zip(results) {
            for (config, fault) in faults(results).collect::<BTreeMap<_, _>>() {
                examples.entry(fault.status).or_insert_with(|| (problem.posting.space.describe(config), fault.clone()));
            }
        }
        Self {
            site: job.site.name.clone(),
            device: job.device_label(),
            results: unchanged.cloned().unwrap_or(fresh),
            default: first.values(first.baseline()),
            entries,
            examples,
        }
    }

    pub fn print(&self, job: &Job<'_>, shell: &Shell) {
        let mut rows = Vec::new();
        for Entry { winner, outcome, problems, tried, failures } in &self.entries {
            let fields = json!({
                "config": winner.config, "time_ms": winner.time_ms, "default_time_ms": winner.default_time_ms, "spread_percent": winner.spread_percent,
                "checked_against": winner.checked_against, "general": winner.general, "changed": *outcome != Outcome::Kept,
            });
            problems
                .iter()
                .for_each(|&index| shell.event(|| job.event("winner", &job.problems[index], fields.clone())));
            let remarks = [
                ("unchanged", *outcome == Outcome::Kept),
                ("pinned", winner.pinned),
                ("fails at another size", !winner.general),
            ];
            let mut row = winner.cells();
            row.extend([
                tried.to_string(),
                failures.iter().map(|(status, count)| format!("{count} {status}")).collect::<Vec<_>>().join(", "),
                remarks
                    .iter()
                    .filter(|(_, applies)| *applies)
                    .map(|(remark, _)| *remark)
                    .collect::<Vec<_>>()
                    .join(", "),
            ]);
            rows.push(row);
        }
        if !shell.quiet {
            shell.table(
                &format!("{} on {}", self.site, self.device),
                &["case", "winner", "time", "default", "speed-up", "tried", "failed", "remarks"],
                &rows,
            );
        }
        for (status, (config, fault)) in &self.examples {
            let message = format!("{}: first {status}: {config}: {}", job.label(), fault.headline());
            // These two mean that the kernel has a bug, which other inputs may bring out of the winner too.
            if matches!(status, Status::Wrong | Status::Crash) { shell.warn(message) } else { shell.note(message) }
        }
        if self.entries.iter().any(|entry| entry.problems.len() > 1) {
            shell.note(format_args!("cases of `{}` with one key share a winner, and its time is their geometric mean; `key(..)` tells them apart", self.site));
        }
        if self.entries.iter().any(|entry| entry.winner.checked_against == Checked::Default) {
            shell.note(format_args!(
                "for `{}`, \"right\" only means \"agrees with the default configuration\"; {} gives a reference",
                self.site,
                if job.is_from_file() { "`expected` or [reference]" } else { "`t.outputs(..).expected(..)`" }
            ));
        }
    }
}

/// The failures that a call could otherwise fall back on: the baseline's, and all where `require`
/// depends on the call. Those that this run did not retry are kept.
fn failed(job: &Job<'_>, results: &[Results], stored: Option<&DeviceResults>) -> Vec<Failed> {
    let mut failed = BTreeMap::new();
    for (problem, results) in job.problems.iter().zip(results) {
        let space = &problem.posting.space;
        let earlier = stored.iter().flat_map(|stored| &stored.failed).filter(|old| old.defines == problem.defines());
        let earlier = earlier
            .filter_map(|old| space.find(&old.config))
            .filter(|&config| space.allows(config) && !results.contains_key(&config));
        for config in faults(results).map(|(config, _)| config).chain(earlier) {
            if problem.validity_varies || config == space.baseline() {
                failed.insert(
                    (problem.defines(), config),
                    Failed { defines: problem.defines(), config: space.values(config) },
                );
            }
        }
    }
    failed.into_values().collect()
}
