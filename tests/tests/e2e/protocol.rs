//! Pins the bytes that the command and a worker exchange.
//!
//! A user's runtime may be older or newer than the command, and only the protocol's version tells
//! the two whether they understand each other. Neighbouring fields have different values here, so
//! that a change in their order changes the bytes.

use ktune::__private::tuning::*;
use ktune::__private::{DeviceLimits, Kind};
use ktune_tests::assert_snapshot;
use std::fmt::Debug;

/// A frame starts with its length, in this many bytes. The variant's tag comes next.
const LENGTH_BYTES: usize = 8;

/// A frame with `tag`, followed by enough zeros for the fields of any variant.
fn frame_of_zeros(tag: u8) -> Vec<u8> {
    const LENGTH: usize = 512;
    let mut frame = (LENGTH as u64).to_le_bytes().to_vec();
    frame.push(tag);
    frame.resize(LENGTH_BYTES + LENGTH, 0);
    frame
}

/// Every variant of an enum, with its tag.
///
/// It asks the decoder about each possible tag, so it also finds a variant that is new.
fn variants<T>(decode: impl Fn(&[u8]) -> Option<T>) -> Vec<(u8, T)> {
    let mut found = Vec::new();
    for tag in 0..=u8::MAX {
        if let Some(variant) = decode(&frame_of_zeros(tag)) {
            found.push((tag, variant));
        }
    }
    found
}

fn variant_name(value: &impl Debug) -> String {
    let text = format!("{value:?}");
    text.chars().take_while(|c| c.is_alphanumeric()).collect()
}

/// Lists the bytes of each of `examples`, in the order of their tags.
///
/// Every variant must have an example, and every example must survive a round trip.
fn describe<T: Debug>(
    title: &str,
    examples: &[T],
    encode: impl Fn(&T) -> Vec<u8>,
    decode: impl Fn(&[u8]) -> Option<T>,
) -> String {
    let mut text = format!("\n# {title}\n");
    for (tag, variant) in variants(&decode) {
        let name = variant_name(&variant);
        let Some(example) = examples.iter().find(|other| variant_name(other) == name) else {
            panic!(
                "add an example of {title}::{name} to this test, and raise the protocol's VERSION"
            );
        };
        let frame = encode(example);
        assert_eq!(frame[LENGTH_BYTES], tag);
        let decoded = decode(&frame).expect("what was sent can be received");
        assert_eq!(format!("{decoded:?}"), format!("{example:?}"));

        text += &format!("{name}\n");
        for row in frame.chunks(48) {
            let digits: String = row.iter().map(|byte| format!("{byte:02x}")).collect();
            text += &format!("    {digits}\n");
        }
    }
    text
}

/// Calls `describe` with the protocol's own encoding. It is a macro because that trait is private.
macro_rules! describe {
    ($title:literal, $examples:expr) => {
        describe(
            $title,
            &$examples,
            |message| {
                let mut frame = Vec::new();
                send(&mut frame, message).unwrap();
                frame
            },
            |mut frame| receive(&mut frame).ok(),
        )
    };
}

/// Lists the tag of each variant of an enum that has no fields.
fn describe_tags<T: Debug>(title: &str, decode: impl Fn(&[u8]) -> Option<T>) -> String {
    let mut text = format!("\n# {title}\n");
    for (tag, variant) in variants(decode) {
        text += &format!("{tag} {variant:?}\n");
    }
    text
}

fn pairs(name: &str, value: &str) -> Vec<(String, String)> {
    vec![(name.to_owned(), value.to_owned())]
}

fn device() -> DeviceInfo {
    DeviceInfo {
        backend: "cuda".into(),
        index: 1,
        identity: Identity {
            name: "H100".into(),
            architecture: "sm_90".into(),
            vendor: "NVIDIA".into(),
        },
        kind: DeviceKind::Accelerator,
        driver: "580".into(),
        uuid: "uuid".into(),
        limits: DeviceLimits {
            max_threads: 1024,
            shared_bytes: 49152,
            warp_size: 32,
            compute_units: 132,
        },
        memory_bytes: 1 << 36,
        is_exclusive: true,
        steering: Vec::new(),
    }
}

fn unit() -> Unit {
    Unit {
        defines: pairs("V", "2"),
        path: "k.cu".into(),
        entry: "k".into(),
        options: vec!["-O3".into()],
        source: "source".into(),
        tool: Some(Tool {
            language: Language::Cuda,
            command: vec!["nvcc".into()],
            version: "13".into(),
            is_launcher: true,
        }),
    }
}

fn target_id() -> TargetId {
    TargetId {
        package: "app".into(),
        site: "sum".into(),
        defines: pairs("T", "int"),
        key: vec![("n".into(), -3)],
    }
}

fn target() -> Target {
    Target {
        id: target_id(),
        params: vec![ParamInfo {
            name: "V".into(),
            kind: Kind::F64,
            values: vec!["0.5".into()],
        }],
        kernels: vec![(unit(), 1)],
        valid: vec![0, 5],
        estimate: Some(9),
        clauses: vec!["V > 0".into()],
        features: vec!["n % V".into()],
        validity_varies: true,
        generated: Some(GeneratedKernels {
            params: 1,
            variants: vec![(3, Vec::new())],
        }),
        rule_default: Some(2),
    }
}

fn candidate() -> Candidate {
    Candidate {
        target: target_id(),
        config: 5,
    }
}

fn failure() -> Failure {
    Failure::new(FailureKind::Launch, "too large")
}

fn timing() -> Timing {
    Timing {
        is_warm: true,
        site_visits: Some(2),
        batch: 8,
        repeats: 3,
        gated: true,
    }
}

fn goal_spec() -> GoalSpec {
    GoalSpec {
        metrics: vec![("a".into(), Some("2 * time".into())), ("b".into(), None)],
        objectives: vec!["a:max".into()],
        bounds: vec!["b < 1".into()],
        pick: Some("knee".into()),
        observers: vec!["nvml".into()],
        has_own_observers: true,
        constants: pairs("N", "4"),
    }
}

/// Zones with the `Fill` that has this tag. That type is private, so the decoder makes the value.
fn zones(tag: u8) -> IgnoredZones {
    let fill = receive(&mut frame_of_zeros(tag).as_slice()).unwrap();
    IgnoredZones {
        fills: vec![fill],
        includes_own_outputs: true,
    }
}

fn overwritten() -> Overwritten {
    Overwritten {
        output: 2,
        values: Some(vec![true, false]),
        fills: zones(1).fills,
    }
}

fn workspaces() -> IgnoredWorkspaces {
    IgnoredWorkspaces {
        leftovers: vec![4],
        fills: vec![(6, zones(3).fills[0])],
    }
}

fn reference() -> Reference {
    Reference {
        outputs: vec![vec![1, 2, 3]],
        initial_outputs: vec![vec![4, 5, 6]],
        default_config: 3,
        default_failure: Some(failure()),
        untouched_inputs: vec![false, true],
        zones: zones(4),
        overwritten: vec![overwritten()],
        workspaces: workspaces(),
    }
}

/// One row of each kind.
fn given_rows() -> Vec<GivenRow> {
    let config = || pairs("V", "2");
    let multiples = ktune_syntax::tuned::Multiples {
        of: 2,
        least: 4,
        most: 8,
    };
    let formula = GivenFormula::Apply {
        operation: ktune_syntax::formula::Operation::Divide,
        arguments: vec![
            GivenFormula::Key { index: 1 },
            GivenFormula::Number { value: 0.5 },
        ],
    };
    vec![
        GivenRow::Winner {
            key: target_id().key,
            config: config(),
            is_neighbour: true,
            is_fallback: false,
        },
        GivenRow::Evidence {
            config: config(),
            sizes: vec![("n".into(), multiples)],
        },
        GivenRow::Failed {
            config: config(),
            is_wrong: true,
            is_rule_default: false,
        },
        GivenRow::Text {
            config: config(),
            digest: 9,
        },
        GivenRow::Selector {
            key: vec!["n".into()],
            portfolio: vec![config()],
            tree: GivenTree::Split {
                formula,
                bound: 1.5,
                branches: vec![GivenTree::Leaf { ranking: vec![3] }],
            },
        },
        GivenRow::Table {
            key: vec!["n".into()],
            configs: vec![config()],
            rows: vec![GivenTableRow {
                key: vec![7],
                config: 2,
                is_measured: true,
            }],
        },
        GivenRow::ShortList {
            keys: vec![vec![("n".into(), 7)]],
            members: vec![(config(), vec![1.5])],
        },
    ]
}

fn run_settings() -> RunSettings {
    let with_defines = |row| (pairs("T", "int"), row);
    let device = GivenDevice {
        backend: "cuda".into(),
        name: "H100".into(),
        architecture: "sm_90".into(),
        vendor: "NVIDIA".into(),
        limits: Some(GivenLimits {
            max_threads: 1024,
            shared_bytes: 49152,
            warp_size: 32,
        }),
        rows: given_rows().into_iter().map(with_defines).collect(),
    };
    RunSettings {
        mode: RunMode::Profiled,
        sites: vec![GivenSite {
            package: "app".into(),
            site: "sum".into(),
            holds_one_config: true,
            devices: vec![device],
        }],
        cut_at: Some(6),
    }
}

fn run_report() -> RunReport {
    let totals = CallTotals {
        calls: 9,
        untimed_calls: 1,
        seconds: 0.5,
        first_call: 2,
        last_call: 11,
        config: 5,
        step: 3,
    };
    RunReport {
        wall_seconds: 1.5,
        compile_seconds: 0.25,
        calls: 12,
        was_cut_short: true,
        families: vec![FamilyProfile {
            package: "app".into(),
            site: "sum".into(),
            defines: pairs("T", "int"),
            key_names: vec!["n".into()],
            device: device(),
            binding: "Stream".into(),
            configs: vec![(5, "V=2".into())],
            keys: vec![(vec![7], totals)],
            other_keys: None,
        }],
        outside_seconds: Some(0.125),
    }
}

fn requests() -> Vec<Request> {
    vec![
        Request::RunWhole {
            settings: run_settings(),
        },
        Request::Stop,
        Request::RunTo {
            target: target_id(),
            calls: CallRange { from: 2, until: 7 },
        },
        Request::Devices,
        Request::Compile {
            device: device(),
            unit: unit(),
            for_compiler_log: true,
        },
        Request::CompileQuickly {
            device: device(),
            units: vec![unit()],
        },
        Request::ForgetKernels,
        Request::Open { device: device() },
        Request::Enter {
            case: 2,
            given: vec![("n".into(), 7)],
        },
        Request::Leave,
        Request::DryRun,
        Request::StandIn {
            candidates: vec![candidate()],
        },
        Request::Consult {
            target: target_id(),
        },
        Request::Allows { config: 5 },
        Request::AllowsAt {
            keys: vec![vec![1, -2]],
            configs: vec![3],
        },
        Request::Reference,
        Request::Reproduce,
        Request::Recheck,
        Request::Check {
            candidate: candidate(),
            inputs_too: true,
            artifacts: vec![(unit(), Ok(vec![1, 2])), (unit(), Err(failure()))],
        },
        Request::Calibrate {
            candidate: candidate(),
            may_batch: true,
            in_program: Some((3, 0.5)),
        },
        Request::Time {
            beside: vec![candidate()],
            candidate: candidate(),
            timing: timing(),
        },
        Request::Accuracy {
            candidate: candidate(),
        },
        Request::Observe {
            candidate: candidate(),
        },
        Request::KeepBusy {
            candidate: candidate(),
            seconds: 0.25,
        },
        Request::Profile {
            candidate: candidate(),
        },
        Request::Derive {
            closure: 1,
            values: vec![("time".into(), 1.5)],
        },
        Request::Export {
            default: candidate(),
        },
        Request::ProbeZones {
            default: candidate(),
        },
        Request::ProbeOutput {
            default: candidate(),
            output: 2,
        },
        Request::ProbeWorkspaces {
            default: candidate(),
        },
        Request::Dedicate {
            candidate: candidate(),
        },
        Request::Confirm {
            candidate: candidate(),
            reference: reference(),
            launches: 100,
            beside: vec![candidate()],
        },
        Request::Exit,
        Request::Launch {
            beside: Vec::new(),
            enough_seconds: Some(0.5),
            candidate: candidate(),
        },
    ]
}

fn replies() -> Vec<Reply> {
    vec![
        Reply::CallChecked {
            event: CheckEvent::Began {
                candidate: candidate(),
            },
        },
        Reply::Ran {
            report: run_report(),
        },
        Reply::Hello {
            backend: "cuda".into(),
            cases: vec![(pairs("n", "7"), 2.0)],
        },
        Reply::Devices {
            devices: vec![device()],
        },
        Reply::Artifacts {
            artifacts: vec![None, Some(vec![1, 2])],
        },
        Reply::Artifact {
            bytes: vec![1, 2, 3],
        },
        Reply::Opened {
            compiler: "NVRTC".into(),
        },
        Reply::Stopped {
            has_reference: true,
        },
        Reply::Reached {
            target: target_id(),
            configs: vec![0, 5],
        },
        Reply::CaseEnded,
        Reply::DryRunDone {
            elsewhere: Vec::new(),
            of_other_backends: Vec::new(),
            targets: vec![target()],
            failure: Some(failure()),
            warnings: vec!["slow".into()],
            goal_spec: goal_spec(),
            opened_as: Some(OpenedAs {
                limits: Default::default(),
                timing: "by timestamps".into(),
            }),
        },
        Reply::Referenced {
            is_explicit: true,
            input_digest: 0x0102_0304_0506_0708,
            given_digest: 9,
        },
        Reply::Passed,
        Reply::Refused,
        Reply::Allowed { flags: vec![1, 0] },
        Reply::Calibrated { timing: timing() },
        Reply::Timed {
            seconds: 0.25,
            gate_held: true,
        },
        Reply::Observed {
            values: vec![("energy".into(), 1.5)],
        },
        Reply::Number { value: -1.5 },
        Reply::Compiling,
        Reply::Compiled,
        Reply::Failed { failure: failure() },
        Reply::Exported {
            reference: reference(),
        },
        Reply::ZonesProbed {
            zones: zones(4),
            failure: None,
        },
        Reply::OutputProbed {
            overwritten: Some(overwritten()),
        },
        Reply::WorkspacesProbed {
            workspaces: workspaces(),
        },
        Reply::Confirmed {
            confirmation: Confirmation::Refused,
        },
    ]
}

fn confirmations() -> Vec<Confirmation> {
    vec![
        Confirmation::Right {
            texts: vec![5],
            defaults: vec![6],
            checks: vec!["repeats".into()],
        },
        Confirmation::Unsteady {
            message: "wrong once".into(),
        },
        Confirmation::Refused,
    ]
}

#[test]
fn the_bytes_of_every_message_are_as_recorded() {
    let mut text = format!("version {VERSION}\ngreeting {GREETING:?}\n");
    text += &format!("variables {WORKER_VARIABLE} {SCRATCH_VARIABLE}\n");
    text += &describe!("Request", requests());
    text += &describe!("Reply", replies());
    text += &describe!("Confirmation", confirmations());
    text += &describe_tags::<FailureKind>("FailureKind", |mut frame| receive(&mut frame).ok());
    text += &describe_tags::<DeviceKind>("DeviceKind", |mut frame| receive(&mut frame).ok());
    text += &describe_tags::<Language>("Language", |mut frame| receive(&mut frame).ok());
    text += &describe_tags::<Kind>("Kind", |mut frame| receive(&mut frame).ok());
    text += &describe_tags("Fill", |mut frame| {
        let mut fills = zones(0).fills;
        fills.push(receive(&mut frame).ok()?);
        fills.pop()
    });
    assert_snapshot(
        "protocol.txt",
        &text,
        "If any bytes or tags have changed, and not only a name, raise the protocol's VERSION.",
    );
}
