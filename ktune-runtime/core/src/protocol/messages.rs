//! The engine's requests, and a worker's replies.

use super::failure::Failure;
use super::program::CallRange;
use super::reference::{Confirmation, IgnoredWorkspaces, IgnoredZones, Overwritten, Reference};
use super::sampled_checks::CheckEvent;
use super::target::{Candidate, Target, TargetId};
use super::whole_run::{RunReport, RunSettings};
use crate::device::{DeviceInfo, OpenedAs};
use crate::goal::GoalSpec;
use crate::unit::Unit;

/// What the engine asks a worker to do.
#[derive(Clone, Debug)]
pub enum Request {
    /// Lists the backend's devices.
    Devices,
    /// Compiles a unit for another worker. It needs no `Open`.
    Compile {
        device: DeviceInfo,
        unit: Unit,
        /// If this is set, the artifact is text: the kernel's symbol on a line, and then what the
        /// compiler says of its resources.
        for_compiler_log: bool,
    },
    /// Compiles units for the trials of a search, in whatever way is soonest. It needs no `Open`.
    CompileQuickly {
        device: DeviceInfo,
        units: Vec<Unit>,
    },
    /// Opens the device that all later requests use.
    Open { device: DeviceInfo },
    /// Runs the workload on a case, up to its first tune point.
    Enter {
        case: u32,
        /// These integers replace some of the case's values.
        given: Vec<(String, i64)>,
    },
    /// Lets a program run on to its next call of the target, which is then a tune point. The reply
    /// is `CaseEnded` if the range has no such call.
    RunTo { target: TargetId, calls: CallRange },
    /// Lets a program run from its start to its end.
    RunWhole { settings: RunSettings },
    /// Cuts a whole run short. It has no reply of its own.
    Stop,
    /// Runs on to the next tune point, or to the end of the case.
    Leave,
    /// Finds the targets that the tuned call reaches, and the valid configurations of each.
    DryRun,
    /// Makes these run in place of the defaults, until the worker leaves this tune point. See
    /// [`stand_in_for`](super::stand_in_for).
    StandIn { candidates: Vec<Candidate> },
    /// Stays in the target's prologue for good, to answer `Allows` and `AllowsAt`.
    Consult { target: TargetId },
    /// Asks whether a configuration satisfies `require`.
    Allows { config: u64 },
    /// Asks the same for each of `configs`, as if the call had each of `keys`.
    AllowsAt {
        keys: Vec<Vec<i64>>,
        configs: Vec<u64>,
    },
    /// Establishes what is right at this tune point. The requests below need it, unless they say
    /// otherwise.
    Reference,
    /// Runs the defaults again, to learn whether they give the same result twice.
    Reproduce,
    /// Runs the defaults again, to learn whether a candidate has damaged the worker.
    Recheck,
    /// Runs a candidate, and compares its outputs with the reference.
    Check {
        candidate: Candidate,
        /// Whether to check too that it leaves the inputs alone.
        inputs_too: bool,
        /// Those of its kernels that other workers have compiled.
        artifacts: Vec<Artifact>,
    },
    /// Drops all loaded kernels, so that each is loaded anew.
    ForgetKernels,
    /// Finds how to take samples of a target, from the time that this candidate takes.
    Calibrate {
        candidate: Candidate,
        /// Whether several calls may be timed as one. The call must then reach no other target.
        may_batch: bool,
        /// If the worker is a program: a configuration that ran in a whole run, and the seconds
        /// that one call took there.
        in_program: Option<(u64, f64)>,
    },
    /// Takes one sample of a candidate's time.
    Time {
        candidate: Candidate,
        timing: Timing,
        /// What other targets run meanwhile, in place of their defaults.
        beside: Vec<Candidate>,
    },
    /// Measures the errors of a candidate's outputs.
    Accuracy { candidate: Candidate },
    /// Lets the workload's own observers watch a candidate.
    Observe { candidate: Candidate },
    /// Repeats the call while the engine reads sensors. The reply says for how many seconds it did.
    KeepBusy { candidate: Candidate, seconds: f64 },
    /// Makes one call under a profiler, and ends the process with no reply.
    Profile { candidate: Candidate },
    /// Computes a metric with one of the workload's closures.
    Derive {
        closure: usize,
        values: Vec<(String, f64)>,
    },
    /// Sums up what is right at this tune point, for another worker.
    Export {
        /// What an untuned build runs here.
        default: Candidate,
    },
    /// Finds which contents of the guard zones the default ignores. It needs `Export`.
    ProbeZones { default: Candidate },
    /// Finds which earlier contents of an output the default ignores. It may crash or hang on them.
    ProbeOutput { default: Candidate, output: usize },
    /// Finds the same for the workspaces.
    ProbeWorkspaces { default: Candidate },
    /// Makes every call of the candidate's target run the candidate from now on, also outside
    /// `tune`. It comes before `Enter`.
    Dedicate { candidate: Candidate },
    /// Checks a candidate against another worker's reference, on up to `launches` launches. It
    /// needs no `Reference`.
    Confirm {
        candidate: Candidate,
        reference: Reference,
        launches: u32,
        /// What other targets run meanwhile, in place of their defaults.
        beside: Vec<Candidate>,
    },
    /// Ends the process normally and with no reply, so that a sanitizer finishes its report. It
    /// needs no `Reference`.
    Exit,
    /// Makes one call with no check, for a sanitizer to watch. It needs no `Reference`.
    Launch {
        candidate: Candidate,
        /// What the call's other targets run, in place of their defaults.
        beside: Vec<Candidate>,
        /// Once the call has taken this many seconds, the end of a visit of the candidate's target
        /// ends it too. The worker then answers, and waits for `Exit`.
        enough_seconds: Option<f64>,
    },
}

/// What a worker tells the engine.
#[derive(Clone, Debug)]
pub enum Reply {
    /// This is a worker's first message.
    Hello {
        backend: String,
        cases: Vec<ListedCase>,
    },
    /// Answers `Devices`.
    Devices { devices: Vec<DeviceInfo> },
    /// Answers `Compile`.
    Artifact { bytes: Vec<u8> },
    /// Answers `CompileQuickly`. A unit that has no artifact needs a `Compile`.
    Artifacts { artifacts: Vec<Option<Vec<u8>>> },
    /// Answers `Open`, with the name and version of the device's compiler.
    Opened { compiler: String },
    /// Answers `Enter` or `Leave`, if the workload has come to a tune point.
    Stopped {
        /// Whether the user has said what is right here.
        has_reference: bool,
    },
    /// Answers `Enter` or `Leave`, if the workload has returned.
    CaseEnded,
    /// Answers `RunWhole`. The process then ends, with the program's own exit status.
    Ran { report: RunReport },
    /// Reports a step in the comparison of a call with the default, during a checked whole run.
    CallChecked { event: CheckEvent },
    /// Reports a target during a dry run, before its body runs, since that may never return.
    Reached {
        target: TargetId,
        /// What an untuned build runs, and then some others from all over the space.
        configs: Vec<u64>,
    },
    /// Answers `DryRun`.
    DryRunDone {
        targets: Vec<Target>,
        /// The targets that ran on another device than the open one, each with that device. They
        /// are not among `targets`, unless another of their calls ran on the open device.
        elsewhere: Vec<(TargetId, DeviceInfo)>,
        /// The targets of other backends than the workload's, each with its backend's name.
        of_other_backends: Vec<(TargetId, String)>,
        /// How the call failed, if it did.
        failure: Option<Failure>,
        warnings: Vec<String>,
        goal_spec: GoalSpec,
        /// The device of the call's last site, if its backend lets a program choose its limits.
        opened_as: Option<OpenedAs>,
    },
    /// Answers `Reference`.
    Referenced {
        /// Whether the reference is the user's, and not only what the defaults gave.
        is_explicit: bool,
        /// This changes with the data that the call is given.
        input_digest: u64,
        /// The same, but without the default's outputs, which an edit to any kernel may change.
        given_digest: u64,
    },
    /// Answers a request that has succeeded and has no other result.
    Passed,
    /// Answers `Allows`, if the configuration breaks `require`.
    Refused,
    /// Answers `AllowsAt` with a 1 or a 0 for each pair, by key and then by configuration.
    Allowed { flags: Vec<u8> },
    /// Answers `Calibrate`.
    Calibrated { timing: Timing },
    /// Answers `Time`.
    Timed {
        seconds: f64,
        /// Whether the device's work was held back until all of it was queued.
        gate_held: bool,
    },
    /// Answers `Accuracy` or `Observe`.
    Observed { values: Vec<(String, f64)> },
    /// Answers `KeepBusy` or `Derive`.
    Number { value: f64 },
    /// Answers `Export`.
    Exported { reference: Reference },
    /// Answers `ProbeZones`.
    ZonesProbed {
        zones: IgnoredZones,
        /// This is set if some contents do make a difference.
        failure: Option<Failure>,
    },
    /// Answers `ProbeOutput`.
    OutputProbed { overwritten: Option<Overwritten> },
    /// Answers `ProbeWorkspaces`.
    WorkspacesProbed { workspaces: IgnoredWorkspaces },
    /// Answers `Confirm`.
    Confirmed { confirmation: Confirmation },
    /// Reports that the worker has begun to build a kernel, so that another time limit applies.
    Compiling,
    /// Reports that it has finished.
    Compiled,
    /// Answers any request that has failed.
    Failed { failure: Failure },
}

/// A workload's case: the name and `Debug` value of each argument, and the case's weight.
pub type ListedCase = (Vec<(String, String)>, f64);

/// A unit, and what compiling it gave.
pub type Artifact = (Unit, Result<Vec<u8>, Failure>);

/// How one sample is taken. It is the same for all of a target's candidates, so that they compare.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Timing {
    /// How many calls lie between two timestamps. It is 1 if a second call could change anything.
    pub batch: u32,
    /// How many batches are timed, each after the buffers are restored. The sample is their mean.
    pub repeats: u32,
    /// Whether the device's work is held back until all of it is queued.
    pub gated: bool,
    /// Whether the inputs stay in the device's cache from the last call.
    pub is_warm: bool,
    /// If this is set, the tuned call waits at the target's first visit, and only that site's body
    /// is repeated. The sample is its time, multiplied by this number of visits.
    pub site_visits: Option<u32>,
}
