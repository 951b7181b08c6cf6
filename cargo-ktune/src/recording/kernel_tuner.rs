//! Kernel Tuner's cache files.

use super::{About, Entry, Record, Recording, number, numbers, text_of};
use crate::evaluate::Status;
use crate::space::Values;
use serde_json::{Value, json};

pub const LIST: &str = "cache";
const OWN_FIELDS: [&str; 9] = [
    "time",
    "times",
    "compile_time",
    "verification_time",
    "benchmark_time",
    "strategy_time",
    "framework_time",
    "timestamp",
    "__error__",
];

pub fn read(head: &Value, entries: Vec<Values>) -> Result<(About, Vec<Entry>), String> {
    let declared = head["tune_params"].as_object().cloned().unwrap_or_default();
    let names: Vec<_> = head["tune_params_keys"]
        .as_array()
        .map_or_else(|| declared.keys().cloned().collect(), |names| names.iter().map(text_of).collect());
    if names.is_empty() {
        return Err("it has no `tune_params_keys`, so parameters cannot be told from measurements".to_owned());
    }
    if let Some(clash) = names.iter().find(|name| *name == "time") {
        return Err(format!("a parameter is named `{clash}`, so Kernel Tuner overwrote it with the measurement"));
    }
    let objective = head["objective"].as_str().or(head["objective"][0].as_str()).unwrap_or("time");
    let case = head.get("problem_size").map(|size| ("problem_size".to_owned(), size.clone()));
    let about = About {
        search: Value::Null,
        device: text_of(&head["device_name"]),
        kernel: text_of(&head["kernel_name"]),
        case: case.into_iter().collect(),
        declared,
    };
    Ok((about, entries.into_iter().map(|fields| entry(fields, &names, objective)).collect()))
}

fn entry(mut fields: Values, names: &[String], objective: &str) -> Entry {
    let Some(config) = names.iter().map(|name| fields.shift_remove_entry(name)).collect() else {
        return Entry::Malformed;
    };
    let field = |name: &str| fields.get(name).unwrap_or(&Value::Null);
    let failure = match ["__error__", objective, "time"]
        .iter()
        .find_map(|name| field(name).as_str().filter(|_| number(field(name)).is_none()))
    {
        Some("InvalidConfig") => return Entry::Restricted,
        Some("CompilationFailedConfig") => Some(Status::CompileError),
        other => other.map(|_| Status::LaunchError),
    };
    let record = Record {
        samples: numbers(field("times")),
        compiling: number(field("compile_time")),
        verifying: number(field("verification_time")),
        benchmarking: number(field("benchmark_time")),
        timestamp: text_of(field("timestamp")),
        ..Record::new(failure, number(field("time")))
    };
    fields.retain(|name, value| !OWN_FIELDS.contains(&name.as_str()) && *value != json!([]));
    Entry::Trial(config, Box::new(Record { metrics: fields, ..record }))
}

pub fn write(recording: &Recording) -> Result<String, String> {
    let (about, params) = (&recording.about, recording.space.params());
    if let Some(clash) = params.iter().find(|param| OWN_FIELDS.contains(&param.name.as_str())) {
        return Err(format!(
            "a cache keeps parameters among its measurements, so it cannot hold one named `{}`; use `--to t4`",
            clash.name
        ));
    }
    let sizes: Vec<_> = about.case.values().cloned().collect();
    let head = json!({
        "device_name": about.device, "kernel_name": about.kernel,
        "problem_size": match sizes.as_slice() { [only] => only.clone(), _ => sizes.into() },
        "tune_params_keys": params.iter().map(|param| &param.name).collect::<Vec<_>>(),
        "tune_params": params.iter().map(|param| (param.name.clone(), param.values.clone().into())).collect::<Values>(),
        "objective": ["time"],
    });
    let line = |(mut fields, record): (Values, &Record)| {
        let key = fields.values().map(python_str).collect::<Vec<_>>().join(",");
        let error = record.time.err().map(|status| {
            if status == Status::CompileError { "CompilationFailedConfig" } else { "RuntimeFailedConfig" }
        });
        // Versions before 1.5 look for the error in place of the time, and later ones under `__error__`.
        let own = json!({
            "time": record.time.map_or(json!(error), Value::from), "__error__": error, "times": record.samples,
            "compile_time": record.compiling.unwrap_or(0.0), "verification_time": record.verifying.unwrap_or(0.0),
            "benchmark_time": record.benchmarking.unwrap_or_else(|| record.samples.iter().sum()), "strategy_time": 0, "framework_time": 0,
            "timestamp": record.timestamp,
        });
        for (name, value) in
            own.as_object().into_iter().flatten().chain(&record.metrics).filter(|(_, value)| !value.is_null())
        {
            fields.entry(name).or_insert_with(|| value.clone());
        }
        format!("{}: {}", json!(key), json!(fields))
    };
    let (head, lines) = (format!("{head:#}"), recording.trials().map(line).collect::<Vec<_>>());
    // Kernel Tuner reopens a cache by cutting exactly this ending off.
    Ok(format!("{},\n  \"cache\": {{\n{}}}\n}}", head.strip_suffix("\n}").unwrap_or(&head), lines.join(",\n")))
}

/// What Python's `str` makes of a value: Kernel Tuner looks records up by it.
fn python_str(value: &Value) -> String {
    match (value, value.as_f64().filter(|_| value.is_f64())) {
        (_, Some(number)) if number != 0.0 && !(1e-4..1e16).contains(&number.abs()) => {
            let scientific = format!("{number:e}");
            let (digits, exponent) = scientific.split_once('e').unwrap_or((&scientific, "0"));
            format!("{digits}e{:+03}", exponent.parse::<i32>().unwrap_or(0))
        }
        (_, Some(number)) => format!("{number:?}"),
        (Value::Bool(value), _) => if *value { "True" } else { "False" }.to_owned(),
        (Value::String(text), _) => text.clone(),
        _ => value.to_string(),
    }
}
