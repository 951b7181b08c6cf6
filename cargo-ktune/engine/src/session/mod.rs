//! The stages of a run, and the state that passes between them.
//!
//! A run begins with two stages for the whole plan:
//!
//! 1. [`dry_run`] runs every workload once with the defaults, to find the sites that it calls.
//! 2. [`prepare`] gives each call its goal, which makes it a [`Problem`](problem::Problem).
//!
//! That leaves one [`SiteTask`] for each site and device. [`verify`] checks a task's stored
//! results. [`shares`] weighs the tasks, and [`tune_site()`] tunes each, one
//! [`Family`](family::Family) at a time:
//!
//! 3. [`search`] runs the trials of each problem.
//! 4. [`finals`] times the best candidates of each key against each other.
//! 5. [`winners`] puts each winner through the checks of [`confirm`], and replaces those that fail.
//!    For a family of many keys, [`shapes`] drives these three stages and learns a selector.
//! 6. [`fallback`] finds a configuration for the sizes that a winner cannot serve.
//! 7. [`report`] joins the winners with the stored results.
//! 8. [`predict`] fills a table for untuned shapes, if the caller has asked for one.
//!
//! Once all tasks are done, [`later_visits`] sanitizes the calls that reach several sites.
//!
//! For the user's own program, [`program`] chooses the calls first, and has the last word.
//!
//! The stages change two things, which they take as arguments: the [`Session`], which has the
//! worker processes, and the [`SiteState`](state::SiteState), which has the trials.

mod confirm;
mod context;
mod coverage;
mod device;
pub mod dry_run;
mod fallback;
mod family;
mod finals;
#[cfg(test)]
mod fixtures;
pub mod later_visits;
mod leaders;
mod listed_cases;
mod other_shapes;
mod overall;
mod pools;
pub mod predict;
pub mod prepare;
mod prior;
mod problem;
pub mod program;
pub mod report;
mod search;
mod shapes;
mod shard;
pub mod shares;
mod short_list;
mod state;
mod storing;
mod task;
mod time_budget;
mod tune_site;
mod unique_messages;
pub mod verify;
mod winners;

pub use context::Session;
pub use overall::Overall;
pub use search::SearchSettings;
pub use shard::Shard;
pub use storing::store;
pub use task::SiteTask;
pub use time_budget::TimeBudget;
pub use tune_site::{TunedSite, tune_site};
