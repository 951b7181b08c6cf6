//! The final rounds for one key, held on every case that has it.

use super::{Job, Session};
use crate::error::Result;
use crate::evaluate::{Depth, Evaluator, Verdict, is_shared};
use crate::search::Results;
use crate::select::{Arena, interleave};
use crate::space::Config;
use rand_chacha::ChaCha8Rng;

const FINALISTS_PER_CASE: usize = 8;
/// Wide enough for a candidate that was timed while the device was slow.
const FINALIST_REACH: f64 = 1.5;
const FINALIST_REACH_ON_A_CPU: f64 = 3.0;

pub struct Finals<'s, 'a> {
    pub session: &'s mut Session<'a>,
    pub job: &'s Job<'a>,
    /// The job's problems that take part.
    pub problems: &'s [usize],
    /// By the job's problems; faults that come to light here are added.
    pub results: &'s mut [Results],
    pub order: ChaCha8Rng,
}

impl Finals<'_, '_> {
    /// Whether nothing known speaks against `config` on any of the cases.
    pub fn is_eligible(&self, config: Config) -> bool {
        self.problems.iter().all(|&index| {
            self.job.problems[index].posting.space.allows(config)
                && !matches!(self.results[index].get(&config), Some(Err(_)))
        })
    }

    /// Each case's fastest, and those that are fastest over all the cases together.
    pub fn finalists(&self) -> Vec<Config> {
        let singly = self.problems.iter().map(std::slice::from_ref);
        singly.chain([self.problems]).flat_map(|cases| self.fastest_on(cases)).collect()
    }

    fn fastest_on(&self, cases: &[usize]) -> Vec<Config> {
        let time = |config: Config| {
            let times = cases.iter().map(|&index| self.results[index].get(&config)?.as_ref().ok().copied());
            Some((geometric_mean(&times.collect::<Option<Vec<_>>>()?), config))
        };
        let mut ranked: Vec<_> = self.results[cases[0]]
            .keys()
            .copied()
            .filter(|&config| self.is_eligible(config))
            .filter_map(time)
            .collect();
        ranked.sort_by(|a, b| a.0.total_cmp(&b.0).then(a.1.cmp(&b.1)));
        let reach = if is_shared(&self.job.device) { FINALIST_REACH_ON_A_CPU } else { FINALIST_REACH };
        ranked
            .iter()
            .take(FINALISTS_PER_CASE)
            .filter(|(time, _)| *time <= reach * ranked[0].0)
            .map(|(_, config)| *config)
            .collect()
    }

    /// Notes what a search did not see, and says so.
    fn note<T>(&mut self, index: usize, config: Config, verdict: &Verdict<T>) {
        let Err(fault) = verdict else { return };
        let problem = &self.job.problems[index];
        let described = problem.posting.space.describe(config);
        self.session.shell.warn(format_args!(
            "{}: {described} failed a later check ({}): {}",
            problem.label(),
            fault.status,
            fault.headline()
        ));
        self.results[index].insert(config, Err(fault.clone()));
    }
}

pub fn geometric_mean(times: &[f64]) -> f64 {
    match times {
        [only] => *only,
        _ => (times.iter().map(|time| time.ln()).sum::<f64>() / times.len() as f64).exp(),
    }
}

impl Arena for Finals<'_, '_> {
    fn admit(&mut self, configs: &[Config]) -> Result<Vec<Config>> {
        for &index in self.problems {
            let eligible: Vec<_> = configs.iter().copied().filter(|&config| self.is_eligible(config)).collect();
            let verdicts = {
                let mut evaluator = self.session.evaluator(self.job, &self.job.problems[index]);
                eligible.iter().for_each(|&config| evaluator.announce(config));
                eligible.iter().map(|&config| evaluator.check(config, Depth::Everything)).collect::<Result<Vec<_>>>()?
            };
            eligible.iter().zip(&verdicts).for_each(|(&config, verdict)| self.note(index, config, verdict));
        }
        Ok(configs.iter().copied().filter(|&config| self.is_eligible(config)).collect())
    }

    /// Cases count equally: a round's time is the geometric mean of theirs.
    fn rounds(&mut self, configs: &[Config], count: usize) -> Result<Vec<Verdict<Vec<f64>>>> {
        let mut by_case = Vec::new();
        for &index in self.problems {
            let verdicts = interleave(
                &mut self.session.evaluator(self.job, &self.job.problems[index]),
                configs,
                count,
                &mut self.order,
            )?;
            configs.iter().zip(&verdicts).for_each(|(&config, verdict)| self.note(index, config, verdict));
            by_case.push(verdicts);
        }
        let combined = |turn: usize| {
            let cases = by_case.iter().map(|verdicts| verdicts[turn].clone()).collect::<Verdict<Vec<_>>>()?;
            Ok((0..count)
                .map(|round| geometric_mean(&cases.iter().map(|times| times[round]).collect::<Vec<_>>()))
                .collect())
        };
        Ok((0..configs.len()).map(combined).collect())
    }
}
