//! OpenRouter's `reasoning_details`. A block streams as pieces of text and then a signature alone,
//! and the model behind it takes the block back only whole.

use std::borrow::Cow;

use serde_json::{
    Map, Value,
    value::{RawValue, to_raw_value},
};

type Block = Map<String, Value>;

/// Joins the pieces of each block. A detail that needs no joining keeps its bytes.
pub(super) fn merged<'a>(
    details: impl IntoIterator<Item = &'a RawValue>,
) -> serde_json::Result<Vec<Cow<'a, RawValue>>> {
    let mut blocks: Vec<(Option<&RawValue>, Option<Block>)> = Vec::new();
    for raw in details {
        let piece = serde_json::from_str::<Block>(raw.get()).ok();
        match (blocks.last_mut(), piece.filter(|piece| field(piece, "type") == "reasoning.text")) {
            (Some((bytes, Some(block))), Some(piece)) if continues(block, &piece) => {
                *bytes = None;
                absorb(block, piece);
            }
            (_, piece) => blocks.push((Some(raw), piece)),
        }
    }
    let written = |(bytes, block): (Option<&'a RawValue>, Option<Block>)| match bytes {
        Some(bytes) => Ok(Cow::Borrowed(bytes)),
        None => to_raw_value(&block).map(Cow::Owned),
    };
    blocks.into_iter().map(written).collect()
}

/// A signature after text ends its block.
fn continues(block: &Block, piece: &Block) -> bool {
    let (old, new) = (field(block, "signature"), field(piece, "signature"));
    let is_open = old.is_empty() || (field(block, "text").is_empty() && new.is_empty());
    is_open || old == new || (new.is_empty() && field(piece, "text").is_empty())
}

fn absorb(block: &mut Block, piece: Block) {
    for (name, value) in piece {
        let is_text = name == "text";
        match (block.entry(name).or_insert(Value::Null), value) {
            (Value::String(text), Value::String(more)) if is_text => text.push_str(&more),
            (known, value) if known.is_null() || *known == "" && !value.is_null() => *known = value,
            _ => {}
        }
    }
}

fn field<'a>(block: &'a Block, name: &str) -> &'a str {
    block.get(name).and_then(Value::as_str).unwrap_or_default()
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn pieces_join_up_to_their_signature() {
        let text = |text: &str, signature: Option<&str>| json!({"type": "reasoning.text", "index": 0, "text": text, "signature": signature});
        let sealed = json!({"type": "reasoning.encrypted", "data": "d"});
        let stream = [
            text("想", None),
            text("一想", Some("")),
            json!({"type": "reasoning.text", "signature": "one"}),
            text("again", None),
            text("", Some("two")),
            sealed.clone(),
            text("last", None),
        ]
        .map(|detail| to_raw_value(&detail).unwrap());
        let whole = merged(stream.iter().map(AsRef::as_ref)).unwrap();
        assert_eq!(
            json!(whole),
            json!([
                text("想一想", Some("one")),
                text("again", Some("two")),
                sealed,
                text("last", None)
            ])
        );
    }
}
