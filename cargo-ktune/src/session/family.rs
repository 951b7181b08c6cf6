//! Tunes a family of many shapes: explores them together, times the portfolio on each, and learns a selector.

use super::finals::geometric_mean;
use super::tune::{Decided, Tuning};
use crate::error::{Exit, Result};
use crate::learn::{self, Assessment, Effort, Family, Shape, Timed, Times, Trials};
use crate::select::Arena;
use crate::select::statistics::quantile;
use crate::space::Config;
use crate::store::{Rule, Selector};
use crate::ui::{count, did_you_mean};
use ktune_syntax::formula::{Formula, LIMITS};
use std::collections::BTreeSet;
use std::time::Instant;

/// In which the contenders on one shape take turns.
const ROUNDS: usize = 5;
const ROUNDS_ON_A_CPU: usize = 12;
/// Of the time that is left, what one of a few searches may take.
const SHARE_OF_A_SEARCH: f64 = 0.15;

/// What a family's trials were, for a prediction to learn from.
pub struct Learned {
    pub family: Family,
    /// Both by shape: its trials, and its problems.
    pub times: Vec<Times>,
    pub problems: Vec<Vec<usize>>,
    /// As this run measured it, and the one to store.
    pub measured: Selector,
    pub selector: Selector,
}

struct Shapes<'t, 's, 'a> {
    tuning: &'t mut Tuning<'s, 'a>,
    problems: &'t [Vec<usize>],
    deadline: Option<Instant>,
    /// How many searches are still to come, if every shape gets one.
    searches_left: Option<usize>,
}

impl Trials for Shapes<'_, '_, '_> {
    fn search(&mut self, shape: usize, evaluations: Option<usize>) -> Result {
        let share = self.searches_left.map_or(SHARE_OF_A_SEARCH, |left| 1.0 / left.max(1) as f64);
        self.searches_left = self.searches_left.map(|left| left.saturating_sub(1));
        let deadline =
            self.deadline.map(|end| Instant::now() + end.saturating_duration_since(Instant::now()).mul_f64(share));
        self.problems[shape].iter().try_for_each(|&index| self.tuning.search(index, evaluations, None, deadline))
    }

    fn try_out(&mut self, shape: usize, configs: &[Config]) -> Result {
        self.problems[shape].iter().try_for_each(|&index| {
            self.tuning.try_out(index, configs, self.tuning.budget(index).evaluations, self.deadline)
        })
    }

    fn times(&self, shape: usize) -> Times {
        self.tuning.times(&self.problems[shape])
    }
}

impl Tuning<'_, '_> {
    /// Of the cases that share a key: what failed on any, and the mean of those that have a time.
    fn times(&self, problems: &[usize]) -> Times {
        let results = || problems.iter().map(|&index| &self.results[index]);
        let time = |config: Config| {
            let found = results()
                .filter_map(|results| results.get(&config))
                .map(|verdict| verdict.as_ref().ok().copied())
                .collect::<Option<Vec<_>>>();
            found.map_or(Some(None), |times| (times.len() == problems.len()).then(|| Some(geometric_mean(&times))))
        };
        results().flat_map(|results| results.keys()).filter_map(|&config| Some((config, time(config)?))).collect()
    }

    fn family(&self, shapes: &[Vec<usize>]) -> Result<Family> {
        let (problems, first) = (&self.job.problems, &self.job.problems[shapes[0][0]]);
        let (params, key) = (first.posting.space.params(), Vec::from_iter(first.key().into_keys()));
        let names = || key.iter().chain(params.iter().map(|param| &param.name)).map(String::as_str).chain(LIMITS);
        let feature = |text: &String| {
            let formula = Formula::parse(text).map_err(|cause| cause.to_string());
            let known = formula.and_then(|formula| {
                match formula.names().into_iter().find(|name| !names().any(|known| known == *name)) {
                    Some(unknown) => Err(format!("unknown name `{unknown}`; {}", did_you_mean(unknown, names()))),
                    None => Ok(formula.clone()),
                }
            });
            known.map_err(|cause| Exit::Project.error(format!("the feature `{text}`: {cause}")))
        };
        let named = self
            .orders
            .args
            .shapes
            .algorithm
            .as_ref()
            .and_then(|name| params.iter().position(|param| param.name == *name));
        let shape = |indices: &Vec<usize>| {
            let spaces = || indices.iter().map(|&index| &problems[index].posting.space);
            let valid = spaces()
                .take(1)
                .flat_map(|space| space.listed())
                .copied()
                .filter(|&config| spaces().skip(1).all(|space| space.allows(config)));
            let weight = indices.iter().map(|&index| problems[index].weight).sum();
            let shape =
                Shape { key: problems[indices[0]].key().into_values().collect(), weight, valid: valid.collect() };
            if shape.valid.is_empty() {
                Err(self.every_candidate_failed(indices).within(problems[indices[0]].label()))
            } else {
                Ok(shape)
            }
        };
        let mut family = Family {
            features: first.features.iter().map(feature).collect::<Result<_>>()?,
            algorithm: named.or_else(|| learn::algorithm_among(params)),
            shapes: shapes.iter().map(shape).collect::<Result<_>>()?,
            limits: self.job.limits(),
            params: params.to_vec(),
            key: key.clone(),
        };
        let most = family.shapes.iter().map(|shape| shape.weight).fold(0.0, f64::max);
        family.shapes.iter_mut().for_each(|shape| shape.weight = if most > 0.0 { shape.weight / most } else { 1.0 });
        Ok(family)
    }

    /// `shapes` has each key's problems. Returns their winners, and the configurations that were checked on all.
    pub(super) fn tune_shapes(
        &mut self,
        shapes: &[Vec<usize>],
        deadline: Option<Instant>,
    ) -> Result<(Vec<Decided>, Learned, BTreeSet<Config>)> {
        let (mut family, args, first) = (self.family(shapes)?, self.orders.args, &self.job.problems[shapes[0][0]]);
        let searches =
            args.shapes.searches.map(usize::from).or((self.orders.options.entry.name != "auto").then_some(usize::MAX));
        let effort = Effort {
            evaluations: self.budget(shapes[0][0]).evaluations,
            searches,
            most_members: args.shapes.portfolio.get(),
        };
        let searches_left = searches.map(|searches| searches.min(shapes.len()));
        let mut members =
            learn::explore(&family, &mut Shapes { tuning: self, problems: shapes, deadline, searches_left }, effort)?;

        let held = self.held_selector(&family, shapes[0][0]);
        let mut checked: BTreeSet<_> =
            members.iter().chain(held.iter().flat_map(|(_, members)| members)).copied().chain([0]).collect();
        let trials: Vec<_> = shapes.iter().map(|problems| self.times(problems)).collect();
        let (mut timed, mut decided) = (Vec::new(), Vec::new());
        for (shape, problems) in shapes.iter().enumerate() {
            let nearest = family.nearest_winner(
                &family.shapes[shape],
                &trials,
                (0..shapes.len()).filter(|&other| other != shape),
            );
            let decision = self.decide(problems)?;
            let default = family.shapes[shape].valid[0];
            let contenders = checked.iter().copied().chain([default, nearest, decision.winner]).collect();
            timed.push(Timed { times: self.side_by_side(problems, contenders)?, default, nearest });
            // The last look may have found the winner wrong.
            let decision =
                if timed[shape].times[&decision.winner].is_some() { decision } else { self.decide(problems)? };
            decided.push((problems.clone(), decision));
            // A sampled space lists only some of what it allows.
            let valid = &mut family.shapes[shape].valid;
            valid.extend(timed[shape].times.keys().chain(trials[shape].keys()));
            valid.sort_unstable();
            valid.dedup();
        }
        let times: Vec<_> = shapes.iter().map(|problems| self.times(problems)).collect();
        let failed = learn::failures(&times);
        members.retain(|member| !failed.contains(member));

        self.session
            .shell
            .status("Learning", format_args!("from {} of {}", count(shapes.len(), "shape"), first.family_label()));
        let winners: BTreeSet<_> = decided.iter().map(|(_, decision)| decision.winner).collect();
        let may_ship = |rule| match rule {
            Rule::Default => !failed.contains(&0),
            Rule::Nearest => winners.len() <= effort.most_members,
            _ => true,
        };
        let Assessment { rule, losses, portfolio, tree } = learn::assess(&family, &times, &timed, &members, may_ship);
        let measured = Selector {
            defines: first.defines(),
            key: family.key.clone(),
            rule,
            portfolio: portfolio.iter().map(|&member| first.posting.space.values(member)).collect(),
            tree: tree.map_or(String::new(), |tree| tree.plain_lines().join("\n") + "\n"),
            loss_percent: losses,
        };
        // Like a winner, the stored selector stays until another is better by the margin.
        let stays = |(held, members): &(Selector, Vec<Config>)| {
            let loss = held
                .parsed_tree()
                .map_or(measured.loss_percent[&Rule::Nearest], |tree| family.loss_of(&tree, members, &timed));
            may_ship(held.rule)
                && !members.iter().any(|member| failed.contains(member))
                && loss.mean <= measured.loss_percent[&rule].mean + 100.0 * args.margin
        };
        let (selector, shipped) = held.filter(stays).unwrap_or((measured.clone(), portfolio));
        checked.retain(|config| *config == 0 || shipped.contains(config));
        if selector.rule == Rule::Nearest {
            checked.extend(self.cross_check(&decided)?);
        }
        Ok((decided, Learned { family, times, problems: shapes.to_vec(), measured, selector }, checked))
    }

    /// The stored one and its members, if it was learned from this source and may still ship.
    fn held_selector(&self, family: &Family, index: usize) -> Option<(Selector, Vec<Config>)> {
        let problem = &self.job.problems[index];
        let held = self
            .basis
            .current()?
            .selectors
            .iter()
            .find(|held| held.defines == problem.defines() && held.key == family.key)?;
        let members =
            held.portfolio.iter().map(|member| problem.posting.space.find(member)).collect::<Option<Vec<_>>>()?;
        (members.len() <= self.orders.args.shapes.portfolio.get() && !self.orders.args.shapes.relearn)
            .then(|| (held.clone(), members))
    }

    /// Checks the valid ones of `configs` thoroughly, and times them in turns.
    fn side_by_side(&mut self, problems: &[usize], configs: BTreeSet<Config>) -> Result<Times> {
        let is_valid =
            |config: &Config| problems.iter().all(|&index| self.job.problems[index].posting.space.allows(*config));
        let valid: Vec<_> = configs.into_iter().filter(is_valid).collect();
        let rounds = if crate::evaluate::is_shared(&self.job.device) { ROUNDS_ON_A_CPU } else { ROUNDS };
        let timed = self.in_finals(problems, |finals| {
            let right = finals.admit(&valid)?;
            Ok(right.iter().copied().zip(finals.rounds(&right, rounds)?).collect::<Vec<_>>())
        })?;
        let timed =
            timed.into_iter().map(|(config, samples)| (config, samples.ok().map(|samples| quantile(&samples, 0.25))));
        Ok(valid.iter().map(|&config| (config, None)).chain(timed).collect())
    }
}
