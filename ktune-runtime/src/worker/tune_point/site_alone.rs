//! Times a site without the rest of a workload's call, if its body [can be repeated](crate::repeat).
//!
//! The call runs up to the target's first visit, and waits there. The site's body is then an inner
//! tune point, which serves samples for as long as the engine asks for nothing else. Checks always
//! have the whole call. So does a sample that cannot be taken this way, for whatever reason.

use super::{Outcome, TunePoint, Watch, forcing, next_request};
use crate::backend::{Backend, Device, DeviceOps};
use crate::site::Site;
use crate::subject::{Bench, GoalHooks, Subject};
use crate::worker::failure::guarded;
use crate::worker::program::{Lend, Offer};
use crate::worker::stopwatch::Reading;
use crate::worker::{channel, hook};
use ktune_core::protocol::{Candidate, Reply, Request, TargetId, Timing};
use std::any::Any;
use std::cell::RefCell;
use std::rc::Rc;
use std::sync::Arc;
use std::time::{Duration, Instant};

/// A whole call that is shorter than this is not worth saving.
const MIN_CALL: Duration = Duration::from_millis(2);
/// Nor is one that takes less than this many times as long as a sample of the site alone.
const MIN_SAVING: u32 = 3;
/// The repeated visit stands for all the visits only if each takes its time, within this factor.
const MAX_DIFFERENCE: f64 = 1.5;
/// That is judged by the fastest of this many samples.
const SAMPLES: usize = 3;

thread_local! {
    static OPENED: RefCell<Option<Opened>> = const { RefCell::new(None) };
    /// The target at whose next visit on this thread the call is to wait, and what for.
    static AWAITED: RefCell<Option<(TargetId, Task)>> = const { RefCell::new(None) };
    /// What that has come to.
    static DONE: RefCell<Option<Done>> = const { RefCell::new(None) };
}

/// The workload's queue, and its device.
type Opened = (Rc<dyn Any>, Arc<dyn DeviceOps>);

/// What to do at the inner tune point.
enum Task {
    Calibrate(Candidate, WholeCall),
    /// Answer this request, and those like it that follow.
    Time(Box<Request>),
}

enum Done {
    Calibrated(Timing),
    /// The first request has been answered, and this is the first that has not.
    Timed(Box<Request>),
}

/// What samples with the whole call have shown.
pub(super) struct WholeCall {
    /// The least seconds of each visit of the target.
    visits: Vec<f64>,
    /// How long one sample takes.
    duration: Duration,
}

impl WholeCall {
    pub fn of([first, second]: [&Reading; 2], duration: Duration) -> Self {
        let pairs = first.spans.iter().zip(&second.spans);
        let mut visits = Vec::from_iter(pairs.map(|(first, second)| first.min(*second)));
        if first.spans.len() != second.spans.len() {
            visits.clear();
        }
        Self { visits, duration }
    }
}

/// Says which queue a workload has been given. Without that, no site is timed alone.
pub fn set_queue(queue: Rc<dyn Any>, ops: Arc<dyn DeviceOps>) {
    OPENED.set(Some((queue, ops)));
}

/// Whether the tuned call is to wait at a visit of this site.
pub fn is_awaited(site: &Site) -> bool {
    AWAITED.with_borrow(|awaited| {
        let mut targets = awaited.iter().map(|(target, _)| target);
        targets.any(|target| target.site == site.name && target.package == site.package)
    })
}

/// Makes this visit the inner tune point, if it is the one that is awaited.
pub fn serve_if_awaited<D: Device>(offer: &Offer, lend: Lend<'_, D>) {
    let awaited = AWAITED.with_borrow_mut(|it| it.take_if(|(target, _)| *target == offer.target));
    let (Some((_, task)), Some((queue, ops))) = (awaited, OPENED.with_borrow(Clone::clone)) else {
        return;
    };
    // Host code may change the process, which only a whole call puts right.
    let may_nest = !D::Backend::INFO.runs_host_code && ops.can_nest_tune_points();
    let Some(queue) = queue.downcast_ref::<D>() else {
        return;
    };
    if !may_nest || !offer.runs_at_once_on(&*ops) {
        return;
    }
    let bench = Bench::new(ops);
    let mut task = Some(task);
    let mut work = |subject: &mut dyn Subject| {
        let mut inner = TunePoint::new(&bench, GoalHooks::default(), subject)?;
        DONE.set(task.take().and_then(|task| inner.carry_out(task)));
        inner.snapshot.restore(inner.subject)?;
        bench.ops.finish()
    };
    // After an error, the engine's request is served with the whole call.
    _ = hook::apart(|| guarded(|| Ok(lend(queue, &bench, &mut work)?)));
}

impl TunePoint<'_> {
    /// How to time the candidate's site alone, if that is much quicker and gives the same times.
    pub(super) fn calibrate_site_alone(
        &mut self,
        candidate: &Candidate,
        whole_call: WholeCall,
    ) -> Option<Timing> {
        let visit = Duration::try_from_secs_f64(*whole_call.visits.first()?).ok()?;
        let is_worthwhile = whole_call.duration >= MIN_CALL.max(MIN_SAVING * visit);
        let may_wait = OPENED.with_borrow(Option::is_some)
            && !hook::is_apart()
            && !self.timed_as_whole_calls.contains(&candidate.target);
        if !is_worthwhile || !may_wait {
            return None;
        }
        match self.wait_at_site(candidate, Task::Calibrate(candidate.clone(), whole_call))? {
            Done::Calibrated(timing) => Some(timing),
            Done::Timed(_) => None,
        }
    }

    /// Answers `request` if it asks for a sample of a site alone, and those like it that follow.
    /// Returns the next request, or `None` if this one is still to be answered.
    pub(super) fn time_site_alone(&mut self, request: &Request) -> Option<Request> {
        let (candidate, _, beside) = as_sample_of_a_site(request)?;
        self.beside = beside.to_vec();
        let done = self.wait_at_site(candidate, Task::Time(request.clone().into()));
        self.beside.clear();
        match done? {
            Done::Timed(next) => Some(*next),
            Done::Calibrated(_) => None,
        }
    }

    /// Makes the tuned call, which does `task` at the first visit of the candidate's target.
    fn wait_at_site(&mut self, candidate: &Candidate, task: Task) -> Option<Done> {
        AWAITED.set(Some((candidate.target.clone(), task)));
        let watch = Watch {
            reuses_preparation: true,
            ..forcing(candidate)
        };
        // Nothing reads this call's outputs. If it breaks the device, the next request says so.
        _ = self.run(watch, Self::call_afresh);
        // Other candidates have run too, so no input is known to be intact.
        self.inputs.note_run(None);
        AWAITED.take();
        DONE.take()
    }

    /// Does `task` at the inner tune point.
    fn carry_out(&mut self, task: Task) -> Option<Done> {
        match task {
            Task::Calibrate(candidate, whole_call) => {
                let timing = guarded(|| self.timing_like(&candidate, &whole_call));
                timing.ok()?.map(Done::Calibrated)
            }
            Task::Time(first) => Some(Done::Timed(self.serve_samples(&first)?.into())),
        }
    }

    /// The timing that gives the times of `whole_call` much sooner, if there is one.
    fn timing_like(
        &mut self,
        candidate: &Candidate,
        whole_call: &WholeCall,
    ) -> Outcome<Option<Timing>> {
        let in_call = Some((candidate.config, whole_call.visits[0]));
        let timing = self.calibrate(candidate, false, in_call)?;
        let mut seconds = f64::INFINITY;
        let mut duration = Duration::MAX;
        for _ in 0..SAMPLES {
            let started = Instant::now();
            seconds = seconds.min(self.sample(candidate, timing)?.seconds);
            duration = duration.min(started.elapsed() / timing.repeats);
        }
        let is_alike = |visit: &f64| (visit / seconds).ln().abs() <= MAX_DIFFERENCE.ln();
        let is_fit =
            whole_call.visits.iter().all(is_alike) && MIN_SAVING * duration <= whole_call.duration;
        Ok(is_fit.then_some(Timing {
            site_visits: u32::try_from(whole_call.visits.len()).ok(),
            ..timing
        }))
    }

    /// Answers requests for samples of the target of `first`. Returns the first request that it
    /// leaves unanswered, unless that is `first`.
    fn serve_samples(&mut self, first: &Request) -> Option<Request> {
        let target = as_sample_of_a_site(first)?.0.target.clone();
        self.answer_sample(first, &target)?;
        loop {
            let request = next_request();
            if self.answer_sample(&request, &target).is_none() {
                return Some(request);
            }
        }
    }

    fn answer_sample(&mut self, request: &Request, target: &TargetId) -> Option<()> {
        let (candidate, timing, beside) = as_sample_of_a_site(request)?;
        let visits = timing.site_visits.filter(|_| candidate.target == *target)?;
        self.beside = beside.to_vec();
        let reading = guarded(|| self.sample(candidate, timing)).ok()?;
        channel::send(&Reply::Timed {
            seconds: reading.seconds * f64::from(visits),
            gate_held: reading.gate_held,
        });
        Some(())
    }
}

/// The parts of a request for a sample of a site alone.
fn as_sample_of_a_site(request: &Request) -> Option<(&Candidate, Timing, &[Candidate])> {
    match request {
        Request::Time {
            candidate,
            timing,
            beside,
        } if timing.site_visits.is_some() => Some((candidate, *timing, beside)),
        _ => None,
    }
}
