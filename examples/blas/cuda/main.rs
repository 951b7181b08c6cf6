//! Builds ../src for CUDA.

#[path = "../src/mod.rs"]
mod blas;

use portable::cuda as gpu;

fn main() -> std::process::ExitCode {
    stopwatch::exit(blas::run())
}
