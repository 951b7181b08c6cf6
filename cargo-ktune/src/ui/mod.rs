//! Everything that the user sees: status lines on stderr; tables or JSON on stdout.

mod progress;
mod tape;
mod text;

pub use progress::Progress;
pub use text::{assignments, count, did_you_mean, duration, figure, shown, significant};

use crate::cli::{MessageFormat, OutputArgs};
use crate::error::Error;
use anstyle::Style;
use clap_cargo::style::{ERROR, HEADER, NOTE, WARN};
use indicatif::MultiProgress;
use serde_json::{Value, json};
use std::fmt::Display;
use std::fs::File;
use std::io::Write;
use std::sync::{Arc, Mutex};
use tape::Said;

#[derive(Clone)]
pub struct Shell {
    pub quiet: bool,
    pub verbose: bool,
    json: bool,
    bars: MultiProgress,
    /// Where what is said is also kept, until a write there fails.
    tape: Arc<Mutex<Option<File>>>,
}

impl Shell {
    pub fn new(output: &OutputArgs) -> Self {
        match output.color {
            clap::ColorChoice::Always => anstream::ColorChoice::Always,
            clap::ColorChoice::Never => anstream::ColorChoice::Never,
            clap::ColorChoice::Auto => anstream::ColorChoice::Auto,
        }
        .write_global();
        Self {
            quiet: output.quiet,
            verbose: output.verbose,
            json: output.message_format == MessageFormat::Json,
            bars: MultiProgress::new(),
            tape: Arc::default(),
        }
    }

    #[cfg(test)]
    pub fn silent() -> Self {
        Self { quiet: true, verbose: false, json: false, bars: MultiProgress::new(), tape: Arc::default() }
    }

    pub fn is_coloured(&self) -> bool {
        anstream::AutoStream::choice(&std::io::stderr()) != anstream::ColorChoice::Never
    }

    pub fn status(&self, verb: &str, message: impl Display) {
        if !self.quiet {
            self.line(HEADER, format_args!("{verb:>12}"), message);
        }
    }

    pub fn detail(&self, verb: &str, message: impl Display) {
        if self.verbose {
            self.line(NOTE, format_args!("{verb:>12}"), message);
        }
    }

    pub fn note(&self, message: impl Display) {
        self.say(Said::Note(message.to_string()));
    }

    pub fn warn(&self, message: impl Display) {
        self.say(Said::Warning(message.to_string()));
    }

    pub fn error(&self, error: &Error) {
        self.event(|| json!({"event": "error", "exit_code": error.exit as u8, "message": error.message}));
        self.line(ERROR, "error:", &error.message);
    }

    pub fn wants_events(&self) -> bool {
        self.json
    }

    /// One line of `--message-format json`.
    pub fn event(&self, event: impl FnOnce() -> Value) {
        if self.json || self.has_tape() {
            self.say(Said::Event(event()));
        }
    }

    /// A table on stdout. Columns in which every cell is empty are left out.
    pub fn table(&self, title: &str, header: &[&str], rows: &[Vec<String>]) {
        self.say(Said::Table(title.to_owned(), header.iter().map(ToString::to_string).collect(), rows.to_vec()));
    }

    fn say(&self, said: Said) {
        self.keep(&said);
        match said {
            // A reader that has gone away is no reason to stop tuning.
            Said::Event(event) if self.json => self.bars.suspend(|| drop(writeln!(std::io::stdout(), "{event}"))),
            Said::Note(note) if !self.quiet => self.line(NOTE, "note:", note),
            Said::Warning(message) => {
                Self { tape: Arc::default(), ..self.clone() }.event(|| json!({"event": "warning", "message": message}));
                self.line(WARN, "warning:", message);
            }
            Said::Table(title, header, rows) if !self.json => self.print_table(&title, &header, &rows),
            _ => {}
        }
    }

    fn print_table(&self, title: &str, header: &[String], rows: &[Vec<String>]) {
        let used: Vec<_> = (0..header.len()).filter(|&column| rows.iter().any(|row| !row[column].is_empty())).collect();
        let mut table = comfy_table::Table::new();
        table
            .load_style(comfy_table::presets::NOTHING)
            .set_header(used.iter().map(|&column| text::printable(&header[column])));
        table.add_rows(rows.iter().map(|row| used.iter().map(|&column| text::printable(&row[column]))));
        let (bold, title) = (Style::new().bold(), text::printable(title));
        let title = if title.is_empty() { title } else { format!("{bold}{title}{bold:#}\n") };
        self.bars.suspend(|| drop(writeln!(anstream::stdout(), "{title}{}\n", table.trim_fmt())));
    }

    fn line(&self, style: Style, label: impl Display, message: impl Display) {
        let message = message.to_string().lines().map(text::printable).collect::<Vec<_>>().join("\n");
        self.bars.suspend(|| drop(writeln!(anstream::stderr(), "{style}{label}{style:#} {message}")));
    }
}

/// The fields of several JSON objects, in one.
pub fn joined(objects: impl IntoIterator<Item = Value>) -> Value {
    let fields = |object| if let Value::Object(fields) = object { Some(fields) } else { None };
    objects.into_iter().filter_map(fields).flatten().collect()
}
