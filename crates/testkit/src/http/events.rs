//! Reads server-sent events as they arrive.

use serde_json::Value;

#[derive(Clone, Debug, PartialEq)]
pub struct Event {
    /// The `event` field, or `message` if there was none.
    pub name: String,
    pub data: String,
    /// The data as JSON, or null if it is something else.
    pub json: Value,
}

pub struct Events {
    response: reqwest::Response,
    unread: Vec<u8>,
}

impl Events {
    pub(super) fn new(response: reqwest::Response) -> Self {
        Self { response, unread: Vec::new() }
    }

    /// The next event, or `None` once the stream has ended or broken. Comments are skipped.
    pub async fn next(&mut self) -> Option<Event> {
        loop {
            while let Some(end) = self.unread.windows(2).position(|window| window == b"\n\n") {
                let block: Vec<u8> = self.unread.drain(..end + 2).collect();
                if let Some(event) = parse(str::from_utf8(&block).expect("events are UTF-8")) {
                    return Some(event);
                }
            }
            match self.response.chunk().await {
                Ok(chunk) => self.unread.extend(chunk?),
                Err(error) if error.is_timeout() => panic!("the event stream never ended"),
                Err(_) => return None,
            }
        }
    }

    /// Skips to the next event called `name`. Panics if the stream ends first.
    pub async fn until(&mut self, name: &str) -> Event {
        let mut skipped = Vec::new();
        while let Some(event) = self.next().await {
            if event.name == name {
                return event;
            }
            skipped.push(event);
        }
        panic!("the stream ended with no {name} event, after {skipped:#?}");
    }

    /// All events from here to the end of the stream.
    pub async fn rest(mut self) -> Vec<Event> {
        let mut events = Vec::new();
        while let Some(event) = self.next().await {
            events.push(event);
        }
        events
    }
}

fn parse(block: &str) -> Option<Event> {
    let field = |prefix| {
        let values = block.lines().filter_map(move |line| line.strip_prefix(prefix));
        values.map(|value| value.strip_prefix(' ').unwrap_or(value))
    };
    field("data:").next()?;
    let data = field("data:").collect::<Vec<_>>().join("\n");
    let name = field("event:").next_back().unwrap_or("message").to_owned();
    Some(Event { name, json: serde_json::from_str(&data).unwrap_or_default(), data })
}
