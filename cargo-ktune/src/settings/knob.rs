//! Where each kind of device keeps each setting.

use super::change::{Change, Step};
use crate::error::{Exit, Result};
use crate::evaluate::is_shared;
use crate::observe::{hwmon, nvml, powercap, sysfs};
use ktune::__private::tuning::DeviceInfo;
use ktune_syntax::param::Setting;
use nvml_wrapper::enum_wrappers::device::Clock;
use std::ops::RangeInclusive;
use std::path::{Path, PathBuf};

pub enum Knob {
    /// With the card's UUID.
    Nvml(Setting, String),
    /// Folders, each with a file for the least clock and one for the greatest; and how many of their units make a MHz.
    Clock(Vec<PathBuf>, [&'static str; 2], f64),
    /// Files of microwatts.
    Cap(Vec<PathBuf>),
}

impl Knob {
    pub fn find(setting: Setting, device: &DeviceInfo, chip: &str) -> Result<Self> {
        let (is_cpu, is_nvidia) = (is_shared(device), device.identity.vendor.contains("NVIDIA"));
        let knob = match setting {
            _ if nvml::serves(device) => {
                nvml::device(&device.uuid).map(|_| Self::Nvml(setting, device.uuid.clone()))?
            }
            Setting::CoreClock if is_cpu => {
                let policies = sysfs::entries("devices/system/cpu/cpufreq")
                    .into_iter()
                    .filter(|folder| folder.join("scaling_max_freq").exists());
                Self::Clock(policies.collect(), ["scaling_min_freq", "scaling_max_freq"], 1e3)
            }
            Setting::CoreClock if is_nvidia => {
                Self::Clock(Vec::from_iter(sysfs::jetson_gpu()), ["min_freq", "max_freq"], 1e6)
            }
            Setting::PowerLimit if is_cpu => {
                Self::Cap(powercap::zones("")?.iter().map(|zone| zone.join("constraint_0_power_limit_uw")).collect())
            }
            Setting::PowerLimit if !is_nvidia => Self::Cap(vec![hwmon::chip(device, chip)?.join("power1_cap")]),
            _ => Self::Cap(Vec::new()),
        };
        if matches!(&knob, Self::Clock(places, ..) | Self::Cap(places) if places.is_empty()) {
            return Err(Exit::Device
                .error(format!("{} offers no such setting here", device.identity.name))
                .help("remove the parameter"));
        }
        Ok(knob)
    }

    /// In MHz or W. Drivers silently take the nearest clock that they have, so a trial would not be what it says.
    pub fn range(&self) -> RangeInclusive<f64> {
        let numbers = |folder: &Path, files: &[&str], unit: f64| -> Vec<f64> {
            let texts = Vec::from_iter(files.iter().filter_map(|file| sysfs::text(&folder.join(file)).ok())).join(" ");
            texts.split(' ').filter_map(|word| word.parse().ok()).map(|number: f64| number / unit).collect()
        };
        let known = match self {
            Self::Nvml(setting, uuid) => nvml::device(uuid).map_or(Vec::new(), |card| match setting {
                Setting::PowerLimit => {
                    let limits = card.power_management_limit_constraints().into_iter();
                    limits
                        .flat_map(|limits| [limits.min_limit, limits.max_limit])
                        .map(|milliwatts| f64::from(milliwatts) / 1e3)
                        .collect()
                }
                Setting::CoreClock => card.max_clock_info(Clock::Graphics).into_iter().map(f64::from).collect(),
                Setting::MemoryClock => card.max_clock_info(Clock::Memory).into_iter().map(f64::from).collect(),
            }),
            Self::Clock(folders, _, unit) => {
                numbers(&folders[0], &["cpuinfo_min_freq", "cpuinfo_max_freq", "available_frequencies"], *unit)
            }
            Self::Cap(files) => {
                numbers(files[0].parent().unwrap_or(&files[0]), &["power1_cap_min", "power1_cap_max"], 1e6)
            }
        };
        let least = known.iter().copied().reduce(f64::min).filter(|_| known.len() > 1).unwrap_or(1.0);
        least.floor().max(1.0)..=known.into_iter().reduce(f64::max).unwrap_or(f64::INFINITY).ceil()
    }

    pub fn steps(&self, value: f64) -> Result<Vec<Step>> {
        let write = |file: PathBuf, number: f64| {
            let undo = Change::Write { text: sysfs::text(&file)?, file: file.clone() };
            Ok(Step { change: Change::Write { file, text: format!("{number:.0}") }, undo })
        };
        match self {
            Self::Nvml(setting, uuid) => {
                let clocks = [Some(value.round() as u32), None];
                let [change, undo] = match setting {
                    Setting::CoreClock => clocks.map(|megahertz| Change::CoreClock { uuid: uuid.clone(), megahertz }),
                    Setting::MemoryClock => {
                        clocks.map(|megahertz| Change::MemoryClock { uuid: uuid.clone(), megahertz })
                    }
                    Setting::PowerLimit => {
                        [(value * 1e3) as u32, nvml::device(uuid)?.power_management_limit().map_err(nvml::refused)?]
                            .map(|milliwatts| Change::PowerLimit { uuid: uuid.clone(), milliwatts })
                    }
                };
                Ok(vec![Step { change, undo }])
            }
            Self::Clock(folders, [least, greatest], unit) => {
                let pin = |folder: &PathBuf| {
                    // The least may never exceed the greatest.
                    let is_lower = value * unit < sysfs::number(&folder.join(least))?;
                    Ok(if is_lower { [least, greatest] } else { [greatest, least] }
                        .map(|file| write(folder.join(file), value * unit)))
                };
                folders.iter().map(pin).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect()
            }
            Self::Cap(files) => files.iter().map(|file| write(file.clone(), value * 1e6)).collect(),
        }
    }
}
