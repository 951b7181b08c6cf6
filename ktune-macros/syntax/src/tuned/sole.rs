//! The choice for a build that holds one configuration. The build script and the site must both make it, alike.

use super::{Device, Winner};

/// Names the device that such a build is for.
pub const DEVICE_VARIABLE: &str = "KTUNE_DEVICE";
/// With a site's name after it, a build script sets it to show `cargo ktune` that it takes that site's winner.
pub const BUILT_VARIABLE: &str = "KTUNE_BUILT_";

/// The device that the variable names, or else the only tuned one. `None` means the default configuration.
pub fn sole_device(devices: &[Device]) -> Result<Option<&Device>, String> {
    let wanted = std::env::var(DEVICE_VARIABLE).unwrap_or_default().trim().to_lowercase();
    let names: Vec<_> = devices.iter().map(|device| device.name.to_lowercase()).collect();
    let has_whole_name = names.contains(&wanted);
    let fits = |name: &String| if has_whole_name { *name == wanted } else { name.contains(&wanted) };
    let found: Vec<_> = devices.iter().zip(&names).filter(|(_, name)| fits(name)).map(|(device, _)| device).collect();
    match found[..] {
        _ if wanted == "default" => Ok(None),
        [only] => Ok(Some(only)),
        // One variable serves every site of a build, and not all need be tuned on that device.
        [] => Ok(None),
        _ if wanted.is_empty() => Ok(None),
        _ => Err(format!("{DEVICE_VARIABLE}={wanted} matches several tuned devices; name one of {names:?}")),
    }
}

/// Of the winners that were right at every size, the one for the largest key.
pub fn broadest<'a>(winners: impl IntoIterator<Item = &'a Winner>) -> Option<&'a Winner> {
    let size = |winner: &Winner| winner.key.iter().map(|&(_, value)| (value as f64).abs().max(1.0)).product::<f64>();
    winners.into_iter().filter(|winner| winner.general).max_by(|a, b| size(a).total_cmp(&size(b)))
}
