use std::collections::HashSet;

use chrono::NaiveDate;
use proptest::prelude::*;

use super::passages::{snippet, split};
use super::postings::{self, Batch, Unindexed};
use super::rank::{View, rank};
use super::{Corpus, Place, Query};

/// Each text is a session of its own, unless `|` parts it into messages.
fn search(texts: &[&str], query: &str, sources: Option<&HashSet<i64>>) -> Vec<(i64, i32)> {
    let mut batch = Batch::default();
    for (source, session) in (0..).zip(texts) {
        for (position, text) in (0..).zip(session.split('|')) {
            batch.add(Place { source, position }, text);
        }
    }
    let view = View {
        corpus: Corpus::Messages,
        visible: &|source| if sources.is_none_or(|it| it.contains(&source)) { i32::MAX } else { 0 },
        documents: batch.size.documents,
        whole: batch.size,
    };
    let ranked = rank(&Query::parse(query), &Vec::from_iter(batch.postings), &view, 10);
    ranked.into_iter().map(|it| (it.place.source, it.place.position)).collect()
}

#[test]
fn each_script_is_found_inside_sentences_and_nothing_else_is() {
    let cases = [
        ("小王喜欢喝乌龙茶", "茶"),
        ("小王喜欢喝乌龙茶", "小王"),
        ("今天玩成语接龙游戏", "成语接龙"),
        ("我对花生过敏", "過敏"),
        ("她住在臺灣，頭髮很長", "头发"),
        ("钥匙在抽屉里面", "裡面"),
        ("外面下着雨", "下著"),
        ("我用Rust写了服务", "rust"),
        ("昨日は東京でｺｰﾋｰを飲んだ", "コーヒー"),
        ("어제 서울에서 만났다", "서울"),
        ("ฉันชอบกินข้าวผัด", "ข้าวผัด"),
        ("I bought a Volvo", "buy"),
        ("allergic to cashews", "allergies"),
        ("She was RUNNING late", "runs"),
        ("ＡＢＣ１２３", "abc123"),
        ("un cafe\u{301} à l'Straße", "CAFÉ"),
        ("un café à l'Straße", "strasse"),
        ("Ann's dog 🐕", "🐕"),
        ("To be or not", "to be"),
    ];
    for (text, query) in cases {
        assert_eq!(
            search(&["小猫和国王", text, "something else"], query, None),
            [(1, 0)],
            "{query}"
        );
    }
}

#[test]
fn a_question_finds_the_answer_beside_it_and_a_word_only_itself() {
    let sessions = ["hello|hi|fine|Which pet do you have?|A corgi!"];
    assert_eq!(search(&sessions, "pet", None), [(0, 3)]);
    assert_eq!(search(&sessions, "what pet does she have", None)[..2], [(0, 3), (0, 4)]);
}

#[test]
fn rare_words_outrank_common_ones_within_the_visible_sources() {
    let sessions = ["tea", "tea", "oolong", "tea oolong", "tea"];
    assert_eq!(search(&sessions, "oolong tea", None)[..2], [(3, 0), (2, 0)]);
    assert_eq!(search(&sessions, "oolong", Some(&HashSet::from([0, 2]))), [(2, 0)]);
}

#[test]
fn a_named_speaker_or_date_counts_for_more() {
    let date = NaiveDate::from_ymd_opt(2023, 5, 10).unwrap();
    let boost = |query: &str| Query::parse(query).boost(Some("小王"), date);
    for named in
        ["小王说了什么", "in May", "on 8 may 2023", "2023-05-08", "2023年5月8日", "during 2023"]
    {
        assert!(boost(named) > 1.0, "{named}");
    }
    for other in ["小李说了什么呢呢", "it may rain", "May 2022", "20 May", "2023-06"] {
        assert_eq!(boost(other), 1.0, "{other}");
    }
}

#[test]
fn a_snippet_shows_the_match_however_late_it_comes() {
    let text = format!("{}\n{}乌龙茶{}", "茶".repeat(5), "字".repeat(900), "字".repeat(900));
    let (shown, lines_before) = snippet(&Query::parse("乌龙茶"), &text);
    assert!(shown.starts_with('…') && shown.contains("乌龙茶") && shown.chars().count() < 310);
    assert_eq!(lines_before, 1);
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn any_text_finds_itself_or_has_no_terms(text in "[^|]{0,40}|[a-c 茶王\u{301}\n]{0,700}") {
        let query = Query::parse(&text);
        prop_assert_eq!(search(&[&text], &text, None).is_empty(), query.terms().next().is_none());
        prop_assert!(snippet(&query, &text).0.chars().count() <= 302);
    }

    #[test]
    fn a_document_in_memory_has_the_postings_that_the_index_would(text in "[a-c 茶王]{0,60}", query in "[a-c 茶王]{0,9}") {
        let (place, query, mut batch) = (Place { source: -1, position: 3 }, Query::parse(&query), Batch::default());
        batch.add(place, &text);
        let (lists, size) = Unindexed::postings(&query, [(place, &Unindexed::of(&text))].into_iter());
        prop_assert_eq!(size, batch.size);
        for (term, bytes) in lists {
            prop_assert_eq!(bytes, batch.postings.remove(&term).unwrap_or_default());
        }
    }

    #[test]
    fn passages_add_up_to_the_file(text in "([a茶 ]{0,300}\n){0,12}") {
        let passages = split(text.as_bytes());
        prop_assert_eq!(passages.iter().map(|passage| passage.text.as_str()).collect::<String>(), text);
    }

    #[test]
    fn removing_a_source_leaves_the_rest(places in prop::collection::vec((0..3_i64, 0..i32::MAX), 1..20)) {
        let (mut all, mut rest) = (Batch::default(), Batch::default());
        for (source, position) in places {
            let place = Place { source: source << 40, position };
            all.add(place, "tea");
            if source != 0 {
                rest.add(place, "tea");
            }
        }
        prop_assert_eq!(postings::without(&all.postings["tea"], &[0]), rest.postings.remove("tea").unwrap_or_default());
    }
}
