//! `cargo ktune show --at`: what a call with some key gets, and why.

use super::project::SiteView;
use crate::error::{Exit, Result};
use crate::space::Values;
use crate::store::{DeviceResults, Selector};
use crate::ui::{Shell, assignments, did_you_mean};
use ktune_learn::distance;
use serde_json::json;
use std::collections::{BTreeMap, BTreeSet};

type Defines = BTreeMap<String, String>;
type Key = BTreeMap<String, i64>;

struct Choice {
    step: &'static str,
    /// `None` for the default.
    config: Option<Values>,
    reasons: Vec<String>,
}

pub fn run(views: &[SiteView<'_>], at: &[(String, String)], shell: &Shell) -> Result {
    let typed = |name: &String| at.iter().rev().find(|(given, _)| given == name).map(|(_, value)| value);
    let (mut names, mut keys, mut is_explained) = (BTreeSet::new(), BTreeSet::new(), false);
    for (view, device) in views.iter().flat_map(|view| view.devices().iter().map(move |device| (view, device))) {
        let families: BTreeMap<_, _> = device.winners.iter().map(|winner| (&winner.defines, &winner.key)).collect();
        for (defines, tuned) in families {
            names.extend(defines.keys().chain(tuned.keys()).map(String::as_str));
            keys.insert(format!("{} of `{}`", Vec::from_iter(tuned.keys().map(String::as_str)).join(", "), view.name));
            let is_meant = |(name, value): &(String, String)| {
                tuned.contains_key(name) || defines.get(name).is_some_and(|own| crate::cli::is_meant(value, own))
            };
            if !at.iter().all(is_meant) || tuned.keys().any(|name| typed(name).is_none()) {
                continue;
            }
            let number = |name: &String| {
                let value = typed(name).and_then(|text| text.replace('_', "").parse().ok());
                Ok((
                    name.clone(),
                    value.ok_or_else(|| Exit::Usage.error(format!("the key `{name}` must be a whole number")))?,
                ))
            };
            let key: Key = tuned.keys().map(number).collect::<Result<_>>()?;
            let Choice { step, config, reasons } = choose(device, defines, &key);
            shell.event(|| {
                json!({
                    "event": "choice", "site": view.name, "key": key, "defines": defines, "config": config, "step": step, "reasons": reasons,
                    "package": view.package.name, "backend": device.backend, "device": device.name,
                })
            });
            let (label, chosen) =
                (crate::store::label(defines, &key), config.as_ref().map_or("the default".to_owned(), assignments));
            let rows: Vec<_> = reasons.into_iter().map(|reason| vec![reason]).collect();
            shell.table(&format!("{} {label} on {}: {chosen}", view.name, device.label()), &["because"], &rows);
            is_explained = true;
        }
    }
    match at.iter().find(|(name, _)| !names.contains(name.as_str())) {
        _ if is_explained => Ok(()),
        _ if names.is_empty() => Err(Exit::Project
            .error("no site with a key is tuned, so every call runs its default")
            .help("run `cargo ktune`")),
        Some((unknown, _)) => Err(Exit::Usage
            .error(format!("no tuned site has a key or define `{unknown}`; {}", did_you_mean(unknown, names)))),
        None => Err(Exit::Usage
            .error("`--at` fits no tuned family")
            .help(format_args!("give each key a value: {}", Vec::from_iter(keys).join("; ")))),
    }
}

/// As the runtime does, but for `require`, which only a call can test.
fn choose(device: &DeviceResults, defines: &Defines, key: &Key) -> Choice {
    let (winners, values) =
        (|| device.winners.iter().filter(|winner| winner.defines == *defines), Vec::from_iter(key.values().copied()));
    let because =
        |step, config: &Values, reason: String| Choice { step, config: Some(config.clone()), reasons: vec![reason] };
    if let Some(winner) = winners().find(|winner| winner.key == *key) {
        return because("exact", &winner.config, "this shape was tuned, and that is its measured winner".to_owned());
    }
    let in_order = |names: &[String]| names.iter().map(|name| key.get(name).copied()).collect::<Option<Vec<_>>>();
    for table in device.tables.iter().filter(|table| table.defines == *defines) {
        let wanted = in_order(&table.key);
        if let Some(row) =
            table.read_rows().unwrap_or_default().into_iter().find(|row| Some(&row.key) == wanted.as_ref())
        {
            return because(
                row.mark(),
                &table.configs[row.config],
                format!("the table has a {} row for this shape", row.mark()),
            );
        }
    }
    let selector = device.selectors.iter().find(|selector| selector.defines == *defines);
    let away = |winner: &&crate::store::Winner| distance(&Vec::from_iter(winner.key.values().copied()), &values);
    let nearest = winners().filter(|winner| winner.general).min_by(|a, b| away(a).total_cmp(&away(b)));
    let nearest = nearest.map(|winner| {
        because("nearest", &winner.config, format!("the nearest tuned shape on a log scale is {}", winner.label()))
    });
    let mut choice = selector.and_then(|selector| by_tree(selector, key)).or(nearest).unwrap_or(Choice {
        step: "default",
        config: None,
        reasons: vec!["no winner is known to be right at other sizes".to_owned()],
    });
    if let Some((selector, loss)) =
        selector.and_then(|selector| Some((selector, selector.loss_percent.get(&selector.rule)?)))
    {
        choice.reasons.push(format!(
            "on shapes that it had not seen, {} lost {}% on average and {}% at worst",
            selector.rule.label(),
            loss.mean,
            loss.worst
        ));
    }
    for (name, value) in key {
        let tuned = || winners().filter_map(|winner| winner.key.get(name));
        if let Some((least, most)) =
            tuned().min().zip(tuned().max()).filter(|&(least, most)| value < least || value > most)
        {
            choice.reasons.push(format!(
                "{name} is outside the tuned range, {least} to {most}, so this may be far from the best"
            ));
        }
    }
    choice
}

fn by_tree(selector: &Selector, key: &Key) -> Option<Choice> {
    let tree = selector.parsed_tree()?;
    let (ranking, turns) = tree.walk(&|name| key.get(name).map_or(f64::NAN, |&value| value as f64));
    let turn = |(formula, bound, found): ktune_syntax::tuned::Turn<'_>| {
        format!(
            "{formula} is {}, {} {bound}",
            (found * 1e3).round() / 1e3,
            if found <= bound { "at most" } else { "not at most" }
        )
    };
    let mut reasons: Vec<_> = turns.into_iter().map(turn).collect();
    reasons.extend(
        ranking
            .iter()
            .skip(1)
            .take(2)
            .map(|&next| format!("if `require` refuses that, the next is {}", assignments(&selector.portfolio[next]))),
    );
    Some(Choice { step: "selector", config: Some(selector.portfolio[*ranking.first()?].clone()), reasons })
}
