//! ktune's own job format. docs/spaces.md describes it.

use super::Declared;
use crate::space::Values;
use serde::Deserialize;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct File {
    #[serde(default)]
    restrictions: Vec<String>,
    params: Values,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Conditional {
    values: serde_json::Value,
    when: String,
}

pub fn declared(text: &str) -> Result<Declared, String> {
    let File { restrictions, params } = toml::from_str(text).map_err(|cause| cause.to_string())?;
    let mut declared = Declared { restrictions, ..Declared::default() };
    for (name, mut written) in params {
        if name == "restrictions" {
            return Err("`restrictions` is inside [params]; move it above that line".to_owned());
        }
        if written.is_object() {
            let Conditional { values, when } =
                serde_json::from_value(written).map_err(|cause| format!("the parameter `{name}`: {cause}"))?;
            declared.conditional.push((name.clone(), when));
            written = values;
        }
        declared.params.push((name, written));
    }
    Ok(declared)
}
