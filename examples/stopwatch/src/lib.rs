//! What the examples' programs share: opening a device, checking a result, and timing the default
//! configuration against the shipped one. Tuning needs none of it.

mod check;
#[cfg(feature = "cuda")]
mod cuda;
mod device;
#[cfg(feature = "opencl")]
mod opencl;
mod race;

use std::process::ExitCode;

pub use check::{expect_equal, sample};
#[cfg(feature = "cuda")]
pub use cuda::Cuda;
pub use device::{Backend, Device, Host, Value};
#[cfg(feature = "opencl")]
pub use opencl::OpenCl;
pub use race::{Race, Work};

/// Turns a program's result into its exit code, printing the error if there is one.
pub fn exit(result: ktune::Result) -> ExitCode {
    match result {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("error: {error}");
            ExitCode::FAILURE
        }
    }
}
