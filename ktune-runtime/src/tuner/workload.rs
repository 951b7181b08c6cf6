//! The test that `#[workload]` expands to.
#![allow(missing_docs, reason = "macro glue")]

use super::Tuner;
use crate::Result;
use crate::backend::Device;
use std::fmt::Debug;

/// Runs the workload on the case that picks one value from each axis.
pub type Body<'a, D> = &'a dyn Fn(&Tuner<D>, &[usize]) -> Result;

/// One list of `cases(..)`.
pub struct Axis {
    pub(crate) name: &'static str,
    pub(crate) values: Vec<String>,
}

impl Axis {
    pub fn new<T: Debug>(name: &'static str, values: &[T]) -> Self {
        Self { name, values: values.iter().map(|value| format!("{value:?}")).collect() }
    }
}

pub fn case_values<T>(values: impl IntoIterator<Item = T>) -> Vec<T> {
    values.into_iter().collect()
}

pub fn run_workload<D: Device>(axes: &[Axis], body: Body<'_, D>) {
    let cases = axes.iter().fold(vec![Vec::new()], |cases: Vec<Vec<usize>>, axis| {
        cases.iter().flat_map(|case| (0..axis.values.len()).map(|pick| [case.as_slice(), &[pick]].concat())).collect()
    });
    #[cfg(feature = "tuning")]
    if crate::worker::is_wanted() {
        crate::worker::run(axes, &cases, body);
    }
    let mut tuner = best_device::<D>().unwrap_or_else(|error| panic!("{error}"));
    for case in cases {
        tuner.reset();
        if let Err(error) = body(&tuner, &case) {
            let label: String =
                axes.iter().zip(case).map(|(axis, pick)| format!(" {}={}", axis.name, axis.values[pick])).collect();
            panic!("the workload failed{label}: {error}");
        }
    }
}

fn best_device<D: Device>() -> Result<Tuner<D>> {
    let best = D::devices()?.into_iter().min_by_key(|device| device.kind).ok_or("no device")?;
    let (device, lab) = D::open(&best)?;
    Ok(Tuner::new(device, lab))
}
