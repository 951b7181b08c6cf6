//! `ktune/tuned.rs`, as a pure function of the TOML files.

use super::model::{DeviceResults, SiteResults, Winner};
use super::{Selector, Table};
use crate::space::{Values, to_syntax};
use ktune_syntax::kernel_source::read_text;
use ktune_syntax::tuned;
use std::path::Path;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ModuleState {
    Current,
    Missing,
    Different,
}

pub fn module(all: &[SiteResults]) -> String {
    tuned::render(&sites(all))
}

/// Compares what the module says, not how it is laid out.
pub fn state(root: &Path, all: &[SiteResults]) -> ModuleState {
    match read_text(&root.join(tuned::PATH)) {
        Ok(text) if tuned::parse(&text).is_ok_and(|found| found == sites(all)) => ModuleState::Current,
        Ok(_) => ModuleState::Different,
        Err(_) if all.is_empty() => ModuleState::Current,
        Err(_) => ModuleState::Missing,
    }
}

fn sites(all: &[SiteResults]) -> Vec<tuned::Site> {
    all.iter()
        .map(|results| tuned::Site {
            name: results.site.clone(),
            devices: results.devices.iter().map(device).collect(),
        })
        .collect()
}

fn config(values: &Values) -> tuned::Config {
    let mut config: tuned::Config =
        values.iter().filter_map(|(name, value)| Some((name.clone(), to_syntax(value)?))).collect();
    config.sort_by(|a, b| a.0.cmp(&b.0));
    config
}

pub fn to_row(winner: &Winner) -> tuned::Winner {
    tuned::Winner {
        defines: winner.defines.clone().into_iter().collect(),
        key: winner.key.clone().into_iter().collect(),
        general: winner.general,
        config: config(&winner.config),
    }
}

fn device(results: &DeviceResults) -> tuned::Device {
    let failed = results.failed.iter().map(|failed| tuned::Failed {
        defines: failed.defines.clone().into_iter().collect(),
        config: config(&failed.config),
    });
    tuned::Device {
        backend: results.backend.clone(),
        name: results.name.clone(),
        architecture: results.architecture.clone(),
        vendor: results.vendor.clone(),
        winners: results.winners.iter().map(to_row).collect(),
        failed: failed.collect(),
        selectors: results.selectors.iter().filter_map(selector).collect(),
        tables: results.tables.iter().map(table).collect(),
    }
}

fn selector(stored: &Selector) -> Option<tuned::Selector> {
    Some(tuned::Selector {
        defines: stored.defines.clone().into_iter().collect(),
        key: stored.key.clone(),
        portfolio: stored.portfolio.iter().map(config).collect(),
        tree: stored.parsed_tree()?,
    })
}

fn table(stored: &Table) -> tuned::Table {
    tuned::Table {
        defines: stored.defines.clone().into_iter().collect(),
        key: stored.key.clone(),
        configs: stored.configs.iter().map(config).collect(),
        rows: tuned::Row::write_all(&stored.read_rows().unwrap_or_default()),
    }
}
