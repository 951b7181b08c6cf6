//! The flags for sites with many shapes.

use super::{TuneArgs, assignment, positive};
use clap::Args;
use std::num::NonZeroUsize;
use std::path::PathBuf;

#[derive(Args)]
pub struct ShapeArgs {
    /// The most configurations that a family's selector may choose from
    #[arg(long, value_name = "N", default_value = "16", value_parser = positive)]
    pub portfolio: NonZeroUsize,
    /// How many of a family's shapes the strategy searches; a model guides the rest [default: 3 with `auto`, otherwise all]
    #[arg(long, value_name = "N", value_parser = positive)]
    pub searches: Option<NonZeroUsize>,
    /// The parameter whose values each get a model [default: one named like `algorithm`, or the first with names as values]
    #[arg(long, value_name = "PARAM")]
    pub algorithm: Option<String>,
    /// Replace the stored selector, even by one that is no better
    #[arg(long)]
    pub relearn: bool,
}

#[derive(Args)]
pub struct PredictArgs {
    /// A CSV file with a column for each of the site's keys
    #[arg(long, value_name = "FILE")]
    pub shapes: PathBuf,
    /// Time each shape's best K candidates, and keep the fastest
    #[arg(long, value_name = "K", value_parser = positive)]
    pub measure: Option<NonZeroUsize>,
    #[command(flatten)]
    pub tune: TuneArgs,
}

#[derive(Args)]
pub struct ShowArgs {
    /// Only these sites
    #[arg(value_name = "SITE")]
    pub sites: Vec<String>,
    /// Explain what a call with this key gets, such as m=100,n=7; defines may narrow it to some families
    #[arg(long, value_name = "K=V", value_delimiter = ',', value_parser = assignment)]
    pub at: Vec<(String, String)>,
}

#[derive(Args)]
pub struct ReplayShapesArgs {
    /// A journal in which one family was timed in full on many shapes
    pub recording: PathBuf,
    /// How many of them are tuned; the rest are held out
    #[arg(long, value_name = "N", value_parser = positive)]
    pub tuned: NonZeroUsize,
    #[arg(long, value_name = "N", value_parser = positive)]
    pub max_evals: Option<NonZeroUsize>,
    #[arg(long, value_name = "N", default_value = "1", value_parser = positive)]
    pub repeats: NonZeroUsize,
}
