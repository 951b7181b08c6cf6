//! Lets the program run to the call that the engine has asked for, and makes that a tune point.

use super::device;
use super::offered::{Lend, Offer};
use crate::backend::Device;
use crate::site::Site;
use crate::subject::Bench;
use crate::unix;
use crate::worker::failure::{guarded, out_of_turn};
use crate::worker::pause::{self, Pause};
use crate::worker::{channel, program_calls, tune_point};
use ktune_core::protocol::{CallRange, Reply, Request, TargetId};
use std::sync::{Mutex, MutexGuard, PoisonError};

/// What a `RunTo` asks for.
type Sought = (TargetId, CallRange);

/// The request that has no reply yet. The thread that takes it must answer it.
static SOUGHT: Mutex<Option<Sought>> = Mutex::new(None);

fn sought() -> MutexGuard<'static, Option<Sought>> {
    SOUGHT.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Begins to look for a call.
pub fn begin(first: Sought) {
    *sought() = Some(first);
    unix::at_exit(before_exit);
}

/// Whether the call that is sought is one of this site.
pub fn is_for(site: &Site) -> bool {
    let sought = sought();
    let mut targets = sought.iter().map(|(target, _)| target);
    targets.any(|target| target.site == site.name && target.package == site.package)
}

/// Ends the search if the call with this number is past its range.
pub fn give_up_after(number: u64) {
    if sought()
        .take_if(|(_, calls)| number >= calls.until)
        .is_some()
    {
        give_up();
    }
}

/// Tells the engine that the call will not come, and waits for it to end the process.
fn give_up() -> ! {
    channel::send(&Reply::CaseEnded);
    loop {
        channel::answer(Err(out_of_turn(&channel::receive())));
    }
}

/// Keeps the program from ending under a thread that is at a tune point. The engine then learns of
/// its end from its exit status.
extern "C" fn before_exit() {
    // It is the engine's wish, or a candidate's fault.
    if program_calls::is_repeating() {
        return;
    }
    loop {
        pause::wait_for_holder();
        if let Some(_pause) = Pause::begin() {
            *sought() = None;
            return;
        }
    }
}

/// Serves the engine at this call, if it is the one that is sought.
pub fn serve_if_sought<D: Device>(offer: &Offer, lend: Lend<'_, D>) {
    let Some((opened, queue)) = device::opened_as::<D>() else {
        return;
    };
    let number = program_calls::next_number();
    let is_this_call = |(target, calls): &Sought| *target == offer.target && number >= calls.from;
    if !sought().as_ref().is_some_and(is_this_call) {
        return;
    }
    let Some(_pause) = Pause::begin() else {
        return;
    };
    if !offer.runs_at_once_on(&*opened.ops) || sought().take_if(|it| is_this_call(it)).is_none() {
        return;
    }
    // A driver's own handler, which it has added since, must not run before ours.
    unix::at_exit(before_exit);
    let next = program_calls::repeating(|| {
        loop {
            let bench = Bench::new(opened.ops.clone());
            let served = guarded(|| {
                let work = &mut |subject: &mut dyn crate::subject::Subject| {
                    tune_point::serve_programs_call(&bench, subject)
                };
                Ok(lend(queue, &bench, work)?)
            });
            channel::answer(served.map(|()| Reply::CaseEnded));
            let next = next_run_to();
            if !is_this_call(&next) {
                return next;
            }
        }
    });
    *sought() = Some(next);
}

fn next_run_to() -> Sought {
    loop {
        match channel::receive() {
            Request::RunTo { target, calls } => return (target, calls),
            Request::Exit => std::process::exit(0),
            request => channel::answer(Err(out_of_turn(&request))),
        }
    }
}
