//! The tag of each variant and the order of each type's fields, which together fix the bytes.
//!
//! Any change here must raise [`VERSION`](super::VERSION).

use super::failure::{Failure, FailureKind};
use super::messages::{Reply, Request, Timing};
use super::program::CallRange;
use super::reference::{
    Confirmation, Fill, IgnoredWorkspaces, IgnoredZones, Overwritten, Reference,
};
use super::target::{Candidate, GeneratedKernels, ParamInfo, Target, TargetId};
use super::wire::{Wire, wire};
use crate::device::{DeviceInfo, DeviceKind, DeviceLimits, Identity, OpenedAs};
use crate::goal::GoalSpec;
use crate::param::Kind;
use crate::unit::{Language, Tool, Unit};

wire!(enum Request {
    0 Devices,
    1 Compile { device, unit, for_compiler_log },
    2 Open { device },
    3 Enter { case, given },
    4 Leave,
    5 DryRun,
    6 Reference,
    7 Recheck,
    8 Check { candidate, inputs_too, artifacts },
    9 Calibrate { candidate, may_batch, in_program },
    10 Time { candidate, timing, beside },
    11 Consult { target },
    12 Allows { config },
    13 AllowsAt { keys, configs },
    14 Accuracy { candidate },
    15 Observe { candidate },
    16 KeepBusy { candidate, seconds },
    17 Profile { candidate },
    18 Derive { closure, values },
    19 Reproduce,
    20 Export { default },
    21 Dedicate { candidate },
    22 Confirm { candidate, reference, launches, beside },
    23 Launch { candidate, beside, enough_seconds },
    24 ProbeZones { default },
    25 ProbeOutput { default, output },
    26 ProbeWorkspaces { default },
    27 RunTo { target, calls },
    28 CompileQuickly { device, units },
    29 ForgetKernels,
    40 Exit,
    50 StandIn { candidates },
    60 RunWhole { settings },
    61 Stop,
});
wire!(enum Reply {
    0 Hello { backend, cases },
    1 Devices { devices },
    2 Artifact { bytes },
    3 Opened { compiler },
    4 Stopped { has_reference },
    5 CaseEnded,
    6 DryRunDone { targets, elsewhere, of_other_backends, failure, warnings, goal_spec, opened_as },
    7 Referenced { is_explicit, input_digest, given_digest },
    8 Passed,
    9 Calibrated { timing },
    10 Timed { seconds, gate_held },
    11 Compiling,
    12 Compiled,
    13 Failed { failure },
    14 Refused,
    15 Allowed { flags },
    16 Observed { values },
    17 Number { value },
    18 Exported { reference },
    19 Confirmed { confirmation },
    20 ZonesProbed { zones, failure },
    21 OutputProbed { overwritten },
    22 WorkspacesProbed { workspaces },
    23 Artifacts { artifacts },
    50 Reached { target, configs },
    60 Ran { report },
    70 CallChecked { event },
});
wire!(enum Confirmation { 0 Right { checks, texts, defaults }, 1 Unsteady { message }, 2 Refused });
wire!(struct Reference {
    outputs, initial_outputs, default_config, default_failure, untouched_inputs, zones, overwritten,
    workspaces,
});
wire!(struct IgnoredWorkspaces { leftovers, fills });
wire!(struct IgnoredZones { fills, includes_own_outputs });
wire!(struct Overwritten { output, values, fills });
wire!(enum Fill { 0 Zero, 1 One, 2 Low, 3 High, 4 Nan });
wire!(enum FailureKind {
    0 Wrong,
    1 Compile,
    2 Launch,
    3 Crash,
    4 Environment,
    5 Workload,
    6 Input,
    7 Unsupported,
    8 Panic,
    9 CompileWithFix,
    10 Tensor,
});
wire!(enum DeviceKind { 0 Gpu, 1 Accelerator, 2 Cpu, 3 Simulator });
wire!(enum Kind { 0 Integer, 1 F32, 2 F64, 3 Bool, 4 Text, 5 Json });
wire!(enum Language { 0 C, 1 Cpp, 2 Fortran, 3 Cuda, 4 Hip });
wire!(struct GoalSpec {
    metrics, objectives, bounds, pick, observers, has_own_observers, constants,
});
wire!(struct Failure { kind, message });
wire!(struct TargetId { package, site, defines, key });
wire!(struct Target {
    id, params, kernels, generated, rule_default, valid, estimate, clauses, features,
    validity_varies,
});
wire!(struct GeneratedKernels { params, variants });
wire!(struct ParamInfo { name, kind, values });
wire!(struct Candidate { target, config });
wire!(struct CallRange { from, until });
wire!(struct Timing { batch, repeats, gated, is_warm, site_visits });
wire!(struct Unit { defines, path, entry, options, source, tool });
wire!(struct Tool { language, command, version, is_launcher });
wire!(struct Identity { name, architecture, vendor });
wire!(struct DeviceInfo {
    backend, index, identity, kind, driver, uuid, limits, memory_bytes, is_exclusive, steering,
});
wire!(struct DeviceLimits { max_threads, shared_bytes, warp_size, compute_units });
wire!(struct OpenedAs { limits, timing });
