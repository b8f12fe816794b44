//! All that a command prints. Results go to standard output and remarks to standard error, and no
//! text reaches either with the power to drive a terminal.

use std::io::{self, IsTerminal, Write};

use chrono::{DateTime, Utc};
use clap::builder::styling::{AnsiColor, Style};
use comfy_table::presets::NOTHING;
use serde::Serialize;
use serde_json::{Value, json};
use soulkeep_core::app_data::Metadata;
use soulkeep_core::history::ObjectId;
use soulkeep_core::text::head;
use soulkeep_core::warning::Warning;

use super::failure::{Outcome, Stop};
use super::received::Received;
use crate::api::types::{Diff, Extensible, Page};

/// For all but a table's last column, so that one odd cell cannot widen every row.
const CELL_CHARS: usize = 300;

#[derive(Clone, Copy, Default)]
pub enum Tone {
    #[default]
    Plain,
    Strong,
    Faint,
    Good,
    Warning,
    Bad,
}

impl Tone {
    fn paint(self, text: &str) -> String {
        let style = match self {
            Self::Plain => Style::new(),
            Self::Strong => Style::new().bold(),
            Self::Faint => Style::new().dimmed(),
            Self::Good => AnsiColor::Green.on_default(),
            Self::Warning => AnsiColor::Yellow.on_default(),
            Self::Bad => AnsiColor::Red.on_default(),
        };
        format!("{style}{}{style:#}", harmless(text))
    }
}

#[derive(Clone, Copy)]
pub struct Output {
    pub json: bool,
}

impl Output {
    /// Prints `value` under `--json`, and otherwise whatever `for_people` prints.
    pub fn show(self, value: &impl Serialize, for_people: impl FnOnce() -> Outcome) -> Outcome {
        if self.json { self.raw(json_line(value).as_bytes()) } else { for_people() }
    }

    /// Like [`Output::show`], for a result that one sentence tells.
    pub fn done(self, value: &impl Serialize, sentence: &str) -> Outcome {
        self.show(value, || self.line(Tone::Plain, sentence))
    }

    /// Every field of an object, a line each.
    pub fn fields<T>(self, object: &Received<T>) -> Outcome {
        let fields = object.json.as_object().into_iter().flatten();
        let rows = fields.map(|(name, value)| (Tone::Plain, [name.clone(), text(value)]));
        self.show(object, || self.columns(rows))
    }

    /// The items of a list as a table, or a remark if there are none.
    pub fn list<T, const N: usize>(
        self,
        page: &Received<Page<T>>,
        header: [&str; N],
        if_empty: &str,
        row: impl Fn(&T) -> (Tone, [String; N]),
    ) -> Outcome {
        self.show(page, || self.items(&page.items, header, if_empty, row))
    }

    /// What [`Output::list`] shows to a person.
    pub fn items<T, const N: usize>(
        self,
        items: &[T],
        header: [&str; N],
        if_empty: &str,
        row: impl Fn(&T) -> (Tone, [String; N]),
    ) -> Outcome {
        if items.is_empty() {
            self.note(Tone::Faint, if_empty);
            return Ok(());
        }
        self.table(header, items.iter().map(row))
    }

    pub fn table<const N: usize>(
        self,
        header: [&str; N],
        rows: impl IntoIterator<Item = (Tone, [String; N])>,
    ) -> Outcome {
        let header = (Tone::Strong, header.map(str::to_owned));
        self.columns([header].into_iter().chain(rows))
    }

    /// Aligns rows by their width on a terminal. The last column runs on unpadded.
    pub fn columns<const N: usize>(
        self,
        rows: impl IntoIterator<Item = (Tone, [String; N])>,
    ) -> Outcome {
        let one_line = |cell: &str| harmless(cell).replace(['\n', '\t'], " ");
        let (mut table, mut ends) = (comfy_table::Table::new(), Vec::new());
        table.load_style(NOTHING);
        for (tone, cells) in rows {
            let Some((last, padded)) = cells.split_last() else { continue };
            table.add_row(padded.iter().map(|cell| one_line(head(cell, CELL_CHARS))));
            ends.push((tone, one_line(last)));
        }
        for column in table.column_iter_mut() {
            column.set_padding((0, 2));
        }
        let mut lines = table.lines().zip(ends);
        lines.try_for_each(|(start, (tone, end))| self.line(tone, (start + &end).trim_end()))
    }

    pub fn line(self, tone: Tone, text: &str) -> Outcome {
        write(anstream::stdout(), format!("{}\n", tone.paint(text)).as_bytes())
    }

    /// A piece of a stream, shown at once.
    pub fn piece(self, text: &str) -> Outcome {
        self.raw(harmless(text).as_bytes())
    }

    /// A file's exact bytes for a pipe or a file, and their harmless form for a terminal.
    pub fn content(self, bytes: &[u8]) -> Outcome {
        if !io::stdout().is_terminal() {
            return self.raw(bytes);
        }
        let text = String::from_utf8_lossy(bytes);
        self.line(Tone::Plain, text.strip_suffix('\n').unwrap_or(&text))
    }

    pub fn diff(self, diff: &Diff) -> Outcome {
        for line in diff.diff.lines() {
            let tone = match line.as_bytes() {
                [b'+', b'+', b'+', b' ', ..] | [b'-', b'-', b'-', b' ', ..] => Tone::Strong,
                [b'+', ..] => Tone::Good,
                [b'-', ..] => Tone::Bad,
                [b'@', ..] => Tone::Faint,
                _ => Tone::Plain,
            };
            self.line(tone, line)?;
        }
        if diff.truncated {
            self.warn("the diff is too large, so files were left out; ask for them with --path");
        }
        Ok(())
    }

    /// A remark for a person, which `--json` leaves out. Having no reader for it is no fault.
    pub fn note(self, tone: Tone, text: &str) {
        if !self.json {
            let _ = writeln!(anstream::stderr(), "{}", tone.paint(text));
        }
    }

    pub fn warn(self, text: &str) {
        self.note(Tone::Warning, &format!("warning: {text}"));
    }

    pub fn warnings<'a>(self, warnings: impl IntoIterator<Item = &'a Warning>) {
        for warning in warnings {
            let place = warning.path.as_ref().map(|path| format!("{path}: "));
            self.warn(&(place.unwrap_or_default() + &warning.detail));
        }
    }

    pub fn json_note(self, value: &impl Serialize) {
        let _ = io::stderr().write_all(json_line(value).as_bytes());
    }

    fn raw(self, bytes: &[u8]) -> Outcome {
        write(io::stdout(), bytes)
    }
}

fn write(mut stream: impl Write, bytes: &[u8]) -> Outcome {
    stream.write_all(bytes).and_then(|()| stream.flush()).map_err(|error| match error.kind() {
        io::ErrorKind::BrokenPipe => Stop::ClosedPipe.into(),
        _ => format!("cannot write to standard output: {error}").into(),
    })
}

/// Controls, and the marks that reorder what follows them.
fn drives_terminal(c: char) -> bool {
    (c.is_control() && !matches!(c, '\n' | '\t'))
        || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

/// Spells out each character that a terminal would obey. It needs no memory of earlier pieces.
pub fn harmless(text: &str) -> String {
    let mut shown = String::with_capacity(text.len());
    let mut chars = text.chars().peekable();
    while let Some(c) = chars.next() {
        match c {
            '\r' if matches!(chars.peek(), None | Some('\n')) => {}
            c if drives_terminal(c) => shown.extend(c.escape_unicode()),
            c => shown.push(c),
        }
    }
    shown
}

/// JSON itself escapes only the controls below U+0020.
fn json_line(value: &impl Serialize) -> String {
    let mut line = String::new();
    for c in json!(value).to_string().chars() {
        match drives_terminal(c) {
            true => line += &format!("\\u{:04x}", u32::from(c)),
            false => line.push(c),
        }
    }
    line + "\n"
}

/// Any field as a person reads it: a string without quotes, a list with commas, null as nothing.
pub fn text(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::String(text) => text.clone(),
        Value::Array(items) => items.iter().map(text).collect::<Vec<_>>().join(", "),
        other => other.to_string(),
    }
}

pub fn metadata_rows(metadata: &Metadata) -> impl Iterator<Item = [String; 2]> {
    metadata.fields().iter().map(|(name, value)| [format!("metadata.{name}"), text(value)])
}

/// An enum's value as the API spells it.
pub fn spelt<T: Serialize>(value: &Extensible<T>) -> String {
    text(&json!(value))
}

/// A commit's id, as short as people type it.
pub fn short(id: ObjectId) -> String {
    head(&id.to_string(), 8).to_owned()
}

/// To the minute.
pub fn time(time: DateTime<Utc>) -> String {
    time.format("%F %RZ").to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn controls_are_spelled_out_and_text_is_kept() {
        assert_eq!(harmless("茶\t👩‍🔬\r\n"), "茶\t👩‍🔬\n");
        assert_eq!(harmless("\x1b[2J\r\u{9b}\u{202e}"), r"\u{1b}[2J\u{d}\u{9b}\u{202e}");
    }

    #[test]
    fn json_keeps_its_value_without_raw_controls() {
        let value = Value::from("\x1b\x7f\u{9b}\u{202e}茶");
        let line = json_line(&value);
        assert_eq!(harmless(&line), line);
        assert_eq!(serde_json::from_str::<Value>(&line).unwrap(), value);
    }
}
