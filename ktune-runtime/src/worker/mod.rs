//! The worker: a process that runs a workload or a job file for the engine.
//!
//! It compiles, checks and times the candidates that the engine names, and decides nothing itself.
//! [`serve`] answers the requests that come between cases. Within a case, each call of `tune`
//! hands over to [`serve_tune_point`]. When the tuned call reaches a site, [`hook`] gives that
//! site the configuration to run.

mod accuracy;
mod channel;
mod clauses;
mod device_compare;
mod dry_run;
mod failure;
mod float_mode;
pub mod hook;
pub mod isolation;
mod openmp;
mod pause;
pub mod program;
mod program_calls;
mod queues;
mod saved;
mod seen_digests;
mod serving;
mod snapshot;
mod stopwatch;
mod templates;
mod tune_point;
mod visit;

pub use accuracy::ERRORS;
pub use channel::is_running;
pub use dry_run::scattered;
pub use serving::{Served, compiler_of_sites, serve};
pub use stopwatch::include_other_queues;
pub use tune_point::serve_tune_point;
pub(crate) use tune_point::site_alone::set_queue;
pub(crate) use visit::Visit;

use ktune_core::protocol::WORKER_VARIABLE;

/// Whether the engine has started this process as a worker.
pub fn is_requested() -> bool {
    std::env::var_os(WORKER_VARIABLE).is_some()
}
