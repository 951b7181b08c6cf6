//! What a run starts from, and how its results join those that are stored.

use super::{Job, Session};
use crate::discover::source_hash;
use crate::space::Values;
use crate::store::{DeviceResults, Table};
use std::collections::{BTreeMap, BTreeSet};

pub struct Basis<'a> {
    /// This device's.
    pub stored: Option<&'a DeviceResults>,
    /// The hash of today's source, and the workloads that went into it.
    pub source: String,
    pub workloads: Vec<String>,
    /// Whether `--only`, `--skip` or a workload that did not run may have left out what is stored.
    is_partial: bool,
}

type Defines = BTreeMap<String, String>;

impl<'a> Basis<'a> {
    pub fn new(session: &Session<'_>, job: &Job<'_>, stored: Option<&'a DeviceResults>, is_narrowed: bool) -> Self {
        let plan = session.plan;
        let not_run = plan.workloads.iter().filter(|workload| is_narrowed || session.broken.contains(&*workload.id));
        let not_run = not_run.map(|workload| (&workload.id, &workload.hash)).chain(&plan.left_out);
        let earlier = Vec::from_iter(not_run.filter(|(id, _)| stored.is_some_and(|old| old.workloads.contains(id))));
        let is_partial = is_narrowed || !earlier.is_empty();
        let run = job.problems.iter().map(|problem| (&problem.workload.id, &problem.workload.hash));
        let all: BTreeMap<_, _> = run.chain(earlier).map(|(id, hash)| (id.clone(), hash.as_str())).collect();
        Self {
            stored,
            source: source_hash(&job.site.hash, all.values().copied()),
            workloads: all.into_keys().collect(),
            is_partial,
        }
    }

    /// What is stored, if it is for today's source.
    pub fn current(&self) -> Option<&'a DeviceResults> {
        self.stored.filter(|stored| stored.source == self.source)
    }

    /// Whether the family has stored winners for keys that this run leaves alone.
    pub fn leaves_keys_of(&self, job: &Job<'_>, defines: &Defines) -> bool {
        let tuned: BTreeSet<_> =
            job.problems.iter().filter(|problem| problem.defines() == *defines).map(|problem| problem.key()).collect();
        let mut winners = self.stored.iter().flat_map(|stored| &stored.winners);
        self.is_partial && winners.any(|winner| winner.defines == *defines && !tuned.contains(&winner.key))
    }

    /// Adds to `fresh` what this run did not replace. What `has_failed` in a family must no longer serve untuned keys.
    pub fn carry_over(&self, job: &Job<'_>, fresh: &mut DeviceResults, has_failed: impl Fn(&Defines, &Values) -> bool) {
        let Some(stored) = self.stored else { return };
        let tuned: BTreeSet<_> = job.problems.iter().map(|problem| problem.defines()).collect();
        let sound = |table: &Table| {
            let failed: Vec<_> = table.configs.iter().map(|config| has_failed(&table.defines, config)).collect();
            let rows = table.read_rows().unwrap_or_default().into_iter().filter(|row| !failed[row.config]);
            if failed.contains(&true) {
                table.clone().with_rows(rows.collect(), |place| table.configs[place].clone())
            } else {
                table.clone()
            }
        };
        fresh.tables =
            stored.tables.iter().filter(|table| self.is_partial || tuned.contains(&table.defines)).map(sound).collect();
        if !self.is_partial {
            return;
        }
        let left: Vec<_> = stored
            .winners
            .iter()
            .filter(|old| !fresh.winners.iter().any(|new| new.id() == old.id()))
            .cloned()
            .collect();
        if !left.is_empty() {
            fresh.source.clone_from(&stored.source);
        }
        let kept = stored.selectors.iter().filter(|old| self.leaves_keys_of(job, &old.defines));
        fresh
            .selectors
            .extend(kept.filter(|old| !old.portfolio.iter().any(|member| has_failed(&old.defines, member))).cloned());
        fresh.failed.extend(stored.failed.iter().filter(|old| !tuned.contains(&old.defines)).cloned());
        for mut winner in left {
            winner.general &= !has_failed(&winner.defines, &winner.config);
            fresh.winners.push(winner);
        }
        fresh.winners.sort_by(|a, b| a.id().cmp(&b.id()));
        fresh.selectors.sort_by(|a, b| a.defines.cmp(&b.defines));
        fresh.failed.sort_by(|a, b| a.defines.cmp(&b.defines));
    }
}
