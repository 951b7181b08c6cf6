//! Tells the user what the winners were checked on, and what else came to light while tuning.

use crate::monitor::{Monitor, Step};
use crate::report::{KeyReport, SiteReport};
use crate::results::{Checked, Evidence};
use crate::session::confirm::AWKWARD_SIZES;
use crate::session::task::SiteTask;
use ktune::__private::tuning::backend_named;
use ktune_search::text::assignments;
use ktune_search::trial::Status;
use std::collections::BTreeSet;

/// A winner whose times spread by more than this gets a note.
const NOISY_PERCENT: f64 = 20.0;

/// Sends the notes and warnings about a site that has just been tuned.
pub fn describe_findings(report: &SiteReport, task: &SiteTask<'_>, monitor: &Monitor) {
    describe_evidence(report, task, monitor);
    for (status, (config, fault)) in &report.first_faults {
        let message = format!(
            "{}: first {status}: {config}: {}",
            task.label(),
            fault.headline()
        );
        // These two mean that the kernel has a bug, which other inputs may bring out of the winner.
        if matches!(status, Status::Wrong | Status::Crash) {
            monitor.warn(message);
        } else {
            monitor.note(message);
        }
    }
    let site = &report.site;
    let keys = || report.keys.iter();
    if keys().any(|key| key.winner.spread_percent > NOISY_PERCENT) {
        monitor.note(format_args!(
            "times of `{site}` spread by over {NOISY_PERCENT}%, which can hide a faster \
             configuration; if the device was busy, tune again with `--fresh`"
        ));
    }
    if keys().any(|key| key.cases.len() > 1) {
        monitor.note(format_args!(
            "cases of `{site}` with one key share a winner, and its time is their geometric mean; \
             `key(..)` tells them apart"
        ));
    }
    if keys().any(|key| key.winner.checked_against == Checked::Default)
        && let Some(syntax) = task.kind.reference_syntax()
    {
        monitor.note(format_args!(
            "for `{site}`, \"right\" only means \"agrees with the default configuration\"; \
             {syntax} gives a reference"
        ));
    }
}

/// Warns if some of the site's stored results are still for older source.
pub fn warn_if_stale(report: &SiteReport, monitor: &Monitor) {
    let site = &report.site;
    if report.results.source != report.source {
        monitor.warn(format_args!(
            "`{site}` stays stale: the cases that were left out were tuned with an older \
             workload; tune them too"
        ));
    } else if report.results.has_stale_table() {
        monitor.warn(format_args!(
            "the table of `{site}` was predicted for older source; run `cargo ktune verify`, \
             or `cargo ktune predict` again"
        ));
    }
}

/// Says which winners serve only some sizes, and which checks all of them have passed.
fn describe_evidence(report: &SiteReport, task: &SiteTask<'_>, monitor: &Monitor) {
    let mut described = BTreeSet::new();
    let mut shared_checks: Option<Vec<String>> = None;
    for key in &report.keys {
        let winner = &key.winner;
        let Some(evidence) = report.results.evidence_for(&winner.defines, &winner.config) else {
            continue;
        };
        let checks = shared_checks.get_or_insert_with(|| evidence.checks.clone());
        checks.retain(|check| evidence.checks.contains(check));
        let subject = format!(
            "{}: {} serves {}",
            task.label(),
            assignments(&winner.config),
            evidence.describe_sizes()
        );
        if described.insert(subject.clone()) {
            explain_sizes(&subject, key, evidence, task, monitor);
        }
    }
    if let Some(checks) = shared_checks {
        let backend = backend_named(&task.device.info.backend);
        if backend.is_some_and(|backend| backend.builds_check_limits)
            && task.kind.takes_other_cases()
            && !checks.iter().any(|check| check == "longer-buffers")
        {
            monitor.note(format_args!(
                "{}: no check has looked for accesses past the end of the data. That takes outputs \
                 from `t.upload` or `t.zeros`, which the closure of `tune` binds itself, and a \
                 default that takes no size from a buffer",
                task.label()
            ));
        }
        let checks = checks.join(", ");
        monitor.status(
            Step::Confirmed,
            format_args!("the winners of {}: {checks}", report.site),
        );
    }
}

/// Says why a winner serves the sizes that `subject` names, if that is worth saying.
fn explain_sizes(
    subject: &str,
    key: &KeyReport,
    evidence: &Evidence,
    task: &SiteTask<'_>,
    monitor: &Monitor,
) {
    if let Some(fault) = &key.fault_elsewhere {
        if fault.status != Status::Excluded {
            monitor.warn(format_args!(
                "{subject}; on another size it fails ({}): {}",
                fault.status,
                fault.headline()
            ));
        }
        return;
    }
    if !task.kind.takes_other_cases() {
        if key.winner.key.is_empty() && key.winner.config != task.problems[0].default_config() {
            monitor.warn(format_args!(
                "{subject}, since there is no key, but was checked only on this program's calls; \
                 list its sizes in `key(..)`, and other sizes keep the default"
            ));
        }
        return;
    }
    if evidence.general && !evidence.checks.iter().any(|check| check == AWKWARD_SIZES) {
        monitor.note(format_args!(
            "{subject}, since there is no key, but was checked only on its cases; make each size \
             an integer argument in `cases`, and ktune checks others too"
        ));
        return;
    }
    if evidence.sizes.is_empty() {
        return;
    }
    match &key.refused_at {
        Some(size) => monitor.note(format_args!("{subject}; it is not allowed at {size}")),
        None => monitor.note(format_args!(
            "{subject}, since no other size could be checked; that takes an integer argument in \
             `cases` that changes the key"
        )),
    }
}
