//! `cargo ktune space JOB`

use crate::cli::SpaceArgs;
use crate::error::{Exit, Result};
use crate::evaluate::choose_device;
use crate::job::{JobSpace, read_space};
use crate::ui::{Shell, shown};
use ktune::__private::tuning::installed;
use serde_json::json;

pub fn run(args: &SpaceArgs, shell: &Shell) -> Result {
    let limits = || {
        let devices: Vec<_> = installed().into_iter().filter_map(|(_, devices)| devices.ok()).flatten().collect();
        let device = choose_device(&devices, args.device.as_ref()).ok_or_else(|| {
            Exit::Device.error("`--device` matches no device").help("`cargo ktune devices` lists them")
        })?;
        shell.status("Using", format_args!("the limits of {}", device.identity.name));
        Ok(device.limits)
    };
    let JobSpace { space, restrictions } = read_space(&args.job, limits)?;
    let (total, valid, first) =
        (space.total(), space.count(), space.listed().first().map(|&config| space.values(config)));
    shell.event(|| {
        let restrictions: Vec<_> = restrictions.iter().map(|(text, removes)| json!({"expression": text, "removes": removes})).collect();
        json!({"event": "space", "total": total, "valid": valid, "estimated": space.is_sampled(), "restrictions": restrictions, "first": first})
    });
    let mut rows = vec![vec![total.to_string(), "configurations".to_owned()]];
    rows.extend(
        restrictions
            .into_iter()
            .map(|(text, removes)| vec![removes.map(|count| format!("-{count}")).unwrap_or_default(), text]),
    );
    rows.push(vec![
        valid.to_string(),
        if space.is_sampled() { "are valid, by estimate: the space is too large to list" } else { "are valid" }
            .to_owned(),
    ]);
    shell.table(&shown(&args.job), &["count", ""], &rows);
    if valid == 0 {
        shell.warn("the space is empty; loosen a restriction, or list other values");
    }
    Ok(())
}
