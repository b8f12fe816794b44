use proptest::prelude::*;

use super::*;
use crate::seeded;

fn tricky_text() -> impl Strategy<Value = String> {
    let pieces = ["a", "茶", " ", "\n", "👨\u{200d}🏫", "e\u{301}", "🇨🇳", "\u{3000}", "𠮷", "。"];
    prop::collection::vec(prop::sample::select(pieces.to_vec()), 0..40).prop_map(|p| p.concat())
}

#[test]
fn counts_characters_not_bytes() {
    assert_eq!(count("你好 Ada"), 6);
    assert_eq!(count("\u{feff}a\r\nb\rc \n\u{3000}"), 5);
    assert_eq!(count("  👨\u{200d}🏫"), 5);
}

#[test]
fn groups_thousands() {
    assert_eq!([grouped(7), grouped(2010), grouped(1_000_005)], ["7", "2,010", "1,000,005"]);
}

#[test]
fn binary_files_are_not_text() {
    assert!(Document::decode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR\0\0").is_none());
    assert!(Document::decode(b"a\0b").is_none());
}

#[test]
fn legacy_text_keeps_its_encoding_until_that_cannot_hold_the_edit() {
    let text = "- 小王喜歡喝烏龍茶，不喜歡咖啡。\r\n- 他住在臺北，週末常常去爬山。\r\n";
    let bytes = encoding_rs::BIG5.encode(text).0.into_owned();
    let document = Document::decode(&bytes).unwrap();
    assert_eq!(document.raw(), text);

    let end = text.len()..text.len();
    assert!(document.spliced(end.clone(), "- 養貓\n").encode().starts_with(&bytes));
    assert_eq!(document.spliced(end, "🍵\n").encode(), format!("{text}🍵\r\n").into_bytes());
}

#[test]
fn one_stray_byte_does_not_garble_utf8() {
    let bytes = ["小王喜欢喝乌龙茶".as_bytes(), b"\xe8\x8c"].concat();
    let document = Document::decode(&bytes).unwrap();
    assert!(document.raw().starts_with("小王喜欢喝乌龙茶") && document.is_damaged());
}

proptest! {
    #![proptest_config(seeded())]

    #[test]
    fn the_count_ignores_how_a_file_was_saved(text in tricky_text()) {
        let expected = text.trim_end().chars().count();
        let windows = format!("\u{feff}{}\r\n", text.replace('\n', "\r\n"));
        let notepad: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        for bytes in [text.replace('\n', "\r").into_bytes(), windows.into_bytes(), notepad] {
            let document = Document::decode(&bytes).unwrap();
            prop_assert_eq!(count(document.raw()), expected);
            prop_assert_eq!(document.encode(), bytes);
        }
    }

    #[test]
    fn the_head_is_the_most_whole_graphemes_that_fit(text in tricky_text(), limit in 0usize..60) {
        let mut expected = String::new();
        for grapheme in text.graphemes(true) {
            if expected.chars().count() + grapheme.chars().count() > limit {
                break;
            }
            expected.push_str(grapheme);
        }
        prop_assert_eq!(head(&text, limit), expected);
    }

    #[test]
    fn quotes_are_found_across_line_ends(before in tricky_text(), after in tricky_text()) {
        let text = format!("{before}\nX\nY\n{after}").replace('\n', "\r\n");
        let document = Document::decode(text.as_bytes()).unwrap();
        let found = document.locate("\nX\nY\n");
        prop_assert_eq!(found.len(), 1);
        prop_assert_eq!(&text[found[0].clone()], "\r\nX\r\nY\r\n");
    }
}
