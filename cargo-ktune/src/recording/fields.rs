//! Values as other tuners' files hold them.

use serde_json::Value;

/// Also one that was saved as text.
pub fn number(value: &Value) -> Option<f64> {
    value.as_f64().or_else(|| value.as_str()?.trim().parse().ok()).filter(|number| number.is_finite())
}

pub fn numbers(list: &Value) -> Vec<f64> {
    list.as_array().into_iter().flatten().filter_map(number).collect()
}

pub fn text_of(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// How many milliseconds one of `unit` is. No unit means milliseconds.
pub fn milliseconds_in(unit: &Value) -> Result<f64, String> {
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
