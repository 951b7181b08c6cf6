//! The JSON results of KTT.

use super::{About, Entry, Record, milliseconds_in, number, text_of};
use crate::evaluate::Status;
use crate::space::Values;
use serde_json::Value;

pub const LIST: &str = "Results";

pub fn read(head: &Value, entries: Vec<Values>) -> Result<(About, Vec<Entry>), String> {
    let unit = milliseconds_in(&head["Metadata"]["TimeUnit"])?;
    let kernel = entries.iter().find_map(|fields| fields.get("KernelName")).map(text_of).unwrap_or_default();
    let about = About { device: text_of(&head["Metadata"]["Device"]), kernel, ..About::default() };
    Ok((about, entries.into_iter().map(|fields| entry(&fields.into(), unit)).collect()))
}

fn entry(fields: &Value, unit: f64) -> Entry {
    let (Some(pairs), Some(status)) = (fields["Configuration"].as_array(), fields["Status"].as_str()) else {
        return Entry::Malformed;
    };
    let failure = match status {
        "Ok" => None,
        "CompilationFailed" => Some(Status::CompileError),
        "ValidationFailed" => Some(Status::Wrong),
        _ => Some(Status::LaunchError),
    };
    let time = |name: &str| number(&fields[name]).map(|time| time * unit);
    let record = Record {
        // KTT counts compiling among its overheads, and most of them are that.
        compiling: time("TotalOverhead").map(|overhead| overhead - time("ValidationOverhead").unwrap_or(0.0)),
        verifying: time("ValidationOverhead"),
        metrics: fields["ComputationResults"][0]["CompilationData"].as_object().cloned().unwrap_or_default(),
        ..Record::new(failure, time("TotalDuration"))
    };
    Entry::Trial(pairs.iter().map(|pair| (text_of(&pair["Name"]), pair["Value"].clone())).collect(), record.into())
}
