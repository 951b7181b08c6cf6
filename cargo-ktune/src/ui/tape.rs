//! Keeps what a run says of its results, for a later run that would find the same.

use super::Shell;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};

#[derive(Serialize, Deserialize)]
pub enum Said {
    Event(Value),
    Note(String),
    Warning(String),
    /// Its title, header and rows.
    Table(String, Vec<String>, Vec<Vec<String>>),
}

impl Shell {
    pub fn with_tape(&self, file: Option<File>) -> Self {
        Self { tape: Arc::new(Mutex::new(file)), ..self.clone() }
    }

    /// `None` unless it is whole.
    pub fn take_tape(&self) -> Option<File> {
        self.tape.lock().ok()?.take()
    }

    pub(super) fn has_tape(&self) -> bool {
        self.tape.lock().is_ok_and(|tape| tape.is_some())
    }

    pub(super) fn keep(&self, said: &Said) {
        let line = || serde_json::to_string(said).unwrap_or_default() + "\n";
        self.tape
            .lock()
            .iter_mut()
            .for_each(|tape| _ = tape.take_if(|file| file.write_all(line().as_bytes()).is_err()));
    }

    /// Every trial is then from the journal, and no winner has changed.
    pub fn play(&self, tape: impl Iterator<Item = String>) {
        let lines = tape.filter(|line| self.json || !line.starts_with(r#"{"Event""#));
        for mut said in lines.filter_map(|line| serde_json::from_str(&line).ok()) {
            if let Said::Event(event) = &mut said {
                for (field, value) in [("cached", true), ("changed", false)] {
                    event.get_mut(field).into_iter().for_each(|old| *old = value.into());
                }
            }
            self.say(said);
        }
    }
}
