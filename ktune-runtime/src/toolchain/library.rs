//! A candidate's host code: compiled to a shared object, and loaded into the worker.

use super::{Workshop, nvcc};
use crate::Result;
use crate::backend::{Language, Unit};
use crate::worker::scratch_folder;
use std::ffi::{CStr, CString, c_char, c_int, c_void};
use std::os::unix::ffi::OsStrExt;

const RTLD_NOW: c_int = 2;

unsafe extern "C" {
    fn dlopen(path: *const c_char, flags: c_int) -> *mut c_void;
    fn dlsym(library: *mut c_void, name: *const c_char) -> *const ();
    safe fn dlerror() -> *const c_char;
}

/// The artifact of a unit that has a tool: a GPU's code, or a shared object.
pub fn compile(unit: &Unit, architecture: &str) -> Result<Vec<u8>> {
    let architectures = Vec::from_iter(architecture.starts_with("sm_").then(|| architecture.to_owned()));
    let workshop = Workshop::new(unit, &architectures, &scratch_folder())?;
    if !workshop.tool.is_launcher {
        return workshop.image();
    }
    // C++ would otherwise share the statics of inline functions between all candidates in a process.
    workshop.write("exports", format!("{{ global: {}; ktune_*; local: *; }};", unit.entry))?;
    let folders =
        if workshop.tool.language == Language::Cuda { nvcc::library_folders(workshop.tool) } else { Vec::new() };
    let folders: Vec<_> = folders.iter().map(|folder| format!("-L{}", folder.display())).collect();
    let flags =
        ["-shared", "-Xlinker", "--version-script=exports"].into_iter().chain(folders.iter().map(String::as_str));
    workshop.run("", &flags.collect::<Vec<_>>())
}

/// It is never unloaded: OpenMP's threads and CUDA's handlers outlive a call. The CLI starts a new worker now and then instead.
pub struct Library {
    handle: *mut c_void,
    /// Only to blame.
    unit: Unit,
}

impl Library {
    pub fn open(unit: &Unit, artifact: &[u8]) -> Result<Self> {
        let workshop = Workshop::new(unit, &[], &scratch_folder())?;
        let path =
            CString::new(workshop.write("unit.so", artifact)?.as_os_str().as_bytes()).map_err(crate::Error::new)?;
        // SAFETY: the path is a C string. What the user's initialisers do is a candidate's risk, which the CLI supervises.
        let handle = unsafe { dlopen(path.as_ptr(), RTLD_NOW) };
        if handle.is_null() {
            // SAFETY: after a failed `dlopen`, this is a C string.
            let cause = unsafe { CStr::from_ptr(dlerror()) }.to_string_lossy();
            return Err(unit.failed_to_compile(&format!(
                "{}; name any library that it needs in its options, as in `-lm`",
                cause.rsplit("unit.so: ").next().unwrap_or_default()
            )));
        }
        Ok(Self { handle, unit: Unit { path: unit.path.clone(), ..Unit::default() } })
    }

    pub fn function(&self, name: &str) -> Result<*const ()> {
        // SAFETY: the library is loaded, and the name is a C string.
        let address = unsafe { dlsym(self.handle, CString::new(name).map_err(crate::Error::new)?.as_ptr()) };
        let missing =
            || format!("it exports no `{name}`; make that function `extern \"C\"` or `bind(C)`, and not `static`");
        if address.is_null() { Err(self.unit.failed_to_compile(&missing())) } else { Ok(address) }
    }
}
