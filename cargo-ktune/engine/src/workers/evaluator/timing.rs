//! Chooses how a target is timed, and takes its samples.
//!
//! A worker holds the device behind a *gate* while it queues a sample's launches, so that the time
//! leaves out the host's part. A site that waits for the device cannot be timed that way. A
//! watchdog then opens the gate, and the target's later samples do without it.

use super::{PoolEvaluator, Purpose};
use crate::error::Result;
use crate::limits::Limits;
use crate::monitor::Step;
use crate::workers::faults::unexpected;
use ktune::__private::tuning::{Reply, Request, Timing};
use ktune_search::space::Config;
use ktune_search::trial::{Fault, Status, Verdict};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// A calibration takes several samples, and gets the time limit of this many.
const SAMPLES_PER_CALIBRATION: u32 = 10;
/// A sample whose time is 0 is taken again, at most this often.
const MAX_RETRIES_OF_ZERO: usize = 3;
/// Each of those samples has this many times the usual launches.
const REPEAT_FACTOR_AFTER_ZERO: u32 = 16;
/// A site's time alone may be this many times less than its time in the call, and be trusted.
const MAX_UNDERSTATEMENT: f64 = 2.0;
/// A stalled call can exceed that by chance, so this many are tried.
const CALLS_TO_TRUST: usize = 3;
/// A time alone is put to that test if it beats every time that has passed it by this factor.
const MIN_GAIN_TO_TEST: f64 = 1.1;

/// What one timed request has measured.
struct Sample {
    milliseconds: f64,
    /// This is false if the watchdog had to open the gate.
    gate_held: bool,
}

impl PoolEvaluator<'_> {
    /// Takes one sample of `config`, under the device settings that it asks for.
    pub(super) fn sample_milliseconds(&mut self, config: Config) -> Result<Verdict<f64>> {
        let timing = try_verdict!(self.timing(config)?);
        try_verdict!(self.apply_settings(config)?);
        if self.has_whole_calls {
            return self.sample_with(config, in_whole_calls(timing));
        }
        let milliseconds = try_verdict!(self.sample_with(config, timing)?);
        let is_new_best = MIN_GAIN_TO_TEST * milliseconds < self.least_trusted_ms;
        if timing.site_visits.is_some() && self.purpose == Purpose::Search && is_new_best {
            return self.test_against_call(config, timing, milliseconds);
        }
        Ok(Ok(milliseconds))
    }

    /// Returns `alone_ms`, unless `config` takes much longer in the whole call, as on other data. In
    /// that case it returns the call's time, and all later samples of the target have whole calls.
    fn test_against_call(
        &mut self,
        config: Config,
        timing: Timing,
        alone_ms: f64,
    ) -> Result<Verdict<f64>> {
        let mut in_call_ms = f64::INFINITY;
        for _ in 0..CALLS_TO_TRUST {
            let sample = try_verdict!(self.sample_with(config, in_whole_calls(timing))?);
            in_call_ms = in_call_ms.min(sample);
            if in_call_ms <= MAX_UNDERSTATEMENT * alone_ms {
                self.least_trusted_ms = alone_ms;
                return Ok(Ok(alone_ms));
            }
        }
        if let Some(timing) = &mut *lock(self.timing) {
            *timing = in_whole_calls(*timing);
        }
        let (site, config) = (&self.eval.target.site, self.eval.space.describe(config));
        let text =
            format_args!("`{site}` in whole calls from now on, since {config} is slower there");
        self.monitor.detail(Step::Timing, text);
        Ok(Ok(in_call_ms))
    }

    fn sample_with(&mut self, config: Config, mut timing: Timing) -> Result<Verdict<f64>> {
        let mut sample = try_verdict!(self.time(config, timing)?);
        // A stalled host trips the watchdog once. A site that waits for the device always does.
        if !sample.gate_held {
            sample = try_verdict!(self.time(config, timing)?);
        }
        if !sample.gate_held {
            self.stop_gating();
            timing.gated = false;
        }
        // A time below the clock's resolution reads as 0, which must not win.
        for _ in 0..MAX_RETRIES_OF_ZERO {
            if sample.milliseconds != 0.0 {
                break;
            }
            let longer = Timing {
                repeats: REPEAT_FACTOR_AFTER_ZERO * timing.repeats,
                ..timing
            };
            sample = try_verdict!(self.time(config, longer)?);
        }
        if sample.milliseconds == 0.0 {
            let message = "its time is 0, which would beat any other; if that is below the \
                           clock's resolution, use a larger case";
            return Ok(Err(Fault::new(Status::LaunchError, message)));
        }
        Ok(Ok(sample.milliseconds))
    }

    /// How the target is timed. The first call calibrates with the working configuration, or with
    /// `config` if that fails. So a fault is always that of `config`.
    fn timing(&mut self, config: Config) -> Result<Verdict<Timing>> {
        // The lock is held meanwhile, so that the search's other devices wait for this answer.
        let mut known = lock(self.timing);
        if let Some(timing) = *known {
            return Ok(Ok(timing));
        }
        let working = self.eval.working_config();
        let mut calibrated = self.calibrate(working)?;
        if calibrated.is_err() && config != working {
            calibrated = self.calibrate(config)?;
        }
        let timing = try_verdict!(calibrated);
        let site = &self.eval.target.site;
        let scope = match timing.site_visits {
            Some(_) => format!(", of `{site}` without the rest of its call"),
            None => String::new(),
        };
        self.monitor.detail(
            Step::Timing,
            format_args!(
                "in batches of {}, {} for each sample{scope}",
                timing.batch, timing.repeats
            ),
        );
        *known = Some(timing);
        drop(known);
        if !timing.gated {
            self.stop_gating();
        }
        Ok(Ok(timing))
    }

    /// Asks the first worker how many launches of `config` make a good sample.
    fn calibrate(&mut self, config: Config) -> Result<Verdict<Timing>> {
        let eval = self.eval;
        let in_program = self.time_in_program();
        let mut ask = |may_batch: bool, limits: Limits| {
            let request = Request::Calibrate {
                candidate: eval.candidate(config),
                may_batch,
                in_program,
            };
            self.pool.workers[0].ask(&self.pool.slot.device, eval, &request, limits)
        };
        let mut answer = ask(eval.is_alone, eval.limits)?;
        // A batch calls the site twice with no restore between, which the site need not survive.
        if answer.is_err() {
            let run_limit = SAMPLES_PER_CALIBRATION * eval.limits.run;
            answer = ask(false, eval.limits.with_run(run_limit))?;
        }
        match try_verdict!(answer) {
            Reply::Calibrated { timing } => Ok(Ok(timing)),
            reply => Err(unexpected(&reply)),
        }
    }

    /// If the target is a program's call: what ran there in a whole run, and its seconds.
    fn time_in_program(&self) -> Option<(Config, f64)> {
        let cases = self.pool.workload.cases.as_ref()?;
        let call = cases.get(self.eval.point.case as usize)?.call.as_ref()?;
        let is_allowed = self.eval.space.allows(call.config);
        is_allowed.then_some((call.config, call.seconds))
    }

    /// Has all later samples of the target taken without the gate, and tells the user.
    fn stop_gating(&self) {
        if let Some(timing) = &mut *lock(self.timing) {
            timing.gated = false;
        }
        self.monitor.note(format_args!(
            "site `{}` waits for the device, so its times include the host's part",
            self.eval.target.site
        ));
    }

    fn time(&mut self, config: Config, timing: Timing) -> Result<Verdict<Sample>> {
        let request = Request::Time {
            candidate: self.eval.candidate(config),
            timing,
            beside: self.beside.clone(),
        };
        let answer = self.ask_owner(config, &request, self.eval.limits)?;
        // The candidate was checked beside the defaults, so the others may be to blame.
        if answer.is_err() && !std::mem::take(&mut self.beside).is_empty() {
            return self.time(config, timing);
        }
        match try_verdict!(answer) {
            Reply::Timed { seconds, gate_held } => Ok(Ok(Sample {
                milliseconds: seconds * 1e3,
                gate_held,
            })),
            reply => Err(unexpected(&reply)),
        }
    }
}

/// `timing`, but with the rest of the call if that is left out.
fn in_whole_calls(timing: Timing) -> Timing {
    if timing.site_visits.is_none() {
        return timing;
    }
    Timing {
        batch: 1,
        repeats: 1,
        gated: timing.gated,
        is_warm: false,
        site_visits: None,
    }
}

fn lock(timing: &Mutex<Option<Timing>>) -> MutexGuard<'_, Option<Timing>> {
    timing.lock().unwrap_or_else(PoisonError::into_inner)
}
