//! The default: all of a space that is small enough, and a random sample of a larger one.

use super::{Settings, Strategy, random_sample};
use crate::error::Result;
use crate::space::Space;

const MOST_WITHOUT_BUDGET: usize = 2000;

pub fn start(space: &Space, settings: Settings<'_>) -> Result<Box<dyn Strategy>> {
    // In random order, a good time is known early, so losers are dropped sooner and any budget is spent evenly.
    Ok(random_sample::shuffled(
        space,
        settings.seed,
        if settings.has_budget { usize::MAX } else { MOST_WITHOUT_BUDGET },
    ))
}
