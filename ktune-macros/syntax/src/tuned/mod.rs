//! `ktune/tuned.rs`: the CLI renders it, and `#[tunable]` reads its own site back.

mod parse;
mod render;
mod sole;

use crate::value::Value;

pub use parse::parse;
pub use render::render;
pub use sole::{DEVICE_VARIABLE, broadest, sole_device};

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
