//! The source and the stored results side by side, for the commands that do not build.

use crate::cli::CargoArgs;
use crate::discover::{Inventory, Package, Place, ScannedSite, Workspace, source_hash};
use crate::error::{Exit, Result};
use crate::store::{DeviceResults, SiteResults, Store};
use crate::ui::did_you_mean;
use std::collections::BTreeMap;

pub struct Project {
    pub workspace: Workspace,
    pub inventory: Inventory,
    /// By selected package.
    stored: BTreeMap<String, Vec<SiteResults>>,
}

/// A site that the source declares, that has stored results, or both.
pub struct SiteView<'a> {
    pub package: &'a Package,
    pub name: &'a str,
    pub scanned: Option<&'a ScannedSite>,
    pub stored: Option<&'a SiteResults>,
}

#[derive(Clone, Copy, PartialEq)]
pub enum Freshness {
    Current,
    Stale,
    /// The site is no longer in the source.
    Orphaned,
}

impl Project {
    pub fn load(args: &CargoArgs) -> Result<Self> {
        let workspace = Workspace::load(args)?;
        let stored = workspace
            .selected()
            .map(|package| Ok((package.name.clone(), Store::of_package(package).read_all()?)))
            .collect::<Result<_>>()?;
        Ok(Self { inventory: Inventory::scan(&workspace)?, workspace, stored })
    }

    pub fn stored(&self, package: &Package) -> &[SiteResults] {
        self.stored.get(&package.name).map_or(&[], Vec::as_slice)
    }

    /// The sites with these names, or all if there are none.
    pub fn sites(&self, names: &[String]) -> Result<Vec<SiteView<'_>>> {
        let mut views = Vec::new();
        for package in self.workspace.selected() {
            let (scanned, stored) = (&self.inventory.of(package).sites, self.stored(package));
            let mut all: Vec<_> = scanned
                .iter()
                .map(|site| site.name.as_str())
                .chain(stored.iter().map(|results| results.site.as_str()))
                .collect();
            all.sort_unstable();
            all.dedup();
            views.extend(all.into_iter().map(|name| SiteView {
                package,
                name,
                scanned: scanned.iter().filter(|site| site.name == name).max_by_key(|site| site.is_active),
                stored: stored.iter().find(|results| results.site == name),
            }));
        }
        if let Some(unknown) = names.iter().find(|name| !views.iter().any(|view| view.name == *name)) {
            return Err(Exit::Usage.error(format!(
                "there is no site `{unknown}`; {}",
                did_you_mean(unknown, views.iter().map(|view| view.name))
            )));
        }
        views.retain(|view| names.is_empty() || names.iter().any(|name| name == view.name));
        Ok(views)
    }

    pub fn freshness(&self, package: &Package, site: &str, device: &DeviceResults) -> Freshness {
        let is_declared = self.inventory.of(package).sites.iter().any(|found| found.name == site);
        let Some(hash) = self.inventory.site_hash(package, site, &device.origin, &device.files) else {
            return if is_declared { Freshness::Stale } else { Freshness::Orphaned };
        };
        let workloads: Vec<_> = device.workloads.iter().map(|id| self.inventory.workload_hash(id)).collect();
        if source_hash(&hash, workloads.iter().map(String::as_str)) == device.source {
            Freshness::Current
        } else {
            Freshness::Stale
        }
    }

    /// The macros that make sites, of which none has been tuned. Only a build can name those sites.
    pub fn untuned_macros(&self) -> Vec<(&Package, &str, &Place)> {
        let mut untuned = Vec::new();
        for package in self.workspace.selected() {
            let is_tuned = |name: &str| {
                self.stored(package)
                    .iter()
                    .flat_map(|results| &results.devices)
                    .any(|device| device.origin.as_deref() == Some(name))
            };
            let templates = self.inventory.of(package).site_templates().filter(|template| !is_tuned(&template.name));
            untuned.extend(templates.map(|template| (package, template.name.as_str(), &template.place)));
        }
        untuned
    }

    /// `cargo ktune` with `arguments`, aimed at `package` if there are others.
    pub fn command(&self, package: &Package, arguments: &str) -> String {
        let aim = if package.root == self.workspace.root && self.workspace.packages.len() == 1 {
            String::new()
        } else {
            format!("-p {}", package.name)
        };
        ["cargo ktune", arguments, &aim].into_iter().filter(|part| !part.is_empty()).collect::<Vec<_>>().join(" ")
    }
}

impl SiteView<'_> {
    pub fn devices(&self) -> &[DeviceResults] {
        self.stored.map_or(&[], |stored| &stored.devices)
    }
}
