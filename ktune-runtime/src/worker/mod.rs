//! A workload run as a worker: it does what the CLI asks, and decides nothing.

mod channel;
mod failure;
pub mod hook;
mod snapshot;
mod stop;
mod stopwatch;
mod streams;
mod survey;

pub use channel::is_running;
pub use stop::serve_stop;

use crate::backend::{Backend, Compiler, Device, DeviceInfo};
use crate::protocol::{Failure, FailureKind, Reply, Request, WORKER_VARIABLE};
use crate::tuner::{Axis, Body, Tuner};
use failure::guarded;

pub fn is_wanted() -> bool {
    std::env::var_os(WORKER_VARIABLE).is_some()
}

/// Serves the CLI until it closes the channel, which ends the process.
pub fn run<D: Device>(axes: &[Axis], cases: &[Vec<usize>], body: Body<'_, D>) -> ! {
    channel::open();
    failure::record_panics();
    let named = |case: &Vec<usize>| {
        axes.iter().zip(case).map(|(axis, &pick)| (axis.name.to_owned(), axis.values[pick].clone())).collect()
    };
    channel::send(&Reply::Hello { backend: D::Backend::NAME.to_owned(), cases: cases.iter().map(named).collect() });

    let (mut tuner, mut compiler) = (None::<Tuner<D>>, None::<Compiler>);
    loop {
        channel::answer(match (channel::receive(), &mut tuner) {
            (Request::Devices, _) => blaming_environment(|| Ok(Reply::Devices { devices: D::devices()? })),
            (Request::Compile { device, unit }, _) => guarded(|| {
                let compile = match &compiler {
                    Some(compile) => compile,
                    None => compiler.insert(blaming_environment(|| D::compiler(&device))?),
                };
                Ok(Reply::Artifact { bytes: compile(&unit)? })
            }),
            (Request::Open { device }, _) => blaming_environment(|| open(&device))
                .map(|opened| Reply::Opened { compiler: tuner.insert(opened).bench.lab.compiler() }),
            (Request::Enter { case }, Some(tuner)) if (case as usize) < cases.len() => {
                tuner.reset();
                guarded(|| Ok(body(tuner, &cases[case as usize])?)).map(|()| Reply::CaseEnded)
            }
            (request, _) => Err(failure::out_of_turn(&request)),
        });
    }
}

fn open<D: Device>(info: &DeviceInfo) -> crate::Result<Tuner<D>> {
    let (device, lab) = D::open(info)?;
    // A driver that lacks a timing function must fail here, and not as every candidate.
    stopwatch::overhead(&lab)?;
    hook::adopt(D::Backend::NAME, device.backend().queue_id());
    Ok(Tuner::new(device, lab))
}

fn blaming_environment<T>(work: impl FnOnce() -> crate::Result<T>) -> Result<T, Failure> {
    guarded(|| Ok(work()?)).map_err(|failure| match failure.kind {
        FailureKind::Environment => failure,
        _ => {
            let fix = "update the driver, or build for its version (for cudarc, with a feature such as `cuda-12040`)";
            Failure::new(FailureKind::Environment, format!("the device's driver failed: {}; {fix}", failure.message))
        }
    })
}
