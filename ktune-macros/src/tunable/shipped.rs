//! The site's part of `ktune/tuned.rs`, checked against the attribute as it is now.

use super::space::Space;
use ktune_syntax::kernel_source::read_text;
use ktune_syntax::tunable::{Named, Tunable};
use ktune_syntax::tuned;
use proc_macro2::{Span, TokenStream};
use quote::quote;
use std::io::ErrorKind;
use std::path::Path;
use syn::{Error, Result};

/// See build.rs.
const ALWAYS_CHANGED: &str = concat!(env!("OUT_DIR"), "/always-changed");

#[derive(Default)]
pub struct Shipped {
    /// The file whose change must rebuild the site, from the crate root.
    pub tracked: Option<&'static str>,
    /// The one configuration that the user's own build holds, if the site has a `built` kernel.
    pub fixed: Option<u64>,
    devices: Vec<(tuned::Device, Vec<Winner>, Vec<Failed>)>,
}

struct Winner {
    defines: Vec<String>,
    key: Vec<i64>,
    general: bool,
    config: u64,
}

struct Failed {
    defines: Vec<String>,
    config: u64,
}

impl Shipped {
    pub fn read(root: &Path, name: &str, options: &Tunable, space: &Space<'_>) -> Result<Self> {
        let unreadable = |cause: &dyn std::fmt::Display| {
            let message = format!("cannot read {}: {cause}; `cargo ktune merge` writes it again", tuned::PATH);
            Error::new(Span::call_site(), message)
        };
        let text = match read_text(&root.join(tuned::PATH)) {
            Ok(text) => text,
            // Cargo cannot watch a missing file, so the first tune changes the manifest too.
            Err(error) if error.kind() == ErrorKind::NotFound => {
                let was_tuned =
                    read_text(&root.join("Cargo.toml")).is_ok_and(|text| text.contains("[package.metadata.ktune"));
                let tracked =
                    if was_tuned && Path::new(ALWAYS_CHANGED).exists() { ALWAYS_CHANGED } else { "Cargo.toml" };
                return Ok(Self {
                    tracked: Some(tracked),
                    fixed: options.is_fixed().then_some(0),
                    devices: Vec::new(),
                });
            }
            Err(error) => return Err(unreadable(&error)),
        };
        let sites = tuned::parse(&text).map_err(|error| unreadable(&error))?;
        let devices: Vec<_> =
            sites.into_iter().filter(|site| site.name == name).flat_map(|site| site.devices).collect();
        let fixed = options.is_fixed().then(|| {
            let device = tuned::sole_device(&devices).map_err(|cause| Error::new(Span::call_site(), cause))?;
            let winner =
                device.and_then(|device| tuned::broadest(device.winners.iter().filter(|row| options.admits(row))));
            Ok::<_, Error>(winner.and_then(|winner| space.number(&winner.config)).unwrap_or(0))
        });
        let fixed = fixed.transpose()?;
        let devices = devices.into_iter().map(|device| {
            // A row for other parameters, keys or defines says nothing about this code, and is dropped.
            let winners = device.winners.iter().filter_map(|row| {
                let (defines, key) = (in_order(&options.defines, &row.defines)?, in_order(&options.key, &row.key)?);
                Some(Winner { defines, key, general: row.general, config: space.number(&row.config)? })
            });
            let failed = device.failed.iter().filter_map(|row| {
                Some(Failed { defines: in_order(&options.defines, &row.defines)?, config: space.number(&row.config)? })
            });
            let (winners, failed) = (winners.collect(), failed.collect());
            (device, winners, failed)
        });
        Ok(Self { tracked: Some(tuned::PATH), fixed, devices: devices.collect() })
    }

    pub fn winning_configs(&self) -> impl Iterator<Item = u64> {
        self.devices.iter().flat_map(|(_, winners, _)| winners).map(|winner| winner.config)
    }

    /// The runtime's table of devices.
    pub fn table(&self, glue: &TokenStream) -> TokenStream {
        let devices = self.devices.iter().map(|(device, winners, failed)| {
            let tuned::Device { backend, name, architecture, vendor, .. } = device;
            let winners = winners.iter().map(|Winner { defines, key, general, config }| {
                quote!(#glue::Winner { defines: &[#(#defines),*], key: &[#(#key),*], general: #general, config: #config })
            });
            let failed = failed.iter().map(|Failed { defines, config }| quote!(#glue::Failed { defines: &[#(#defines),*], config: #config }));
            quote!(#glue::TunedDevice {
                backend: #backend, name: #name, architecture: #architecture, vendor: #vendor,
                winners: &[#(#winners),*], failed: &[#(#failed),*],
            })
        });
        quote!(&[#(#devices),*])
    }
}

/// The stored values in the attribute's order, if both have the same names.
fn in_order<T: Clone>(declared: &[Named], stored: &[(String, T)]) -> Option<Vec<T>> {
    let value = |named: &Named| stored.iter().find(|(name, _)| *name == named.name()).map(|(_, value)| value.clone());
    declared.iter().map(value).collect::<Option<Vec<T>>>().filter(|_| declared.len() == stored.len())
}
