//! Describes a site to the CLI, with the configurations that one call's arguments allow.

use super::failure::guarded;
use super::hook::Visit;
use crate::protocol::{Failure, FailureKind, ParamInfo, Target, TargetId};
use std::cell::Cell;
use std::ops::ControlFlow;

/// At 8 bytes each, a list that is still quick to make and send.
const MOST_VALID: usize = 1 << 24;

pub fn describe(visit: &Visit<'_>) -> Result<Target, Failure> {
    let site = visit.site;
    let owned = |texts: &[&str]| texts.iter().map(ToString::to_string).collect::<Vec<_>>();
    let template = |index: usize| {
        let mut unit = site.unit(index, visit.defines, 0);
        unit.defines.truncate(site.defines.len());
        (unit, site.kernels[index].params)
    };
    Ok(Target {
        id: TargetId {
            package: site.package.to_owned(),
            site: site.name.to_owned(),
            defines: owned(site.defines).into_iter().zip(visit.defines.iter().cloned()).collect(),
            key: owned(site.key).into_iter().zip(visit.key.iter().copied()).collect(),
        },
        params: site
            .params
            .iter()
            .map(|param| ParamInfo { name: param.name.to_owned(), kind: param.kind, values: owned(param.values) })
            .collect(),
        kernels: (0..site.kernels.len()).map(template).collect(),
        valid: valid(visit)
            .map_err(|cause| Failure::new(FailureKind::Workload, format!("site `{}`: {cause}", site.name)))?,
        clauses: site.clauses.iter().map(|clause| clause.text.to_owned()).collect(),
        validity_varies: site.clauses.iter().any(|clause| clause.varies),
    })
}

/// A target that one call reaches twice keeps the configurations that suit both visits.
pub fn add(targets: &mut Vec<Target>, target: Target) {
    match targets.iter_mut().find(|known| known.id == target.id) {
        Some(known) => known.valid.retain(|config| target.valid.binary_search(config).is_ok()),
        None => targets.push(target),
    }
}

fn valid(visit: &Visit<'_>) -> Result<Vec<u64>, String> {
    let (site, last_tested, mut valid) = (visit.site, Cell::new((0, 0)), Vec::new());
    let require = |clause, config| {
        last_tested.set((clause, config));
        (visit.require)(clause, config)
    };
    let mut keep = |config| {
        valid.push(config);
        if valid.len() > MOST_VALID { ControlFlow::Break(()) } else { ControlFlow::Continue(()) }
    };
    match guarded(|| Ok(site.each_valid(&require, &mut keep))) {
        Ok(ControlFlow::Continue(())) => Ok(valid),
        Ok(ControlFlow::Break(())) => {
            Err(format!("over {MOST_VALID} configurations are valid; list fewer values, or add to `require`"))
        }
        Err(panic) => {
            let (clause, config) = last_tested.get();
            let (clause, config) = (site.clauses[clause].text, site.describe(config));
            Err(format!("`require({clause})` fails for {config}: {}; guard it with an earlier clause", panic.message))
        }
    }
}
