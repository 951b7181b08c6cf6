//! Gives each workload the shapes of `--cases`.

use crate::build::cases::{Case, integer_names, read_shapes, with_shapes};
use crate::build::{Plan, Workload};
use crate::error::{Exit, Result};
use crate::evaluate::Worker;
use crate::ui::Shell;
use std::path::Path;

impl Workload {
    pub fn listed_cases(&self, shell: &Shell) -> Result<Vec<Case>> {
        Ok(Worker::new(&Self { cases: None, ..self.clone() }, shell)
            .hello()
            .map_err(|error| error.within(self.label()))?
            .1)
    }
}

impl Plan {
    /// Leaves out the workloads that have no argument among the file's columns.
    pub fn take_cases_from(&mut self, path: &Path, shell: &Shell) -> Result {
        let listed = self.workloads.iter().map(|workload| workload.listed_cases(shell)).collect::<Result<Vec<_>>>()?;
        let names_of = |cases: &[Case]| {
            cases
                .first()
                .map_or(Vec::new(), |case| integer_names(&case.values).into_iter().map(str::to_owned).collect())
        };
        let all: std::collections::BTreeSet<_> = listed.iter().flat_map(|cases| names_of(cases)).collect();
        if all.is_empty() {
            return Err(Exit::Usage
                .error("`--cases` needs a workload with an integer argument")
                .help("add one, with `cases(n = [1024])`"));
        }
        let columns = read_shapes(path, &all.iter().map(String::as_str).collect::<Vec<_>>(), false)?.swap_remove(0).0;
        for (workload, cases) in self.workloads.iter_mut().zip(&listed) {
            let names = names_of(cases);
            let own: Vec<_> = columns
                .iter()
                .map(|(name, _)| name.as_str())
                .filter(|name| names.iter().any(|known| known == name))
                .collect();
            if !own.is_empty() {
                workload.cases = Some(with_shapes(cases, &read_shapes(path, &own, true)?).into());
            }
        }
        self.leave_out(|workload| workload.cases.is_none());
        Ok(())
    }
}
