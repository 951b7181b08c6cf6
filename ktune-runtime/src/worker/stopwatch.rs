//! Times work on the device's own clock.
//!
//! The queue is held behind a gate while a span's work is enqueued, so that the span counts every
//! kernel and copy, and none of the host's time between them.

use crate::Result;
use crate::backend::{Lab, Mark};
use std::sync::{Arc, mpsc};
use std::thread::JoinHandle;
use std::time::Duration;

/// A body that has not returned by now is waiting for the device, and so for the gate.
const WATCHDOG: Duration = Duration::from_millis(250);

pub struct Stopwatch {
    lab: Arc<dyn Lab>,
    gated: bool,
    gate_held: bool,
    /// A site may call itself; only the outermost visit is a span.
    depth: usize,
    running: Option<(Mark, Option<Gate>)>,
    spans: Result<Vec<(Mark, Mark)>>,
}

struct Gate {
    release: mpsc::Sender<()>,
    /// Returns whether it was released in time.
    keeper: JoinHandle<bool>,
}

impl Gate {
    fn close(lab: &dyn Lab) -> Result<Option<Self>> {
        Ok(lab.close_gate()?.map(|open| {
            let (release, released) = mpsc::channel();
            let keeper = std::thread::spawn(move || {
                let in_time = released.recv_timeout(WATCHDOG) != Err(mpsc::RecvTimeoutError::Timeout);
                open();
                in_time
            });
            Self { release, keeper }
        }))
    }

    fn open(self) -> bool {
        drop(self.release);
        self.keeper.join().unwrap_or(false)
    }
}

impl Stopwatch {
    pub fn new(lab: &Arc<dyn Lab>, gated: bool) -> Self {
        Self { lab: lab.clone(), gated, gate_held: true, depth: 0, running: None, spans: Ok(Vec::new()) }
    }

    pub fn start(&mut self) {
        self.depth += 1;
        if self.depth > 1 {
            return;
        }
        let gate = if self.gated && self.gate_held { Gate::close(&*self.lab) } else { Ok(None) };
        match gate.and_then(|gate| Ok((self.lab.mark()?, gate))) {
            Ok(running) => self.running = Some(running),
            Err(error) => self.spans = Err(error),
        }
    }

    pub fn stop(&mut self) {
        self.depth = self.depth.saturating_sub(1);
        let Some((start, gate)) = self.running.take_if(|_| self.depth == 0) else { return };
        let end = self.lab.mark();
        self.gate_held &= gate.is_none_or(Gate::open);
        match (end, &mut self.spans) {
            (Ok(end), Ok(spans)) => spans.push((start, end)),
            (Err(error), _) => self.spans = Err(error),
            _ => {}
        }
    }

    /// The spans' total in seconds, and whether every gate held. Ask once the queue has finished.
    pub fn read(self) -> Result<(f64, bool)> {
        let seconds =
            self.spans?.iter().map(|(start, end)| self.lab.seconds_between(start, end)).sum::<Result<f64>>()?;
        Ok((seconds, self.gate_held))
    }
}

/// What an empty span measures, in seconds.
pub fn overhead(lab: &Arc<dyn Lab>) -> Result<f64> {
    let empty_span = |_| {
        let mut stopwatch = Stopwatch::new(lab, true);
        stopwatch.start();
        stopwatch.stop();
        lab.finish()?;
        Ok(stopwatch.read()?.0)
    };
    let mut samples = (0..5).map(empty_span).collect::<Result<Vec<f64>>>()?;
    samples.sort_by(f64::total_cmp);
    Ok(samples[2])
}
