//! The configurations that one call of a site may run.

use ktune::__private::Kind;
use ktune::__private::tuning::{ParamInfo, Target, Unit};
use ktune_syntax::value::Value as SyntaxValue;
use serde_json::{Map, Value};

/// A mixed-radix number whose last parameter varies fastest. 0 is the declared default.
pub type Config = u64;

/// Names and their values: a configuration or case as files and events hold it.
pub type Values = Map<String, Value>;

#[derive(Default)]
pub struct Space {
    params: Vec<ParamInfo>,
    /// Ascending.
    valid: Vec<Config>,
    kernels: Vec<(Unit, u64)>,
}

impl Space {
    pub fn new(target: Target) -> Self {
        Self { params: target.params, valid: target.valid, kernels: target.kernels }
    }

    /// A space with one parameter, `V`, whose values are its configurations.
    #[cfg(test)]
    pub fn numbered(size: u64) -> Self {
        let param = ParamInfo {
            name: "V".to_owned(),
            kind: Kind::Integer,
            values: (0..size).map(|value| value.to_string()).collect(),
        };
        Self { params: vec![param], valid: (0..size).collect(), kernels: Vec::new() }
    }

    /// How many configurations there are before `require`.
    pub fn total(&self) -> u64 {
        self.params.iter().map(|param| param.values.len() as u64).product()
    }

    pub fn valid(&self) -> &[Config] {
        &self.valid
    }

    pub fn allows(&self, config: Config) -> bool {
        self.valid.binary_search(&config).is_ok()
    }

    /// What an untuned build runs: the default, or the first valid one where that is not valid.
    pub fn baseline(&self) -> Config {
        self.valid.first().copied().unwrap_or(0)
    }

    /// Each kernel, with only its untuned defines.
    pub fn kernels(&self) -> impl Iterator<Item = &Unit> {
        self.kernels.iter().map(|(unit, _)| unit)
    }

    /// What must be compiled to run `config`.
    pub fn units(&self, config: Config) -> Vec<Unit> {
        let unit = |(template, needed): &(Unit, u64)| {
            let used = self.texts(config).into_iter().enumerate().filter(|(position, _)| needed >> position & 1 == 1);
            let mut unit = template.clone();
            unit.defines.extend(used.map(|(_, (param, text))| (param.name.clone(), param.kind.define(text))));
            unit
        };
        self.kernels.iter().map(unit).collect()
    }

    pub fn values(&self, config: Config) -> Values {
        self.texts(config).into_iter().map(|(param, text)| (param.name.clone(), typed(param.kind, text))).collect()
    }

    /// `BLOCK=64 TILE=4`
    pub fn describe(&self, config: Config) -> String {
        crate::ui::assignments(&self.values(config))
    }

    /// The configuration with exactly these values, if the site still lists them. It may not be valid.
    pub fn find(&self, values: &Values) -> Option<Config> {
        let extend = |config: Config, param: &ParamInfo| {
            let wanted = values.get(&param.name)?;
            Some(
                config * param.values.len() as u64
                    + param.values.iter().position(|text| typed(param.kind, text) == *wanted)? as u64,
            )
        };
        self.params.iter().try_fold(0, extend).filter(|_| values.len() == self.params.len())
    }

    fn texts(&self, mut config: Config) -> Vec<(&ParamInfo, &str)> {
        let mut texts = Vec::new();
        for param in self.params.iter().rev() {
            let count = param.values.len() as u64;
            texts.push((param, param.values[(config % count) as usize].as_str()));
            config /= count;
        }
        texts.reverse();
        texts
    }
}

fn typed(kind: Kind, text: &str) -> Value {
    let parsed = match kind {
        Kind::Integer => text.parse::<i64>().ok().map(Value::from),
        Kind::F32 | Kind::F64 => text.parse::<f64>().ok().map(Value::from),
        Kind::Bool => text.parse::<bool>().ok().map(Value::from),
        Kind::Text => None,
    };
    parsed.unwrap_or_else(|| text.into())
}

/// `None` for what no parameter can hold, such as a list.
pub fn to_syntax(value: &Value) -> Option<SyntaxValue> {
    match value {
        Value::Bool(value) => Some(SyntaxValue::Bool(*value)),
        Value::Number(number) => number.as_i64().map(SyntaxValue::Int).or(number.as_f64().map(SyntaxValue::Float)),
        Value::String(text) => Some(SyntaxValue::Text(text.clone())),
        _ => None,
    }
}
