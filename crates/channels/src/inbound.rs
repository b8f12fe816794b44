//! Lenient reading of platforms' JSON, and the invariants of `Incoming`.

use serde_json::{Value, json};

use crate::{Incoming, Received, Refusal};

pub const LONGEST_ID: usize = 200;

pub trait Loose {
    /// Empty unless it is a string.
    fn text(&self) -> &str;
    /// A string that is not blank.
    fn filled(&self) -> Option<String>;
    /// A string or an integer that is fit to be an id.
    fn id(&self) -> Option<String>;
    /// Empty unless it is an array.
    fn items(&self) -> &[Value];
}

impl Loose for Value {
    fn text(&self) -> &str {
        self.as_str().unwrap_or_default()
    }

    fn filled(&self) -> Option<String> {
        Some(self.text().trim()).filter(|text| !text.is_empty()).map(str::to_owned)
    }

    fn id(&self) -> Option<String> {
        match self {
            Value::String(id) if is_id(id) => Some(id.clone()),
            Value::Number(id) if !id.is_f64() => Some(id.to_string()),
            _ => None,
        }
    }

    fn items(&self) -> &[Value] {
        self.as_array().map_or(&[], Vec::as_slice)
    }
}

pub fn is_id(id: &str) -> bool {
    !id.trim().is_empty() && id.chars().count() <= LONGEST_ID && !id.contains(breaks_line)
}

fn breaks_line(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')
}

pub fn object(body: &[u8]) -> Result<Value, Refusal> {
    match serde_json::from_slice(body) {
        Ok(object @ Value::Object(_)) => Ok(object),
        Ok(_) => Err(Refusal::Malformed("the body must be a JSON object".into())),
        Err(error) => Err(Refusal::Malformed(format!("the body is not JSON: {error}"))),
    }
}

pub fn acknowledge(message: Option<Incoming>) -> Received {
    Received { answer: json!({}), message }
}

/// What follows a mention at the start of a message.
pub fn after_mention(rest: &str) -> &str {
    rest.trim_start().trim_start_matches([',', ':', '，', '：']).trim_start()
}

impl Incoming {
    /// Drops NUL, and makes each name one short line.
    pub(crate) fn tidy(mut self) -> Self {
        let text = |text: &str| text.replace('\0', "").trim().to_owned();
        let line = |name: Option<String>| {
            let name: String = name?.replace(breaks_line, " ").chars().take(LONGEST_ID).collect();
            Some(text(&name)).filter(|name| !name.is_empty())
        };
        self.text = text(&self.text);
        self.sender.name = line(self.sender.name);
        self.chat.title = line(self.chat.title);
        if let Some(quote) = &mut self.quote {
            quote.text = text(&quote.text);
            quote.name = line(quote.name.take());
        }
        self.quote.take_if(|quote| quote.text.is_empty());
        self.addressed |= !self.chat.is_group;
        self
    }

    /// Tidied, unless it says nothing. A bare mention becomes `@bot`, so that it gets an answer.
    pub(crate) fn heard(self, mentioned_as: Option<&str>) -> Option<Self> {
        let mut message = self.tidy();
        if message.text.is_empty() && message.attachment.is_none() {
            message.text = format!("@{}", mentioned_as?);
        }
        Some(message.tidy())
    }
}
