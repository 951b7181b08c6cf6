//! The fallback order: from this device's own winner down to any configuration that is allowed.

use super::memo::Memo;
use crate::backend::Identity;
use crate::site::{Model, Require, Site, Table, TunedDevice, Winner};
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
    /// Predicted for this device and key, by `cargo ktune predict`.
    Predicted,
    /// Tuned on this device, for other keys: its selector's choice, or the nearest winner.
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
            Self::Predicted => "predicted for this key",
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
    table: Option<&'static Table>,
    /// Sorted by step.
    tiers: Vec<Tier>,
    /// What a table or model names, but must not give. Sorted.
    barred: Vec<u64>,
    failed_here: Vec<u64>,
    failed_anywhere: Vec<u64>,
    has_default: bool,
    defines: Vec<String>,
    memo: Memo,
}

/// What the devices of one step offer for other keys than their own.
struct Tier {
    step: Step,
    models: Vec<&'static Model>,
    /// Winners, each with its key on a log scale.
    nearby: Vec<(u64, Vec<i64>)>,
}

impl Selector {
    pub fn new(site: &'static Site, backend: &str, identity: &Identity, defines: &[String]) -> Self {
        let kinship = |device: &TunedDevice| {
            let same = |theirs: &str, ours: &str| !ours.is_empty() && theirs == ours;
            [
                device.name == identity.name,
                same(device.architecture, &identity.architecture),
                same(device.vendor, &identity.vendor),
            ]
            .iter()
            .position(|&holds| holds)
        };
        let mut tiers = [Step::Device, Step::Architecture, Step::Vendor, Step::Built].map(|step| Tier {
            step,
            models: Vec::new(),
            nearby: Vec::new(),
        });
        let mut selector = Self { defines: defines.to_vec(), memo: Memo::new(site.key.len()), ..Self::default() };
        for device in site.tuned.iter().filter(|device| device.backend == backend) {
            let failed = device.failed.iter().filter(|row| row.defines == defines).map(|row| row.config);
            let winners = device.winners.iter().filter(|row| row.defines == defines);
            selector.failed_anywhere.extend(failed.clone());
            let Some(tier) = kinship(device).map(|place| &mut tiers[place]) else { continue };
            if tier.step == Step::Device {
                selector.failed_here.extend(failed);
                selector.failed_anywhere.extend(winners.clone().filter(|row| !row.general).map(|row| row.config));
                selector.exact.extend(winners.clone());
                selector.table = device.tables.iter().find(|table| table.defines == defines);
            }
            tier.models.extend(device.models.iter().filter(|model| model.defines == defines));
            tier.nearby.extend(
                winners
                    .filter(|row| row.general)
                    .map(|row| (row.config, row.key.iter().map(|&value| log(value)).collect())),
            );
        }
        tiers[3].nearby.extend(site.fixed.map(|config| (config, Vec::new())));
        // A table names a configuration for one key, so it may name a winner that serves no other.
        let is_missing = |config: u64| selector.failed_here.contains(&config) || !site.is_compiled(defines, config);
        selector
            .barred
            .extend(selector.table.iter().flat_map(|table| table.configs).filter(|&&config| is_missing(config)));
        selector.failed_here.extend(selector.exact.iter().filter(|row| !row.general).map(|row| row.config));
        let is_usable = |config| !selector.failed_here.contains(&config) && site.is_compiled(defines, config);
        for tier in &mut tiers {
            tier.nearby.retain(|(config, _)| is_usable(*config));
            selector
                .barred
                .extend(tier.models.iter().flat_map(|model| model.portfolio).filter(|&&config| !is_usable(config)));
        }
        selector.has_default = is_usable(0);
        selector.tiers = tiers.into_iter().filter(|tier| !tier.models.is_empty() || !tier.nearby.is_empty()).collect();
        selector.barred.sort_unstable();
        selector.failed_anywhere.sort_unstable();
        selector.exact.sort_by_key(|row| row.key);
        selector.exact.retain(|row| site.is_compiled(defines, row.config));
        selector
    }

    #[inline]
    pub fn select(&self, site: &Site, key: &[i64], require: Require<'_>) -> Result<(u64, Step)> {
        let allowed = |config| site.broken_clause(config, require).is_none();
        // Nearly always the first choice is allowed, and `require` need run only once.
        let first = self.memo.recall(key, || self.choose(key, &|_| true));
        match first.filter(|&(config, _)| allowed(config)).or_else(|| self.choose(key, &allowed)) {
            Some(choice) => Ok(choice),
            None => self.first_valid(site, key, require).map(|config| (config, Step::FirstValid)),
        }
    }

    fn choose(&self, key: &[i64], allowed: &dyn Fn(u64) -> bool) -> Option<(u64, Step)> {
        if let Ok(found) = self.exact.binary_search_by(|row| row.key.cmp(key))
            && allowed(self.exact[found].config)
        {
            return Some((self.exact[found].config, Step::Exact));
        }
        let may_give = |config: u64| self.barred.binary_search(&config).is_err() && allowed(config);
        if let Some((config, is_measured)) =
            self.table.and_then(|table| table.find(key)).filter(|&(config, _)| may_give(config))
        {
            return Some((config, if is_measured { Step::Exact } else { Step::Predicted }));
        }
        let of_tier = |tier: &Tier| {
            let mut ranked = tier.models.iter().flat_map(|model| (model.choose)(key)).copied();
            Some((ranked.find(|&config| may_give(config)).or_else(|| tier.nearest(key, allowed))?, tier.step))
        };
        self.tiers.iter().find_map(of_tier).or_else(|| (self.has_default && allowed(0)).then_some((0, Step::Default)))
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

impl Tier {
    fn nearest(&self, key: &[i64], allowed: &dyn Fn(u64) -> bool) -> Option<u64> {
        let (mut nearest, mut least) = (None, u64::MAX);
        for (config, logs) in &self.nearby {
            let distance = logs.iter().zip(key).map(|(tuned, &called)| tuned.abs_diff(log(called))).sum();
            if distance < least && allowed(*config) {
                (nearest, least) = (Some(*config), distance);
            }
        }
        nearest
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
        TunedDevice { backend: "cuda", name, architecture, vendor: "NVIDIA", winners, failed, models: &[], tables: &[] }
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
        shape_defines: &[],
        features: &[],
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
            TunedDevice {
                models: &[Model {
                    defines: &[],
                    portfolio: &[1, 2, 6],
                    choose: |key| if key[0] <= 50 { &[6, 1, 2] } else { &[2, 1] },
                }],
                tables: &[Table {
                    defines: &[],
                    configs: &[4, 5],
                    rows: &[0, 7, 0, 1, 0, 9, 0, 2, 1, 44, 0, 0],
                    width: 2,
                }],
                ..device("B200", "sm_100", &[winner(&[9000], true, 3)], &[Failed { defines: &[], config: 6 }])
            },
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
    fn a_table_comes_before_the_model_and_the_model_before_the_nearest_winner() {
        let on = |name, n, refused| select(name, "sm_100", "NVIDIA", n, refused).unwrap();
        assert_eq!(
            [9000, 7, 9, 300].map(|n| on("B200", n, &[])),
            [(3, Step::Exact), (4, Step::Exact), (5, Step::Predicted), (4, Step::Predicted)]
        );
        assert_eq!([i64::MIN, 0, 8, 301, i64::MAX].map(|n| on("B200", n, &[]).0), [1, 1, 1, 2, 2]);
        assert_eq!(
            [&[5][..], &[5, 1], &[5, 1, 2]].map(|refused| on("B200", 9, refused)),
            [1, 2, 3].map(|config| (config, Step::Device))
        );
        assert_eq!(on("B300", 300, &[]), (2, Step::Architecture));
    }

    #[test]
    fn an_untuned_device_takes_after_its_nearest_kin() {
        assert_eq!(select("GH200", "sm_90", "NVIDIA", 1000, &[]).unwrap(), (4, Step::Architecture));
        assert_eq!(select("T4", "sm_75", "NVIDIA", 1000, &[1, 2]).unwrap(), (5, Step::Vendor));
        assert_eq!(select("MI250", "", "AMD", 1000, &[]).unwrap(), (0, Step::Default));
    }
}
