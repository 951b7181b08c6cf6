//! Builds ../src for OpenCL.

#[path = "../src/mod.rs"]
mod blas;

use portable::opencl as gpu;

fn main() -> std::process::ExitCode {
    stopwatch::exit(blas::run())
}
