//! Builds ../src for OpenCL.

#[path = "../src/mod.rs"]
mod smm;

use portable::opencl as gpu;

fn main() -> std::process::ExitCode {
    stopwatch::exit(smm::run())
}
