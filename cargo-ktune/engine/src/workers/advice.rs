//! The error for a default configuration that fails, with advice on what to do about it.
//!
//! A compiler's log often shows that the fault is in a library, header or option, and not in the
//! kernel.

use crate::error::Error;
use ktune_search::trial::{Fault, Status};

/// The ways in which GCC, Clang, NVIDIA's compilers and the linkers word one problem. Each is the
/// text before a name, and the text after it.
type Wordings = &'static [(&'static str, &'static str)];

const MISSING_LIBRARY: Wordings = &[
    ("cannot find -l", ""),
    ("unable to find library -l", ""),
    ("library not found for -l", ""),
    ("ld: library ", " not found"),
];
const UNLOADABLE_LIBRARY: Wordings = &[("", ": cannot open shared object file")];
const UNDEFINED_SYMBOL: Wordings = &[("undefined symbol: ", ""), ("undefined reference to ", "")];
const MISSING_HEADER: Wordings = &[
    ("fatal error: ", ": No such file"),
    ("", " file not found"),
    ("open source file ", ""),
];
const MISSING_MODULE: Wordings = &[("Cannot open module file ", "")];
const MISSING_FILE: Wordings = &[
    ("cannot find ", ": No such file"),
    ("no such file or directory: ", ""),
];
const UNKNOWN_OPTION: Wordings = &[
    ("unrecognized command-line option ", ""),
    ("unrecognized option ", ""),
    ("unknown argument: ", ""),
    ("Unknown option ", ""),
    ("Invalid build option: ", ""),
];
const UNDECLARED_NAME: Wordings = &[
    ("undeclared identifier ", ""),
    ("unknown type name ", ""),
    ("identifier ", " is undefined"),
    ("", " undeclared"),
    ("", " was not declared"),
    ("", " does not name a type"),
    ("Symbol ", " at (1) has no IMPLICIT type"),
];

/// The error for a default configuration that has `fault`, with advice.
pub fn default_failed(fault: &Fault) -> Error {
    let error = default_failed_without_advice(fault);
    match advice(fault) {
        Some(advice) => error.help(advice),
        None => error,
    }
}

/// The error of [`default_failed`] without its advice, for a caller that knows the cause better.
pub fn default_failed_without_advice(fault: &Fault) -> Error {
    Error::tuning(format!(
        "the default configuration fails ({}): {}",
        fault.status, fault.message
    ))
}

/// The names that the compiler has found no declaration of.
pub fn undeclared_names(fault: &Fault) -> Vec<&str> {
    names(&fault.message, UNDECLARED_NAME)
}

/// What to do about `fault`, unless its own message says that.
fn advice(fault: &Fault) -> Option<String> {
    let advice = match fault.status {
        Status::CompileError if fault.is_compile_timeout || fault.has_own_fix => return None,
        Status::CompileError => return Some(advice_on_log(&fault.message)),
        // This is how wgpu fails over a buffer of another instance.
        _ if fault.message.contains("BufferId(") => {
            "if the workload opens a device of its own, go on with `let t = t.on(&device, &queue);`"
        }
        _ if fault.message.contains("is still mapped") => {
            "ktune reads each buffer that the site is given; unmap it before the call"
        }
        _ if fault.message.contains("the workload's own comparison") => {
            "see that the comparison accepts a right result; the last chunk of `compare_chunks` \
             may be shorter than the others"
        }
        Status::Crash | Status::Wrong => {
            "see that the buffers are large enough, and that the launch's arguments match the \
             kernel's"
        }
        Status::Timeout => "see that the kernel ends, or give it a smaller case",
        _ => {
            "see that the launch's arguments and sizes suit the kernel with the first value of \
             each parameter"
        }
    };
    Some(advice.to_owned())
}

fn advice_on_log(log: &str) -> String {
    let first = |wordings| names(log, wordings).first().copied();
    if let Some(name) = first(MISSING_LIBRARY) {
        format!(
            "the library `{name}` is missing; install it, or name its folder with `-L` in `options`"
        )
    } else if let Some(name) = first(UNLOADABLE_LIBRARY) {
        format!(
            "the library `{name}` cannot be loaded; name its folder in LD_LIBRARY_PATH, or with \
             `-Wl,-rpath,`"
        )
    } else if let Some(name) = first(UNDEFINED_SYMBOL) {
        format!(
            "nothing defines `{name}`; name its library with `-l`, or its source file, in `options`"
        )
    } else if let Some(name) = first(MISSING_HEADER).or_else(|| first(MISSING_MODULE)) {
        format!(
            "the compiler does not find `{name}`; install it, or name its folder with `-I` in \
             `options`. If a macro names it in a site's kernel, write the name in the `#include`, \
             so that ktune can embed the file"
        )
    } else if let Some(name) = first(MISSING_FILE) {
        format!(
            "`options` names `{name}`, which is missing; paths start at the job's folder, or \
             beside Cargo.toml"
        )
    } else if let Some(name) = first(UNKNOWN_OPTION) {
        format!("this compiler has no option `{name}`; take it out of `options`")
    } else if let Some(name) = first(UNDECLARED_NAME)
        && !name.contains(char::is_lowercase)
    {
        format!(
            "nothing defines `{name}`; list it as a parameter or a define. If it is a parameter of \
             another kernel in the file, put that kernel under `#ifdef {name}`, since the whole \
             file is compiled"
        )
    } else {
        "the kernel and its `options` must compile with the first value of each parameter"
            .to_owned()
    }
}

/// The words of `log` that stand where one of `wordings` has its name, without their quotes.
fn names(log: &str, wordings: Wordings) -> Vec<&str> {
    let mut names = Vec::new();
    for line in log.lines() {
        for &(before, after) in wordings {
            if let Some(name) = word_between(line, before, after) {
                names.push(name.trim_matches(['\'', '"', '`', '‘', '’', ':', ';', ',']));
            }
        }
    }
    names
}

/// The word just before `after`, if `before` comes earlier in the line. With no `after`, it is the
/// word that follows `before`.
fn word_between<'a>(line: &'a str, before: &str, after: &str) -> Option<&'a str> {
    if after.is_empty() {
        let (_, rest) = line.split_once(before)?;
        return rest.split_whitespace().next();
    }
    let (start, _) = line.split_once(after)?;
    if !start.contains(before) {
        return None;
    }
    start.split_whitespace().last()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::workers::faults::fault_of;
    use ktune::__private::tuning::{Failure, FailureKind};

    #[test]
    fn advice_follows_the_cause_in_each_compilers_words() {
        for (log, start) in [
            (
                "/usr/bin/ld: cannot find -lfftw3: No such file or directory",
                "the library `fftw3` is missing",
            ),
            (
                "ld.lld: error: unable to find library -lfftw3",
                "the library `fftw3` is missing",
            ),
            (
                "ld: library 'fftw3' not found",
                "the library `fftw3` is missing",
            ),
            (
                "`k.c` does not compile: libh.so: cannot open shared object file: No such",
                "the library `libh.so` cannot",
            ),
            (
                "`k.c` does not compile: undefined symbol: factor; name any library",
                "nothing defines `factor`; name its",
            ),
            (
                "k.c:1:10: fatal error: mkl.h: No such file or directory",
                "the compiler does not find `mkl.h`",
            ),
            (
                "k.cl:1:10: 'mkl.h' file not found",
                "the compiler does not find `mkl.h`",
            ),
            (
                "/usr/bin/ld: cannot find lib/h.o: No such file or directory",
                "`options` names `lib/h.o`",
            ),
            (
                "cc: error: unrecognized command-line option '-fast'",
                "this compiler has no option `-fast`",
            ),
            (
                "k.c:2:9: error: 'TILE' undeclared (first use in this function)",
                "nothing defines `TILE`; list it",
            ),
            (
                "k.cl:2:9: use of undeclared identifier 'TILE'",
                "nothing defines `TILE`; list it",
            ),
            (
                "k.cu(2): error: identifier \"TILE\" is undefined",
                "nothing defines `TILE`; list it",
            ),
            (
                "k.cl:2:9: use of undeclared identifier 'typo'",
                "the kernel and its `options` must compile",
            ),
        ] {
            let advice = advice_on_log(log);
            assert!(advice.starts_with(start), "{log}: {advice}");
        }
    }

    #[test]
    fn a_message_that_has_its_own_fix_gets_no_other() {
        let message = "cannot open source file \"vector\"; `compiler = nvcc` has that header";
        for (kind, gets_advice) in [
            (FailureKind::CompileWithFix, false),
            (FailureKind::Compile, true),
        ] {
            let fault = fault_of(Failure::new(kind, message)).unwrap();
            assert_eq!(fault.status, Status::CompileError);
            assert_eq!(advice(&fault).is_some(), gets_advice);
        }
    }
}
