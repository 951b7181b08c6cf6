//! The `Evaluator` that a search is given: one pool at work on one target.
//!
//! This file checks configurations, with the kernels that `compiling` gets. `timing` takes their
//! samples, and `observing` measures everything else.

/// Unwraps a `Verdict`, or returns its fault from a function whose result is `Result<Verdict<_>>`.
macro_rules! try_verdict {
    ($verdict:expr) => {
        match $verdict {
            Ok(value) => value,
            Err(fault) => return Ok(Err(fault)),
        }
    };
}

mod compiling;
mod observing;
mod timing;

use super::compilers::Output;
use super::eval_target::EvalTarget;
use super::faults::unexpected;
use super::multi_device::Lane;
use super::pool::WorkerPool;
use super::pool_worker::PoolWorker;
use crate::device_filter::is_shared;
use crate::error::Result;
use crate::limits::Limits;
use crate::monitor::Monitor;
use compiling::{Announced, Precompiled};
use ktune::__private::tuning::{Artifact, Candidate, Reply, Request, Timing};
use ktune_search::cancel::POLL_INTERVAL;
use ktune_search::error::Result as SearchResult;
use ktune_search::space::Config;
use ktune_search::trial::{Depth, Evaluator, Readings, Scope, Verdict};
use std::collections::{HashMap, VecDeque};
use std::sync::Mutex;

/// What an evaluator's results are for.
#[derive(Clone, Copy, PartialEq)]
pub enum Purpose {
    /// They only choose the finalists.
    Search,
    /// They decide what ships, so the code must be what a program would compile.
    Decision,
}

/// A pool at work on one target. Dropping it puts the device's settings back.
pub struct PoolEvaluator<'a> {
    pool: &'a mut WorkerPool,
    eval: &'a EvalTarget,
    monitor: &'a Monitor,
    purpose: Purpose,
    /// What the call's other targets run during a sample, in place of their defaults.
    beside: Vec<Candidate>,
    /// The values of the device's settings. It is empty while the device is as it was found.
    applied_settings: Vec<f64>,
    /// How the target is timed. It outlives this evaluator, so that all samples are taken alike.
    timing: &'a Mutex<Option<Timing>>,
    /// Whether each sample has the whole call, even if `timing` would have the site alone.
    has_whole_calls: bool,
    /// The least time of the site alone that a whole call has borne out.
    least_trusted_ms: f64,
    /// The configurations that will be checked next, with the oldest first.
    announced: VecDeque<Announced>,
    /// The configuration that was checked last, and its kernels. It may get a second check.
    latest: Option<(Config, Precompiled)>,
    /// The configurations of the latest wave.
    wave: HashMap<Config, WaveEntry>,
}

/// A configuration that was checked together with others.
struct WaveEntry {
    /// The index of the worker that has its kernels loaded.
    owner: usize,
    /// The verdict of its check, until the search asks for that.
    verdict: Option<Verdict>,
}

impl WorkerPool {
    /// Sets the pool to work on `eval`. All evaluators of one target must get the same `timing`.
    pub fn evaluator_for<'a>(
        &'a mut self,
        eval: &'a EvalTarget,
        timing: &'a Mutex<Option<Timing>>,
        purpose: Purpose,
        beside: Vec<Candidate>,
        monitor: &'a Monitor,
    ) -> PoolEvaluator<'a> {
        self.cancel_compiles();
        PoolEvaluator {
            pool: self,
            eval,
            monitor,
            purpose,
            beside,
            latest: None,
            applied_settings: Vec::new(),
            timing,
            has_whole_calls: false,
            least_trusted_ms: f64::INFINITY,
            announced: VecDeque::new(),
            wave: HashMap::new(),
        }
    }
}

impl PoolEvaluator<'_> {
    /// Has each sample run the whole call, if `has_whole_calls`.
    pub fn with_whole_calls(mut self, has_whole_calls: bool) -> Self {
        self.has_whole_calls = has_whole_calls;
        self
    }

    /// Checks all the announced configurations, with each worker taking the next as it gets free.
    fn run_wave(&mut self) -> Result {
        let device = &self.pool.slot.device;
        let eval = self.eval;
        let worker_count = self.pool.workers.len().min(self.announced.len());
        // The workers share the cores, so each may take that much longer.
        let limits = eval.limits.with_run(eval.limits.run * worker_count as u32);
        let queue = Mutex::new(std::mem::take(&mut self.announced));
        let next_config = || Some(queue.lock().ok()?.pop_front()?.config);
        let drain_queue = |owner: usize, worker: &mut PoolWorker| -> Result<Vec<_>> {
            let mut entries = Vec::new();
            while let Some(config) = next_config() {
                let request = check_request(eval, config, Depth::Outputs, Vec::new());
                let verdict = Some(worker.check(device, eval, &request, limits)?);
                entries.push((config, WaveEntry { owner, verdict }));
            }
            Ok(entries)
        };
        self.wave = std::thread::scope(|scope| -> Result<_> {
            let mut threads = Vec::new();
            for (index, worker) in self.pool.workers[..worker_count].iter_mut().enumerate() {
                threads.push(scope.spawn(move || drain_queue(index, worker)));
            }
            let mut wave = HashMap::new();
            for thread in threads {
                match thread.join() {
                    Ok(entries) => wave.extend(entries?),
                    Err(panic) => std::panic::resume_unwind(panic),
                }
            }
            Ok(wave)
        })?;
        Ok(())
    }

    /// The index of the worker that runs `config`.
    fn owner(&self, config: Config) -> usize {
        self.wave.get(&config).map_or(0, |entry| entry.owner)
    }

    /// Sends `request` to the worker that runs `config`.
    fn ask_owner(
        &mut self,
        config: Config,
        request: &Request,
        limits: Limits,
    ) -> Result<Verdict<Reply>> {
        let owner = self.owner(config);
        self.pool.workers[owner].ask(&self.pool.slot.device, self.eval, request, limits)
    }
}

impl Evaluator for PoolEvaluator<'_> {
    fn lookahead(&self) -> usize {
        self.pool.lookahead
    }

    fn announce(&mut self, config: Config) {
        let announced = self.order(config);
        self.announced.push_back(announced);
        if self.eval.observers.compiler {
            self.order_as(config, Output::Log);
        }
    }

    fn next_ready(&mut self, oldest: Config) -> SearchResult<Config> {
        // The others' samples are cut short by what the default takes.
        if oldest == self.eval.working_config() {
            return Ok(oldest);
        }
        Ok(self.wait_for_any()?.unwrap_or(oldest))
    }

    fn settle(&mut self) {
        self.announced.clear();
        self.wave.clear();
        self.pool.cancel_compiles();
    }

    fn check(&mut self, config: Config, depth: Depth) -> SearchResult<Verdict> {
        // The last candidate's clocks must not slow this one, or a new worker's default.
        self.restore_settings()?;
        if depth == Depth::Outputs && self.pool.workers.len() > 1 {
            if self.announced.iter().any(|it| it.config == config) {
                self.run_wave()?;
            }
            if let Some(entry) = self.wave.get_mut(&config)
                && let Some(verdict) = entry.verdict.take()
            {
                return Ok(verdict);
            }
        }
        Ok(self.check_alone(config, depth)?)
    }

    fn sample(&mut self, config: Config) -> SearchResult<Verdict<f64>> {
        Ok(self.sample_milliseconds(config)?)
    }

    fn is_shared(&self) -> bool {
        is_shared(&self.pool.slot.device)
    }

    fn observe(&mut self, config: Config, scope: Scope) -> SearchResult<Verdict<Readings>> {
        Ok(self.readings(config, scope)?)
    }

    fn derive(&mut self, closure: usize, values: Vec<(String, f64)>) -> SearchResult<f64> {
        let request = Request::Derive { closure, values };
        match self.ask_owner(self.eval.working_config(), &request, self.eval.limits)? {
            Ok(Reply::Number { value }) => Ok(value),
            Ok(reply) => Err(unexpected(&reply).into()),
            // The closure may fail for just one candidate's values. NaN rules out only that one.
            Err(fault) => {
                self.monitor.warn(format_args!(
                    "a metric of `{}` has no value: {}",
                    self.eval.target.site, fault.message
                ));
                Ok(f64::NAN)
            }
        }
    }
}

impl Lane for PoolEvaluator<'_> {
    fn get_ready(&mut self) -> Result<bool> {
        let worker = &mut self.pool.workers[0].worker;
        if !worker.wait_until_launched(POLL_INTERVAL)? {
            return Ok(false);
        }
        worker.open(&self.pool.slot.device)?;
        Ok(true)
    }

    fn losses(&mut self) -> &mut usize {
        &mut self.pool.losses
    }
}

impl Drop for PoolEvaluator<'_> {
    fn drop(&mut self) {
        if let Err(error) = self.restore_settings() {
            self.monitor.warn(&error);
        }
    }
}

fn check_request(
    eval: &EvalTarget,
    config: Config,
    depth: Depth,
    artifacts: Vec<Artifact>,
) -> Request {
    Request::Check {
        candidate: eval.candidate(config),
        inputs_too: depth == Depth::Everything,
        artifacts,
    }
}
