//! The fallback order: from this device's own winner down to any configuration that is allowed.

use crate::backend::Identity;
use crate::site::{Require, Site, TunedDevice, Winner};
use crate::{Error, Result};
use std::fmt;
use std::ops::ControlFlow;

/// Which rule chose a call's configuration. They are tried in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Step {
    /// An [`Override`](crate::Override) around the call.
    Override,
    /// Tuned on this device, for this key.
    Exact,
    /// Tuned on this device, for other keys.
    Device,
    /// Tuned on another device of this architecture.
    Architecture,
    /// Tuned on another device of this vendor.
    Vendor,
    /// The one that a `built` kernel was compiled with.
    Built,
    /// The first value of every parameter.
    Default,
    /// The first configuration that `require` allows, since it refused all of the above.
    FirstValid,
}

impl fmt::Display for Step {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Override => "set by the caller",
            Self::Exact => "tuned on this device",
            Self::Device => "tuned on this device, for another key",
            Self::Architecture => "tuned on this architecture",
            Self::Vendor => "tuned on another device of this vendor",
            Self::Built => "built into the program",
            Self::Default => "the default",
            Self::FirstValid => "the first that `require` allows",
        })
    }
}

/// The rows of the generated module that bear on one device and one set of defines.
#[derive(Default)]
pub struct Selector {
    /// Sorted by key.
    exact: Vec<&'static Winner>,
    /// Sorted by step.
    nearby: Vec<Nearby>,
    failed_here: Vec<u64>,
    failed_anywhere: Vec<u64>,
    has_default: bool,
    defines: Vec<String>,
}

/// A winner that may serve other keys.
struct Nearby {
    step: Step,
    config: u64,
    /// Its key on a log scale.
    logs: Vec<i64>,
}

impl Selector {
    pub fn new(site: &'static Site, backend: &str, identity: &Identity, defines: &[String]) -> Self {
        let kinship = |device: &TunedDevice| {
            let same = |theirs: &str, ours: &str| !ours.is_empty() && theirs == ours;
            let steps = [
                (Step::Device, device.name == identity.name),
                (Step::Architecture, same(device.architecture, &identity.architecture)),
                (Step::Vendor, same(device.vendor, &identity.vendor)),
            ];
            steps.into_iter().find(|(_, holds)| *holds).map(|(step, _)| step)
        };
        let mut selector = Self { defines: defines.to_vec(), ..Self::default() };
        for device in site.tuned.iter().filter(|device| device.backend == backend) {
            let step = kinship(device);
            let failed = device.failed.iter().filter(|row| row.defines == defines).map(|row| row.config);
            let winners = device.winners.iter().filter(|row| row.defines == defines);
            selector.failed_anywhere.extend(failed.clone());
            if step == Some(Step::Device) {
                selector.failed_here.extend(failed);
                selector.failed_here.extend(winners.clone().filter(|row| !row.general).map(|row| row.config));
                selector.exact.extend(winners.clone());
            }
            selector.nearby.extend(winners.filter(|row| row.general).filter_map(|row| {
                Some(Nearby {
                    step: step?,
                    config: row.config,
                    logs: row.key.iter().map(|&value| log(value)).collect(),
                })
            }));
        }
        selector.failed_anywhere.extend(&selector.failed_here);
        selector.failed_anywhere.sort_unstable();
        selector.exact.sort_by_key(|row| row.key);
        selector.exact.retain(|row| site.is_compiled(defines, row.config));
        selector.nearby.extend(site.fixed.map(|config| Nearby { step: Step::Built, config, logs: Vec::new() }));
        let is_usable = |config| !selector.failed_here.contains(&config) && site.is_compiled(defines, config);
        selector.has_default = is_usable(0);
        selector.nearby.retain(|row| is_usable(row.config));
        selector.nearby.sort_by_key(|row| row.step as u8);
        selector
    }

    #[inline]
    pub fn select(&self, site: &Site, key: &[i64], require: Require<'_>) -> Result<(u64, Step)> {
        let allowed = |config| site.broken_clause(config, require).is_none();
        if let Ok(found) = self.exact.binary_search_by(|row| row.key.cmp(key))
            && allowed(self.exact[found].config)
        {
            return Ok((self.exact[found].config, Step::Exact));
        }
        // Nearly always the nearest winner is allowed, and `require` need run only once.
        match self.nearest(key, |_| true).filter(|row| allowed(row.config)).or_else(|| self.nearest(key, allowed)) {
            Some(row) => Ok((row.config, row.step)),
            None if self.has_default && allowed(0) => Ok((0, Step::Default)),
            None => self.first_valid(site, key, require).map(|config| (config, Step::FirstValid)),
        }
    }

    #[inline]
    fn nearest(&self, key: &[i64], allowed: impl Fn(u64) -> bool) -> Option<&Nearby> {
        let (mut nearest, mut least) = (None::<&Nearby>, u64::MAX);
        for row in &self.nearby {
            if nearest.is_some_and(|found| found.step != row.step) {
                break;
            }
            let distance = row.logs.iter().zip(key).map(|(tuned, &called)| tuned.abs_diff(log(called))).sum();
            if distance < least && allowed(row.config) {
                (nearest, least) = (Some(row), distance);
            }
        }
        nearest
    }

    #[cold]
    fn first_valid(&self, site: &Site, key: &[i64], require: Require<'_>) -> Result<u64> {
        let (mut some_failed, mut some_are_missing) = (false, false);
        let found = site.each_valid(require, &mut |config| {
            if self.failed_anywhere.binary_search(&config).is_ok() {
                some_failed = true;
            } else if !site.is_compiled(&self.defines, config) {
                some_are_missing = true;
            } else {
                return ControlFlow::Break(config);
            }
            ControlFlow::Continue(())
        });
        found.break_value().ok_or_else(|| {
            let at: String = site.key.iter().zip(key).map(|(name, value)| format!(" {name}={value}")).collect();
            let default = match site.broken_clause(0, require) {
                Some(clause) => format!("breaks `{}`", clause.text),
                None if self.failed_here.contains(&0) => "failed while tuning".to_owned(),
                None => "is not built in".to_owned(),
            };
            let excuse = match (some_are_missing, some_failed) {
                (true, _) => format!(" among those built in ({})", site.what_is_built_in()),
                (false, true) => " and passed tuning".to_owned(),
                (false, false) => String::new(),
            };
            Error::new(format!(
                "site `{}`{at}: no configuration satisfies `require`{excuse}; the default, {}, {default}. \
                 List first a value that suits every call",
                site.name,
                site.describe(0),
            ))
        })
    }
}

/// A float's bits are a close, cheap logarithm.
#[inline]
fn log(value: i64) -> i64 {
    i64::from(((value as f32).abs() + 1.0).to_bits() - 1f32.to_bits()) * value.signum()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::dispatch::Slot;
    use crate::site::{Clause, Failed, Kind, Param};

    const fn winner(key: &'static [i64], general: bool, config: u64) -> Winner {
        Winner { defines: &[], key, general, config }
    }

    const fn device(
        name: &'static str,
        architecture: &'static str,
        winners: &'static [Winner],
        failed: &'static [Failed],
    ) -> TunedDevice {
        TunedDevice { backend: "cuda", name, architecture, vendor: "NVIDIA", winners, failed }
    }

    static SITE: Site = Site {
        package: "p",
        name: "s",
        params: &[Param {
            name: "V",
            kind: Kind::Integer,
            is_const: false,
            stride: 1,
            values: &["0", "1", "2", "3", "4", "5", "6", "7"],
        }],
        clauses: &[Clause { text: "fits(V)", params: 1, varies: true }],
        key: &["n"],
        defines: &[],
        kernels: &[],
        compiled: &[0],
        tuned: &[
            device("A100", "sm_80", &[winner(&[1000], true, 5)], &[]),
            device(
                "H100",
                "sm_90",
                &[winner(&[100], true, 1), winner(&[1000], false, 2), winner(&[1_000_000], true, 3)],
                &[Failed { defines: &[], config: 6 }],
            ),
            device("H200", "sm_90", &[winner(&[1000], true, 4)], &[]),
        ],
        prebuilt: &[],
        fixed: None,
        slot: Slot::new(),
    };

    fn select(name: &str, architecture: &str, vendor: &str, n: i64, refused: &[u64]) -> Result<(u64, Step)> {
        let identity = Identity { name: name.into(), architecture: architecture.into(), vendor: vendor.into() };
        Selector::new(&SITE, "cuda", &identity, &[]).select(&SITE, &[n], &|_, config| !refused.contains(&config))
    }

    #[test]
    fn each_refusal_moves_one_step_down() {
        let on_h100 = |refused| select("H100", "sm_90", "NVIDIA", 1000, refused);
        assert_eq!(on_h100(&[]).unwrap(), (2, Step::Exact));
        assert_eq!(on_h100(&[2]).unwrap(), (1, Step::Device));
        assert_eq!(on_h100(&[2, 1]).unwrap(), (3, Step::Device));
        assert_eq!(on_h100(&[2, 1, 3]).unwrap(), (4, Step::Architecture));
        assert_eq!(on_h100(&[2, 1, 3, 4]).unwrap(), (5, Step::Vendor));
        assert_eq!(on_h100(&[2, 1, 3, 4, 5]).unwrap(), (0, Step::Default));
        assert_eq!(on_h100(&[2, 1, 3, 4, 5, 0]).unwrap(), (7, Step::FirstValid));
        let error = on_h100(&[2, 1, 3, 4, 5, 0, 7]).unwrap_err().to_string();
        assert!(error.contains("site `s` n=1000") && error.contains("breaks `fits(V)`"), "{error}");
    }

    #[test]
    fn an_untuned_key_takes_the_nearest_winner_that_was_right_everywhere() {
        for (n, config) in [(i64::MIN, 1), (0, 1), (1001, 1), (9000, 1), (11_000, 3), (i64::MAX, 3)] {
            assert_eq!(select("H100", "sm_90", "NVIDIA", n, &[]).unwrap(), (config, Step::Device), "n={n}");
        }
    }

    #[test]
    fn an_untuned_device_takes_after_its_nearest_kin() {
        assert_eq!(select("GH200", "sm_90", "NVIDIA", 1000, &[]).unwrap(), (4, Step::Architecture));
        assert_eq!(select("T4", "sm_75", "NVIDIA", 1000, &[]).unwrap(), (5, Step::Vendor));
        assert_eq!(select("MI250", "", "AMD", 1000, &[]).unwrap(), (0, Step::Default));
    }
}
