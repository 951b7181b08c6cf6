//! What to try next. A strategy knows the space and the results, and nothing of devices.

mod auto;
mod brute_force;
mod random_sample;

use crate::error::{Exit, Result};
use crate::space::{Config, Space};
use crate::ui::did_you_mean;

/// Batch ask and tell: several proposals may be out at once, so that they can compile ahead.
pub trait Strategy {
    /// Up to `most` configurations. None ends the search, once all earlier ones have been told.
    fn ask(&mut self, most: usize) -> Vec<Config>;
    /// A configuration's time in milliseconds, or `None` if it failed. It need not have been asked for.
    fn tell(&mut self, config: Config, time: Option<f64>);
    /// About how many configurations it will ask for.
    fn planned(&self) -> usize;
}

/// What the command line says to a strategy.
#[derive(Clone, Copy)]
pub struct Settings<'a> {
    pub name: &'a str,
    pub options: &'a [(String, String)],
    pub seed: u64,
    /// Whether the user has limited evaluations or time.
    pub has_budget: bool,
}

struct Entry {
    name: &'static str,
    options: &'static [&'static str],
    start: fn(&Space, Settings<'_>) -> Result<Box<dyn Strategy>>,
}

const STRATEGIES: &[Entry] = &[
    Entry { name: "auto", options: &[], start: auto::start },
    Entry { name: "brute_force", options: &[], start: brute_force::start },
    Entry { name: "random_sample", options: &["fraction"], start: random_sample::start },
];

pub fn names() -> Vec<&'static str> {
    STRATEGIES.iter().map(|entry| entry.name).collect()
}

impl Settings<'_> {
    pub fn start(self, space: &Space) -> Result<Box<dyn Strategy>> {
        let entry = STRATEGIES.iter().find(|entry| entry.name == self.name);
        let entry = entry.ok_or_else(|| {
            Exit::Usage.error(format!("no strategy `{}`; {}", self.name, did_you_mean(self.name, names())))
        })?;
        if let Some((unknown, _)) = self.options.iter().find(|(option, _)| !entry.options.contains(&option.as_str())) {
            let choices = did_you_mean(unknown, entry.options.iter().copied());
            return Err(Exit::Usage.error(format!("the strategy `{}` has no option `{unknown}`; {choices}", self.name)));
        }
        (entry.start)(space, self)
    }

    fn option(&self, name: &str) -> Option<&str> {
        self.options.iter().rev().find(|(option, _)| option == name).map(|(_, value)| value.as_str())
    }
}

/// A strategy whose order is fixed before any result is known.
struct InOrder(std::vec::IntoIter<Config>);

impl Strategy for InOrder {
    fn ask(&mut self, most: usize) -> Vec<Config> {
        self.0.by_ref().take(most).collect()
    }

    fn tell(&mut self, _: Config, _: Option<f64>) {}

    fn planned(&self) -> usize {
        self.0.len()
    }
}
