//! What the checking and timing of a call need of a device: raw memory, and a clock.

use super::range_kernel::RangeKernel;
use super::region::Region;
use crate::error::Result;
use ktune_core::device::{DeviceInfo, OpenedAs};
use std::any::Any;
use std::time::Instant;

/// A point in a queue's work.
pub enum Timestamp {
    /// A reading of the host's clock.
    Host(Instant),
    /// An event of the backend's own type.
    Device(Box<dyn Any + Send>),
}

/// Moves bytes between a device and the host.
///
/// Regions must be live, and of this device. A transfer moves as many bytes as the shorter side
/// has, so nothing outside a region is ever touched.
pub trait Transfers {
    /// Copies to the host, once the queue's earlier work is done.
    fn read(&self, from: Region, into: &mut [u8]) -> Result;
    /// Copies from the host.
    fn write(&self, from: &[u8], to: Region) -> Result;
    /// Waits for the device's work. [`DeviceOps`] wait for all queues that are known.
    fn finish(&self) -> Result;
}

/// The queue of one call in a shipped program, whose other threads go on meanwhile. So it waits
/// for that queue alone, and changes nothing else about the device.
#[cfg(feature = "adapt")]
pub trait LiveQueue: Transfers {
    /// Waits for the queue, and says whether its work has ended. It may be waiting for something
    /// that the program does only after the call, so this gives up after `limit` if it can.
    fn finish_within(&self, _limit: std::time::Duration) -> Result<bool> {
        self.finish().map(|()| true)
    }

    /// Makes `call`, and fails if the driver reports an error that the call does not return.
    fn catch_errors(&self, call: &mut dyn FnMut() -> Result) -> Result {
        call()
    }
}

/// The memory and the clock of an open device. `copy` treats regions as a transfer does.
pub trait DeviceOps: Transfers + Any + Send + Sync {
    /// Allocates memory that lives as long as the returned owner.
    fn allocate(&self, len: usize) -> Result<(Region, Box<dyn Any>)>;
    /// Enqueues a copy within the device.
    fn copy(&self, from: Region, to: Region) -> Result;
    /// Enqueues the setting of each byte.
    fn fill(&self, region: Region, byte: u8) -> Result;

    /// Marks the point that the queue's work has reached.
    fn mark(&self) -> Result<Timestamp>;
    /// The time between two marks. Ask after [`finish`](Transfers::finish).
    fn seconds_between(&self, start: &Timestamp, end: &Timestamp) -> Result<f64>;
    /// Holds back all later work until the returned function is called, from any thread.
    fn close_gate(&self) -> Result<Option<Box<dyn FnOnce() + Send>>>;
    /// How much must be written to empty the device's cache. This is 0 on a CPU.
    fn cache_bytes(&self) -> usize;
    /// The limits that a refused launch may have hit, as a phrase.
    fn launch_limits(&self) -> String;
    /// The kernel compiler's name and version.
    fn compiler(&self) -> String;

    /// Allocates memory that `copy` can fill from `neighbour`, which may be in a context that the
    /// program has made.
    fn allocate_beside(&self, _neighbour: Region, len: usize) -> Result<(Region, Box<dyn Any>)> {
        self.allocate(len)
    }

    /// Takes note of the queue that a site was called with, so that `finish` waits for it too.
    ///
    /// `queue` is a `Backend::handle`. If that queue is on another device
    /// than this one, that device is returned.
    fn adopt_queue(&self, _queue: &dyn Any) -> Result<Option<DeviceInfo>> {
        Ok(None)
    }

    /// Sends later marks and gates to `queue`, which has been adopted. No span is under way.
    fn time_on(&self, _queue: &dyn Any) -> Result {
        Ok(())
    }

    /// Whether the last two calls of `time_on` named different queues, as when each call opens its
    /// own. Marks around several calls would then miss their work.
    fn has_changed_queue(&self) -> bool {
        false
    }

    /// Whether the program has dropped several contexts since this last said so. The kernels that
    /// were loaded there keep them alive.
    fn has_dropped_contexts(&self) -> bool {
        false
    }

    /// Says that the site whose queue [`time_on`](Self::time_on) got is about to return, or has.
    ///
    /// A backend that cannot keep that queue alive must stop using it. Later marks must still
    /// follow the site's work.
    fn leave_queue(&self) {}

    /// Whether gates and marks around whole calls cover the work on the site's queue.
    fn can_time_batches(&self) -> bool {
        true
    }

    /// Whether the timed queue is capturing a graph, so that a mark or gate would be part of it.
    fn is_capturing(&self) -> bool {
        false
    }

    /// Does what `finish` does, unless each adopted queue is ordered with `copy` and `fill`.
    fn finish_adopted_queues(&self) -> Result {
        self.finish()
    }

    /// Describes a write just outside a buffer that the program has allocated itself, if the
    /// backend has seen one since it was last asked. The device must be idle.
    fn find_overrun_of_own_buffers(&self) -> Result<Option<String>> {
        Ok(None)
    }

    /// Says that there may be other queues, as in a workload, and whether marks may time them.
    fn watch_other_queues(&self, _with_marks: bool) {}

    /// Looks for queues that the tuned code has opened by now. This may be slow, so it is kept out
    /// of timed calls.
    fn discover_other_queues(&self) {}

    /// A mark for which later work on other queues waits too.
    fn mark_start(&self) -> Result<Timestamp> {
        self.mark()
    }

    /// A mark that follows the work of every queue, if there may be others and the driver can make
    /// one.
    fn mark_all_queues(&self) -> Result<Option<Timestamp>> {
        Ok(None)
    }

    /// Waits for work that no mark can follow, and returns for how many seconds it outlasted `end`.
    /// The gate must be open.
    fn wait_for_other_queues(&self, _end: &Timestamp) -> Result<f64> {
        Ok(0.0)
    }

    /// Compiles the kernel of a `RangeLaunch`. After an error, outputs are compared on the host.
    fn range_kernel(&self) -> Result<RangeKernel> {
        Err("this device compares nothing itself".into())
    }

    /// Whether a tune point can begin within the call of another, and leave that one as it was.
    fn can_nest_tune_points(&self) -> bool {
        true
    }

    /// Says that the buffers of a new tune point are about to be named. At a program's call,
    /// `queue` is the site's, and this fails if such a call cannot be repeated.
    fn begin_tune_point(&self, _queue: Option<&dyn Any>) -> Result {
        Ok(())
    }

    /// Makes `call`, and fails if the driver reports an error that the call does not return.
    fn catch_errors(&self, call: &mut dyn FnMut() -> Result) -> Result {
        call()
    }

    /// Whether the site whose queue [`time_on`](Self::time_on) got gives its work to the device
    /// before it returns.
    fn sees_work_of_site(&self) -> bool {
        true
    }

    /// Describes the device of the last site, if a program chooses its limits.
    fn opened_as(&self) -> Option<OpenedAs> {
        None
    }

    /// Whether the device keeps kernels inside their buffers. There are then no guard zones, and
    /// [`lengthen`](Self::lengthen) serves in their place.
    fn has_bounds_checks(&self) -> bool {
        false
    }

    /// Whether a longer copy can stand in for the buffer of `region`.
    fn can_lengthen(&self, _region: Region) -> bool {
        false
    }

    /// Has a copy with `tail` after its contents stand in for an upload, if one can.
    fn lengthen(&self, _upload: Region, _tail: &[u8]) -> Result {
        Ok(())
    }

    /// Gives the upload its copy's contents, and its place back. Returns the copy's tail, or `None`
    /// if no copy stood in for it.
    fn shorten(&self, _upload: Region) -> Result<Option<Vec<u8>>> {
        Ok(None)
    }

    /// Tells a profiler that runs this process which launches count.
    fn set_profiling(&self, _is_on: bool) -> Result {
        Ok(())
    }
}

impl Timestamp {
    /// The backend's event, if this mark holds one of that type.
    pub fn event<E: 'static>(&self) -> Result<&E> {
        match self {
            Self::Device(event) => event.downcast_ref(),
            Self::Host(_) => None,
        }
        .ok_or_else(|| "this mark is from another device".into())
    }
}
