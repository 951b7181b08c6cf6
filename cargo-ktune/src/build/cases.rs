//! Runs a workload on other shapes than its attribute lists.

use super::{Plan, Workload};
use crate::error::{Exit, Result};
use crate::evaluate::{Case, Worker};
use crate::space::Values;
use crate::ui::{Shell, shown};
use ktune_syntax::shapes::{Kind, Sheet};
use ktune_syntax::value::Value;
use std::collections::HashSet;
use std::path::Path;

/// Integers by name, and their weight.
pub type Shape = (Vec<(String, i64)>, f64);

/// The file's shapes, in those of `names` that it has a column for. With `needs_all`, it must have each.
pub fn read_shapes(path: &Path, names: &[&str], needs_all: bool) -> Result<Vec<Shape>> {
    let sheet = Sheet::read(path, &shown(path), names).map_err(|cause| Exit::Project.error(cause))?;
    let has_some = names.iter().any(|name| sheet.has(name));
    let columns = names.iter().filter(|name| needs_all || !has_some || sheet.has(name));
    let columns: Vec<_> = columns.map(|&name| (name, Kind::Integer { least: i64::MIN, most: i64::MAX })).collect();
    let shapes = sheet.shapes(&columns).map_err(|cause| Exit::Project.error(cause))?;
    let integer = |(&(name, _), value): (&(&str, Kind), Value)| {
        if let Value::Int(number) = value { Some((name.to_owned(), number)) } else { None }
    };
    Ok(shapes
        .into_iter()
        .map(|shape| (columns.iter().zip(shape.values).filter_map(integer).collect(), shape.weight))
        .collect())
}

pub fn integer_names(values: &Values) -> Vec<&str> {
    values.iter().filter(|(_, value)| value.is_i64()).map(|(name, _)| name.as_str()).collect()
}

/// Each shape, with each combination that `listed` has of the other values.
pub fn with_shapes(listed: &[Case], shapes: &[Shape]) -> Vec<Case> {
    let filled = |case: &Case, (given, weight): &Shape| {
        let mut values = case.values.clone();
        values.extend(given.iter().map(|(name, value)| (name.clone(), (*value).into())));
        Case { values, weight: *weight, index: case.index, given: given.clone() }
    };
    let mut seen = HashSet::new();
    let kinds =
        listed.iter().filter(|case| shapes.first().is_some_and(|shape| seen.insert(filled(case, shape).values)));
    kinds.flat_map(|case| shapes.iter().map(|shape| filled(case, shape))).collect()
}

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
        self.workloads.retain(|workload| workload.cases.is_some());
        Ok(())
    }
}
