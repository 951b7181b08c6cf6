//! `ktune/tuned.rs`: the CLI renders it, and `#[tunable]` reads its own site back.

mod parse;
mod render;
mod rows;
mod sole;
mod tree;

use crate::value::Value;

pub use parse::parse;
pub use render::{is_variable, render};
pub use rows::Row;
pub use sole::{BUILT_VARIABLE, DEVICE_VARIABLE, broadest, sole_device};
pub use tree::{Tree, Turn};

/// Where the module lives, from the crate root.
pub const PATH: &str = "ktune/tuned.rs";

/// The version of the module's layout.
pub const FORMAT: i64 = 1;

pub type Config = Vec<(String, Value)>;

#[derive(Clone, Debug, PartialEq)]
pub struct Site {
    pub name: String,
    pub devices: Vec<Device>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Device {
    pub backend: String,
    pub name: String,
    pub architecture: String,
    pub vendor: String,
    pub winners: Vec<Winner>,
    pub failed: Vec<Failed>,
    pub selectors: Vec<Selector>,
    pub tables: Vec<Table>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Winner {
    pub defines: Vec<(String, String)>,
    pub key: Vec<(String, i64)>,
    /// Whether it was right at every tuned size, and so may serve others.
    pub general: bool,
    pub config: Config,
}

/// A configuration that a call must not fall back on.
#[derive(Clone, Debug, PartialEq)]
pub struct Failed {
    pub defines: Vec<(String, String)>,
    pub config: Config,
}

/// Chooses for one family's untuned keys.
#[derive(Clone, Debug, PartialEq)]
pub struct Selector {
    pub defines: Vec<(String, String)>,
    pub key: Vec<String>,
    pub portfolio: Vec<Config>,
    pub tree: Tree,
}

/// One family's predicted shapes.
#[derive(Clone, Debug, PartialEq)]
pub struct Table {
    pub defines: Vec<(String, String)>,
    pub key: Vec<String>,
    pub configs: Vec<Config>,
    /// As [`Row`] writes them.
    pub rows: String,
}

impl Device {
    /// Each configuration that a call may be given for an untuned key, with its family's defines.
    pub fn untuned_choices(&self) -> impl Iterator<Item = (&[(String, String)], &Config)> {
        let lists = self.selectors.iter().map(|selector| (&selector.defines, &selector.portfolio));
        let lists = lists.chain(self.tables.iter().map(|table| (&table.defines, &table.configs)));
        lists.flat_map(|(defines, configs)| configs.iter().map(move |config| (&defines[..], config)))
    }
}
