//! The worker that is the user's own program.
//!
//! [`start`] makes the process a worker before `main` runs. The engine then asks either for a
//! [`whole_run`], or to [`seek`] one call of a site with `outputs(..)`. That call is a tune point.

mod device;
mod input;
mod offered;
mod seek;
mod start;
pub mod whole_run;

pub use offered::{Lend, Offer, Work};

use super::pause;
use super::program_calls as calls;
use super::tune_point::site_alone;
use crate::backend::Device;
use crate::site::Site;

/// Gives the call that is beginning its number. It has none unless it is a program's own.
pub fn count_call() -> Option<u64> {
    if !calls::is_programs_own() {
        return None;
    }
    if whole_run::repeats_nothing() {
        return Some(calls::take_number());
    }
    pause::wait();
    let number = calls::take_number();
    seek::give_up_after(number);
    Some(number)
}

/// Whether the site should [`offer`] the call that it is about to make.
pub fn wants_calls_of(site: &'static Site) -> bool {
    if !calls::is_program() {
        return site_alone::is_awaited(site);
    }
    if !calls::is_programs_own() || whole_run::repeats_nothing() {
        return false;
    }
    pause::wait();
    start::awaits_binding() || seek::is_for(site) || whole_run::sampled_checks::wants_calls_of(site)
}

/// Lets the worker repeat a call. Afterwards the site runs its body once more, for the program.
pub fn offer<D: Device>(offer: Offer, lend: Lend<'_, D>) {
    if !calls::is_program() {
        return site_alone::serve_if_awaited(&offer, lend);
    }
    start::serve_if_awaited::<D>();
    seek::serve_if_sought(&offer, lend);
    whole_run::sampled_checks::check(offer, lend);
}
