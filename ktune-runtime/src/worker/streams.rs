//! The worker's Unix-only needs: private standard streams, and ending its process group.

use std::ffi::c_int;
use std::fs::File;
use std::io::{self, Write};
use std::os::fd::{AsFd, AsRawFd};

const SIGKILL: c_int = 9;

unsafe extern "C" {
    fn dup2(from: c_int, to: c_int) -> c_int;
    safe fn getpgrp() -> c_int;
    safe fn kill(process: c_int, signal: c_int) -> c_int;
}

/// Takes standard input and output for the protocol. Whatever user code or a kernel prints from now
/// on goes to standard error.
pub fn take() -> io::Result<(File, File)> {
    io::stdout().flush()?;
    let (input, output) = (io::stdin().as_fd().try_clone_to_owned()?, io::stdout().as_fd().try_clone_to_owned()?);
    let nothing = File::open("/dev/null")?;
    // SAFETY: descriptors 0 and 1 stay open throughout; only what they point at changes.
    if unsafe { dup2(nothing.as_raw_fd(), 0) < 0 || dup2(2, 1) < 0 } {
        return Err(io::Error::last_os_error());
    }
    Ok((input.into(), output.into()))
}

/// Ends this process at once, even if a kernel is looping, and any that it started.
pub fn end_everything() -> ! {
    // The CLI removes it too, unless it was killed.
    let _ = std::env::var_os(crate::protocol::SCRATCH_VARIABLE).map(std::fs::remove_dir_all);
    let id = std::process::id() as c_int;
    kill(if getpgrp() == id { -id } else { id }, SIGKILL);
    std::process::abort()
}
