//! One line of a journal. docs/files.md describes the three kinds.

use crate::evaluate::{Fault, Status, Verdict};
use crate::space::Values;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use serde_json::value::RawValue;

pub const FORMAT: u64 = 1;

#[derive(Default, Serialize, Deserialize)]
pub struct Line {
    #[serde(skip_serializing_if = "Option::is_none")]
    pub ktune_journal: Option<u64>,
    /// The hash of all that could change a trial's result, but for its configuration.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub context: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub about: Option<Value>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub config: Option<Values>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub status: Option<Status>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub samples_ms: Vec<f64>,
    #[serde(default, skip_serializing_if = "String::is_empty")]
    pub message: String,
    /// The time limit that the candidate ran into.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit_s: Option<f64>,
}

/// Just enough of a line to index it.
#[derive(Deserialize)]
pub struct Head<'a> {
    #[serde(default)]
    pub context: &'a str,
    #[serde(borrow)]
    pub config: Option<&'a RawValue>,
}

pub enum Parsed {
    Header,
    Search { context: String, about: Value },
    Trial { context: String, config: Values, verdict: Verdict<Vec<f64>>, limit_s: Option<f64> },
    Damaged,
}

/// Fails only for the header of another format.
pub fn parse_line(bytes: &[u8]) -> Result<Parsed, String> {
    Ok(match serde_json::from_slice(bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes)) {
        Ok(Line { ktune_journal: Some(FORMAT), .. }) => Parsed::Header,
        Ok(Line { ktune_journal: Some(other), .. }) => {
            return Err(format!(
                "the journal has format {other}, and this ktune reads format {FORMAT}; update cargo-ktune"
            ));
        }
        Ok(Line { context, about: Some(about), .. }) => Parsed::Search { context, about },
        Ok(Line { status: Some(Status::Ok), samples_ms, .. })
            if samples_ms.is_empty() || samples_ms.iter().any(|&sample| sample <= 0.0) =>
        {
            Parsed::Damaged
        }
        Ok(Line { context, config: Some(config), status: Some(status), samples_ms, message, limit_s, .. }) => {
            let verdict = if status == Status::Ok { Ok(samples_ms) } else { Err(Fault::new(status, message)) };
            Parsed::Trial { context, config, verdict, limit_s }
        }
        _ => Parsed::Damaged,
    })
}
