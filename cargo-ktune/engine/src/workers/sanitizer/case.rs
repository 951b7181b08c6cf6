//! What a sanitizer is asked to run.

use crate::cases::Case;
use crate::plan::Workload;
use crate::workers::eval_target::EvalTarget;
use ktune_search::space::Config;

/// One tune point, on one case.
pub struct SanitizerCase<'a> {
    pub workload: &'a Workload,
    pub case: &'a Case,
    /// The target to launch. Of its `point`, only the ordinal counts.
    pub eval: &'a EvalTarget,
}

/// The runs whose speed says something about each other: those of one workload, with the default's
/// kept apart.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct SpeedGroup {
    workload: String,
    is_default: bool,
}

impl SanitizerCase<'_> {
    /// A rough measure of the case's work, which is the product of its integers.
    pub fn size(&self) -> f64 {
        let mut values = self.case.values.clone();
        for (name, value) in &self.case.given {
            values.insert(name.clone(), (*value).into());
        }
        values
            .values()
            .filter_map(|value| value.as_i64())
            .map(|value| value.max(1) as f64)
            .product()
    }

    /// The group of the run of `config` on this case.
    pub(super) fn speed_group(&self, config: Config) -> SpeedGroup {
        SpeedGroup {
            workload: self.workload.id.clone(),
            is_default: config == self.eval.space.baseline(),
        }
    }
}
