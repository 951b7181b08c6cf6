//! Times work on the device's own clock.
//!
//! A *span* is one stretch of timed work. The queue is held behind a *gate* while a span's work is
//! enqueued, so that the span counts every kernel and copy, and none of the host's time between
//! them. Other queues wait for the start too, and a second end mark follows their work.
//!
//! Nothing is put on a queue that is capturing a graph. The stopwatch then only notes the capture.

use crate::backend::{DeviceOps, Timestamp};
use crate::error::Result;
use std::sync::{Arc, OnceLock, mpsc};
use std::thread::{self, JoinHandle, ThreadId};
use std::time::Duration;

/// A gate opens by itself after this long. A call that has not returned by then is taken to be
/// waiting for the device, and so for the gate.
const WATCHDOG: Duration = Duration::from_millis(250);

/// A mark that follows all queues may come this many seconds after the mark on the worker's own
/// queue, even if the others are idle.
static JOINING_SECONDS: OnceLock<f64> = OnceLock::new();

/// The marks around one finished span.
struct SpanMarks {
    start: Timestamp,
    /// The end of the work on the worker's own queue.
    end: Timestamp,
    /// The end of the work on all queues, if others are watched.
    end_of_all: Option<Timestamp>,
    /// For how many seconds the host had to wait for other queues after `end`.
    waited: f64,
}

/// Adds up the device's time over any number of spans.
pub struct Stopwatch {
    ops: Arc<dyn DeviceOps>,
    /// Whether spans are to be enqueued behind a gate.
    gated: bool,
    /// This turns false once the watchdog has had to open a gate. Later spans then go without one.
    gate_held: bool,
    /// The thread of each visit that is under way, in the order in which they began. Visits may
    /// nest or overlap, and then make one span together.
    visits: Vec<ThreadId>,
    /// Whether a span began or ended during the capture of a graph, and so was not timed.
    met_capture: bool,
    /// The start mark and the gate of the span that is under way.
    running: Option<(Timestamp, Option<Gate>)>,
    /// The finished spans, or the last error in marking one.
    spans: Result<Vec<SpanMarks>>,
}

/// What a stopwatch has measured.
pub struct Reading {
    pub seconds: f64,
    /// The seconds of each span, in their order.
    pub spans: Vec<f64>,
    /// Whether every gate stayed closed until its span was enqueued.
    pub gate_held: bool,
}

/// A closed gate on the queue.
struct Gate {
    /// Dropping this tells the watchdog to open the gate.
    release: mpsc::Sender<()>,
    /// The thread that opens the gate. It returns whether it was told to in time.
    watchdog: JoinHandle<bool>,
}

impl Gate {
    /// Closes a gate, or returns `None` if the device has none.
    fn close(ops: &dyn DeviceOps) -> Result<Option<Self>> {
        let Some(open) = ops.close_gate()? else {
            return Ok(None);
        };
        let (release, released) = mpsc::channel();
        let watchdog = thread::spawn(move || {
            let in_time = released.recv_timeout(WATCHDOG) != Err(mpsc::RecvTimeoutError::Timeout);
            open();
            in_time
        });
        Ok(Some(Self { release, watchdog }))
    }

    /// Opens the gate, and returns whether it had stayed closed until now.
    fn open(self) -> bool {
        drop(self.release);
        self.watchdog.join().unwrap_or(false)
    }
}

impl Stopwatch {
    pub fn new(ops: &Arc<dyn DeviceOps>, gated: bool) -> Self {
        Self {
            ops: ops.clone(),
            gated,
            gate_held: true,
            visits: Vec::new(),
            met_capture: false,
            running: None,
            spans: Ok(Vec::new()),
        }
    }

    /// Whether a span is under way.
    pub fn is_running(&self) -> bool {
        !self.visits.is_empty()
    }

    /// Whether some of the work was captured in a graph, and so is missing from the reading.
    pub fn met_capture(&self) -> bool {
        self.met_capture
    }

    /// Starts a span, unless one is under way. [`read`](Self::read) reports any error.
    pub fn start(&mut self) {
        self.visits.push(thread::current().id());
        if self.visits.len() == 1 {
            self.start_span();
        }
    }

    fn start_span(&mut self) {
        self.met_capture |= self.ops.is_capturing();
        if self.met_capture {
            return;
        }
        let gate = if self.gated && self.gate_held {
            Gate::close(&*self.ops)
        } else {
            Ok(None)
        };
        match gate.and_then(|gate| Ok((self.ops.mark_start()?, gate))) {
            Ok(running) => self.running = Some(running),
            Err(error) => self.spans = Err(error),
        }
    }

    /// Matches one call of [`start`](Self::start). The last such call ends the span.
    pub fn stop(&mut self) {
        let thread = thread::current().id();
        let own = self.visits.iter().rposition(|&visit| visit == thread);
        let own = own.unwrap_or(0);
        if own < self.visits.len() {
            self.visits.remove(own);
        }
        if self.visits.is_empty() {
            self.end_span();
        }
        // The first visit has chosen the queue, which the program may destroy from now on.
        if own == 0 {
            self.ops.leave_queue();
        }
    }

    fn end_span(&mut self) {
        let Some((start, gate)) = self.running.take() else {
            return;
        };
        if self.ops.is_capturing() {
            self.met_capture = true;
            gate.map(Gate::open);
            return;
        }
        let ends = self
            .ops
            .mark()
            .and_then(|end| Ok((end, self.ops.mark_all_queues()?)));
        // The gate must open even if a mark has failed.
        self.gate_held &= gate.is_none_or(Gate::open);
        let span = ends.and_then(|(end, end_of_all)| {
            let waited = self.ops.wait_for_other_queues(&end)?;
            Ok(SpanMarks {
                start,
                end,
                end_of_all,
                waited,
            })
        });
        match (span, &mut self.spans) {
            (Ok(span), Ok(spans)) => spans.push(span),
            (Err(error), _) => self.spans = Err(error),
            _ => {}
        }
    }

    /// Ends the span that is under way, if there is one. Returns what [`resume`](Self::resume)
    /// needs to go on with another.
    pub fn pause(&mut self) -> usize {
        self.end_span();
        self.visits.len()
    }

    /// Starts a span in place of the one that [`pause`](Self::pause) has ended.
    pub fn resume(&mut self, depth: usize) {
        // Another thread may have ended its visit, or resumed, meanwhile.
        if depth > 0 && self.is_running() && self.running.is_none() {
            self.start_span();
        }
    }

    /// Adds up the spans. The queue must have finished.
    pub fn read(self) -> Result<Reading> {
        let mut spans = Vec::new();
        for span in self.spans? {
            let mut seconds = self.ops.seconds_between(&span.start, &span.end)? + span.waited;
            let late = span.lateness(&*self.ops)?;
            if late > JOINING_SECONDS.get().copied().unwrap_or(0.0) {
                seconds += late;
            }
            spans.push(seconds);
        }
        Ok(Reading {
            seconds: spans.iter().sum(),
            spans,
            gate_held: self.gate_held,
        })
    }

    /// Times one span that holds no work.
    fn around_nothing(ops: &Arc<dyn DeviceOps>) -> Result<Self> {
        let mut stopwatch = Self::new(ops, true);
        stopwatch.start();
        stopwatch.stop();
        ops.finish()?;
        Ok(stopwatch)
    }
}

impl SpanMarks {
    /// How many seconds after the worker's own queue the last one finished.
    fn lateness(&self, ops: &dyn DeviceOps) -> Result<f64> {
        match &self.end_of_all {
            Some(end_of_all) => ops.seconds_between(&self.end, end_of_all),
            None => Ok(0.0),
        }
    }
}

fn median_of_five(mut measure: impl FnMut() -> Result<f64>) -> Result<f64> {
    let mut samples = (0..5).map(|_| measure()).collect::<Result<Vec<f64>>>()?;
    samples.sort_by(f64::total_cmp);
    Ok(samples[2])
}

/// What an empty span measures, in seconds.
pub fn overhead(ops: &Arc<dyn DeviceOps>) -> Result<f64> {
    median_of_five(|| Ok(Stopwatch::around_nothing(ops)?.read()?.seconds))
}

/// Makes later spans include the work on other queues, unless that keeps the gate from holding.
pub fn include_other_queues(ops: &Arc<dyn DeviceOps>) {
    ops.watch_other_queues(true);
    let lateness = median_of_five(|| {
        let stopwatch = Stopwatch::around_nothing(ops)?;
        match stopwatch.spans?.first() {
            Some(span) if stopwatch.gate_held => span.lateness(&**ops),
            _ => Ok(f64::INFINITY),
        }
    });
    match lateness {
        Ok(seconds) if seconds.is_finite() => _ = JOINING_SECONDS.set(2.0 * seconds),
        _ => ops.watch_other_queues(false),
    }
}
