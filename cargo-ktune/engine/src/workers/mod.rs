//! Runs candidates in supervised worker processes. The search sees them only as an `Evaluator`.
//!
//! The layers are, from the bottom up:
//!
//! - `process` is one child process, with a time limit on each request. It starts as `launch` says,
//!   either here or under an `agent` on another machine.
//! - `worker` replaces a process that has died, and brings the new one to the same tune point.
//! - `pool` holds the workers and the `compilers` of one device.
//! - `evaluator` checks, times and observes configurations with a pool.
//! - `multi_device` spreads one search over the evaluators of several identical devices.

mod advice;
mod agent;
mod compile_thread;
mod compilers;
mod constraint_oracle;
mod device_lock;
mod eval_target;
mod evaluator;
mod exclusive_gpu;
mod faults;
mod kernel_cache;
mod launch;
mod long_wait;
mod multi_device;
mod pool;
mod pool_worker;
mod process;
mod request_timer;
mod sanitizer;
mod slots;
mod streams;
mod worker;

pub use advice::{default_failed, default_failed_without_advice, undeclared_names};
pub use agent::serve_as_agent;
pub use constraint_oracle::constraint_oracle;
pub use device_lock::lock_devices;
pub use eval_target::{EvalTarget, are_of_several_sites, literal_for};
pub use evaluator::{PoolEvaluator, Purpose};
pub use faults::{fault_of, unexpected};
pub use launch::{AGENT_ARGUMENT, JOB_WORKER_ARGUMENT, parse_launcher};
pub use long_wait::Activity;
pub use multi_device::{Lane, MAX_LOSSES, search_on_lanes};
pub use pool::WorkerPool;
pub use process::{Listened, Process, Reached};
pub use sanitizer::{
    CallVerdict, EarlyRuns, ProgramSanitizer, Sanitized, SanitizedRun, Sanitizer, SanitizerCase,
    is_sanitizer,
};
pub use slots::{DeviceGroups, DeviceSlot};
pub use worker::{Checks, Reference, TunePoint, Worker};
