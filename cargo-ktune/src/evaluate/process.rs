//! One worker process: started, asked within time limits, and ended with all that it started.
//!
//! This is the CLI's only Unix-specific file.

use crate::build::Workload;
use crate::error::{Exit, IoContext, Result};
use crate::interrupt;
use crate::ui::Shell;
use ktune::__private::tuning::{
    self as protocol, GREETING, Reply, Request, SCRATCH_VARIABLE, VERSION, WORKER_VARIABLE,
};
use std::collections::VecDeque;
use std::ffi::OsString;
use std::io::{BufRead, BufReader, Read, Write};
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

const LAST_LINES: usize = 6;
const LONGEST_LINE: u64 = 1000;
/// How long a worker whose channel has closed gets to show its own exit status.
const DYING: Duration = Duration::from_secs(1);

#[derive(Clone, Copy, Debug)]
pub struct Limits {
    pub run: Duration,
    pub compile: Duration,
}

/// Why a request got no reply. The process is gone.
pub struct Silence {
    /// The limit that it ran into, unless it died by itself.
    pub limit: Option<Duration>,
    pub was_compiling: bool,
    /// How it ended, and the last that it printed.
    pub last_words: String,
}

/// A reply, or the library's version from a greeting that names another protocol.
type Heard = Result<Reply, String>;

/// A child in a process group of its own, which ends when this is dropped.
pub struct Group {
    pub child: Child,
    has_ended: bool,
}

pub struct Process {
    group: Group,
    heard: mpsc::Receiver<Heard>,
    printed: Arc<Mutex<VecDeque<String>>>,
    /// Closes when all that the process printed has been read.
    drained: mpsc::Receiver<()>,
    /// The longest that it has taken over one kernel.
    pub longest_compile: Duration,
    pub builds: usize,
    _scratch: tempfile::TempDir,
}

/// The variable that makes the loader search `folders` first.
pub fn library_path(folders: &[PathBuf]) -> Option<(&'static str, OsString)> {
    let name = if cfg!(target_os = "macos") { "DYLD_FALLBACK_LIBRARY_PATH" } else { "LD_LIBRARY_PATH" };
    let inherited = std::env::var_os(name);
    let all = folders.iter().cloned().chain(inherited.iter().flat_map(std::env::split_paths));
    std::env::join_paths(all).ok().filter(|_| !folders.is_empty()).map(|path| (name, path))
}

impl Process {
    /// Its first reply, for [`wait`](Self::wait), is `Hello`.
    pub fn start(workload: &Workload, shell: &Shell) -> Result<Self> {
        let scratch = tempfile::Builder::new()
            .prefix("ktune-")
            .tempdir()
            .and_then(|folder| Ok((folder.path().canonicalize()?, folder)));
        let (scratch_path, scratch) = scratch.doing("write in", &std::env::temp_dir())?;
        let as_test = ["--ignored", "--exact", "--nocapture", "--test-threads=1", &workload.test];
        let words = [&workload.launcher[..], &[workload.executable.clone().into()]].concat();
        let mut command = Command::new(&words[0]);
        command
            .args(&words[1..])
            .args(if workload.job.is_some() { &["job-worker"] } else { &as_test[..] })
            .env(SCRATCH_VARIABLE, scratch_path)
            .current_dir(&workload.working_folder)
            .env("CARGO_MANIFEST_DIR", &workload.working_folder)
            .env(WORKER_VARIABLE, "1")
            .envs((!shell.verbose).then_some(("RUST_BACKTRACE", "0")))
            .envs(library_path(&workload.library_folders))
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut group = Group::start(&mut command).doing("run", words[0].as_ref())?;
        let child = &mut group.child;
        if let Some((job, input)) = workload.job.as_ref().zip(child.stdin.as_mut()) {
            // If the process has died, waiting says how.
            let _ = writeln!(input, "{}", job.frozen);
        }
        let ((hear, heard), (draining, drained)) = (mpsc::channel(), mpsc::channel());
        let (replies, noise, printed) =
            (child.stdout.take(), child.stderr.take(), Arc::new(Mutex::new(VecDeque::new())));
        std::thread::spawn(move || listen(BufReader::new(replies?), &hear));
        let (last_lines, shell) = (printed.clone(), shell.clone());
        std::thread::spawn(move || {
            let _draining = draining;
            keep_last_lines(BufReader::new(noise?), &last_lines, &shell)
        });
        Ok(Self { group, heard, printed, drained, longest_compile: Duration::ZERO, builds: 0, _scratch: scratch })
    }

    pub fn ask(&mut self, request: &Request, limits: Limits) -> Result<Result<Reply, Silence>> {
        self.printed.lock().iter_mut().for_each(|lines| lines.clear());
        // If the process has died, waiting says how.
        let _ = self.group.child.stdin.as_mut().map(|input| protocol::send(input, request));
        self.wait(limits)
    }

    /// The next reply. Time spent compiling counts against its own limit, and not against the other.
    pub fn wait(&mut self, limits: Limits) -> Result<Result<Reply, Silence>> {
        let (mut run_deadline, mut compiling_since) = (Instant::now() + limits.run, None::<Instant>);
        loop {
            interrupt::check()?;
            let deadline = compiling_since.map_or(run_deadline, |since| since + limits.compile);
            let limit = match self
                .heard
                .recv_timeout(deadline.saturating_duration_since(Instant::now()).min(interrupt::POLL))
            {
                Ok(Ok(Reply::Compiling)) => {
                    compiling_since.get_or_insert_with(Instant::now);
                    continue;
                }
                Ok(Ok(Reply::Compiled)) => {
                    self.builds += 1;
                    let spent = compiling_since.take().map_or(Duration::ZERO, |since| since.elapsed());
                    (run_deadline, self.longest_compile) = (run_deadline + spent, self.longest_compile.max(spent));
                    continue;
                }
                Ok(Ok(reply)) => return Ok(Ok(reply)),
                Ok(Err(version)) => {
                    let error = Exit::Project.error(format!(
                        "cargo-ktune {} cannot drive ktune-runtime {version}",
                        env!("CARGO_PKG_VERSION")
                    ));
                    return Err(error.help(format_args!("run `cargo install cargo-ktune --version {version}`")));
                }
                Err(RecvTimeoutError::Timeout) if Instant::now() < deadline => continue,
                Err(RecvTimeoutError::Timeout) => {
                    Some(if compiling_since.is_some() { limits.compile } else { limits.run })
                }
                Err(RecvTimeoutError::Disconnected) => {
                    let _ = self.drained.recv_timeout(DYING);
                    None
                }
            };
            return Ok(Err(Silence { limit, was_compiling: compiling_since.is_some(), last_words: self.end() }));
        }
    }

    /// Kills the process group, and says how the worker ended.
    fn end(&mut self) -> String {
        let status = self.group.end().map_or_else(|cause| cause.to_string(), |status| status.to_string());
        let printed: Vec<_> = self.printed.lock().iter().flat_map(|lines| lines.iter().cloned()).collect();
        [status].into_iter().chain(printed).collect::<Vec<_>>().join("\n")
    }
}

impl Group {
    pub fn start(command: &mut Command) -> std::io::Result<Self> {
        command.process_group(0).spawn().map(|child| Self { child, has_ended: false })
    }

    fn end(&mut self) -> std::io::Result<std::process::ExitStatus> {
        // Only once: after the wait, the id may come to mean another process.
        if !std::mem::replace(&mut self.has_ended, true) {
            let _ = rustix::process::kill_process_group(
                rustix::process::Pid::from_child(&self.child),
                rustix::process::Signal::KILL,
            );
        }
        self.child.wait()
    }
}

impl Drop for Group {
    fn drop(&mut self) {
        let _ = self.end();
    }
}

/// Skips what the test harness prints, then passes on replies until the stream ends.
fn listen(mut replies: impl BufRead, hear: &mpsc::Sender<Heard>) -> Option<()> {
    let mut lines = (&mut replies).split(b'\n').map_while(std::io::Result::ok);
    let greeting = lines.find_map(|line| String::from_utf8_lossy(&line).strip_prefix(GREETING).map(str::to_owned))?;
    let (protocol, library) = greeting.split_once(' ')?;
    if protocol != VERSION.to_string() {
        return hear.send(Err(library.to_owned())).ok();
    }
    loop {
        hear.send(Ok(protocol::receive(&mut replies).ok()?)).ok()?;
    }
}

fn keep_last_lines(mut noise: impl BufRead, last_lines: &Mutex<VecDeque<String>>, shell: &Shell) -> Option<()> {
    loop {
        let mut line = Vec::new();
        (&mut noise).take(LONGEST_LINE).read_until(b'\n', &mut line).ok().filter(|&read| read > 0)?;
        let line = String::from_utf8_lossy(&line).trim_end().to_owned();
        shell.detail("Worker", &line);
        let mut last_lines = last_lines.lock().ok()?;
        last_lines.extend((!line.is_empty()).then_some(line));
        if last_lines.len() > LAST_LINES {
            last_lines.pop_front();
        }
    }
}
