//! The requests that confirm a candidate in a worker of its own, against a reference that another
//! worker has exported.

use super::Worker;
use crate::error::{IoContext, Result};
use crate::limits::Limits;
use crate::workers::faults::{fault_of, unexpected};
use ktune::__private::tuning::{
    self as protocol, Candidate, Confirmation, Reply, Request, TargetId,
};
use ktune_search::trial::{Fault, Verdict};
use std::collections::BTreeMap;
use std::fs::File;
use std::io::BufReader;
use std::sync::Mutex;
use std::time::{Duration, Instant};
use tempfile::{NamedTempFile, TempPath};

/// A probe makes up to about ten launches, and gets this many times as long as one check took.
const CHECKS_PER_PROBE: u32 = 30;
/// A default that hangs on a filled output does nothing wrong, so the wait for it is short.
const FILLED_OUTPUT_TIMEOUT: Duration = Duration::from_secs(3);
/// The worker stops repeating launches by itself before this time is over.
const TIME_FOR_MANY_LAUNCHES: Duration = Duration::from_secs(4);

/// What is right at one tune point.
pub struct Reference {
    /// The expected values wait in a temporary file, since there may be many large references.
    file: TempPath,
    /// Whether the reference is the user's own, and not the default's result.
    pub is_explicit: bool,
    /// A hash of the inputs, and of what is expected.
    pub data: u64,
    /// How long the default took over the launches that a candidate must repeat.
    probing_time: Duration,
    /// How the default fails there, if it does.
    pub default_fault: Option<Fault>,
    /// The targets whose defaults have been right there on many launches, with all that they passed.
    pub steady_defaults: Mutex<BTreeMap<TargetId, Vec<String>>>,
}

/// What a candidate must pass, beside one launch with right results.
#[derive(Clone, Default)]
pub struct Checks {
    /// It is launched up to this many times, to look for a race.
    pub launches: u32,
    /// Whether it also gets other contents in guard zones, outputs and workspaces.
    pub varies_memory: bool,
    /// What other targets run meanwhile, in place of their defaults.
    pub beside: Vec<Candidate>,
}

impl Worker {
    /// Establishes the reference at the current tune point, and stores it for other workers.
    /// `default` is what an untuned build runs there.
    ///
    /// With `varies_memory`, candidates also get other contents in the guard zones, outputs and
    /// workspaces.
    pub fn export_reference(
        &mut self,
        default: Candidate,
        varies_memory: bool,
        limits: Limits,
    ) -> Result<Verdict<Reference>> {
        let (is_explicit, [data, _]) = match self.ask_for_reference(limits, None)? {
            Ok(referenced) => referenced,
            Err(fault) => return Ok(Err(fault)),
        };
        let started = Instant::now();
        let request = Request::Export {
            default: default.clone(),
        };
        let mut reference = match self.ask(&request, limits)? {
            Ok(Reply::Exported { reference }) => reference,
            Ok(reply) => return Err(unexpected(&reply)),
            Err(fault) => return Ok(Err(fault)),
        };
        let probe_time = started.elapsed() * CHECKS_PER_PROBE;
        let mut default_fault = reference.default_failure.take().map(fault_of).transpose()?;
        // What a wrong default ignores says nothing about a right candidate.
        if varies_memory && default_fault.is_none() {
            let zone_limits = limits.with_run(limits.run + probe_time);
            default_fault = self.probe_zones(&default, &mut reference, zone_limits)?;
            let output_limits = limits.with_run(FILLED_OUTPUT_TIMEOUT + probe_time);
            self.probe_outputs(&default, &mut reference, output_limits)?;
            self.probe_workspaces(&default, &mut reference, output_limits)?;
        }
        let dir = std::env::temp_dir();
        let mut file = NamedTempFile::with_prefix("ktune-").doing("write in", &dir)?;
        protocol::send(&mut file, &reference).doing("write in", &dir)?;
        Ok(Ok(Reference {
            file: file.into_temp_path(),
            is_explicit,
            data,
            probing_time: started.elapsed(),
            default_fault,
            steady_defaults: Mutex::default(),
        }))
    }

    /// Adds what the guard zones may hold to `reference`. Returns a fault if the default's result
    /// depends on them.
    fn probe_zones(
        &mut self,
        default: &Candidate,
        reference: &mut protocol::Reference,
        limits: Limits,
    ) -> Result<Option<Fault>> {
        let request = Request::ProbeZones {
            default: default.clone(),
        };
        match self.ask_and_recover(&request, limits)? {
            Ok(Reply::ZonesProbed { zones, failure }) => {
                reference.zones = zones;
                failure.map(fault_of).transpose()
            }
            Ok(reply) => Err(unexpected(&reply)),
            Err(fault) => {
                let message = format!(
                    "reads outside a buffer: with other values there, {}",
                    fault.message
                );
                Ok(Some(Fault::new(fault.status, message)))
            }
        }
    }

    /// Adds the parts of the outputs that the default overwrites to `reference`.
    fn probe_outputs(
        &mut self,
        default: &Candidate,
        reference: &mut protocol::Reference,
        limits: Limits,
    ) -> Result {
        for output in 0..reference.outputs.len() {
            let name = (default.target.site.clone(), output);
            if self.fragile_outputs.contains(&name) {
                continue;
            }
            let request = Request::ProbeOutput {
                default: default.clone(),
                output,
            };
            match self.ask_and_recover(&request, limits)? {
                Ok(Reply::OutputProbed { overwritten }) => {
                    reference.overwritten.extend(overwritten);
                }
                Ok(reply) => return Err(unexpected(&reply)),
                // The default needs this output as the workload made it, so a candidate may too.
                Err(_) => self.fragile_outputs.push(name),
            }
        }
        Ok(())
    }

    /// Adds what the workspaces may hold to `reference`.
    fn probe_workspaces(
        &mut self,
        default: &Candidate,
        reference: &mut protocol::Reference,
        limits: Limits,
    ) -> Result {
        if self.fragile_workspaces.contains(&default.target.site) {
            return Ok(());
        }
        let request = Request::ProbeWorkspaces {
            default: default.clone(),
        };
        match self.ask_and_recover(&request, limits)? {
            Ok(Reply::WorkspacesProbed { workspaces }) => reference.workspaces = workspaces,
            Ok(reply) => return Err(unexpected(&reply)),
            Err(_) => self.fragile_workspaces.push(default.target.site.clone()),
        }
        Ok(())
    }

    /// Sends a request. If that ends the process, a new one is brought to the same tune point.
    fn ask_and_recover(&mut self, request: &Request, limits: Limits) -> Result<Verdict<Reply>> {
        let point = self.point();
        let verdict = self.ask(request, limits)?;
        if let Some(point) = point
            && !self.is_running()
        {
            self.return_to(point)?;
        }
        Ok(verdict)
    }

    /// Checks `candidate` at the current tune point.
    pub fn confirm(
        &mut self,
        candidate: Candidate,
        reference: &Reference,
        checks: Checks,
        mut limits: Limits,
    ) -> Result<Verdict<Confirmation>> {
        limits.run += 3 * reference.probing_time;
        if checks.launches > 1 {
            limits.run += TIME_FOR_MANY_LAUNCHES;
        }
        let mut reference: protocol::Reference = File::open(&reference.file)
            .and_then(|file| protocol::receive(&mut BufReader::new(file)))
            .doing("read in", &std::env::temp_dir())?;
        if !checks.varies_memory {
            reference.zones.fills.clear();
            reference.overwritten.clear();
            reference.workspaces = Default::default();
        }
        let request = Request::Confirm {
            candidate,
            reference,
            launches: checks.launches,
            beside: checks.beside,
        };
        match self.ask(&request, limits)? {
            Ok(Reply::Confirmed { confirmation }) => Ok(Ok(confirmation)),
            Ok(reply) => Err(unexpected(&reply)),
            Err(fault) => Ok(Err(fault)),
        }
    }
}
