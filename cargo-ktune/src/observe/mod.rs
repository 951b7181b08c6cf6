//! What is measured beside time. None of it is loaded or run unless it is asked for.

pub mod compiler;
pub mod hwmon;
mod meter;
pub mod ncu;
pub mod nvml;
pub mod powercap;
mod sensing;
pub mod sysfs;

use crate::error::{Error, Exit, Result};
use crate::evaluate::is_shared;
use crate::ui::did_you_mean;
use ktune::__private::tuning::{DeviceInfo, ERRORS};
use sensing::Sensor;
pub use sensing::Sensors;
use std::time::Duration;

type Opener = fn(&DeviceInfo, &str) -> Result<Box<dyn Sensor>>;

/// Each takes what follows the `:` in its name.
const SENSORS: [(&str, Opener); 4] =
    [("nvml", nvml::open), ("powercap", powercap::open), ("hwmon", hwmon::open), ("meter", meter::open)];
const SENSED: [&str; 5] = ["energy", "power", "temperature", "core_clock", "memory_clock"];
const OTHERS: [&str; 3] = ["accuracy", "compiler", "ncu"];

#[derive(Default)]
pub struct Observers {
    pub accuracy: bool,
    pub compiler: bool,
    pub ncu: Option<ncu::Ncu>,
    pub sensors: Option<Sensors>,
    /// Whether the workload has some of its own.
    pub own: bool,
    /// What the journal knows each by.
    pub tags: Vec<String>,
}

/// The names that bring their observers with them.
pub fn built_in_names() -> impl Iterator<Item = &'static str> {
    ERRORS.into_iter().chain(compiler::NAMES).chain(SENSED)
}

pub fn is_sensor(asked: &str) -> bool {
    SENSORS.iter().any(|(name, _)| asked.split(':').next() == Some(name))
}

/// The observer that gives `name` on `device`.
pub fn source_of(name: &str, device: &DeviceInfo) -> Option<&'static str> {
    match name {
        _ if ERRORS.contains(&name) => Some("accuracy"),
        _ if compiler::NAMES.contains(&name) => Some("compiler"),
        _ if !SENSED.contains(&name) => None,
        _ if is_shared(device) => Some("powercap"),
        _ if nvml::serves(device) => Some("nvml"),
        _ => Some("hwmon"),
    }
}

/// A sensor or tool that cannot be used.
fn unavailable(cause: impl Into<String>) -> Error {
    Exit::Device.error(cause)
}

impl Observers {
    pub fn open(asked: &[String], own: bool, device: &DeviceInfo, window: Duration) -> Result<Self> {
        let (mut observers, mut sensors) = (Self { own, ..Self::default() }, Vec::new());
        for text in asked {
            let (name, detail) = text.split_once(':').unwrap_or((text, ""));
            let (mut tag, within) =
                (text.clone(), |error: Error| error.within(format_args!("cannot observe with `{name}`")));
            match (name, SENSORS.iter().find(|(known, _)| *known == name)) {
                ("accuracy" | "compiler" | "nvml", _) if !detail.is_empty() => {
                    return Err(Exit::Usage.error(format!("the observer `{name}` takes nothing after a `:`")));
                }
                ("accuracy", _) => observers.accuracy = true,
                ("compiler", _) => observers.compiler = true,
                ("ncu", _) => {
                    observers.ncu = Some(ncu::Ncu::find(device, detail, observers.ncu.take()).map_err(within)?)
                }
                (_, Some((_, open))) => {
                    // The first has the plain names.
                    let prefix =
                        match sensors.iter().filter(|(prefix, _): &&(String, _)| prefix.starts_with(name)).count() {
                            _ if sensors.is_empty() => String::new(),
                            0 => format!("{name}_"),
                            earlier => format!("{name}{}_", earlier + 1),
                        };
                    tag = format!(
                        "{prefix}{}",
                        if name == "meter" { format!("meter:{:.8}", crate::digest::of(&detail)) } else { tag }
                    );
                    sensors.push((prefix, open(device, detail).map_err(within)?));
                }
                _ => {
                    let guess = did_you_mean(name, OTHERS.into_iter().chain(SENSORS.map(|(name, _)| name)));
                    return Err(Exit::Usage.error(format!("there is no observer `{name}`; {guess}")));
                }
            }
            observers.tags.push(tag);
        }
        observers.tags.extend(own.then(|| "own".to_owned()));
        observers.sensors = (!sensors.is_empty()).then(|| Sensors::new(sensors, window));
        Ok(observers)
    }
}
