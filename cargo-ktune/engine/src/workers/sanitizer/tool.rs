//! What every sanitizer must offer, and how its program is found.

use super::finding::Finding;
use crate::workers::slots::DeviceSlot;
use ktune::__private::tuning::SANITIZER_VARIABLE;
use std::ffi::OsString;
use std::path::PathBuf;
use std::time::Duration;

/// One sanitizer: how to run a worker under it, and how to read what it prints.
pub trait Tool {
    /// The tool's name. Stored results hold it, so it must never change.
    fn name(&self) -> &'static str;

    /// The runs that a candidate goes through.
    fn passes(&self) -> Vec<Pass>;

    /// How long the workload may take to make its inputs and launch the candidate. Time spent
    /// compiling does not count.
    fn time_limit(&self) -> Duration {
        Duration::from_secs(5)
    }

    /// The faults in what a worker printed, with the most informative first.
    fn findings(&self, log: &str) -> Vec<Finding>;

    /// Why the log cannot be relied on to name every fault, if that is so.
    fn tool_failure(&self, log: &str) -> Option<String>;

    /// A slower and surer pass to check `suspected`, which is the first fault that `pass` has
    /// found. There is none if that fault is certain.
    fn second_opinion(&self, _pass: &Pass, _suspected: &Finding, _log: &str) -> Option<Pass> {
        None
    }

    /// Whether a quick pass so often reports this of a sound kernel that it counts only once a second
    /// opinion has confirmed it. Any other suspicion stands until one has cleared it.
    fn is_often_mistaken(&self, _suspected: &Finding) -> bool {
        false
    }

    /// The pass to try where this one has failed for another reason than time.
    fn fallback(&self, _pass: &Pass) -> Option<Pass> {
        None
    }

    /// The name of the simulated device that it runs kernels on, in place of the real one.
    fn simulator(&self) -> Option<&'static str> {
        None
    }
}

/// One way of running a worker under a tool.
#[derive(Clone, PartialEq)]
pub struct Pass {
    /// The words between `env` and the worker's command: variables, and then perhaps a program.
    pub words: Vec<String>,
    /// Whether it is left out once a site has used up its time.
    pub is_optional: bool,
}

impl Pass {
    /// The words that come before a worker's command, to run it under this pass of `tool`.
    pub fn wrapper(&self, tool: &dyn Tool) -> Vec<OsString> {
        let variable = format!("{SANITIZER_VARIABLE}={}", tool.name());
        let mut wrapper = vec!["env".into(), variable.into()];
        wrapper.extend(self.words.iter().map(OsString::from));
        wrapper
    }

    /// Whether `word` is one of the pass's words.
    pub fn has(&self, word: &str) -> bool {
        self.words.iter().any(|own| own == word)
    }
}

/// The path of the program `name`, from the `PATH` or else from `dirs`.
pub fn find_program(
    name: &str,
    dirs: impl Iterator<Item = PathBuf>,
    slot: &DeviceSlot,
) -> Option<String> {
    let search_path = std::env::var_os("PATH").unwrap_or_default();
    for dir in std::env::split_paths(&search_path).chain(dirs) {
        if let Ok(program) = std::path::absolute(dir.join(name))
            && program.is_file()
        {
            return Some(program.to_string_lossy().into_owned());
        }
    }
    // The machine behind a launcher may have what this one lacks.
    if slot.is_local() {
        None
    } else {
        Some(name.to_owned())
    }
}
