//! Searches that were measured earlier, by ktune or another tuner. docs/recordings.md describes the formats.

mod csv;
mod file;
mod journal;
mod kernel_tuner;
mod ktt;
mod t4;
#[cfg(test)]
mod tests;

use crate::error::{Exit, Result};
use crate::evaluate::Status;
use crate::goal::Readings;
use crate::search::strategy::Hint;
use crate::space::{Config, Param, Space, Values};
use crate::ui::{Shell, count, shown};
use clap::ValueEnum;
use serde_json::Value;
use std::collections::HashMap;
use std::path::{Path, PathBuf};
use std::sync::Arc;

pub struct Recording {
    /// The file's name, and for a journal the case.
    pub label: String,
    pub about: About,
    /// Only what was recorded is valid.
    pub space: Arc<Space>,
    /// In the file's order.
    records: Vec<(Config, Record)>,
    places: HashMap<Config, usize>,
}

#[derive(Clone, Default)]
pub struct About {
    pub device: String,
    pub kernel: String,
    pub case: Values,
    /// All that a journal says of the search.
    pub search: Value,
    /// The parameters' values as the file declares them, which the records may add to.
    declared: Values,
}

/// All times are in milliseconds.
#[derive(Clone, Debug, PartialEq)]
pub struct Record {
    pub time: Result<f64, Status>,
    pub message: String,
    samples: Vec<f64>,
    compiling: Option<f64>,
    verifying: Option<f64>,
    benchmarking: Option<f64>,
    timestamp: String,
    metrics: Values,
}

/// What a format makes of one entry in a file.
enum Entry {
    Trial(Values, Box<Record>),
    /// A configuration that the restrictions forbid, and so was never run.
    Restricted,
    Malformed,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum Format {
    /// A Kernel Tuner cache
    Cache,
    /// T4 results
    T4,
    /// T4 metadata
    T4Metadata,
    Csv,
}

pub fn read_all(paths: &[PathBuf], shell: &Shell) -> Result<Vec<Recording>> {
    Ok(paths.iter().map(|path| read(path, shell)).collect::<Result<Vec<_>>>()?.into_iter().flatten().collect())
}

/// The searches in a file: one, unless it is a journal.
pub fn read(path: &Path, shell: &Shell) -> Result<Vec<Recording>> {
    let (recordings, troubles) = salvage(path)?;
    if !troubles.is_empty() {
        let records = count(recordings.iter().map(|recording| recording.records.len()).sum(), "whole record");
        shell.warn(format_args!("{}: {troubles}; kept {records}", shown(path)));
    }
    Ok(recordings)
}

/// What is whole in a file, and what is wrong with the rest.
fn salvage(path: &Path) -> Result<(Vec<Recording>, String)> {
    let wrong = |cause: String| Exit::Project.error(cause).within(shown(path));
    let text = file::text(path)?;
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    let (searches, damage) =
        if journal::is_journal(&text) { journal::searches(&text) } else { searches_in_json(text) }.map_err(wrong)?;
    let (mut recordings, mut malformed, is_one) = (Vec::new(), Vec::new(), searches.len() == 1);
    for (about, entries) in searches {
        let label = if is_one { name.to_string() } else { format!("{name} {}", crate::ui::assignments(&about.case)) };
        recordings.extend(Recording::new(label, about, entries, &mut malformed).map_err(wrong)?);
    }
    let skipped = malformed.first().map(|first| {
        format!(
            "skipped {} without a value for each parameter, from record {first} on",
            count(malformed.len(), "record")
        )
    });
    let troubles = damage.into_iter().chain(skipped).collect::<Vec<_>>().join("; ");
    match (recordings.is_empty(), troubles.is_empty()) {
        (true, true) => Err(wrong("it holds no trial".to_owned())),
        (true, false) => Err(wrong(format!("{troubles}; it holds no whole record"))),
        (false, _) => Ok((recordings, troubles)),
    }
}

/// Each search's entries, and where the file is damaged.
type Searches = (Vec<(About, Vec<Entry>)>, Option<String>);

fn searches_in_json(text: String) -> Result<Searches, String> {
    let file::Json { head, list, entries, damage } = file::json(text, &[kernel_tuner::LIST, t4::LIST, ktt::LIST])?;
    let search = match list {
        kernel_tuner::LIST => kernel_tuner::read(&head, entries),
        t4::LIST => t4::read(&head, entries),
        _ => ktt::read(&head, entries),
    };
    Ok((vec![search?], damage))
}

impl Recording {
    /// Adds the numbers of the entries that it skips to `malformed`.
    fn new(
        label: String,
        about: About,
        entries: Vec<Entry>,
        malformed: &mut Vec<usize>,
    ) -> Result<Option<Self>, String> {
        let is_plain = |value: &Value| crate::space::to_syntax(value).is_some();
        let (mut columns, mut rows) = (Vec::<(Param, HashMap<Value, u64>)>::new(), Vec::new());
        for (entry, number) in entries.into_iter().zip(1..) {
            let (config, record) = match entry {
                Entry::Trial(config, record) if !config.is_empty() && config.values().all(is_plain) => {
                    (config, *record)
                }
                Entry::Restricted => continue,
                _ => {
                    malformed.push(number);
                    continue;
                }
            };
            if columns.is_empty() {
                columns = config
                    .keys()
                    .map(|name| (Param { name: name.clone(), values: Vec::new() }, HashMap::new()))
                    .collect();
                for column in &mut columns {
                    let declared = about.declared.get(&column.0.name).and_then(Value::as_array).into_iter().flatten();
                    declared.filter(|value| is_plain(value)).for_each(|value| _ = digit(column, value));
                }
            }
            let digits: Option<Vec<_>> =
                columns.iter_mut().map(|column| Some(digit(column, config.get(&column.0.name)?))).collect();
            match digits.filter(|digits| digits.len() == config.len()) {
                Some(digits) => rows.push((digits, record)),
                None => malformed.push(number),
            }
        }
        let params: Vec<_> = columns.into_iter().map(|(param, _)| param).collect();
        params
            .iter()
            .try_fold(1u64, |total, param| total.checked_mul(param.values.len() as u64))
            .ok_or("its values make over 2^64 configurations")?;
        let (mut records, mut places) = (Vec::<(Config, Record)>::new(), HashMap::new());
        for (digits, record) in rows {
            let config =
                params.iter().zip(digits).fold(0, |config, (param, digit)| config * param.values.len() as u64 + digit);
            // A configuration that was measured again keeps its place, and takes the later result.
            let place = *places.entry(config).or_insert(records.len());
            records.splice(place..records.len().min(place + 1), [(config, record)]);
        }
        let space = Arc::new(Space::of(params, places.keys().copied().collect()));
        Ok((!records.is_empty()).then_some(Self { label, about, space, records, places }))
    }

    pub fn record(&self, config: Config) -> Option<&Record> {
        self.places.get(&config).map(|&place| &self.records[place].1)
    }

    pub fn records(&self) -> impl ExactSizeIterator<Item = &Record> {
        self.records.iter().map(|(_, record)| record)
    }

    pub fn configs(&self) -> impl Iterator<Item = Config> {
        self.records.iter().map(|(config, _)| *config)
    }

    pub fn trials(&self) -> impl Iterator<Item = (Values, &Record)> {
        self.records.iter().map(|(config, record)| (self.space.values(*config), record))
    }

    pub fn add_metrics(&mut self, config: Config, metrics: impl Iterator<Item = (String, f64)>) {
        self.records[self.places[&config]].1.metrics.extend(metrics.map(|(name, value)| (name, value.into())));
    }

    /// Its trials, as far as they fit `space`.
    pub fn hint_for(&self, space: &Space) -> Hint {
        self.trials().filter_map(|(values, record)| Some((space.translate(&values)?, record.time.ok()))).collect()
    }

    pub fn written_as(&self, format: Format) -> Result<String, String> {
        Ok(match format {
            Format::Cache => kernel_tuner::write(self)?,
            Format::T4 => t4::write(self),
            Format::T4Metadata => t4::write_metadata(self),
            Format::Csv => csv::write(self),
        })
    }
}

fn digit((param, digits): &mut (Param, HashMap<Value, u64>), value: &Value) -> u64 {
    *digits.entry(value.clone()).or_insert_with(|| {
        param.values.push(value.clone());
        param.values.len() as u64 - 1
    })
}

impl Record {
    /// A time that is missing, zero or not a number is a failed launch.
    fn new(failure: Option<Status>, time: Option<f64>) -> Self {
        let time =
            failure.map_or_else(|| time.filter(|&time| time > 0.0 && time.is_finite()).ok_or(Status::LaunchError), Err);
        Self {
            time,
            message: String::new(),
            samples: Vec::new(),
            compiling: None,
            verifying: None,
            benchmarking: None,
            timestamp: String::new(),
            metrics: Values::new(),
        }
    }

    /// Its other measurements, as far as they are numbers or stand for one that is missing.
    pub fn observed(&self) -> Readings {
        let reading =
            |value: &Value| number(value).or(value.as_bool().map(f64::from)).or(value.is_null().then_some(f64::NAN));
        self.metrics.iter().filter_map(|(name, value)| Some((name.clone(), reading(value)?))).collect()
    }

    /// The fastest sample, as a search ranks by.
    pub fn least(&self) -> Result<f64, Status> {
        self.time.map(|time| self.samples.iter().copied().fold(time, f64::min))
    }

    /// How long the trial took when it was recorded.
    pub fn cost(&self) -> f64 {
        let measuring =
            self.benchmarking.unwrap_or_else(|| self.samples.iter().sum::<f64>().max(self.time.unwrap_or(0.0)));
        (self.compiling.unwrap_or(0.0) + self.verifying.unwrap_or(0.0) + measuring).max(0.0)
    }
}

/// Also one that was saved as text.
fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}

fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().into_iter().flatten().filter_map(number).collect()
}

fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// How many milliseconds one of `unit` is. No unit means milliseconds.
fn milliseconds_in(unit: &Value) -> Result<f64, String> {
    match text_of(unit).to_lowercase().as_str() {
        "" | "ms" | "milliseconds" | "miliseconds" => Ok(1.0),
        "s" | "seconds" => Ok(1e3),
        "us" | "µs" | "microseconds" => Ok(1e-3),
        "ns" | "nanoseconds" => Ok(1e-6),
        _ => Err(format!(
            "the time unit {unit} is unknown; write `milliseconds`, `microseconds`, `nanoseconds` or `seconds`"
        )),
    }
}
