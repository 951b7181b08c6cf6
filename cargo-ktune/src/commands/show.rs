//! `cargo ktune show`

use super::project::{Freshness, Project, SiteView};
use crate::cli::{CargoArgs, ShowArgs};
use crate::error::Result;
use crate::store::{Checked, DeviceResults, Selector, Winner, label};
use crate::ui::Shell;
use serde_json::json;

pub fn run(args: &ShowArgs, cargo: &CargoArgs, shell: &Shell) -> Result {
    let project = Project::load(cargo)?;
    project.warn_of_unshipped(shell)?;
    let views = project.sites(&args.sites)?;
    if !args.at.is_empty() {
        return super::explain::run(&views, &args.at, shell);
    }
    for view in views {
        if view.devices().is_empty() {
            shell.note(format_args!(
                "site `{}` is untuned, so it runs its default; run `{}`",
                view.name,
                project.command(view.package, view.name)
            ));
        }
        if view.devices().len() > 1 && view.scanned.is_some_and(|site| site.options.is_fixed()) {
            let (name, variable) = (view.name, ktune_syntax::tuned::DEVICE_VARIABLE);
            shell.note(format_args!(
                "site `{name}` is built with its default, unless {variable} names one of its devices"
            ));
        }
        for device in view.devices() {
            let is_stale = project.freshness(view.package, view.name, device) != Freshness::Current;
            for winner in &device.winners {
                shell.event(|| {
                    json!({
                        "event": "winner", "site": view.name, "case": winner.key, "config": winner.config, "time_ms": winner.time_ms,
                        "default_time_ms": winner.default_time_ms, "spread_percent": winner.spread_percent, "checked_against": winner.checked_against,
                        "general": winner.general, "goal": winner.goal, "metrics": winner.metrics, "front": winner.front, "stale": is_stale, "key": winner.key, "defines": winner.defines, "package": view.package.name,
                        "backend": device.backend, "device": device.name,
                    })
                });
            }
            tables(view.name, device, is_stale, shell);
            untuned(&view, device, shell);
        }
    }
    Ok(())
}

fn tables(site: &str, device: &DeviceResults, is_stale: bool, shell: &Shell) {
    let title = format!("{site} on {}{}", device.label(), if is_stale { ", stale" } else { "" });
    let rows: Vec<_> = device.winners.iter().map(row).collect();
    shell.table(&title, &["case", "winner", "time", "default", "speed-up", "agrees with", ""], &rows);
    shell.goal_tables(site, device.winners.iter(), false);
}

/// What serves the keys that were not tuned.
fn untuned(view: &SiteView<'_>, device: &DeviceResults, shell: &Shell) {
    let site = (view.package.name.as_str(), view.name);
    for selector in &device.selectors {
        shell.event(|| device.event("selector", site, selector.event_fields()));
    }
    if !device.selectors.is_empty() {
        shell.table(
            &format!("{}: {}", view.name, Selector::TITLE),
            &Selector::HEADER,
            &Vec::from_iter(device.selectors.iter().map(Selector::cells)),
        );
    }
    let mut lines = Vec::new();
    for table in &device.tables {
        let rows = table.read_rows().unwrap_or_default();
        let measured = rows.iter().filter(|row| row.is_measured).count();
        shell.event(|| device.event("table", site, table.event_fields()));
        let counts = [rows.len() - measured, measured, table.configs.len()].map(|count| count.to_string());
        lines.push([&[label(&table.defines, &Default::default())], &counts[..]].concat());
    }
    if !lines.is_empty() {
        shell.table(
            &format!("{}: predicted tables", view.name),
            &["family", "predicted", "measured", "configurations"],
            &lines,
        );
    }
}

fn row(winner: &Winner) -> Vec<String> {
    let mut row = winner.cells();
    row.push(if winner.checked_against == Checked::Reference { "the reference" } else { "the default" }.to_owned());
    row.push(if winner.general { "" } else { "for this key only" }.to_owned());
    row
}
