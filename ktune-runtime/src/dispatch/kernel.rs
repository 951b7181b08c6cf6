//! Loads a site's kernels, compiling each at most once in a process.

use super::Call;
use super::binding::Binding;
use crate::backend::{Backend, Program, Unit};
use crate::site::Site;
use crate::{Error, Result};
use std::any::Any;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};

/// Locked while its program builds, so that threads which need the same one wait for it.
type Pending = Arc<Mutex<Option<Box<dyn Program>>>>;

static PROGRAMS: Mutex<BTreeMap<([usize; 2], Unit), Pending>> = Mutex::new(BTreeMap::new());

/// A kernel of `kernels(..)`, as the site's body sees it.
pub struct KernelHandle<'call, D> {
    pub(super) call: &'call Call<D>,
    pub(super) index: usize,
}

impl<D: Backend> KernelHandle<'_, D> {
    /// The kernel, built with this call's parameters: opencl3's `Kernel` or cudarc's `CudaFunction`.
    ///
    /// The first load of a configuration compiles it. An OpenCL kernel shares its arguments with other
    /// loads on this thread, so launch it from here.
    #[inline]
    pub fn load(&self) -> Result<D::Kernel> {
        let (binding, config) = self.call.chosen.as_ref().map_err(Error::duplicate)?;
        loop {
            let kernels = binding.kernels.borrow();
            let loaded = kernels.iter().rev().find(|(known, index, _)| known == config && *index == self.index);
            if let Some((.., kernel)) = loaded {
                return D::share(kernel.downcast_ref().ok_or("this device has no kernels")?);
            }
            drop(kernels);
            let kernel = build(self.call.site, binding, *config, self.index)?;
            binding.kernels.borrow_mut().push((*config, self.index, kernel));
        }
    }
}

#[cold]
fn build(site: &Site, binding: &Binding, config: u64, index: usize) -> Result<Box<dyn Any>> {
    let unit = site.unit(index, binding.defines(), config);
    let key = (binding.device.context_id(), unit.clone());
    let pending = PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default().clone();
    let mut pending = pending.lock().unwrap_or_else(PoisonError::into_inner);
    let program = match &mut *pending {
        Some(program) => program,
        empty => {
            #[cfg(feature = "tuning")]
            let built = crate::worker::hook::build(&unit, |artifact| binding.device.build(&unit, artifact));
            #[cfg(not(feature = "tuning"))]
            let built = binding.device.build(&unit, None);
            empty.insert(built?)
        }
    };
    program.kernel()
}

#[cfg(feature = "tuning")]
pub fn forget_programs() {
    PROGRAMS.lock().unwrap_or_else(PoisonError::into_inner).clear();
}
