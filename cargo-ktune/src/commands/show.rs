//! `cargo ktune show`

use super::project::{Freshness, Project};
use crate::cli::CargoArgs;
use crate::error::Result;
use crate::store::{Checked, Winner};
use crate::ui::Shell;
use serde_json::json;

pub fn run(sites: &[String], cargo: &CargoArgs, shell: &Shell) -> Result {
    let project = Project::load(cargo)?;
    project.warn_of_unshipped(shell)?;
    for view in project.sites(sites)? {
        if view.devices().is_empty() {
            shell.note(format_args!(
                "site `{}` is untuned, so it runs its default; run `{}`",
                view.name,
                project.command(view.package, view.name)
            ));
        }
        for device in view.devices() {
            let is_stale = project.freshness(view.package, view.name, device) != Freshness::Current;
            for winner in &device.winners {
                shell.event(|| {
                    json!({
                        "event": "winner", "site": view.name, "case": winner.key, "config": winner.config, "time_ms": winner.time_ms,
                        "default_time_ms": winner.default_time_ms, "spread_percent": winner.spread_percent, "checked_against": winner.checked_against,
                        "general": winner.general, "stale": is_stale, "key": winner.key, "defines": winner.defines, "package": view.package.name,
                        "backend": device.backend, "device": device.name,
                    })
                });
            }
            let title = format!("{} on {}{}", view.name, device.label(), if is_stale { ", stale" } else { "" });
            let rows: Vec<_> = device.winners.iter().map(row).collect();
            shell.table(&title, &["case", "winner", "time", "default", "speed-up", "agrees with", ""], &rows);
        }
    }
    Ok(())
}

fn row(winner: &Winner) -> Vec<String> {
    let mut row = winner.cells();
    row.push(if winner.checked_against == Checked::Reference { "the reference" } else { "the default" }.to_owned());
    row.push(if winner.general { "" } else { "fails at another size" }.to_owned());
    row
}
