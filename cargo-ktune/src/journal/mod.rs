//! Every finished trial of one site on one device, as JSON Lines that are only ever appended to.

#[cfg(test)]
mod tests;

use crate::error::{Exit, IoContext, Result};
use crate::evaluate::{Fault, Limits, Status, Verdict};
use crate::lock;
use crate::space::Values;
use crate::ui::{Shell, count, shown};
use serde::{Deserialize, Serialize};
use serde_json::value::RawValue;
use serde_json::{Value, json};
use std::collections::{HashMap, HashSet};
use std::fs::{self, File};
use std::io::{BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

const FORMAT: u64 = 1;

/// One line. The first has only `ktune_journal`; one with `about` describes a context, for readers.
#[derive(Default, Serialize, Deserialize)]
struct Line<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    ktune_journal: Option<u64>,
    /// The hash of all that could change a trial's result, but for its configuration.
    #[serde(default, skip_serializing_if = "str::is_empty")]
    context: &'a str,
    #[serde(borrow, skip_serializing_if = "Option::is_none")]
    config: Option<&'a RawValue>,
    #[serde(skip_serializing_if = "Option::is_none")]
    status: Option<Status>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    samples_ms: Vec<f64>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    message: String,
    /// The time limit that the candidate ran into.
    #[serde(skip_serializing_if = "Option::is_none")]
    limit_s: Option<f64>,
}

struct Entry {
    verdict: Verdict<Vec<f64>>,
    limit_s: Option<f64>,
}

pub struct Journal {
    path: PathBuf,
    file: File,
    /// By context, then by the configuration's JSON. Only the contexts that were asked for.
    trials: HashMap<String, HashMap<Box<str>, Entry>>,
    described: HashSet<String>,
}

impl Journal {
    /// Locks the journal at `path`, and reads the trials of the `wanted` contexts.
    pub fn open(path: &Path, wanted: &[&str], shell: &Shell) -> Result<Self> {
        path.parent().iter().try_for_each(|folder| fs::create_dir_all(folder).doing("create", folder))?;
        let file = File::options().read(true).append(true).create(true).open(path).doing("open", path)?;
        lock::acquire(&file, path, "the journal", shell)?;
        let trials = wanted.iter().map(|context| (context.to_string(), HashMap::new())).collect();
        let mut journal = Self { path: path.to_owned(), file, trials, described: HashSet::new() };

        let mut reader = BufReader::with_capacity(1 << 20, journal.file.try_clone().doing("open", path)?);
        let (mut bytes, mut damaged, mut has_header, mut is_torn) = (Vec::new(), 0, false, false);
        while reader.read_until(b'\n', &mut bytes).doing("read", path)? > 0 {
            is_torn = !bytes.ends_with(b"\n");
            match serde_json::from_slice::<Line<'_>>(&bytes) {
                Ok(Line { ktune_journal: Some(FORMAT), .. }) => has_header = true,
                Ok(Line { ktune_journal: Some(other), .. }) => {
                    let error = Exit::Project
                        .error(format!("{} has format {other}, and this ktune reads format {FORMAT}", shown(path)));
                    return Err(error.help("update cargo-ktune, or choose another folder with `--journal`"));
                }
                Ok(line) => journal.remember(line),
                Err(_) => damaged += 1,
            }
            bytes.clear();
        }
        if damaged > 0 {
            shell.detail("Skipped", format_args!("{} in {}", count(damaged, "damaged line"), shown(path)));
        }
        // A line that was cut short must not swallow the next.
        if is_torn {
            journal.file.write_all(b"\n").doing("write", path)?;
        }
        if !has_header {
            journal.append(&Line { ktune_journal: Some(FORMAT), ..Line::default() })?;
        }
        Ok(journal)
    }

    fn remember(&mut self, line: Line<'_>) {
        let (Some(config), Some(status)) = (line.config, line.status) else {
            self.described.insert(line.context.to_owned());
            return;
        };
        let verdict = match status {
            Status::Ok if line.samples_ms.is_empty() || line.samples_ms.iter().any(|&sample| sample <= 0.0) => return,
            Status::Ok => Ok(line.samples_ms),
            status => Err(Fault::new(status, line.message)),
        };
        if let Some(trials) = self.trials.get_mut(line.context) {
            trials.insert(config.get().into(), Entry { verdict, limit_s: line.limit_s });
        }
    }

    /// The latest result for `config`, unless it ran into a time limit much shorter than today's.
    pub fn find(&self, context: &str, config: &Values, limits: Limits) -> Option<Verdict<Vec<f64>>> {
        let entry = self.trials.get(context)?.get(json!(config).to_string().as_str())?;
        let today = entry.verdict.as_ref().err().and_then(|fault| fault.limit_hit(limits));
        // Derived limits vary a little from run to run.
        let deserves_retry = today.zip(entry.limit_s).is_some_and(|(today, then)| today.as_secs_f64() > 1.25 * then);
        (!deserves_retry).then(|| entry.verdict.clone())
    }

    /// Says what `context` stands for, unless the journal has done so.
    pub fn describe(&mut self, context: &str, about: &Value) -> Result {
        if self.described.insert(context.to_owned()) {
            self.append(&json!({"context": context, "about": about}))
        } else {
            Ok(())
        }
    }

    pub fn record(&mut self, context: &str, config: &Values, verdict: &Verdict<Vec<f64>>, limits: Limits) -> Result {
        let config = serde_json::value::to_raw_value(config).expect("values are JSON already");
        let trial = Line { context, config: Some(&config), ..Line::default() };
        self.append(&match verdict {
            Ok(samples) => Line { status: Some(Status::Ok), samples_ms: samples.clone(), ..trial },
            Err(fault) => Line {
                status: Some(fault.status),
                message: fault.message.clone(),
                limit_s: fault.limit_hit(limits).map(|limit| limit.as_secs_f64()),
                ..trial
            },
        })
    }

    /// One write for each line, which a kill can at worst cut short.
    fn append(&mut self, line: &impl Serialize) -> Result {
        let line = serde_json::to_string(line).expect("a line has only strings as keys") + "\n";
        self.file
            .write_all(line.as_bytes())
            .doing("write", &self.path)
            .map_err(|error| error.help("make room and run the command again; finished trials are kept"))
    }
}
