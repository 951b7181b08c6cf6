//! Judges the outputs of the last launch, on the device if that is quicker and else on the host.

use super::{Outcome, TunePoint, Watch};
use crate::backend::Region;
use crate::error::Result;
use crate::subject::{Bytes, Judged, OutputInfo};
use crate::worker::device_compare::{self, Comparer, Envelope};
use std::cell::OnceCell;

/// Working out the bounds takes about as long as this many comparisons on the host.
const COMPARISONS_FOR_BOUNDS: usize = 4;

/// An envelope for each output, made when it is first needed. The cell holds `None` if the device
/// has no room, or if the comparison is not by value.
type Envelopes = OnceCell<Option<Vec<Envelope>>>;

/// What a tune point keeps to judge outputs by. It is valid for one reference.
#[derive(Default)]
pub struct Judge {
    /// How many comparisons the host has made.
    comparisons_on_host: usize,
    /// These admit outputs that are within the tolerance of the reference.
    around_reference: Envelopes,
    /// Outputs that were found right, as those of the configuration that is being probed or
    /// confirmed. The same bytes need no second judgement.
    accepted: Option<Bytes>,
    /// These admit exactly the bytes of `accepted`.
    around_accepted: Envelopes,
}

impl TunePoint<'_> {
    /// Runs `calls`, and says how the outputs differ from the reference. If they do differ, they
    /// are left in `actual`.
    pub(super) fn run_and_judge(
        &mut self,
        watch: Watch,
        calls: impl FnOnce(&mut Self) -> Result,
    ) -> Outcome<Option<String>> {
        self.run(watch, calls).0?;
        if self.device_agrees()? {
            return Ok(None);
        }
        self.judge.comparisons_on_host += 1;
        device_compare::on_the_host(self.output_bytes(), || {
            self.subject.read(&**self.ops, &mut self.actual)?;
            if self.judge.accepted.as_ref() == Some(&self.actual) {
                return Ok(None);
            }
            let difference = self.subject.difference(self.reference(), &self.actual);
            // No bounds can stand in for a comparison of whole outputs, but equal bytes can.
            let is_whole = |info: &OutputInfo| matches!(info.judged, Judged::AsAWhole);
            if difference.is_none() && self.outputs.iter().all(is_whole) {
                self.judge
                    .accepted
                    .get_or_insert_with(|| self.actual.clone());
            }
            Ok(difference)
        })
    }

    /// Reads the outputs, which have just been found right, into `actual` and remembers them.
    pub(super) fn accept_outputs(&mut self) -> Outcome {
        self.subject.read(&**self.ops, &mut self.actual)?;
        self.judge = Judge {
            accepted: Some(self.actual.clone()),
            ..Judge::default()
        };
        Ok(())
    }

    pub(super) fn output_bytes(&self) -> usize {
        self.reference().iter().map(Vec::len).sum()
    }

    /// Whether the device finds the outputs right. If it does not, the host must decide.
    fn device_agrees(&self) -> Result<bool> {
        let ops = &**self.ops;
        let has_bounds = self.judge.comparisons_on_host >= COMPARISONS_FOR_BOUNDS;
        if !has_bounds && self.judge.accepted.is_none() {
            return Ok(false);
        }
        let Some(regions) = self.comparable_regions()? else {
            return Ok(false);
        };
        let Some(comparer) = Comparer::if_worthwhile(ops, self.output_bytes()) else {
            return Ok(false);
        };
        let are_within = |envelopes: &Option<Vec<Envelope>>| {
            let Some(envelopes) = envelopes else {
                return false;
            };
            regions
                .iter()
                .zip(envelopes)
                .all(|(&region, envelope)| comparer.is_within(ops, region, envelope))
        };
        if let Some(accepted) = &self.judge.accepted {
            let exact = |index: usize| Envelope::exact(ops, regions[index], &accepted[index]).ok();
            let store = || self.envelopes(comparer, &regions, exact);
            let has_same_lengths = regions
                .iter()
                .map(|region| region.len())
                .eq(accepted.iter().map(Vec::len));
            if has_same_lengths && are_within(self.judge.around_accepted.get_or_init(store)) {
                return Ok(true);
            }
        }
        let around = |index: usize| self.envelope_around_reference(index, regions[index]);
        let work_out = || self.envelopes(comparer, &regions, around);
        Ok(has_bounds && are_within(self.judge.around_reference.get_or_init(work_out)))
    }

    /// Returns the outputs' regions, if each is a buffer on the device and as long as its
    /// reference.
    fn comparable_regions(&self) -> Result<Option<Vec<Region>>> {
        let mut regions = Vec::new();
        let outputs = self.subject.regions()?.into_iter().zip(&self.outputs);
        for ((region, info), expected) in outputs.zip(self.reference()) {
            match region {
                Some(region) if region.len() == expected.len() && !info.is_texture => {
                    regions.push(region)
                }
                _ => return Ok(None),
            }
        }
        Ok(Some(regions))
    }

    /// Has `make` upload the envelope of each output, by its index, if the comparer works where
    /// that output is.
    fn envelopes(
        &self,
        comparer: &Comparer,
        regions: &[Region],
        make: impl Fn(usize) -> Option<Envelope>,
    ) -> Option<Vec<Envelope>> {
        device_compare::under_compile_limit(|| {
            let mut envelopes = Vec::new();
            for (index, &region) in regions.iter().enumerate() {
                comparer.try_beside(&**self.ops, region).ok()?;
                envelopes.push(make(index)?);
            }
            Some(envelopes)
        })
    }

    /// Works out the bounds around the reference of one output, and uploads them.
    fn envelope_around_reference(&self, output: usize, region: Region) -> Option<Envelope> {
        let info = &self.outputs[output];
        let Judged::ByValue {
            tolerance_rule,
            elements,
        } = info.judged
        else {
            return None;
        };
        let expected = &self.reference()[output];
        let compared = match elements {
            Some(elements) => expected.get(..elements * info.layout.size)?,
            None => expected.as_slice(),
        };
        Envelope::around(&**self.ops, region, &info.layout, compared, tolerance_rule).ok()
    }
}
