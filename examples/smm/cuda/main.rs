//! Builds ../src for CUDA.

#[path = "../src/mod.rs"]
mod smm;

use portable::cuda as gpu;

fn main() -> std::process::ExitCode {
    stopwatch::exit(smm::run())
}
