//! Lets a run in which nothing has changed end at once, with what the last one found.

use crate::build::Plan;
use crate::cli::TuneArgs;
use crate::digest;
use crate::evaluate::Worker;
use crate::session::Job;
use crate::ui::Shell;
use ktune::__private::tuning::{Language, Tool};
use serde::{Deserialize, Serialize};
use serde_json::json;
use std::collections::BTreeSet;
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Seek, Write};
use std::path::{Path, PathBuf};

/// A folder with more files than this is not worth looking through.
const MOST_FILES: usize = 20_000;
/// They differ between two runs of the same command.
const FICKLE_VARIABLES: [&str; 3] = ["_", "OLDPWD", "SHLVL"];

/// Where the note of a finished run is, for a command that would find the same again.
pub struct Stamp<'a> {
    plan: &'a Plan,
    args: &'a TuneArgs,
    path: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Note {
    fingerprint: String,
    /// One workload of each backend, and the compilers that are programs.
    workloads: Vec<String>,
    tools: Vec<Vec<String>>,
}

impl<'a> Stamp<'a> {
    pub fn of(plan: &'a Plan, args: &'a TuneArgs) -> Option<Self> {
        let is_generated =
            plan.workloads.iter().any(|workload| workload.job.as_ref().is_some_and(|job| job.is_generated));
        let goes_further = args.fresh
            || args.shapes.relearn
            || args.search.time_limit.is_some()
            || args.strategy.as_deref() == Some("external");
        let is_elsewhere = !args.run.launcher.is_empty() || args.shard.is_some();
        let name = digest::of(&Vec::from_iter(
            plan.sites.iter().map(|site| std::path::absolute(site.store.path_of(&site.name)).ok()),
        ));
        let path = plan.work_folder.join("finished").join(name);
        (!is_generated && !goes_further && !is_elsewhere && args.summary.is_none()).then_some(Self { plan, args, path })
    }

    /// Where what the run says is to be kept.
    pub fn start(&self) -> Option<File> {
        let folder = self.path.parent()?;
        fs::create_dir_all(folder).and_then(|()| tempfile::tempfile_in(folder)).ok()
    }

    /// It is only a shortcut, so a failure to write it is none.
    pub fn finish(&self, jobs: &[Job<'_>], shell: &Shell) -> Option<()> {
        if jobs.iter().any(Job::has_noisy_observers) {
            return None;
        }
        let mut backends = BTreeSet::new();
        let workloads =
            jobs.iter().filter(|job| backends.insert(&job.device.backend)).map(|job| job.first_workload().id.clone());
        let mut note = Note {
            fingerprint: String::new(),
            workloads: workloads.collect(),
            tools: Vec::from_iter(BTreeSet::from_iter(jobs.iter().flat_map(Job::tools))),
        };
        note.fingerprint = self.fingerprint(&note, shell)?;
        // In one file, so that two runs at once cannot mix theirs.
        let (mut tape, mut file) = (shell.take_tape()?, tempfile::NamedTempFile::new_in(self.path.parent()?).ok()?);
        writeln!(file, "{}", json!(note))
            .and_then(|()| tape.rewind())
            .and_then(|()| std::io::copy(&mut tape, &mut file))
            .ok()?;
        file.persist(&self.path).map(drop).ok()
    }

    /// If nothing has changed, says again what the last run found.
    pub fn repeat(&self, shell: &Shell) -> bool {
        let Ok(mut lines) = File::open(&self.path).map(|file| BufReader::new(file).lines().map_while(Result::ok))
        else {
            return false;
        };
        let note = lines.next().and_then(|line| serde_json::from_str::<Note>(&line).ok());
        if note.is_none_or(|note| self.fingerprint(&note, shell) != Some(note.fingerprint)) {
            return false;
        }
        shell.play(lines);
        shell.status("Fresh", "nothing has changed since the last run; `--fresh` measures again");
        true
    }

    /// Of the source, flags, environment, devices and compilers, and of the files that a workload is likely to read.
    fn fingerprint(&self, note: &Note, shell: &Shell) -> Option<String> {
        let (plan, args) = (self.plan, self.args);
        let mut words = Vec::from_iter(std::env::args_os().map(|word| word.to_string_lossy().into_owned()));
        if let Some(place) = words.iter().position(|word| word == "--message-format") {
            words.drain(place..words.len().min(place + 2));
        }
        words.retain(|word| !word.starts_with("--message-format="));
        let environment: BTreeSet<_> =
            std::env::vars_os().filter(|(name, _)| !FICKLE_VARIABLES.iter().any(|fickle| name == fickle)).collect();

        let mut folders = BTreeSet::from_iter(plan.workloads.iter().map(|workload| workload.working_folder.clone()));
        folders.extend(plan.sites.iter().map(|site| site.store.path_of(&site.name).with_file_name("")));
        folders.insert(crate::journal::folder(args.journal.as_deref(), &plan.work_folder));
        // Such as hints, cases and what `--emit` wrote.
        let named = words
            .iter()
            .flat_map(|word| word.match_indices('=').map(|(place, _)| &word[place + 1..]).chain([word.as_str()]))
            .map(PathBuf::from)
            .filter(|path| path.is_file());
        let jobs = plan.workloads.iter().filter_map(|workload| Some((workload, workload.job.as_ref()?)));
        let inputs = jobs.clone().flat_map(|(workload, job)| {
            let texts = job.frozen.split('"').flat_map(|text| text.split(' ').chain([text]));
            // A name that follows the case stands for all of its folder.
            let templates = texts.clone().filter_map(|text| Some(text.split_once("${")?.0.rsplit_once('/')?.0));
            let beside = templates
                .flat_map(|folder| workload.working_folder.join(folder).read_dir())
                .flatten()
                .flatten()
                .map(|entry| entry.path());
            texts.map(|text| workload.working_folder.join(text)).chain(beside).filter(|path| path.is_file())
        });
        let (mut files, work_folder) = (
            BTreeSet::from_iter(named.chain(inputs).chain(std::env::current_exe())),
            plan.work_folder.canonicalize().ok()?,
        );
        folders.iter().try_for_each(|folder| list_files(folder, &work_folder, &mut files))?;
        let files = Vec::from_iter(
            files.iter().map(|file| (file, fs::metadata(file).ok().map(|data| (data.len(), data.modified().ok())))),
        );

        let devices =
            |id: &String| Worker::new(plan.workloads.iter().find(|workload| workload.id == *id)?, shell).devices().ok();
        let devices = note
            .workloads
            .iter()
            .map(devices)
            .collect::<Option<Vec<_>>>()?
            .into_iter()
            .flatten()
            .map(|device| (device.identity, device.driver, device.limits));
        let versions = note.tools.iter().map(|command| Tool::new(Language::C, command.clone(), false).version);
        let machine = format!(
            "{:?}",
            (std::env::current_dir().ok(), environment, files, Vec::from_iter(devices), Vec::from_iter(versions))
        );
        Some(digest::of(&(plan, Vec::from_iter(jobs.map(|(_, job)| &job.frozen)), words, machine)))
    }
}

/// `None` if there are too many.
fn list_files(folder: &Path, work_folder: &Path, files: &mut BTreeSet<PathBuf>) -> Option<()> {
    for entry in folder.read_dir().into_iter().flatten().flatten() {
        let path = entry.path();
        let is_built =
            || path.join("CACHEDIR.TAG").exists() || path.canonicalize().is_ok_and(|path| path == work_folder);
        match entry.file_type().ok()?.is_dir() {
            _ if entry.file_name().to_string_lossy().starts_with('.') => {}
            true if is_built() => {}
            true => list_files(&path, work_folder, files)?,
            false => _ = files.insert(path),
        }
    }
    (files.len() <= MOST_FILES).then_some(())
}
