//! The server's events, out of bytes that arrive in any pieces.

use serde_json::Value;

#[derive(Default)]
pub struct Events {
    /// Kept as bytes, since a piece can end inside a character.
    unread: Vec<u8>,
    name: String,
}

impl Events {
    pub fn feed(&mut self, bytes: &[u8]) {
        self.unread.extend_from_slice(bytes);
    }

    /// The next event's name and data. The server sends each one's JSON on a single line.
    pub fn pop(&mut self) -> Option<(String, Value)> {
        while let Some(end) = self.unread.iter().position(|byte| *byte == b'\n') {
            let line: Vec<u8> = self.unread.drain(..=end).collect();
            if let Some(name) = line.strip_prefix(b"event:") {
                self.name = String::from_utf8_lossy(name).trim().to_owned();
            } else if let Some(data) = line.strip_prefix(b"data:")
                && let Ok(data @ Value::Object(_)) = serde_json::from_slice(data)
            {
                return Some((std::mem::take(&mut self.name), data));
            }
        }
        None
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn any_split_gives_the_same_events() {
        let stream =
            "event: delta\ndata: {\"text\":\"茶\"}\n\n:\n\nevent: done\r\ndata: {}\r\n\r\n";
        for size in 1..stream.len() {
            let (mut events, mut seen) = (Events::default(), Vec::new());
            for piece in stream.as_bytes().chunks(size) {
                events.feed(piece);
                seen.extend(std::iter::from_fn(|| events.pop()));
            }
            assert_eq!(seen, [("delta".into(), json!({"text": "茶"})), ("done".into(), json!({}))]);
        }
    }
}
