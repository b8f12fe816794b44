//! Telegram's dialect of HTML.

const TAGS: [&str; 13] =
    ["a", "b", "blockquote", "code", "del", "em", "i", "ins", "pre", "s", "strike", "strong", "u"];
const ENTITIES: [(&str, char); 4] = [("&amp;", '&'), ("&lt;", '<'), ("&gt;", '>'), ("&quot;", '"')];

/// The text without its markup, or why Telegram would refuse it.
pub fn shown_text(html: &str) -> Result<String, String> {
    let (mut rest, mut shown, mut open) = (html, String::new(), Vec::new());
    while let Some(next) = rest.chars().next() {
        if next == '<' {
            let (tag, after) = rest[1..].split_once('>').ok_or("unclosed start tag")?;
            let name = tag.split(' ').next().unwrap_or_default();
            match name.strip_prefix('/') {
                Some(name) if open.pop() == Some(name) => {}
                Some(name) => return Err(format!("unmatched end tag {name}")),
                None if !TAGS.contains(&name) => return Err(format!("unsupported tag {name}")),
                None if name == "blockquote" && open.contains(&name) => {
                    return Err("blockquotes cannot be nested".into());
                }
                None if tag.contains("tg://user") => return Err("it pings a user".into()),
                None => open.push(name),
            }
            rest = after;
        } else if let Some((entity, meant)) = ENTITIES.iter().find(|it| rest.starts_with(it.0)) {
            shown.push(*meant);
            rest = &rest[entity.len()..];
        } else if matches!(next, '&' | '>') {
            return Err(format!("{next} is not escaped"));
        } else {
            shown.push(next);
            rest = &rest[next.len_utf8()..];
        }
    }
    open.pop().map_or(Ok(shown), |name| Err(format!("no end tag for {name}")))
}

#[test]
fn only_well_formed_markup_is_shown() {
    assert_eq!(shown_text("<b>茶 <a href=\"x\">&lt;</a></b>").as_deref(), Ok("茶 <"));
    for bad in ["<b>x", "<b><i>x</b></i>", "<p>x</p>", "a & b", "1 < 2", "</b>"] {
        assert!(shown_text(bad).is_err(), "{bad}");
    }
}
