//! Job files: tuning problems that are written as data, in ktune's TOML or in T1's JSON.

mod t1;
mod toml;

use crate::error::{Exit, IoContext, Result};
use crate::python::{Expression, Names, Value};
use crate::space::{Param, Space, restricted};
use crate::ui::shown;
use ktune::__private::DeviceLimits;
use ktune_syntax::kernel_source::read_text;
use serde_json::Value as Json;
use std::collections::HashSet;
use std::path::Path;

const MOST_BYTES: u64 = 16 << 20;

/// What a job says about its space, whichever format it is in.
#[derive(Default)]
struct Declared {
    /// Each parameter's values: a list, or Python that makes one.
    params: Vec<(String, Json)>,
    /// A parameter, and the condition under which it may leave its first value.
    conditional: Vec<(String, String)>,
    restrictions: Vec<String>,
    constants: Vec<(String, Value)>,
}

pub struct JobSpace {
    pub space: Space,
    /// Each restriction, and how many configurations it removes, unless the space is sampled.
    pub restrictions: Vec<(String, Option<u64>)>,
}

/// `limits` is called only if a restriction names `DEVICE`.
pub fn read_space(path: &Path, limits: impl FnOnce() -> Result<DeviceLimits>) -> Result<JobSpace> {
    let wrong = |cause: String| Exit::Project.error(cause).within(shown(path));
    if path.metadata().doing("read", path)?.len() > MOST_BYTES {
        return Err(wrong("a job file may have at most 16 MiB; is this a recording?".to_owned()));
    }
    let text = read_text(path).doing("read", path)?;
    let mut declared = match text.trim_start().chars().next() {
        _ if text.contains('\0') => Err("the file is UTF-16 or binary; save it as UTF-8".to_owned()),
        Some('{') => t1::declared(&text),
        _ if path.extension().is_some_and(|extension| extension == "json") => t1::declared(&text),
        _ => toml::declared(&text),
    }
    .map_err(wrong)?;
    if declared
        .restrictions
        .iter()
        .chain(declared.conditional.iter().map(|(_, when)| when))
        .any(|text| text.contains("DEVICE."))
    {
        let DeviceLimits { max_threads, shared_bytes, warp_size, compute_units, .. } = limits()?;
        let limits = [
            ("max_threads", max_threads),
            ("shared_bytes", shared_bytes),
            ("warp_size", warp_size),
            ("compute_units", compute_units),
        ];
        declared.constants.extend(limits.map(|(name, value)| (format!("DEVICE.{name}"), Value::Int(value as i64))));
    }
    declared.space().map_err(wrong)
}

impl Declared {
    fn space(mut self) -> Result<JobSpace, String> {
        let (mut names, mut params) = (Names { params: Vec::new(), constants: self.constants }, Vec::<Param>::new());
        for (name, written) in self.params {
            let list = values(&written, &names).map_err(|cause| format!("the values of `{name}`: {cause}"))?;
            // One that is declared again keeps its place and takes the new values, as in Kernel Tuner.
            let place = params.iter().position(|known| known.name == name).unwrap_or(params.len());
            let (replaced, values) = (place..params.len().min(place + 1), list.iter().map(Value::to_json).collect());
            names.params.splice(replaced.clone(), [(name.clone(), Value::List(list.into()))]);
            params.splice(replaced, [Param { name, values }]);
        }
        if params.is_empty() {
            return Err("there is no parameter".to_owned());
        }
        for (name, when) in self.conditional {
            let first = params.iter().find(|param| param.name == name).map(|param| &param.values[0]);
            let first = first.map(Json::to_string).unwrap_or_default();
            self.restrictions.push(format!(
                "({when}) or {name} == {}",
                match first.as_str() {
                    "true" => "True",
                    "false" => "False",
                    other => other,
                }
            ));
        }
        let parse = |text: &String| {
            Expression::parse(text, &names).map_err(|cause| format!("the restriction `{}`: {cause}", brief(text)))
        };
        let (space, removed) = restricted(params, self.restrictions.iter().map(parse).collect::<Result<_, _>>()?)?;
        let removed = (0..).map(|index| removed.as_ref().map(|removed| removed[index]));
        Ok(JobSpace { space, restrictions: self.restrictions.into_iter().zip(removed).collect() })
    }
}

fn values(written: &Json, names: &Names) -> Result<Vec<Value>, String> {
    let list = match written {
        Json::String(text) => {
            let within = |cause| format!("`{}`: {cause}", brief(text));
            let expression = Expression::parse(text, names).map_err(within)?;
            if let Some(&other) = expression.params().first() {
                return Err(format!(
                    "they cannot depend on `{0}`, only on `min({0})` or `max({0})`; use a restriction",
                    names.params[other].0
                ));
            }
            Some(expression.evaluate(&[]).map_err(within)?)
        }
        other => Value::from_json(other),
    };
    let Some(Value::List(list)) = list else { return Err("write a list, such as [1, 2, 4]".to_owned()) };
    let mut seen = HashSet::new();
    for value in list.iter().map(Value::to_json) {
        if value.is_null() || value.is_array() {
            return Err("each must be a finite number, a string or a bool".to_owned());
        }
        if let Some(repeated) = seen.replace(value) {
            return Err(format!("{repeated} is listed twice; remove one"));
        }
    }
    if list.is_empty() { Err("there are none".to_owned()) } else { Ok(list.to_vec()) }
}

fn brief(text: &str) -> String {
    text.char_indices().nth(200).map_or_else(|| text.to_owned(), |(end, _)| format!("{}..", &text[..end]))
}
