//! Asks `require` about a space that was too large to list.

use super::{Limits, Stop, Worker};
use crate::space::Oracle;
use ktune::__private::tuning::{DeviceInfo, Reply, Request, TargetId};
use std::sync::{Mutex, PoisonError};

/// `require` exists only during a call, so `worker` is parked in the site's prologue from the first question on.
///
/// If it cannot answer, the configuration is not valid; the search still has the sample.
pub fn consultant(worker: Worker, device: &DeviceInfo, stop: Stop, target: &TargetId) -> Oracle {
    let (state, device, target) = (Mutex::new((worker, None)), device.clone(), target.clone());
    Box::new(move |config| {
        let (worker, is_parked) = &mut *state.lock().unwrap_or_else(PoisonError::into_inner);
        let passes =
            |worker: &mut Worker, request| matches!(worker.ask(&request, Limits::PATIENT), Ok(Ok(Reply::Passed)));
        let park =
            || worker.go_to(&device, stop).is_ok() && passes(worker, Request::Consult { target: target.clone() });
        let is_valid = *is_parked.get_or_insert_with(park) && passes(worker, Request::Allows { config });
        // A clause that panics ends the worker; the next question starts another.
        is_parked.take_if(|is_parked| *is_parked && !worker.is_running());
        is_valid
    })
}
