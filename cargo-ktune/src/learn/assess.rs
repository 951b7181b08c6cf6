//! Tries each rule on shapes that it has not seen, and keeps the simplest that is as good as any.

use super::tree::{Sample, grow};
use super::{Family, Model, Times, fastest};
use crate::space::Config;
use crate::store::{Loss, Rule};
use ktune_syntax::tuned::Tree;
use std::collections::BTreeMap;

const FOLDS: usize = 5;
/// A simpler rule may lose this many percentage points more.
const AS_GOOD: f64 = 0.5;

/// One shape's contenders, timed side by side: the portfolio's valid members, and the two that are named here.
pub struct Timed {
    pub times: Times,
    /// What an untuned build runs, and the nearest other shape's winner.
    pub default: Config,
    pub nearest: Config,
}

pub struct Assessment {
    pub rule: Rule,
    /// In percent.
    pub losses: BTreeMap<Rule, Loss>,
    /// Those members that the tree needs.
    pub portfolio: Vec<Config>,
    /// `None` for the nearest tuned shape.
    pub tree: Option<Tree>,
}

impl Timed {
    /// `None` if it is not valid here. One that failed loses all.
    fn loss(&self, config: Config) -> Option<f64> {
        let best = fastest(&self.times)?.1;
        self.times.get(&config).map(|time| time.map_or(1.0, |time| 1.0 - best / time))
    }

    pub(super) fn sample(&self, members: &[Config], weight: f64) -> Sample {
        Sample {
            weight,
            losses: members.iter().map(|&member| self.loss(member)).collect(),
            fallback: self.loss(self.default).unwrap_or(1.0),
        }
    }
}

impl Family {
    /// `losses` is by shape.
    fn summed_up(&self, losses: impl Iterator<Item = f64>) -> Loss {
        let (mut weight, mut lost, mut worst) = (f64::MIN_POSITIVE, 0.0, 0.0f64);
        for (loss, shape) in losses.zip(&self.shapes).filter(|(_, shape)| shape.weight > 0.0) {
            (weight, lost, worst) = (weight + shape.weight, lost + shape.weight * loss, worst.max(loss));
        }
        let [mean, worst] = [lost / weight, worst].map(|share| (1000.0 * share).round() / 10.0);
        Loss { mean, worst }
    }

    /// What a given tree loses on the tuned shapes.
    pub fn loss_of(&self, tree: &Tree, members: &[Config], timed: &[Timed]) -> Loss {
        let loss = |(shape, timed): (&super::Shape, &Timed)| {
            timed.sample(members, 1.0).loss(tree.walk(&self.named(&shape.key)).0)
        };
        self.summed_up(self.shapes.iter().zip(timed).map(loss))
    }
}

/// `times` and `timed` are by shape. `may_ship` says which rules can be had.
pub fn assess(
    family: &Family,
    times: &[Times],
    timed: &[Timed],
    members: &[Config],
    may_ship: impl Fn(Rule) -> bool,
) -> Assessment {
    let all: Vec<_> = (0..timed.len()).collect();
    let single = |known: &[usize]| {
        let samples: Vec<_> =
            known.iter().map(|&shape| timed[shape].sample(members, family.shapes[shape].weight)).collect();
        let lost = |member: usize| -> f64 { samples.iter().map(|sample| sample.weight * sample.loss(&[member])).sum() };
        Tree::Take(Vec::from_iter((0..members.len()).min_by(|&a, &b| lost(a).total_cmp(&lost(b)))))
    };
    let learned = |known: &[usize]| {
        let seen: Vec<_> = all
            .iter()
            .map(|shape| if known.binary_search(shape).is_ok() { times[*shape].clone() } else { Times::new() })
            .collect();
        if members.len() < 2 { single(known) } else { grow(family, known, timed, &Model::fit(family, &seen), members) }
    };
    let held_out = |learn: &(dyn Fn(&[usize]) -> Tree + Sync)| {
        let known = |fold: usize| Vec::from_iter(all.iter().copied().filter(|shape| shape % FOLDS != fold));
        let trees = crate::parallel::map(FOLDS, None, |fold| Ok(learn(&known(fold)))).unwrap_or_default();
        let loss = |&shape: &usize| {
            timed[shape]
                .sample(members, 1.0)
                .loss(trees[shape % FOLDS].walk(&family.named(&family.shapes[shape].key)).0)
        };
        family.summed_up(all.iter().map(loss))
    };
    let fixed = |config: fn(&Timed) -> Config| {
        family.summed_up(timed.iter().map(|timed| timed.loss(config(timed)).unwrap_or(1.0)))
    };
    let losses = BTreeMap::from([
        (Rule::Default, fixed(|timed| timed.default)),
        (Rule::Single, held_out(&single)),
        (Rule::Nearest, fixed(|timed| timed.nearest)),
        (Rule::Tree, held_out(&learned)),
    ]);
    let eligible = || losses.iter().filter(|(rule, _)| may_ship(**rule));
    let least = eligible().map(|(_, loss)| loss.mean).fold(f64::INFINITY, f64::min);
    let rule = eligible().find(|(_, loss)| loss.mean <= least + AS_GOOD).map_or(Rule::Tree, |(rule, _)| *rule);
    let (portfolio, tree) = match rule {
        Rule::Default => (vec![0], Some(Tree::Take(vec![0]))),
        Rule::Nearest => (Vec::new(), None),
        Rule::Single => trimmed(single(&all), members, timed),
        Rule::Tree => trimmed(learned(&all), members, timed),
    };
    Assessment { rule, losses, portfolio, tree }
}

/// Ends each ranking at the first member that no shape refused, and drops the members that are then not named.
fn trimmed(mut tree: Tree, members: &[Config], timed: &[Timed]) -> (Vec<Config>, Option<Tree>) {
    fn each_leaf(tree: &mut Tree, visit: &mut dyn FnMut(&mut Vec<usize>)) {
        match tree {
            Tree::Take(ranking) => visit(ranking),
            Tree::Split { branches, .. } => branches.iter_mut().for_each(|branch| each_leaf(branch, visit)),
        }
    }
    let is_universal = |member: &usize| timed.iter().all(|timed| timed.times.contains_key(&members[*member]));
    let mut named = Vec::new();
    each_leaf(&mut tree, &mut |ranking| {
        ranking.truncate(ranking.iter().position(is_universal).map_or(ranking.len(), |last| last + 1));
        for member in ranking {
            named.extend((!named.contains(&members[*member])).then_some(members[*member]));
            *member = named.iter().position(|&config| config == members[*member]).unwrap_or(0);
        }
    });
    (named, Some(tree))
}
