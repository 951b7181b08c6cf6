//! Takes one sample of a candidate, in a way that suits how long the site runs.

use super::site_alone::WholeCall;
use super::{Outcome, TunePoint, Watch, forcing, workload_failure};
use crate::worker::isolation;
use crate::worker::stopwatch::{self, Reading, Stopwatch};
use ktune_core::protocol::{Candidate, Timing};
use std::time::Instant;

/// A sample should be this many times as long as an empty one, and no shorter than `MIN_SECONDS`.
const MIN_OVERHEAD_MULTIPLE: f64 = 20.0;
const MIN_SECONDS: f64 = 20e-6;
/// No first sample is this long by accident.
const PLAINLY_LONG_SECONDS: f64 = 0.05;
/// A sample adds up at most this many calls that are timed one by one.
const MAX_REPEATS: f64 = 16.0;
/// More launches than this could fill a queue behind its gate.
const MAX_DEVICE_BATCH: f64 = 32.0;
/// A call with no buffers on a device fills no queue, so its batches can be longer.
const MAX_HOST_BATCH: f64 = 4096.0;
/// This many samples are taken with a cold cache and with a warm one, to tell the two apart.
const CACHE_SAMPLES: usize = 3;
/// If a cold cache slows a call by less than this factor, the program's time cannot show which it
/// has.
const MIN_CACHE_EFFECT: f64 = 1.05;
/// A smaller buffer than this is not worth writing to evict a cache.
const MIN_EVICTOR_BYTES: usize = 4096;

impl TunePoint<'_> {
    /// Chooses how to time a candidate, so that one sample is long enough to measure.
    ///
    /// A batch is timed as a whole, so `may_batch` needs a call that reaches no other target.
    pub(super) fn calibrate(
        &mut self,
        candidate: &Candidate,
        may_batch: bool,
        in_program: Option<(u64, f64)>,
    ) -> Outcome<Timing> {
        let mut single = Timing {
            batch: 1,
            repeats: 1,
            gated: true,
            is_warm: false,
            site_visits: None,
        };
        if let Some((config, seconds)) = in_program {
            let profiled = Candidate {
                config,
                ..candidate.clone()
            };
            single.is_warm = self.is_warm_in_program(&profiled, single, seconds)?;
        }
        let first = self.sample(candidate, single)?;
        let is_plainly_long = first.gate_held && first.seconds > PLAINLY_LONG_SECONDS;
        if is_plainly_long && may_batch && first.spans.len() == 1 {
            return Ok(single);
        }
        // A stalled host trips the watchdog too, so it takes two trips to give up the gate.
        let started = Instant::now();
        let second = self.sample(candidate, single)?;
        let whole_call = WholeCall::of([&first, &second], started.elapsed());
        if let Some(timing) = self.calibrate_site_alone(candidate, whole_call) {
            return Ok(timing);
        }
        let gated = first.gate_held || second.gate_held;
        let shortest = first.seconds.min(second.seconds).max(1e-9);
        let wanted = MIN_SECONDS.max(MIN_OVERHEAD_MULTIPLE * stopwatch::overhead(self.ops)?);
        let shortfall = (wanted / shortest).floor().max(1.0);
        let may_batch = may_batch && self.ops.can_time_batches() && !self.ops.has_changed_queue();
        if shortfall >= 4.0 && may_batch && gated && self.can_run_twice(candidate) {
            let max_batch = if self.snapshot.has_device_buffers()
                || self.subject.may_use_other_device_memory()
            {
                MAX_DEVICE_BATCH
            } else {
                MAX_HOST_BATCH
            };
            let batched = Timing {
                batch: shortfall.min(max_batch) as u32,
                ..single
            };
            if self.sample(candidate, batched)?.gate_held {
                return Ok(batched);
            }
        }
        Ok(Timing {
            repeats: shortfall.min(MAX_REPEATS) as u32,
            gated,
            ..single
        })
    }

    /// Whether the candidate's time in the program is nearer to that with a warm cache than to that
    /// with a cold one.
    fn is_warm_in_program(
        &mut self,
        candidate: &Candidate,
        cold: Timing,
        seconds_in_program: f64,
    ) -> Outcome<bool> {
        if self.ops.cache_bytes() == 0 {
            return Ok(true);
        }
        let mut shortest = [f64::INFINITY; 2];
        for (is_warm, seconds) in [false, true].into_iter().zip(&mut shortest) {
            for _ in 0..CACHE_SAMPLES {
                let sample = self.sample(candidate, Timing { is_warm, ..cold })?;
                *seconds = seconds.min(sample.seconds);
            }
        }
        let [cold, warm] = shortest;
        Ok(cold < warm * MIN_CACHE_EFFECT || seconds_in_program < (cold * warm).sqrt())
    }

    /// Whether calls need no restore between them, because they leave their inputs alone and
    /// overwrite their outputs.
    pub(super) fn can_run_twice(&mut self, candidate: &Candidate) -> bool {
        let twice = |tune_point: &mut Self| {
            tune_point.call_afresh()?;
            tune_point.call_when_idle()
        };
        self.snapshot.are_inputs_untouched()
            && self.overwrites_outputs(candidate)
            && self.run_and_judge(forcing(candidate), twice) == Ok(None)
    }

    /// Whether the candidate is still right after its outputs were wiped, and so does not read
    /// them. A sort in place also gives the same result twice, but is far quicker the second time.
    fn overwrites_outputs(&mut self, candidate: &Candidate) -> bool {
        let wiped: Vec<_> = self
            .snapshot
            .initial_outputs
            .iter()
            .map(|bytes| vec![0; bytes.len()])
            .collect();
        let judged = self.run_and_judge(forcing(candidate), |tune_point| {
            tune_point.snapshot.restore(tune_point.subject)?;
            tune_point.subject.set_host_bytes(&wiped)?;
            for region in tune_point.subject.regions()?.into_iter().flatten() {
                tune_point.ops.fill(region, 0)?;
            }
            tune_point.call_when_idle()
        });
        judged == Ok(None)
    }

    /// Takes one sample, and returns the mean time of one call.
    pub(super) fn sample(&mut self, candidate: &Candidate, timing: Timing) -> Outcome<Reading> {
        self.warm_up(candidate)?;
        // A batch is timed from outside. A single call is timed from the site's prologue to its
        // return, unless its work comes later, as that of a graph or an encoder does.
        let from_outside =
            timing.batch > 1 || self.timed_as_whole_calls.contains(&candidate.target);
        let mut stopwatch = self.time_calls(candidate, timing, from_outside)?;
        if stopwatch.met_capture() {
            if self.ops.has_changed_queue() {
                return Err(workload_failure(
                    "a graph cannot be timed in a context that the tuned call makes anew; \
                     make the context before the call of `tune`",
                ));
            }
            stopwatch = self.time_calls(candidate, timing, true)?;
        }
        if stopwatch.met_capture() {
            return Err(workload_failure(
                "the tuned call must end each capture of a graph that it begins",
            ));
        }
        let total = stopwatch.read()?;
        Ok(Reading {
            seconds: total.seconds / f64::from(timing.batch * timing.repeats),
            ..total
        })
    }

    /// Makes the calls of one sample, and returns the stopwatch that has timed them.
    fn time_calls(
        &mut self,
        candidate: &Candidate,
        timing: Timing,
        from_outside: bool,
    ) -> Outcome<Stopwatch> {
        self.inputs.note_run(Some(candidate));
        let stopwatch = Stopwatch::new(self.ops, timing.gated);
        let (mut outer, inner) = if from_outside {
            (Some(stopwatch), None)
        } else {
            (None, Some(stopwatch))
        };
        let watch = Watch {
            stopwatch: inner,
            reuses_preparation: true,
            ..forcing(candidate)
        };
        let (outcome, watch) = self.run(watch, |tune_point| {
            for repeat in 0..timing.repeats {
                if repeat > 0 {
                    tune_point.ops.finish_adopted_queues()?;
                }
                if timing.is_warm {
                    tune_point
                        .snapshot
                        .restore_what_changes(tune_point.subject)?;
                } else {
                    tune_point.restore_what_may_differ()?;
                    tune_point.evict_cache()?;
                }
                // The site's queue may be the program's own, which would not wait for these two.
                tune_point.ops.finish()?;
                if let Some(stopwatch) = &mut outer {
                    stopwatch.start();
                }
                // The stopwatch must stop even after an error, to open its gate.
                let called = tune_point.call_batch(timing.batch);
                if let Some(stopwatch) = &mut outer {
                    stopwatch.stop();
                }
                called?;
            }
            Ok(())
        });
        outcome?;
        let stopwatch = outer.or(watch.stopwatch);
        Ok(stopwatch.unwrap_or_else(|| Stopwatch::new(self.ops, timing.gated)))
    }

    /// Makes the tuned call `count` times, with nothing in between.
    fn call_batch(&mut self, count: u32) -> crate::Result {
        for _ in 0..count {
            self.subject.call()?;
        }
        Ok(())
    }

    /// Launches the candidate once, unless its next launch is already fit to be timed.
    pub(super) fn warm_up(&mut self, candidate: &Candidate) -> Outcome {
        let is_prepared = self.subject.reuse_preparation(Some(candidate)) != Some(false);
        if is_prepared
            && self.warm.contains(candidate)
            && !isolation::would_start_threads(candidate)
        {
            return Ok(());
        }
        let watch = Watch {
            reuses_preparation: true,
            ..forcing(candidate)
        };
        self.run(watch, Self::call_afresh).0
    }

    /// Pushes the restored data out of the device's cache, by writing a buffer of the cache's size.
    fn evict_cache(&mut self) -> crate::Result {
        if self.evictor.is_none() {
            // On a device that is nearly full, a smaller buffer must do. Restoring all that memory
            // evicts much of the cache already.
            let lens = std::iter::successors(Some(self.ops.cache_bytes()), |len| Some(len / 2));
            self.evictor = lens
                .take_while(|&len| len >= MIN_EVICTOR_BYTES)
                .find_map(|len| self.ops.allocate(len).ok());
        }
        match &self.evictor {
            Some((region, _)) => self.ops.fill(*region, 0),
            None => Ok(()),
        }
    }
}
