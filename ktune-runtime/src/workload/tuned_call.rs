//! A tuned call with its outputs, as the worker sees it.

use super::outputs::Sealed;
use super::prepared::Steps;
#[cfg(feature = "tuning")]
use super::slot::{Place, Substitution};
use super::tensor::panic_message;
use crate::backend::{DeviceOps, Region};
#[cfg(feature = "tuning")]
use crate::backend::{Guarding, Host, Overrun};
use crate::compare::{self, Tolerance, ToleranceRule};
use crate::element::Layout;
use crate::error::{Error, Result};
#[cfg(feature = "tuning")]
use crate::subject::{Advice, Judged, OutputInfo, Upload};
use crate::subject::{Bench, Bytes, Subject};
#[cfg(feature = "tuning")]
use ktune_core::protocol::Candidate;
use std::panic::{AssertUnwindSafe, catch_unwind};

type Call<'t, O> = Box<dyn FnMut(&mut O) -> Result + 't>;
type Comparison<'t> = Box<dyn Fn(&[Vec<u8>], &[Vec<u8>]) -> Result + 't>;

/// What a call writes, and what counts as right.
pub struct Settings<'t, D, O> {
    #[cfg_attr(
        not(feature = "tuning"),
        expect(dead_code, reason = "only a worker uses it")
    )]
    pub device: &'t D,
    pub bench: &'t Bench,
    pub outputs: O,
    pub reference: Reference<'t, O>,
    pub tolerance: Option<Tolerance>,
    pub comparison: Option<Comparison<'t>>,
    #[cfg(feature = "tuning")]
    pub of_site: Option<OfSite<'t>>,
}

/// What differs where the call is a site's own body, and no workload's closure.
#[cfg(feature = "tuning")]
pub struct OfSite<'t> {
    /// The name of each output.
    pub names: Vec<String>,
    pub advice: &'static Advice,
    /// Restores the scratch memory that is not on the bench.
    pub restore_scratch: &'t mut dyn FnMut() -> Result,
}

/// Where the right contents of the outputs come from.
pub enum Reference<'t, O> {
    Default,
    Values(Bytes),
    Call(Call<'t, O>),
}

/// Under plain `cargo test -- --ignored`, a workload is a test of the configuration that ships.
pub fn run_once(ops: &dyn DeviceOps, subject: &mut dyn Subject) -> Result {
    subject.call()?;
    ops.finish()?;
    let mut actual = Bytes::new();
    subject.read(ops, &mut actual)?;
    if let Some(expected) = subject.expected()
        && let Some(wrong) = subject.difference(expected, &actual)
    {
        return Err(Error::new(wrong));
    }
    Ok(())
}

/// A call and its settings, behind the [`Subject`] trait that the worker uses.
pub struct TunedCall<'t, D, O, C> {
    settings: Settings<'t, D, O>,
    layouts: Vec<Layout>,
    call: C,
    /// The outputs that are set aside, each with its index.
    #[cfg(feature = "tuning")]
    set_aside_outputs: Vec<(usize, Substitution)>,
    /// The outputs whose guarded copies the last launch on such copies has left in place.
    #[cfg(feature = "tuning")]
    guarded_outputs: Vec<usize>,
    /// For each output, whether a restore has been seen to change it.
    #[cfg(feature = "tuning")]
    is_restorable: Vec<bool>,
}

impl<'t, D, O: Sealed<D>, C> TunedCall<'t, D, O, C> {
    pub fn new(settings: Settings<'t, D, O>, call: C) -> Self {
        let layouts = settings.outputs.layouts();
        Self {
            settings,
            call,
            #[cfg(feature = "tuning")]
            set_aside_outputs: Vec::new(),
            #[cfg(feature = "tuning")]
            guarded_outputs: Vec::new(),
            #[cfg(feature = "tuning")]
            is_restorable: vec![false; layouts.len()],
            layouts,
        }
    }

    /// Returns the given tolerance, or else the usual one, raised to `coarseness` if that is more.
    fn tolerance_rule(&self, coarseness: f64) -> ToleranceRule {
        match self.settings.tolerance {
            Some(tolerance) => ToleranceRule::Given(tolerance),
            None => ToleranceRule::Usual(coarseness),
        }
    }

    /// Names an output for a message.
    fn name_of(&self, output: usize) -> String {
        #[cfg(feature = "tuning")]
        if let Some(site) = &self.settings.of_site {
            return site.names[output].clone();
        }
        if self.layouts.len() == 1 {
            "output".to_owned()
        } else {
            format!("outputs.{output}")
        }
    }
}

/// Lists the buffers that the tuner has made, and that are still alive. They have guard zones.
#[cfg(feature = "tuning")]
fn tuner_buffers(bench: &Bench) -> Vec<Place> {
    let mut places = Vec::new();
    for Upload { memory, .. } in bench.uploads.borrow().iter() {
        if !memory.after.is_empty() && (memory.is_alive)() {
            places.push(Place::Device(memory.body));
        }
    }
    places
}

impl<D: 'static, O: Sealed<D>, C: Steps<O>> Subject for TunedCall<'_, D, O, C> {
    fn call(&mut self) -> Result {
        let outputs = std::hint::black_box(&mut self.settings.outputs);
        let ops = &self.settings.bench.ops;
        ops.catch_errors(&mut || self.call.call(outputs))
    }

    #[cfg(feature = "tuning")]
    fn reuse_preparation(&mut self, candidate: Option<&Candidate>) -> Option<bool> {
        self.call.reuse_preparation(candidate)
    }

    fn call_reference(&mut self) -> Option<Result> {
        match &mut self.settings.reference {
            Reference::Call(call) => Some(call(&mut self.settings.outputs)),
            _ => None,
        }
    }

    fn expected(&self) -> Option<&Bytes> {
        match &self.settings.reference {
            Reference::Values(values) => Some(values),
            _ => None,
        }
    }

    #[cfg(feature = "tuning")]
    fn has_reference(&self) -> bool {
        matches!(
            self.settings.reference,
            Reference::Values(_) | Reference::Call(_)
        )
    }

    fn regions(&self) -> Result<Vec<Option<Region>>> {
        self.settings.outputs.regions()
    }

    fn read(&self, ops: &dyn DeviceOps, into: &mut Bytes) -> Result {
        into.resize_with(self.layouts.len(), Vec::new);
        self.settings.outputs.read(ops, into)
    }

    #[cfg(feature = "tuning")]
    fn set_host_bytes(&mut self, bytes: &Bytes) -> Result {
        let ops = &*self.settings.bench.ops;
        for (index, slot) in self.settings.outputs.slots_mut().into_iter().enumerate() {
            if self.is_restorable[index] {
                slot.restore(ops, &bytes[index])?;
            } else {
                self.is_restorable[index] = slot.restore_and_verify(ops, &bytes[index])?;
            }
        }
        if let Some(site) = &mut self.settings.of_site {
            (site.restore_scratch)()?;
        }
        self.settings.bench.coarseness.set(0.0);
        Ok(())
    }

    fn difference(&self, expected: &Bytes, actual: &Bytes) -> Option<String> {
        if let Some(judge) = &self.settings.comparison {
            let wrong = match catch_unwind(AssertUnwindSafe(|| judge(expected, actual))) {
                Ok(verdict) => verdict.err()?.to_string(),
                Err(panic) => format!("a panic: {}", panic_message(&*panic)),
            };
            return Some(format!("{wrong} (from the workload's own comparison)"));
        }
        let tolerance_rule = self.tolerance_rule(self.settings.bench.coarseness.get());
        self.layouts.iter().enumerate().find_map(|(index, layout)| {
            let wrong =
                compare::difference(layout, &expected[index], &actual[index], tolerance_rule)?;
            Some(self.name_of(index) + &wrong)
        })
    }

    #[cfg(feature = "tuning")]
    fn holds_no_number(&self, outputs: &Bytes) -> bool {
        self.layouts
            .iter()
            .zip(outputs)
            .all(|(layout, bytes)| compare::holds_no_number(layout, bytes))
    }

    #[cfg(feature = "tuning")]
    fn numbers(&self, expected: &Bytes, actual: &Bytes) -> Vec<[Vec<f64>; 2]> {
        let outputs = self.layouts.iter().zip(expected.iter().zip(actual));
        outputs
            .map(|(layout, (expected, actual))| {
                [expected, actual].map(|bytes| compare::numbers(layout, bytes))
            })
            .collect()
    }

    #[cfg(feature = "tuning")]
    fn forget_kernels(&mut self) {
        crate::dispatch::forget_bindings();
        crate::dispatch::forget_programs();
    }

    #[cfg(feature = "tuning")]
    fn advice(&self) -> &'static Advice {
        if let Some(site) = &self.settings.of_site {
            return site.advice;
        }
        &Advice {
            changes_nothing: "give `tune` the buffers that the call writes, and inputs that \
                change them; after an earlier `tune`, they may hold this result already",
            gives_no_number: "choose inputs with `t.random_in`",
            is_unsteady: "it changes a buffer that ktune cannot restore: one that is neither \
                among the outputs nor from `t.upload` or `t.zeros`; name it with `.input` or \
                `.workspace`",
            changes_input: "make a workspace with `t.zeros`, or name one with `.workspace`",
        }
    }

    #[cfg(feature = "tuning")]
    fn outputs(&self) -> Vec<OutputInfo> {
        let tolerance_rule = self.tolerance_rule(0.0);
        let judged = if self.settings.comparison.is_some() {
            Judged::AsAWhole
        } else {
            Judged::ByValue {
                tolerance_rule,
                elements: None,
            }
        };
        let describe = |(index, layout): (usize, &Layout)| OutputInfo {
            name: self.name_of(index),
            layout: layout.clone(),
            judged,
            is_texture: false,
        };
        self.layouts.iter().enumerate().map(describe).collect()
    }

    #[cfg(feature = "tuning")]
    fn write(&mut self, output: usize, bytes: &[u8]) -> Result {
        let mut slots = self.settings.outputs.slots_mut();
        slots
            .get_mut(output)
            .ok_or("there is no such output")?
            .write(&*self.settings.bench.ops, bytes)
    }

    #[cfg(feature = "tuning")]
    fn may_start_uninitialised(&self, output: usize) -> Result<bool> {
        let place = self.settings.outputs.slots()[output].place()?;
        let bench = self.settings.bench;
        // A device that checks bounds also clears new memory.
        let is_cleared = place == Place::Host || bench.ops.has_bounds_checks();
        Ok(!is_cleared && !tuner_buffers(bench).contains(&place))
    }

    #[cfg(feature = "tuning")]
    fn may_use_other_device_memory(&self) -> bool {
        !(self.settings.device as &dyn std::any::Any).is::<Host>()
    }

    #[cfg(feature = "tuning")]
    fn are_outputs_guarded(&self, with_copies: bool) -> Result<bool> {
        let tuner_buffers = tuner_buffers(self.settings.bench);
        let mut has_zones = !tuner_buffers.is_empty();
        for (index, slot) in self.settings.outputs.slots().into_iter().enumerate() {
            let place = slot.place()?;
            // What a device's kernels write is elsewhere, and is only copied to such an output.
            let is_download = place == Place::Host && self.may_use_other_device_memory();
            if is_download || tuner_buffers.contains(&place) || !slot.needs_guarded_copy()? {
                continue;
            }
            if !(with_copies && self.guarded_outputs.contains(&index)) {
                return Ok(false);
            }
            has_zones = true;
        }
        Ok(has_zones)
    }

    #[cfg(feature = "tuning")]
    fn swap_in_guarded_copies(&mut self, guarding: Guarding) -> Result<bool> {
        let device = self.settings.device;
        let bench = self.settings.bench;
        let tuner_buffers = tuner_buffers(bench);
        for (index, slot) in self.settings.outputs.slots_mut().into_iter().enumerate() {
            if tuner_buffers.contains(&slot.place()?) {
                continue;
            }
            if let Some(substitution) = slot.substitute_copy(device, &*bench.ops, guarding)? {
                self.set_aside_outputs.push((index, substitution));
            }
        }
        Ok(!self.set_aside_outputs.is_empty())
    }

    #[cfg(feature = "tuning")]
    fn swap_out_guarded_copies(&mut self) -> Result<Vec<(usize, Overrun)>> {
        let ops = &*self.settings.bench.ops;
        let mut slots = self.settings.outputs.slots_mut();
        let mut overruns = Vec::new();
        self.guarded_outputs.clear();
        // Every output goes back, even if the zones of one cannot be read.
        for (index, substitution) in self.set_aside_outputs.drain(..) {
            let overrun = slots[index].restore_original(ops, substitution);
            if matches!(overrun, Ok(Overrun::None | Overrun::IntoSpare)) {
                self.guarded_outputs.push(index);
            }
            overruns.push(overrun.map(|overrun| (index, overrun)));
        }
        overruns.into_iter().collect()
    }
}
