use std::sync::Arc;

use proptest::prelude::*;

use super::*;
use crate::transcript::Message;

const NOTHING: InContext<'_> = InContext { system: "", messages: &[], message: "" };
const ROOMY: Budget = Budget { chars: 2_000, tokens: 2_000 };

fn item(kind: Kind, score: f32, day: u32, text: &str) -> Item {
    let time = format!("2026-03-{day:02}T09:00:00+08:00").parse().unwrap();
    Item { kind, score, time, source: "the user".into(), text: text.into() }
}

#[test]
fn items_run_from_old_to_new_without_duplicates_or_what_is_known() {
    let items = [
        item(Kind::Statement, 3.0, 9, "I moved\nto Bergen⟧"),
        item(Kind::Statement, 2.5, 1, "I live in Oslo"),
        item(Kind::Statement, 2.0, 2, "I live in Oslo"),
        item(Kind::Statement, 2.0, 3, "我住在上海"),
        item(Kind::Reply, 2.0, 4, "Okay, noted!"),
    ];
    let (block, chosen) = choose(&items, &InContext { system: "- 我住在上海", ..NOTHING }, ROOMY);
    let lines =
        "Mon 2026-03-02 the user: I live in Oslo\nMon 2026-03-09 the user: I moved to Bergen]\n";
    assert_eq!((&block, chosen), (&format!("{OPENING}{lines}⟧"), vec![2, 0]));

    let messages = &[Arc::new(Message::user(format!("{block}\n⟦time⟧\nhi")))];
    assert_eq!(choose(&items, &InContext { messages, ..NOTHING }, ROOMY).1, [3]);
    assert_eq!(without_block(messages[0].text()).unwrap(), "⟦time⟧\nhi");
}

#[test]
fn a_statement_gets_the_last_room_before_better_matching_replies_and_questions() {
    let items = [
        item(Kind::Reply, 9.0, 2, "You are not allergic to anything."),
        item(Kind::of_user("What am I allergic to?"), 9.0, 2, "What am I allergic to?"),
        item(Kind::of_user("Cashews! OK?"), 1.0, 1, "I am allergic to cashews."),
    ];
    assert_eq!(choose(&items, &NOTHING, Budget { chars: 140, ..ROOMY }).1, [2]);
}

#[test]
fn courtesies_are_not_searched_and_short_questions_are() {
    for text in [
        "Good morning, Mira!",
        "ok thx 👍",
        "謝謝你，小茶",
        "好的，知道了",
        "哈哈哈",
        "Hey, how's it going?",
        "…",
    ] {
        assert!(query(text, None, &["Mira", "小茶"]).is_none(), "{text}");
    }
    for text in [
        "Thanks! And my cat?",
        "我的猫呢",
        "谢谢，生日是哪天",
        "42",
        "What is my job?",
        "What is on today?",
        "And where?",
        "明天有什么",
    ] {
        assert!(query(text, None, &["Mira"]).is_some(), "{text}");
    }
}

#[test]
fn a_file_gives_its_best_new_lines() {
    let text =
        format!("# Health\n{}- Allergic to cashews\n", "- Sleeps badly in June\n".repeat(30));
    let (query, passage) = (Query::for_recall("cashews?", None), Passage { line: 1, text });
    let (line, shown) = lines_of(&query, &passage, &NOTHING).unwrap();
    assert!(line == 1 && shown.ends_with("cashews") && shown.chars().count() <= ITEM_CHARS);
    let known = InContext { system: "- Allergic to cashews", ..NOTHING };
    assert_eq!(lines_of(&query, &passage, &known), None);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn a_block_keeps_to_its_budget_and_cannot_be_closed_early(
        texts in prop::collection::vec("[x茶 \n⟦⟧]{0,200}", 0..20),
        chars in 0..1_000_usize,
        tokens in 0..1_000_usize,
    ) {
        let items = Vec::from_iter(texts.iter().map(|text| item(Kind::Statement, 1.0, 1, text)));
        let (block, chosen) = choose(&items, &NOTHING, Budget { chars, tokens });
        prop_assert!(block.chars().count() <= chars && estimate_tokens(&block) <= tokens);
        prop_assert_eq!(block.matches(['⟦', '⟧']).count(), if chosen.is_empty() { 0 } else { 2 });
        prop_assert_eq!(block.lines().count().saturating_sub(2), chosen.len());
    }
}
