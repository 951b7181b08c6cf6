//! What is stored, as the JSON events that both tuning and `show` print.

use super::{DeviceResults, Selector, Table};
use serde_json::{Value, json};

impl DeviceResults {
    pub fn event(&self, event: &str, (package, site): (&str, &str), fields: Value) -> Value {
        let place = json!({"package": package, "backend": self.backend, "device": self.name});
        crate::ui::joined([json!({"event": event, "site": site}), fields, place])
    }
}

impl Selector {
    pub fn event_fields(&self) -> Value {
        json!({"defines": self.defines, "rule": self.rule, "loss_percent": self.loss_percent, "portfolio": self.portfolio})
    }
}

impl Table {
    pub fn event_fields(&self) -> Value {
        let rows = self.read_rows().unwrap_or_default();
        let measured = rows.iter().filter(|row| row.is_measured).count();
        json!({"defines": self.defines, "predicted": rows.len() - measured, "measured": measured})
    }
}
