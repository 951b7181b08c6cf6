//! A job's winners, as a file for a program to build with.

use super::{DeviceResults, SiteResults, Winner, module, to_row};
use crate::error::{Exit, Result};
use crate::space::{Values, to_c};
use crate::ui::shown;
use ktune::__private::tuning::{Block, header};
use ktune_syntax::tuned::broadest;
use std::path::Path;

#[derive(Clone, Copy)]
pub enum Emitted {
    Module,
    Header,
    Json,
}

impl Emitted {
    pub fn of_file(path: &Path) -> Result<Self> {
        match path.extension().and_then(|extension| extension.to_str()) {
            Some("rs") => Ok(Self::Module),
            Some("h" | "hpp" | "cuh") => Ok(Self::Header),
            Some("json") => Ok(Self::Json),
            _ => Err(Exit::Usage
                .error(format!("cannot tell what to write to {}; end its name with .rs, .h or .json", shown(path)))),
        }
    }

    /// A header defines only the parameters that `default` has.
    pub fn text(self, results: &SiteResults, default: &Values) -> String {
        match self {
            Self::Module => module(std::slice::from_ref(results)),
            Self::Json => format!("{:#}\n", serde_json::json!(results)),
            Self::Header => {
                let blocks: Vec<_> = results.devices.iter().flat_map(|device| blocks(device, default)).collect();
                header(&defines(default, default), &blocks, (blocks.len() == 1).then_some(0))
            }
        }
    }
}

fn defines(config: &Values, wanted: &Values) -> Vec<(String, String)> {
    config
        .iter()
        .filter(|(name, _)| wanted.contains_key(*name))
        .map(|(name, value)| (name.clone(), to_c(value)))
        .collect()
}

/// One for each value of the cases that are no sizes, such as an element type.
fn blocks(device: &DeviceResults, default: &Values) -> Vec<Block> {
    let block = |family: &[Winner]| {
        let rows: Vec<_> = family.iter().map(to_row).collect();
        let usual = broadest(&rows).and_then(|found| rows.iter().position(|row| row == found));
        Block {
            device: [&device.name].into_iter().chain(family[0].defines.values()).cloned().collect::<Vec<_>>().join(" "),
            usual: defines(usual.map_or(default, |place| &family[place].config), default),
            by_key: family
                .iter()
                .map(|winner| (winner.key.clone().into_iter().collect(), defines(&winner.config, default)))
                .collect(),
        }
    };
    device.winners.chunk_by(|a, b| a.defines == b.defines).map(block).collect()
}
