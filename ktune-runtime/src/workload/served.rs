//! A `#[workload]` as a worker serves it.

use super::cases::{Axis, Body, Case, Weigh, named};
use super::tuner::Tuner;
use crate::backend::{Backend, Compiler, Device, DeviceInfo, DeviceOps};
use crate::error::Result;
use crate::worker::{Served, compiler_of_sites, hook, include_other_queues, serve, set_queue};
use std::sync::Arc;

/// A workload's cases and body, and its tuner once a device is open.
struct Workload<'a, D> {
    cases: &'a [Vec<usize>],
    body: Body<'a, D>,
    tuner: Option<Tuner<D>>,
}

/// Serves the workload to the engine, until the process ends.
pub fn run<D: Device>(
    axes: &[Axis],
    cases: &[Vec<usize>],
    weigh: Weigh<'_>,
    body: Body<'_, D>,
) -> ! {
    let described = |picks: &Vec<usize>| {
        let values = named(axes, picks);
        let weight = weigh(&Case { picks, given: &[] }).unwrap_or(f64::NAN);
        (values, weight)
    };
    serve(
        D::Backend::INFO.name,
        cases.iter().map(described).collect(),
        &mut Workload {
            cases,
            body,
            tuner: None,
        },
    )
}

impl<D: Device> Served for Workload<'_, D> {
    fn devices(&self) -> Result<Vec<DeviceInfo>> {
        D::devices()
    }

    fn compiler(&self, device: &DeviceInfo) -> Result<Compiler> {
        compiler_of_sites::<D>(device)
    }

    fn open(&mut self, info: &DeviceInfo) -> Result<Arc<dyn DeviceOps>> {
        let (device, ops) = D::open(info)?;
        hook::set_device(D::Backend::INFO.name, ops.clone());
        include_other_queues(&ops);
        let tuner = self.tuner.insert(Tuner::new(device, ops.clone()));
        set_queue(tuner.device.clone(), ops.clone());
        Ok(ops)
    }

    fn enter(&mut self, case: usize, given: &[(String, i64)]) -> Result {
        let tuner = self.tuner.as_mut().ok_or("no device is open")?;
        tuner.reset();
        let picks = &self.cases[case];
        (self.body)(tuner, &Case { picks, given })
    }
}
