//! A call of a site with `outputs(..)`, whose body the worker may run again.

use crate::backend::DeviceOps;
use crate::error::Result;
use crate::subject::{Bench, Subject};
use ktune_core::protocol::TargetId;
use std::any::Any;

/// A call that is about to run.
pub struct Offer {
    pub target: TargetId,
    /// The [handle](crate::backend::Backend::handle) of the queue that it is called with.
    pub queue: Box<dyn Any>,
}

impl Offer {
    /// Whether the call is on the device of `ops`, and runs at once and not as part of a graph.
    pub fn runs_at_once_on(&self, ops: &dyn DeviceOps) -> bool {
        if !matches!(ops.adopt_queue(&*self.queue), Ok(None)) || ops.time_on(&*self.queue).is_err()
        {
            return false;
        }
        let is_capturing = ops.is_capturing();
        ops.leave_queue();
        !is_capturing
    }
}

/// What the worker does with a call. It leaves the outputs as it found them.
pub type Work<'a> = &'a mut dyn FnMut(&mut dyn Subject) -> Result;

/// Adds the call's inputs and scratch memory to the bench, and gives the call to the work.
pub type Lend<'a, D> = &'a mut dyn FnMut(&D, &Bench, Work<'_>) -> Result;
