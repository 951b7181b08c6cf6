//! The memory and the clock of one adapter, on all the devices that sites have been seen on.

use super::context::Context;
use super::errors::catching;
use super::site::Handle;
use super::transfers::ANY_USE;
use super::{MAJOR, adapters, wgpu};
use crate::backend::ops::{DeviceOps, Timestamp, Transfers};
use crate::backend::region::{Guarded, Region};
use crate::backend::site::Backend;
use crate::backend::wgpu::allocation::{self, Allocation};
use crate::error::{Cause, Error, Result};
use ktune_core::device::{DeviceInfo, OpenedAs};
use std::any::Any;
use std::cell::Cell;
use std::panic::{self, AssertUnwindSafe};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

/// A known device is kept alive, so a program that opens one for each call must not collect them.
const MAX_DEVICES: usize = 4;
/// wgpu does not tell the size of a GPU's cache. Few are larger than these.
const DISCRETE_CACHE_BYTES: usize = 96 << 20;
const INTEGRATED_CACHE_BYTES: usize = 16 << 20;

thread_local! {
    /// Whether this thread is inside [`Tuner::submit`](crate::Tuner::submit).
    pub static IS_RECORDING: Cell<bool> = const { Cell::new(false) };
}

/// What the tuners of one adapter share.
struct Sites {
    /// The devices that have been named. The one that was named longest ago comes first.
    known: Vec<Arc<Context>>,
    /// The device of the latest site.
    latest: Arc<Context>,
    /// The device of the site that is timed.
    timed: Arc<Context>,
    /// Whether that site submits its own work.
    submits: bool,
    /// The device on which a span is under way.
    running: Option<Arc<Context>>,
}

/// The operations of one tuner.
pub struct Ops {
    /// The tuner's device.
    pub own: Arc<Context>,
    /// The device that buffers are on. At a program's call, it is the site's.
    home: Mutex<Arc<Context>>,
    adapter: wgpu::AdapterInfo,
    sites: Arc<Mutex<Sites>>,
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

fn of_another_device(cause: &str) -> Error {
    let message = format!(
        "a buffer is not on the tuner's device ({cause}); if the workload opens its own, go on \
         with `let t = t.on(&device, &queue);`"
    );
    Error::caused_by(Cause::Tensor, message)
}

impl Ops {
    pub fn new(device: &wgpu::Device, queue: wgpu::Queue) -> Self {
        let own = Arc::new(Context::new(device));
        own.queue.get_or_init(|| queue);
        let sites = Sites {
            known: vec![own.clone()],
            latest: own.clone(),
            timed: own.clone(),
            submits: false,
            running: None,
        };
        Self {
            home: Mutex::new(own.clone()),
            own,
            adapter: device.adapter_info(),
            sites: Arc::new(Mutex::new(sites)),
        }
    }

    /// The operations of a tuner on the program's own device.
    pub fn on(&self, device: &wgpu::Device, queue: &wgpu::Queue) -> Self {
        let own = self.context_of(device, Some(queue));
        Self {
            home: Mutex::new(own.clone()),
            own,
            adapter: self.adapter.clone(),
            sites: self.sites.clone(),
        }
    }

    /// Finds what is kept for `device`, and makes it the latest that is known.
    fn context_of(&self, device: &wgpu::Device, queue: Option<&wgpu::Queue>) -> Arc<Context> {
        let token = device.token();
        let home = self.home();
        let known = &mut lock(&self.sites).known;
        let context = match known.iter().position(|it| it.token == token) {
            Some(index) => known.remove(index),
            None if token == self.own.token => self.own.clone(),
            None if token == home.token => home,
            None => Arc::new(Context::new(device)),
        };
        if let Some(queue) = queue {
            context.queue.get_or_init(|| queue.clone());
        }
        known.push(context.clone());
        if known.len() > MAX_DEVICES {
            _ = known.remove(0).wait();
        }
        context
    }

    fn home(&self) -> Arc<Context> {
        lock(&self.home).clone()
    }

    /// Runs `work` on the buffers of `regions`, unless one is empty. It gets the shortest length.
    fn transfer<const N: usize>(
        &self,
        regions: [Region; N],
        work: impl FnOnce(&Context, [(&wgpu::Buffer, usize); N], usize) -> Result,
    ) -> Result {
        let len = regions.iter().map(|region| region.len()).min().unwrap_or(0);
        if len == 0 {
            return Ok(());
        }
        let home = self.home();
        let held = regions.map(Allocation::<wgpu::Buffer>::holding);
        let held = held.into_iter().collect::<Result<Vec<_>>>()?;
        if held
            .iter()
            .any(|it| it.device.is_some_and(|token| token != home.token))
        {
            return Err(of_another_device("another tuner has made it"));
        }
        let places = std::array::from_fn(|index| (&held[index].buffer, regions[index].offset));
        // Before version 31, wgpu panics at a buffer of another instance.
        match panic::catch_unwind(AssertUnwindSafe(|| work(&home, places, len))) {
            Ok(Err(error)) if error.to_string().contains("doesn't match") => {
                Err(of_another_device(&error.to_string()))
            }
            Ok(outcome) => outcome,
            Err(_) => Err(of_another_device("wgpu does not know it")),
        }
    }
}

/// Runs `call` in error scopes of each of `contexts`.
fn catching_on(contexts: &[Arc<Context>], call: &mut dyn FnMut() -> Result) -> Result {
    match contexts.split_first() {
        Some((first, rest)) => catching(&first.device, || catching_on(rest, call)),
        None => call(),
    }
}

impl Transfers for Ops {
    fn read(&self, from: Region, into: &mut [u8]) -> Result {
        let from = from.part(0, into.len());
        self.transfer([from], |home, [from], len| {
            home.read(from, &mut into[..len])
        })
    }

    fn write(&self, from: &[u8], to: Region) -> Result {
        let to = to.part(0, from.len());
        self.transfer([to], |home, [to], len| home.write(&from[..len], to))
    }

    fn finish(&self) -> Result {
        allocation::forget_unsaved();
        let known = lock(&self.sites).known.clone();
        let mut outcome = self.home().wait();
        for context in known {
            // A program may destroy a device of its own when it is done with it.
            if let Err(error) = context.wait()
                && !context.is_destroyed()
            {
                outcome = outcome.and(Err(error));
            }
        }
        outcome
    }
}

impl DeviceOps for Ops {
    fn allocate(&self, len: usize) -> Result<(Region, Box<dyn Any>)> {
        let home = self.home();
        let allocation = Allocation::new(home.buffer(len, ANY_USE)?, len, Some(home.token));
        Ok((allocation.body, Box::new(allocation)))
    }

    fn allocate_beside(&self, neighbour: Region, len: usize) -> Result<(Region, Box<dyn Any>)> {
        allocation::keep_named(neighbour);
        self.allocate(len)
    }

    fn copy(&self, from: Region, to: Region) -> Result {
        self.transfer([from, to], |home, [from, to], len| home.copy(from, to, len))
    }

    fn fill(&self, region: Region, byte: u8) -> Result {
        self.transfer([region], |home, [to], len| home.fill(to, len, byte))
    }

    fn begin_tune_point(&self, queue: Option<&dyn Any>) -> Result {
        allocation::forget_named();
        let Some(handle) = queue.map(Handle::of).transpose()? else {
            return Ok(());
        };
        let Some(queue) = &handle.queue else {
            return Err(Error::caused_by(
                Cause::Tensor,
                "a site on wgpu is tuned in a program only if it submits its own work; say so \
                 with `device = (device, queue)`, or else give it a `#[ktune::workload]`",
            ));
        };
        let context = self.context_of(&handle.device, Some(queue));
        *lock(&self.home) = context;
        Ok(())
    }

    fn can_nest_tune_points(&self) -> bool {
        false
    }

    fn catch_errors(&self, call: &mut dyn FnMut() -> Result) -> Result {
        let known = lock(&self.sites).known.clone();
        catching_on(&known, call)
    }

    fn adopt_queue(&self, queue: &dyn Any) -> Result<Option<DeviceInfo>> {
        let Handle { device, queue } = Handle::of(queue)?;
        let is_latest = lock(&self.sites).latest.token == device.token();
        if !is_latest && !adapters::is_same(&device.adapter_info(), &self.adapter) {
            return adapters::of_device(device).map(Some);
        }
        let context = self.context_of(device, queue.as_ref());
        lock(&self.sites).latest = context;
        Ok(None)
    }

    fn time_on(&self, queue: &dyn Any) -> Result {
        let Handle { device, queue } = Handle::of(queue)?;
        let context = self.context_of(device, queue.as_ref());
        let mut sites = lock(&self.sites);
        sites.timed = context;
        sites.submits = queue.is_some() && !IS_RECORDING.get();
        Ok(())
    }

    fn sees_work_of_site(&self) -> bool {
        lock(&self.sites).submits
    }

    fn opened_as(&self) -> Option<OpenedAs> {
        let latest = lock(&self.sites).latest.clone();
        let timing = if latest.has_timestamps() {
            "by timestamps"
        } else if latest.queue.get().is_none() {
            "by the host's clock, since the site's queue is unknown; `t.on(&device, &queue)` names it"
        } else if latest
            .device
            .features()
            .contains(wgpu::Features::TIMESTAMP_QUERY)
        {
            "by the host's clock, since its timestamps have failed a test"
        } else {
            "by the host's clock, since it was opened without `Features::TIMESTAMP_QUERY`"
        };
        Some(OpenedAs {
            limits: adapters::limits(&latest.device.limits(), &self.adapter),
            timing: timing.to_owned(),
        })
    }

    /// A span's start is at 0 seconds.
    fn mark_start(&self) -> Result<Timestamp> {
        let timed = lock(&self.sites).timed.clone();
        timed.begin_span()?;
        lock(&self.sites).running = Some(timed);
        Ok(Timestamp::Device(Box::new(0.0f64)))
    }

    /// Ends the span, and waits for its work.
    fn mark(&self) -> Result<Timestamp> {
        let mut sites = lock(&self.sites);
        let running = sites.running.take().ok_or("no span is under way")?;
        let latest = sites.latest.clone();
        drop(sites);
        // A call may have opened a new device, whose work the span's end must follow too.
        if latest.token != running.token {
            _ = latest.wait();
        }
        Ok(Timestamp::Device(Box::new(running.end_span()?)))
    }

    fn seconds_between(&self, start: &Timestamp, end: &Timestamp) -> Result<f64> {
        Ok(end.event::<f64>()? - start.event::<f64>()?)
    }

    fn close_gate(&self) -> Result<Option<Box<dyn FnOnce() + Send>>> {
        Ok(None)
    }

    fn has_bounds_checks(&self) -> bool {
        true
    }

    fn can_lengthen(&self, region: Region) -> bool {
        Allocation::<wgpu::Buffer>::holding(region).is_ok_and(|held| held.device.is_some())
    }

    fn lengthen(&self, upload: Region, tail: &[u8]) -> Result {
        let home = self.home();
        let held = Allocation::<wgpu::Buffer>::holding(upload)?;
        if held.device.is_none() {
            return Ok(());
        }
        let end = held.buffer.size() as usize;
        if held.longer.get().is_none() {
            _ = held
                .longer
                .set(home.buffer(end + Guarded::ZONE_BYTES, ANY_USE)?);
        }
        let longer = held.longer.get().ok_or("there is no longer buffer")?;
        home.copy((&held.buffer, 0), (longer, 0), end)?;
        home.write(&tail[..tail.len().min(Guarded::ZONE_BYTES)], (longer, end))?;
        held.is_lengthened.store(true, Relaxed);
        Ok(())
    }

    fn shorten(&self, upload: Region) -> Result<Option<Vec<u8>>> {
        // A call that replaces its output has dropped the upload.
        let Ok(held) = Allocation::<wgpu::Buffer>::holding(upload) else {
            return Ok(None);
        };
        let was_lengthened = held.is_lengthened.swap(false, Relaxed);
        let Some(longer) = held.longer.get().filter(|_| was_lengthened) else {
            return Ok(None);
        };
        let home = self.home();
        let end = held.buffer.size() as usize;
        home.copy((longer, 0), (&held.buffer, 0), end)?;
        let mut tail = vec![0; Guarded::ZONE_BYTES];
        home.read((longer, end), &mut tail)?;
        Ok(Some(tail))
    }

    fn cache_bytes(&self) -> usize {
        match self.adapter.device_type {
            wgpu::DeviceType::Cpu => 0,
            wgpu::DeviceType::DiscreteGpu => DISCRETE_CACHE_BYTES,
            _ => INTEGRATED_CACHE_BYTES,
        }
    }

    /// wgpu's own messages name the limit.
    fn launch_limits(&self) -> String {
        String::new()
    }

    fn compiler(&self) -> String {
        format!("wgpu {MAJOR}")
    }
}
