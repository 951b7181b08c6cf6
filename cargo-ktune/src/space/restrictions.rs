//! A space whose restrictions are Python expressions.

use super::{Param, Space, checked_total, values_of};
use crate::python::{Expression, IntegerForm, Value};
use crate::ui::assignments;
use ktune::__private::tuning::{Prefix, Tree};
use std::collections::BTreeMap;
use std::sync::{Mutex, PoisonError};

/// A restriction whose own parameters have at most this many combinations is evaluated once for each.
const MOST_REMEMBERED: u64 = 1 << 22;

/// The space, and how many configurations each restriction removes of those that the ones tested
/// before it leave. A sampled space has no such counts.
pub fn restricted(params: Vec<Param>, restrictions: Vec<Expression>) -> Result<(Space, Option<Vec<u64>>), String> {
    let counts: Vec<_> = params.iter().map(|param| param.values.len()).collect();
    let too_many = || "there are over 2^64 configurations; list fewer values".to_owned();
    checked_total(&params).ok_or_else(too_many)?;

    let mut judge = Judge::new(&params, restrictions);
    let listing = Tree::new(&counts, |prefix| judge.admits(prefix)).list();
    if let Some((config, message)) = judge.failure.take() {
        return Err(format!("{message} for {}", assignments(&values_of(&params, config))));
    }
    let removed = listing.estimate.is_none().then(|| judge.removed());
    let oracle = || -> super::Oracle {
        // An error that the sample missed rules out only its own configuration.
        let admits = move |prefix| {
            judge.failure = None;
            judge.admits(prefix)
        };
        let tree = Mutex::new(Tree::new(&counts, admits));
        Box::new(move |config| tree.lock().unwrap_or_else(PoisonError::into_inner).allows(config))
    };
    Ok((Space::new(params, listing, oracle), removed))
}

struct Judge {
    /// By the number of fixed parameters.
    levels: Vec<Level>,
    point: Point,
    /// A rule that raised an error on this prefix. Another rule may yet guard it, whichever is written first.
    pending: Option<(usize, String)>,
    /// The first error that no rule guarded.
    failure: Option<(u64, String)>,
}

struct Level {
    /// Those that have just become testable.
    rules: Vec<Rule>,
    /// How many configurations lie below.
    below: u64,
    /// Whether an earlier parameter may have changed since the rules' rows were found.
    is_stale: bool,
}

/// The prefix that is being judged.
struct Point {
    values: Vec<Vec<Value>>,
    digits: Vec<usize>,
    /// Scratch for a full evaluation.
    current: Vec<Value>,
}

struct Rule {
    number: usize,
    expression: Expression,
    integer_form: Option<IntegerForm>,
    /// Its parameters but the last, and their strides in `verdicts`.
    reads: Vec<(usize, usize)>,
    /// Where in `verdicts` the last parameter's values start.
    row: usize,
    verdicts: Vec<Option<bool>>,
    refusals: u64,
}

impl Judge {
    fn new(params: &[Param], restrictions: Vec<Expression>) -> Self {
        let below = |fixed: usize| params[fixed..].iter().map(|param| param.values.len() as u64).product();
        let mut levels: Vec<_> =
            (0..=params.len()).map(|fixed| Level { rules: Vec::new(), below: below(fixed), is_stale: true }).collect();
        for (number, expression) in restrictions.into_iter().enumerate() {
            levels[expression.params().last().map_or(0, |last| last + 1)]
                .rules
                .push(Rule::new(number, expression, params));
        }
        let values = params.iter().map(|param| param.values.iter().filter_map(Value::from_json).collect()).collect();
        let point = Point { values, digits: vec![0; params.len()], current: vec![Value::Int(0); params.len()] };
        Self { levels, point, pending: None, failure: None }
    }

    /// In the order written.
    fn removed(&self) -> Vec<u64> {
        let rules = self
            .levels
            .iter()
            .flat_map(|level| level.rules.iter().map(|rule| (rule.number, rule.refusals.saturating_mul(level.below))));
        rules.collect::<BTreeMap<_, _>>().into_values().collect()
    }

    #[inline(always)]
    fn admits(&mut self, Prefix { fixed, config, digit }: Prefix) -> bool {
        match fixed.checked_sub(1) {
            Some(param) => self.point.digits[param] = digit,
            // Each walk starts here, and only the last is the listing.
            None => self.levels.iter_mut().flat_map(|level| &mut level.rules).for_each(|rule| rule.refusals = 0),
        }
        self.pending.take_if(|(since, _)| *since >= fixed);
        let level = &mut self.levels[fixed];
        if std::mem::take(&mut level.is_stale) {
            for rule in &mut level.rules {
                rule.row = rule.reads.iter().map(|&(param, stride)| self.point.digits[param] * stride).sum();
            }
        }
        for rule in &mut level.rules {
            let remembered = rule.verdicts.get(rule.row + digit).copied().flatten();
            // After a failure the answer no longer matters, and an expensive rule must not run again.
            let judge = || {
                self.failure.is_none()
                    && rule.judge(&mut self.point, digit).unwrap_or_else(|message| {
                        self.pending.get_or_insert((fixed, message));
                        true
                    })
            };
            if !remembered.unwrap_or_else(judge) {
                rule.refusals += 1;
                return false;
            }
        }
        match (self.levels.get_mut(fixed + 1), &self.pending) {
            (Some(next), _) => next.is_stale = true,
            (None, Some((_, message))) => {
                self.failure.get_or_insert_with(|| (config, message.clone()));
                return false;
            }
            (None, None) => {}
        }
        true
    }
}

impl Rule {
    fn new(number: usize, expression: Expression, params: &[Param]) -> Self {
        let (mut reads, mut combinations) = (Vec::new(), 1);
        for &param in expression.params().iter().rev() {
            reads.push((param, combinations as usize));
            combinations *= params[param].values.len() as u64;
        }
        Self {
            number,
            integer_form: expression.integer_form(),
            expression,
            reads: reads.into_iter().skip(1).collect(),
            row: 0,
            verdicts: vec![None; if combinations <= MOST_REMEMBERED { combinations as usize } else { 0 }],
            refusals: 0,
        }
    }

    fn judge(&mut self, point: &mut Point, digit: usize) -> Result<bool, String> {
        let own = self.expression.params().iter().map(|&param| (param, &point.values[param][point.digits[param]]));
        let quickly =
            self.integer_form.as_mut().and_then(|form| form.holds(own.clone().map(|(_, value)| value.integer())));
        let verdict = quickly.map(Ok).unwrap_or_else(|| {
            own.for_each(|(param, value)| point.current[param] = value.clone());
            let value = self.expression.evaluate(&point.current);
            value
                .map(|value| value.is_true())
                .map_err(|cause| format!("the restriction `{}` fails: {cause},", self.expression.text()))
        })?;
        if let Some(remembered) = self.verdicts.get_mut(self.row + digit) {
            *remembered = Some(verdict);
        }
        Ok(verdict)
    }
}
