//! T1, the input format that Kernel Tuner and KTT share.

use super::Declared;
use crate::python::Value;
use serde::Deserialize;
use serde_json::Value as Json;

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct File {
    configuration_space: ConfigurationSpace,
    /// Untyped, so that a space can be counted whatever is wrong in here.
    #[serde(default)]
    kernel_specification: Json,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct ConfigurationSpace {
    tuning_parameters: Vec<Parameter>,
    conditions: Option<Vec<Condition>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Parameter {
    name: String,
    values: Json,
}

/// Its `Parameters` is unreliable in real files, and the expression says the same.
#[derive(Deserialize)]
#[serde(rename_all = "PascalCase")]
struct Condition {
    expression: String,
}

pub fn declared(text: &str) -> Result<Declared, String> {
    let File { configuration_space: space, kernel_specification } =
        serde_json::from_str(text).map_err(|cause| format!("not a T1 file: {cause}"))?;
    Ok(Declared {
        params: space.tuning_parameters.into_iter().map(|Parameter { name, values }| (name, values)).collect(),
        restrictions: space.conditions.into_iter().flatten().map(|condition| condition.expression).collect(),
        constants: Value::from_json(&kernel_specification["ProblemSize"])
            .map(|size| ("ProblemSize".to_owned(), size))
            .into_iter()
            .collect(),
        ..Declared::default()
    })
}
