//! Which device to tune on, and having it to ourselves.

use crate::error::{IoContext, Result};
use crate::ui::Shell;
use crate::{digest, lock};
use ktune::__private::tuning::{DeviceInfo, DeviceKind};
use std::fmt;
use std::fs::File;
use std::str::FromStr;

pub const BACKENDS: [&str; 4] = ["cuda", "opencl", "hip", "host"];

/// `--device`: a backend, a number or part of a name, or a backend and one of the others.
#[derive(Clone, Debug)]
pub struct DeviceFilter {
    typed: String,
    backend: Option<String>,
    rest: String,
}

impl FromStr for DeviceFilter {
    type Err = &'static str;

    fn from_str(typed: &str) -> Result<Self, Self::Err> {
        let text = typed.trim().to_lowercase();
        let (backend, rest) = match text.split_once(':').unwrap_or((&text, "")) {
            ("", "") => return Err("name a backend or a device; `cargo ktune devices` lists them"),
            (backend, rest) if BACKENDS.contains(&backend) => (Some(backend.to_owned()), rest),
            _ => (None, text.as_str()),
        };
        Ok(Self { typed: typed.to_owned(), backend, rest: rest.to_owned() })
    }
}

impl DeviceFilter {
    pub fn admits_backend(&self, backend: &str) -> bool {
        self.backend.as_ref().is_none_or(|wanted| wanted == backend)
    }

    pub fn names_backend(&self) -> bool {
        self.backend.is_some()
    }

    pub fn admits_name(&self, backend: &str, name: &str) -> bool {
        self.admits_backend(backend) && name.to_lowercase().contains(&self.rest)
    }

    /// A single digit is a device's number; `4090` is part of a name.
    fn admits(&self, device: &DeviceInfo) -> bool {
        match self.rest.parse::<u32>() {
            Ok(index) if self.rest.len() <= 2 => self.admits_backend(&device.backend) && index == device.index,
            _ => self.admits_name(&device.backend, &device.identity.name),
        }
    }
}

impl fmt::Display for DeviceFilter {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.typed)
    }
}

/// The best of one backend's `devices` that `filter` admits: a GPU if there is one, a simulator last.
pub fn choose_device<'a>(devices: &'a [DeviceInfo], filter: Option<&DeviceFilter>) -> Option<&'a DeviceInfo> {
    devices.iter().filter(|device| filter.is_none_or(|filter| filter.admits(device))).min_by_key(|device| device.kind)
}

/// Whether the device's cores also run other programs, ktune's own included.
pub fn is_shared(device: &DeviceInfo) -> bool {
    matches!(device.kind, DeviceKind::Cpu | DeviceKind::Simulator)
}

/// Keeps other runs on this machine off `device` until the file is dropped: they would spoil each other's timings.
pub fn lock_device(device: &DeviceInfo, shell: &Shell) -> Result<File> {
    let hardware = match device.uuid.as_str() {
        _ if is_shared(device) => "cpu".to_owned(),
        "" => digest::of(&(&device.identity.name, device.index)),
        uuid => digest::of(&uuid),
    };
    let path = std::env::temp_dir().join(format!("ktune-{hardware}.lock"));
    // Another user's file can be opened for reading only, which is enough to lock it.
    let file = File::create_new(&path).or_else(|_| File::open(&path)).doing("open", &path)?;
    lock::acquire(&file, &path, &device.identity.name, shell)?;
    Ok(file)
}
