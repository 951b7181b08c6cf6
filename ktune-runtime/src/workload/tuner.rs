//! The [`Tuner`], through which a workload makes inputs and calls `tune`.

use super::mixed::Mixed;
use super::outcome::Outcome;
use super::outputs::Outputs;
use super::tensor::{self, Tensor};
use super::tuning::Tuning;
use crate::backend::{Device, DeviceOps, Values};
use crate::element::{self, Element, Layout, Number};
use crate::error::Result;
use crate::subject::{Bench, Upload};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::ops::Range;
use std::panic::Location;
use std::rc::Rc;
use std::sync::Arc;

/// A workload's access to the device that is being tuned.
///
/// Its random numbers are the same on every run, so that a new worker sees the same inputs.
///
/// ```
/// # ktune::__private::run_workload::<ktune::Host>(&[], &|_| Ok(1.0), &|t, _| {
/// let indices = t.upload(&t.random_in(100, 0..4usize))?;
/// let mut counts = t.zeros::<u32>(4)?;
/// t.tune(&mut counts, |counts| indices.iter().for_each(|&index| counts[index] += 1))?;
/// assert_eq!(t.download(&counts)?.iter().sum::<u32>(), 100);
/// # Ok(())
/// # });
/// ```
pub struct Tuner<D> {
    pub(super) device: Rc<D>,
    pub(super) bench: Bench,
}

impl<D: Device> Tuner<D> {
    pub(crate) fn new(device: D, ops: Arc<dyn DeviceOps>) -> Self {
        Self {
            device: Rc::new(device),
            bench: Bench::new(ops),
        }
    }

    /// Forgets the last case, so that each starts alike whichever ran before it.
    pub(crate) fn reset(&mut self) {
        self.bench = Bench::new(self.bench.ops.clone());
    }

    /// The queue or stream to give to sites.
    pub fn device(&self) -> &D {
        &self.device
    }

    /// `len` random values: floats from -1 up to 1, integers over their whole range.
    pub fn random<T: Element>(&self, len: usize) -> Vec<T> {
        let mut source = self.bench.random.borrow_mut();
        (0..len).map(|_| T::random(&mut source)).collect()
    }

    /// `len` random numbers in `range`.
    ///
    /// # Panics
    /// If `range` is empty.
    #[track_caller]
    pub fn random_in<T: Number>(&self, len: usize, range: Range<T>) -> Vec<T> {
        assert!(
            range.start < range.end,
            "`random_in` needs a range that is not empty"
        );
        let mut source = self.bench.random.borrow_mut();
        (0..len)
            .map(|_| T::random_in(&mut source, &range))
            .collect()
    }

    /// A buffer that holds `values`: opencl3's `Buffer<T>`, cudarc's `CudaSlice<T>`, or a `Vec<T>`.
    ///
    /// On a device it is restored before every launch, and a candidate that writes just outside it
    /// is wrong.
    #[track_caller]
    pub fn upload<T: Element>(&self, values: &[T]) -> Result<D::Buffer<T>> {
        self.digest(values);
        self.track(values, Layout::of::<T>(), false, Location::caller())
    }

    /// Like [`upload`](Self::upload), for a site that chooses the precision.
    ///
    /// Unless there is a [`tolerance`](Tuning::tolerance), a candidate gets that of the coarsest
    /// precision that it uses.
    ///
    /// ```
    /// # ktune::__private::run_workload::<ktune::Host>(&[], &|_| Ok(1.0), &|t, _| {
    /// let mut values = t.mixed(&[0.1, 0.2])?;
    /// t.tune(&mut values, |values| {
    ///     values.get_mut(t.device(), "f32").map(|bytes| bytes[..4].fill(0))
    /// })?;
    /// assert_eq!(values.to_vec(t.device())?, [0.0, f64::from(0.2f32)]);
    /// # Ok(())
    /// # });
    /// ```
    #[track_caller]
    pub fn mixed(&self, values: &[f64]) -> Result<Mixed<D>> {
        self.digest(values);
        let caller = Location::caller();
        // The copies count as scratch, since a candidate may write another copy than the default
        // does.
        Mixed::with_all_copies(values, self.bench.coarseness.clone(), |bytes, layout| {
            self.track(bytes, layout, true, caller)
        })
    }

    /// Like [`upload`](Self::upload), filled with zeros. Use it for outputs and workspaces.
    #[track_caller]
    pub fn zeros<T: Element>(&self, len: usize) -> Result<D::Buffer<T>> {
        self.track(
            &element::zeros(len),
            Layout::of::<T>(),
            true,
            Location::caller(),
        )
    }

    /// The contents of `buffer`, once the device has finished its work.
    pub fn download<B: Tensor<D> + ?Sized>(&self, buffer: &B) -> Result<B::Values> {
        let mut bytes = Vec::new();
        tensor::read(buffer, &*self.bench.ops, &mut bytes)?;
        Ok(Values::decode(&bytes))
    }

    /// Tunes every site that `call` reaches, comparing each candidate's `outputs` with the
    /// default's.
    ///
    /// `outputs` is `&mut` one buffer, [`Tensor`], `Vec`, slice or number, or a tuple of them.
    /// `call` gets them back, and returns `()` or a [`Result`] with [any error](crate::outcome). It
    /// runs many times, each from the state that held when `tune` was called. Afterwards the
    /// outputs hold the result of one call.
    pub fn tune<O: Outputs<D>, R: Outcome>(
        &self,
        outputs: O,
        call: impl FnMut(O::Lent<'_>) -> R,
    ) -> Result {
        self.outputs(outputs).tune(call)
    }

    /// What `#[workload]` makes of a call of `tune`.
    #[doc(hidden)]
    pub fn tune_converting<O: Outputs<D>, R, S: Outcome>(
        &self,
        outputs: O,
        call: impl FnMut(O::Lent<'_>) -> R,
        convert: impl Fn(R) -> S,
    ) -> Result {
        self.outputs(outputs).tune_converting(call, convert)
    }

    /// Starts a [`tune`](Self::tune) with a reference, tolerance, goal or observer of its own.
    pub fn outputs<O: Outputs<D>>(&self, outputs: O) -> Tuning<'_, D, O> {
        Tuning::new(&self.device, &self.bench, outputs)
    }

    /// Adds `values` to the hash of the case's inputs.
    fn digest<T: Element>(&self, values: &[T]) {
        if cfg!(feature = "tuning") {
            let mut digest = DefaultHasher::new();
            (self.bench.digest.get(), element::to_bytes(values)).hash(&mut digest);
            self.bench.digest.set(digest.finish());
        }
    }

    /// Uploads `values`, and records the buffer so that the worker guards and restores it.
    fn track<T: Element>(
        &self,
        values: &[T],
        layout: Layout,
        is_scratch: bool,
        caller: &Location<'_>,
    ) -> Result<D::Buffer<T>> {
        let (buffer, guarded) = self.device.upload(values)?;
        let origin = format!("made at {caller}");
        if let Some(memory) = guarded {
            let upload = Upload {
                memory,
                layout,
                is_scratch,
                origin,
            };
            self.bench.uploads.borrow_mut().push(upload);
        }
        Ok(buffer)
    }
}
