//! Checks the promise that the prefix never changes.

use serde::Deserialize;
use serde_json::value::RawValue;

use super::Recorded;

/// Cannot match inside a JSON string, where its quotes would be escaped.
const MARKER: &str = r#","cache_control":{"type":"ephemeral"}"#;
const BREAKPOINT: &str = r#","prompt_cache_breakpoint":{"mode":"explicit"}"#;
const CONTEXT_BYTES: usize = 80;

/// Asserts that `later` is `earlier` byte for byte, plus any appended messages. Only cache markers
/// may differ.
#[track_caller]
pub fn assert_extends(earlier: &Recorded, later: &Recorded) {
    if let Err(difference) = check_extends(earlier.body(), later.body()) {
        panic!("the later request does not extend the earlier one: {difference}");
    }
}

/// [`assert_extends`] on two bodies, giving the first difference instead of panicking.
pub fn check_extends(earlier: &str, later: &str) -> Result<(), String> {
    let [earlier, later] =
        [earlier, later].map(|it| it.replace(MARKER, "").replace(BREAKPOINT, ""));
    let (old_head, old_tail) = split(&earlier)?;
    let (new_head, new_tail) = split(&later)?;
    if !new_head.starts_with(old_head) {
        Err(difference(old_head, new_head))
    } else if new_tail != old_tail {
        Err(difference(old_tail, new_tail))
    } else {
        Ok(())
    }
}

/// Splits a body before the bracket that closes its messages.
fn split(body: &str) -> Result<(&str, &str), String> {
    #[derive(Deserialize)]
    struct Body<'a> {
        #[serde(borrow)]
        messages: &'a RawValue,
    }
    let Body { messages } = serde_json::from_str(body).map_err(|error| error.to_string())?;
    let start = messages.get().as_ptr().addr() - body.as_ptr().addr();
    Ok(body.split_at(start + messages.get().len() - 1))
}

fn difference(earlier: &str, later: &str) -> String {
    let at = earlier.bytes().zip(later.bytes()).take_while(|(a, b)| a == b).count();
    let around = |text: &str| {
        let start = text.floor_char_boundary(at.saturating_sub(CONTEXT_BYTES));
        text[start..text.floor_char_boundary(at + CONTEXT_BYTES)].to_owned()
    };
    format!("they part at byte {at}\nearlier: {}\n  later: {}", around(earlier), around(later))
}

#[cfg(test)]
mod tests {
    use super::*;

    const EARLIER: &str = r#"{"system":"茶","messages":[{"a":1,"b":"x"}],"stream":true}"#;

    #[test]
    fn appended_messages_and_moved_markers_pass() {
        let marked = EARLIER.replace(r#""x""#, &format!(r#""x"{MARKER}"#));
        let longer = EARLIER.replace("}]", &format!(r#"}},{{"a":2{MARKER}}}]"#));
        assert_eq!(check_extends(EARLIER, EARLIER), Ok(()));
        assert_eq!(check_extends(&marked, &longer), Ok(()));
        assert!(check_extends(&longer, &marked).is_err());
    }

    #[test]
    fn any_other_change_fails_even_if_the_json_is_equal() {
        for (old, new) in [
            ("茶", "茗"),
            ("茶", r"\u8336"),
            (r#""a":1,"b":"x""#, r#""b":"x","a":1"#),
            (r#""x""#, r#""x, merged""#),
            (r#""x""#, r#""x","c":3"#),
            ("[", "[{},"),
            ("true", "false"),
        ] {
            assert!(check_extends(EARLIER, &EARLIER.replace(old, new)).is_err(), "{new}");
        }
    }
}
