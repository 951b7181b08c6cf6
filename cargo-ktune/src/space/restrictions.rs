//! A space whose restrictions are Python expressions.

use super::{Param, Space, values_of};
use crate::python::{Expression, Value};
use crate::ui::assignments;
use ktune::__private::tuning::{Prefix, Tree};
use std::sync::{Mutex, PoisonError};

/// A restriction whose own parameters have at most this many combinations is evaluated once for each.
const MOST_REMEMBERED: u64 = 1 << 22;

/// The space, and how many configurations each restriction removes of those that the ones tested
/// before it leave. A sampled space has no such counts.
pub fn restricted(params: Vec<Param>, restrictions: Vec<Expression>) -> Result<(Space, Option<Vec<u64>>), String> {
    let counts: Vec<_> = params.iter().map(|param| param.values.len()).collect();
    let too_many = || "there are over 2^64 configurations; list fewer values".to_owned();
    counts.iter().try_fold(1u64, |total, &count| total.checked_mul(count as u64)).ok_or_else(too_many)?;

    let mut judge = Judge::new(&params, restrictions);
    let listing = Tree::new(&counts, |prefix| judge.admits(prefix)).list();
    if let Some((config, message)) = judge.failure.take() {
        return Err(format!("{message} for {}", assignments(&values_of(&params, config))));
    }
    let removed = listing.estimate.is_none().then(|| judge.rules.iter().map(|rule| rule.removed).collect());
    let oracle = || -> super::Oracle {
        let tree = Mutex::new(Tree::new(&counts, move |prefix| judge.admits(prefix)));
        Box::new(move |config| tree.lock().unwrap_or_else(PoisonError::into_inner).allows(config))
    };
    Ok((Space::new(params, listing, oracle), removed))
}

struct Judge {
    values: Vec<Vec<Value>>,
    rules: Vec<Rule>,
    /// By the number of fixed parameters: the rules that have just become testable, and how many configurations lie below.
    levels: Vec<(Vec<usize>, u64)>,
    digits: Vec<usize>,
    current: Vec<Value>,
    /// The same as `current`, where a value is an integer or bool.
    integers: Vec<Option<i64>>,
    /// A rule that raised an error on this prefix. Another rule may yet guard it, whichever is written first.
    pending: Option<(usize, String)>,
    /// The first error that no rule guarded.
    failure: Option<(u64, String)>,
}

struct Rule {
    expression: Expression,
    /// Its parameters, and their strides in `verdicts`.
    reads: Vec<(usize, usize)>,
    verdicts: Vec<Option<bool>>,
    removed: u64,
}

impl Judge {
    fn new(params: &[Param], restrictions: Vec<Expression>) -> Self {
        let below = |fixed: usize| params[fixed..].iter().map(|param| param.values.len() as u64).product();
        let mut levels: Vec<_> = (0..=params.len()).map(|fixed| (Vec::new(), below(fixed))).collect();
        let rule = |(index, expression): (usize, Expression)| {
            levels[expression.params().last().map_or(0, |last| last + 1)].0.push(index);
            let (mut reads, mut combinations) = (Vec::new(), 1);
            for &param in expression.params().iter().rev() {
                reads.push((param, combinations as usize));
                combinations *= params[param].values.len() as u64;
            }
            Rule {
                expression,
                reads,
                verdicts: vec![None; if combinations <= MOST_REMEMBERED { combinations as usize } else { 0 }],
                removed: 0,
            }
        };
        let rules = restrictions.into_iter().enumerate().map(rule).collect();
        let values: Vec<Vec<_>> =
            params.iter().map(|param| param.values.iter().filter_map(Value::from_json).collect()).collect();
        Self {
            current: vec![Value::Int(0); params.len()],
            integers: vec![None; params.len()],
            digits: vec![0; params.len()],
            values,
            rules,
            levels,
            pending: None,
            failure: None,
        }
    }

    #[inline]
    fn admits(&mut self, Prefix { fixed, config, digit }: Prefix) -> bool {
        match fixed.checked_sub(1) {
            Some(param) => (self.digits[param], self.integers[param]) = (digit, self.values[param][digit].integer()),
            // Each walk starts here, and only the last is the listing.
            None => self.rules.iter_mut().for_each(|rule| rule.removed = 0),
        }
        self.pending.take_if(|(since, _)| *since >= fixed);
        for place in 0..self.levels[fixed].0.len() {
            let index = self.levels[fixed].0[place];
            if !self.holds(index, fixed) {
                self.rules[index].removed = self.rules[index].removed.saturating_add(self.levels[fixed].1);
                return false;
            }
        }
        match &self.pending {
            Some((_, message)) if fixed == self.digits.len() => {
                self.failure.get_or_insert_with(|| (config, message.clone()));
                false
            }
            _ => true,
        }
    }

    #[inline]
    fn holds(&mut self, index: usize, fixed: usize) -> bool {
        let rule = &mut self.rules[index];
        let remembered =
            rule.verdicts.get_mut(rule.reads.iter().map(|&(param, stride)| self.digits[param] * stride).sum::<usize>());
        if let Some(Some(verdict)) = remembered {
            return *verdict;
        }
        // After a failure the answer no longer matters, and an expensive rule must not run again.
        let verdict =
            rule.expression.holds_for_integers(&self.integers).map(Ok).unwrap_or_else(|| match &self.failure {
                Some(_) => Ok(false),
                None => {
                    rule.reads
                        .iter()
                        .for_each(|&(param, _)| self.current[param] = self.values[param][self.digits[param]].clone());
                    rule.expression.evaluate(&self.current).map(|value| value.is_true())
                }
            });
        match verdict {
            Ok(verdict) => *remembered.unwrap_or(&mut None).insert(verdict),
            Err(cause) => {
                self.pending.get_or_insert_with(|| {
                    (fixed, format!("the restriction `{}` fails: {cause},", rule.expression.text()))
                });
                true
            }
        }
    }
}
