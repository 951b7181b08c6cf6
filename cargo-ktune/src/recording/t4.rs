//! T4, the results format that Kernel Tuner and KTT share.

use super::{About, Entry, Record, Recording, milliseconds_in, number, numbers, text_of};
use crate::evaluate::Status;
use crate::space::Values;
use serde_json::{Value, json};

pub const LIST: &str = "results";
const SCHEMA: &str = "1.0.0";
/// The first status of each name is the one that it is read as.
const INVALIDITIES: [(&str, Status); 6] = [
    ("correct", Status::Ok),
    ("correctness", Status::Wrong),
    ("compile", Status::CompileError),
    ("runtime", Status::LaunchError),
    ("runtime", Status::Crash),
    ("timeout", Status::Timeout),
];

pub fn read(head: &Value, entries: Vec<Values>) -> Result<(About, Vec<Entry>), String> {
    let metadata = &head["metadata"];
    let unit = milliseconds_in(&metadata["timeunit"])?;
    let case = metadata["case"].as_object().cloned().unwrap_or_default();
    let about =
        About { device: text_of(&metadata["device"]), kernel: text_of(&metadata["kernel"]), case, ..About::default() };
    Ok((about, entries.into_iter().map(|fields| entry(fields.into(), unit)).collect::<Result<_, _>>()?))
}

fn entry(mut fields: Value, unit: f64) -> Result<Entry, String> {
    let Value::Object(config) = fields["configuration"].take() else { return Ok(Entry::Malformed) };
    let measurements = || fields["measurements"].as_array().into_iter().flatten();
    let status = match fields["invalidity"].as_str().unwrap_or("correct") {
        "constraints" => return Ok(Entry::Restricted),
        "correct" if number(&fields["correctness"]) == Some(0.0) => Status::Wrong,
        "correct" if measurements().any(|measured| measured["name"] == "__error__") => Status::LaunchError,
        name => {
            INVALIDITIES.iter().find(|(known, _)| *known == name).map_or(Status::LaunchError, |(_, status)| *status)
        }
    };
    let times = &fields["times"];
    let samples: Vec<_> = numbers(&times["runtimes"]).iter().map(|sample| sample * unit).collect();
    let time = match measurements().find(|measured| measured["name"] == "time") {
        Some(time) if text_of(&time["unit"]).is_empty() => number(&time["value"]).map(|value| value * unit),
        Some(time) => {
            number(&time["value"]).map(|value| milliseconds_in(&time["unit"]).map(|unit| value * unit)).transpose()?
        }
        None => Some(samples.iter().sum::<f64>() / samples.len() as f64),
    };
    let spent = |names: &[&str]| names.iter().find_map(|name| number(&times[name])).map(|time| time * unit);
    let metrics = measurements().map(|measured| (text_of(&measured["name"]), measured["value"].clone()));
    let record = Record {
        samples,
        compiling: spent(&["compilation_time", "compilation"]),
        verifying: spent(&["validation"]),
        benchmarking: spent(&["benchmark"]),
        timestamp: text_of(&fields["timestamp"]),
        metrics: metrics.filter(|(name, _)| name != "time" && name != "__error__").collect(),
        ..Record::new(Some(status).filter(|&status| status != Status::Ok), time)
    };
    Ok(Entry::Trial(config, record.into()))
}

pub fn write(recording: &Recording) -> String {
    let result = |(config, record): (Values, &Record)| {
        let status = record.time.err().unwrap_or(Status::Ok);
        let spent = [
            ("compilation_time", record.compiling),
            ("validation", record.verifying),
            ("benchmark", record.benchmarking),
        ];
        let mut times: Values =
            spent.into_iter().filter_map(|(name, time)| Some((name.to_owned(), time?.into()))).collect();
        times.insert("runtimes".to_owned(), json!(record.samples));
        // The schema allows only numbers, strings and lists.
        let metrics = record.metrics.iter().filter(|(_, value)| !value.is_null()).map(|(name, value)| {
            json!({"name": name, "value": if value.is_number() || value.is_string() || value.is_array() { value.clone() } else { value.to_string().into() }, "unit": ""})
        });
        let measurements: Vec<_> = record
            .time
            .iter()
            .map(|time| json!({"name": "time", "value": time, "unit": "ms"}))
            .chain(metrics)
            .collect();
        json!({
            "timestamp": record.timestamp, "configuration": config, "times": times,
            "invalidity": INVALIDITIES.iter().find(|(_, known)| *known == status).map(|(name, _)| name),
            "correctness": u8::from(record.time.is_ok()), "measurements": measurements, "objectives": ["time"],
        })
        .to_string()
    };
    let about = &recording.about;
    let metadata =
        json!({"timeunit": "milliseconds", "device": about.device, "kernel": about.kernel, "case": about.case});
    let results = recording.trials().map(result).collect::<Vec<_>>().join(",\n");
    format!("{{\"schema_version\": \"{SCHEMA}\", \"metadata\": {metadata}, \"results\": [\n{results}\n]}}\n")
}

/// Only what the recording says: the machine that converts it need not be the one that measured it.
pub fn write_metadata(recording: &Recording) -> String {
    let about = &recording.about;
    let devices: Vec<_> =
        [&about.device].into_iter().filter(|name| !name.is_empty()).map(|name| json!({"device": name})).collect();
    let metadata = json!({"hardware": {"hardware_description": devices}, "environment": {"device_query": devices.first().unwrap_or(&json!({}))}, "kernel": about.kernel, "case": about.case});
    format!("{:#}\n", json!({"schema_version": SCHEMA, "metadata": metadata}))
}
