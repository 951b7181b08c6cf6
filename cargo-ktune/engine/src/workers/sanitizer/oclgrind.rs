//! Oclgrind, which runs OpenCL kernels on a simulated device.
//!
//! The first pass is quick: it runs optimised code, and only the first and last work-group of each
//! launch. Both can make a sound kernel look faulty, so most findings need a second opinion.

use super::case::SanitizerCase;
use super::finding::{Finding, SourceLine, reports};
use super::tool::{Pass, Tool, find_program};
use crate::workers::slots::DeviceSlot;
use ktune::__private::tuning::{DeviceInfo, Unit};
use ktune_syntax::tokens::words;

/// The name of the tool and of its program.
pub const NAME: &str = "oclgrind";
/// The race detector takes some 50 bytes for each byte of a buffer, so its memory is capped.
const MAX_MEMORY_KIB: u64 = 3 << 20;
/// Oclgrind prints this after each launch.
const END_OF_LAUNCH: &str = "Instructions executed for kernel";

const INVALID_READ: &str = "a read out of bounds";
const INVALID_WRITE: &str = "a write out of bounds";
const DIVERGENCE: &str = "a barrier or copy that only part of a work-group reaches";
const UNINITIALISED: &str = "a use of an uninitialised value";

/// An installed Oclgrind, and what it needs to know of one case's kernels.
pub struct Oclgrind {
    program: String,
    /// The real device, whose limits the simulator takes on.
    device: DeviceInfo,
    /// Whether work-groups may hand data to each other with fences and atomics. Oclgrind takes that
    /// for a race.
    has_fences: bool,
    /// Whether the kernels may use vector types, whose lanes Oclgrind tracks badly.
    has_vectors: bool,
}

/// How a pass runs a kernel.
#[derive(Clone, Copy, PartialEq)]
struct Mode {
    is_optimised: bool,
    /// Whether it runs only the first and last work-group.
    is_quick: bool,
    tracks_uninitialised: bool,
}

impl Mode {
    /// The mode of the pass that every candidate gets.
    const FIRST: Self = Self {
        is_optimised: true,
        is_quick: true,
        tracks_uninitialised: true,
    };

    fn of(pass: &Pass) -> Self {
        Self {
            is_optimised: !pass.has("--build-options"),
            is_quick: pass.has("--quick"),
            tracks_uninitialised: pass.has("--uninitialized"),
        }
    }
}

impl Oclgrind {
    /// Finds the program. The error tells the user what to install.
    pub fn find(case: &SanitizerCase<'_>, slot: &DeviceSlot) -> Result<Self, String> {
        let program = find_program(NAME, std::iter::empty(), slot).ok_or(
            "install Oclgrind, and winners are also checked for races and invalid accesses",
        )?;
        let mut source: String = case.eval.space.kernels().map(Unit::text).collect();
        if let Some(job) = &case.workload.job {
            source.push_str(&job.resolved);
        }
        Ok(Self {
            program,
            device: slot.device.clone(),
            has_fences: source.contains("_fence") && source.contains("atom"),
            has_vectors: words(&source).any(suggests_vectors),
        })
    }

    fn pass(&self, mode: Mode) -> Pass {
        // opencl3 loads this library in place of the system's. `oclgrind` puts its folder on the
        // loader's path.
        let library = format!(
            "OPENCL_DYLIB_PATH=liboclgrind-rt.{}",
            std::env::consts::DLL_EXTENSION
        );
        let script = format!("ulimit -c 0; ulimit -d {MAX_MEMORY_KIB}; exec \"$0\" \"$@\"");
        let mut words = vec![
            library,
            "sh".to_owned(),
            "-c".to_owned(),
            script,
            self.program.clone(),
        ];
        words.extend(["--data-races", "--inst-counts"].map(str::to_owned));
        let limits = &self.device.limits;
        let numbers = [
            ("--max-errors", 1_000_000),
            ("--max-wgsize", limits.max_threads),
            ("--local-mem-size", limits.shared_bytes),
            ("--compute-units", limits.compute_units),
            ("--global-mem-size", 1 << 30),
            ("--constant-mem-size", 1 << 30),
        ];
        for (flag, number) in numbers {
            words.extend([flag.to_owned(), number.max(1).to_string()]);
        }
        if !mode.is_optimised {
            let mut build_options = "-cl-opt-disable".to_owned();
            // If one lane of an argument is unset, Oclgrind takes all of a built-in function's
            // result for unset.
            if self.has_vectors {
                build_options.push_str(" -ftrivial-auto-var-init=pattern");
            }
            words.extend(["--build-options".to_owned(), build_options]);
        }
        if mode.is_quick {
            words.push("--quick".to_owned());
        }
        if mode.tracks_uninitialised {
            words.push("--uninitialized".to_owned());
        }
        Pass {
            words,
            is_optional: false,
        }
    }

    /// Whether a kernel may have moved the lanes of a vector, as `v.lo += v.hi` does.
    ///
    /// Oclgrind then takes lanes that are set for uninitialised ones.
    fn may_have_shuffled(&self, log: &str) -> bool {
        // A launch that was cut short has not listed its instructions.
        let after_last_launch = log.rsplit(END_OF_LAUNCH).next().unwrap_or(log);
        let is_unlisted = reports(after_last_launch.lines())
            .into_iter()
            .any(|(headline, details)| self.kind_of(headline, &details) == Some(UNINITIALISED));
        log.contains(" - shufflevector") || (self.has_vectors && is_unlisted)
    }

    /// The kind of fault that a report is about, or `None` for what a sound kernel may do too.
    fn kind_of(&self, headline: &str, details: &[&str]) -> Option<&'static str> {
        if headline.contains(" data race at local memory") {
            Some("a data race in local memory")
        } else if headline.contains(" data race at global memory") {
            let is_handover = self.has_fences && is_between_groups(details);
            (!is_handover).then_some("a data race in global memory")
        } else if headline.starts_with("Invalid read of size") {
            Some(INVALID_READ)
        } else if headline.starts_with("Invalid write of size") {
            Some(INVALID_WRITE)
        } else if headline.starts_with("Work-group divergence detected") {
            Some(DIVERGENCE)
        } else if headline.starts_with("Work-item finished without waiting for events") {
            Some("a copy that nothing waits for")
        } else if headline.starts_with("Uninitialized value written to local") {
            // Padding may be copied about. If it reaches a result, that is reported too.
            None
        } else if headline.starts_with("Uninitialized ") || headline.contains(" depends on") {
            Some(UNINITIALISED)
        } else {
            None
        }
    }
}

impl Tool for Oclgrind {
    fn name(&self) -> &'static str {
        NAME
    }

    fn passes(&self) -> Vec<Pass> {
        vec![self.pass(Mode::FIRST)]
    }

    fn findings(&self, log: &str) -> Vec<Finding> {
        let mut findings = Vec::new();
        for (headline, details) in reports(log.lines()) {
            if let Some(kind) = self.kind_of(headline, &details) {
                findings.push(Finding::new(
                    kind,
                    details.into_iter().filter_map(source_line),
                ));
            }
        }
        if self.may_have_shuffled(log) {
            findings.retain(|finding| finding.kind != UNINITIALISED);
        }
        // A race or a stray read often leaves uninitialised values behind.
        findings.sort_by_key(|finding| finding.kind == UNINITIALISED);
        findings
    }

    fn tool_failure(&self, log: &str) -> Option<String> {
        let mut from_error = log
            .lines()
            .skip_while(|line| !line.starts_with("OCLGRIND FATAL ERROR"));
        from_error.nth(1).map(|cause| cause.trim().to_owned())
    }

    fn second_opinion(&self, pass: &Pass, suspected: &Finding, log: &str) -> Option<Pass> {
        let mode = Mode::of(pass);
        // The optimiser adds loads whose values go unused, but never one that is out of bounds.
        let is_out_of_bounds = [INVALID_READ, INVALID_WRITE].contains(&suspected.kind.as_str());
        let may_be_the_optimisers =
            mode.is_optimised && (!is_out_of_bounds || suspected.lines.is_empty());
        // A later launch may have gone astray on data that the skipped work-groups never wrote.
        let first_launch = log.split(END_OF_LAUNCH).next().unwrap_or(log);
        let may_lack_data = mode.is_quick && !suspected.is_among(&self.findings(first_launch));
        // The quicker question is settled first.
        (may_be_the_optimisers || may_lack_data).then(|| {
            self.pass(Mode {
                is_optimised: false,
                is_quick: mode.is_quick && may_be_the_optimisers,
                ..mode
            })
        })
    }

    /// The skipped work-groups leave most of each output unset.
    fn is_often_mistaken(&self, suspected: &Finding) -> bool {
        suspected.kind == UNINITIALISED
    }

    /// Oclgrind lacks some instructions that its own optimiser makes, and cannot track values
    /// through some functions.
    fn fallback(&self, pass: &Pass) -> Option<Pass> {
        let mode = Mode::of(pass);
        if mode.is_optimised {
            Some(self.pass(Mode {
                is_optimised: false,
                ..mode
            }))
        } else if mode.tracks_uninitialised {
            Some(self.pass(Mode {
                tracks_uninitialised: false,
                ..mode
            }))
        } else {
            None
        }
    }

    fn simulator(&self) -> Option<&'static str> {
        Some("Oclgrind")
    }
}

/// Whether `word` is a type such as `float4`.
fn suggests_vectors(word: &str) -> bool {
    let scalar = word.trim_end_matches(|c: char| c.is_ascii_digit());
    let width = &word[scalar.len()..];
    let is_number = ["char", "short", "int", "long", "half", "float", "double"]
        .contains(&scalar.trim_start_matches('u'));
    // A job's arguments have types such as `float32`, and a macro may paste a width onto `vload`.
    (is_number && ["2", "3", "4", "8", "16"].contains(&width)) || scalar == "vload"
}

/// Reads `At line 4 (column 23) of kernels/sum.cl:`.
fn source_line(detail: &str) -> Option<SourceLine> {
    let (location, file) = detail.strip_prefix("At line ")?.split_once(" of ")?;
    SourceLine::new(file.strip_suffix(':')?, location.split(' ').next()?)
}

/// Whether the two work-items of a race are in different work-groups.
fn is_between_groups(details: &[&str]) -> bool {
    let entities = details.iter().filter(|detail| detail.contains(" entity: "));
    let groups: Vec<_> = entities
        .filter_map(|entity| Some(entity.split_once("Group(")?.1))
        .collect();
    matches!(groups[..], [first, second] if first != second)
}
