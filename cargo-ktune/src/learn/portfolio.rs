//! Chooses the few configurations that together lose least.

use super::explore::knob;
use super::{Family, Model, Times, failures, fastest};
use crate::space::Config;
use std::collections::BTreeSet;

/// A further member must save this share of the mean speed.
const WORTH_A_MEMBER: f64 = 0.002;
/// Of each shape, so many of the fastest are candidates.
const CANDIDATES_PER_SHAPE: usize = 6;
const MOST_CANDIDATES: usize = 1000;

/// The one that saves most comes first. A call falls back on its shape's first valid configuration.
pub fn choose(family: &Family, times: &[Times], model: &Model, most: usize) -> Vec<Config> {
    let failed = failures(times);
    let leaders = |times: &Times| {
        let mut timed: Vec<_> = times
            .iter()
            .filter(|(config, _)| failed.binary_search(config).is_err())
            .filter_map(|(&config, time)| Some(((*time)?, config)))
            .collect();
        timed.sort_by(|a, b| a.0.total_cmp(&b.0));
        timed
            .into_iter()
            .take(CANDIDATES_PER_SHAPE.min(MOST_CANDIDATES.div_ceil(family.shapes.len())))
            .map(|(_, config)| config)
    };
    let candidates = Vec::from_iter(times.iter().flat_map(leaders).collect::<BTreeSet<_>>());
    let scorer = model.scorer(family, &candidates);
    let trust = knob("TRUST", 0.5);
    let row = |(shape, times): (&super::Shape, &Times)| -> Vec<f64> {
        let best = fastest(times).map_or(0.0, |(_, time)| time);
        let measured = |config| times.get(&config).map(|time| time.map_or(1.0, |time| 1.0 - best / time));
        let predicted = scorer.losses(&shape.key, |place| shape.allows(candidates[place]));
        // A measurement is noisy, and says less of the shapes around it than the model does.
        let loss = |(&config, predicted): (&Config, Option<f64>)| {
            predicted.map_or(1.0, |guess| measured(config).map_or(guess, |loss| trust * loss + (1.0 - trust) * guess))
        };
        candidates.iter().zip(predicted).map(loss).map(|loss| loss * shape.weight).collect()
    };
    let losses: Vec<_> = family.shapes.iter().zip(times).map(row).collect();
    let total = |members: &[usize]| -> f64 {
        let least = |(row, shape): (&Vec<f64>, &super::Shape)| {
            members.iter().map(|&member| row[member]).fold(shape.weight, f64::min)
        };
        losses.iter().zip(&family.shapes).map(least).sum()
    };
    let best_with = |others: &[usize]| {
        let with = (0..candidates.len()).map(|member| (total(&[others, &[member]].concat()), member));
        with.min_by(|a, b| a.0.total_cmp(&b.0))
    };
    let (mut members, worth) = (Vec::new(), knob("WORTH", WORTH_A_MEMBER) * total(&[]));
    while let Some((_, member)) =
        best_with(&members).filter(|(loss, _)| members.len() < most && total(&members) - loss > worth)
    {
        members.push(member);
        // An early member was a compromise, which later ones may have made needless.
        for place in 0..members.len() - 1 {
            let others = [&members[..place], &members[place + 1..]].concat();
            members[place] = best_with(&others)
                .filter(|(loss, _)| *loss < total(&members))
                .map_or(members[place], |(_, better)| better);
        }
    }
    members.into_iter().map(|member| candidates[member]).collect()
}
