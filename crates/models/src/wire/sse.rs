//! Splits server-sent events out of bytes that arrive in any pieces.

use std::mem::take;

pub(super) struct Event {
    pub is_error: bool,
    pub data: String,
}

#[derive(Default)]
pub(super) struct Splitter {
    /// Kept as bytes until it is whole, since a piece can end inside a character.
    line: Vec<u8>,
    after_cr: bool,
    is_error: bool,
    data: String,
}

impl Splitter {
    /// Consumes `bytes` up to the end of the next event, or all of them.
    pub fn next(&mut self, bytes: &mut &[u8]) -> Option<Event> {
        while let Some((&first, rest)) = bytes.split_first() {
            if take(&mut self.after_cr) && first == b'\n' {
                *bytes = rest;
                continue;
            }
            let Some(end) = bytes.iter().position(|byte| matches!(byte, b'\r' | b'\n')) else {
                self.line.extend_from_slice(take(bytes));
                break;
            };
            self.line.extend_from_slice(&bytes[..end]);
            self.after_cr = bytes[end] == b'\r';
            *bytes = &bytes[end + 1..];
            if !self.line.is_empty() {
                self.end_line();
            } else if let Some(event) = self.end_event() {
                return Some(event);
            }
        }
        None
    }

    /// The last event, for servers that leave out its blank line.
    pub fn flush(&mut self) -> Option<Event> {
        self.end_line();
        self.end_event()
    }

    pub fn buffered(&self) -> usize {
        self.line.len() + self.data.len()
    }

    fn end_line(&mut self) {
        let line = String::from_utf8_lossy(&self.line);
        match line.trim_start_matches('\u{feff}').split_once(':') {
            Some(("event", name)) => self.is_error = name.trim() == "error",
            // Older llama.cpp reports errors in a field of their own.
            Some((field @ ("data" | "error"), value)) => {
                self.is_error |= field == "error";
                self.data.extend([value.strip_prefix(' ').unwrap_or(value), "\n"]);
            }
            _ => {}
        }
        self.line.clear();
    }

    fn end_event(&mut self) -> Option<Event> {
        let event = Event { is_error: take(&mut self.is_error), data: take(&mut self.data) };
        (!event.data.trim().is_empty()).then_some(event)
    }
}
