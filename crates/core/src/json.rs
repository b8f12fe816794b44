//! A bound on JSON from outside. Parsed, `[[0],[0],…]` takes some ninety times its size.

use crate::text::grouped;
use crate::{Invalid, quota};

/// Counts the values of `text` without building them, and stops as soon as there are too many.
pub fn check_size(text: &[u8]) -> Result<(), Invalid> {
    if text.len() <= quota::JSON_VALUES {
        return Ok(());
    }
    let (mut in_string, mut is_escaped) = (false, false);
    let mut starts = text.iter().filter(|&&byte| {
        in_string ^= byte == b'"' && !is_escaped;
        is_escaped = byte == b'\\' && !is_escaped;
        !in_string && matches!(byte, b'[' | b'{' | b',')
    });
    match starts.nth(quota::JSON_VALUES) {
        None => Ok(()),
        Some(_) => Err(Invalid(format!(
            "JSON may have {} values, counting each item of a list and each field; send fewer",
            grouped(quota::JSON_VALUES)
        ))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn values_count_and_the_same_signs_in_a_string_do_not() {
        let many = "[0],".repeat(quota::JSON_VALUES);
        assert!(check_size(format!(r#"["\\", {many}0]"#).as_bytes()).is_err());
        assert!(check_size(format!(r#"["\"{many}"]"#).as_bytes()).is_ok());
    }
}
