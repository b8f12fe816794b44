use proptest::prelude::*;

use super::*;

const BLOCK: &str =
    "⟦time=\"Fri 2026-03-06 09:30 +08:00\" channel=\"api\" speaker=\"王]\" id=\"u7\"⟧";
const DSML: &str = "<｜DSML｜tool_calls>\n<｜DSML｜invoke name=\"weather\">\n</｜DSML｜invoke>\n</｜DSML｜tool_calls>";

/// The answer, after checking that the news add up to it.
fn filtered(written: &str, step: usize, streak: usize, is_cut: bool) -> (Answer, usize) {
    let mut filter = AnswerFilter::new(vec!["memory".into()], streak);
    let (mut told, mut restarts) = (String::new(), 0);
    let mut hear = |news: News<'_>| {
        if news.is_restart {
            told.clear();
            restarts += 1;
        }
        told += news.text;
    };
    for (end, _) in written.char_indices().step_by(step) {
        hear(filter.read(&written[..end]));
    }
    hear(filter.finish(written, is_cut));
    let answer = filter.into_answer();
    assert_eq!(told, answer.text, "{written:?}");
    (answer, restarts)
}

#[track_caller]
fn answer(written: &str) -> Answer {
    let whole = filtered(written, usize::MAX, 0, false).0;
    assert_eq!(filtered(written, 1, 0, false).0, whole, "{written:?}");
    whole
}

#[test]
fn reasoning_blocks_and_tokens_are_taken_out() {
    for (written, expected) in [
        ("<think>She seems tired.</think>Hello", "Hello"),
        ("\n<THINK>\n她好像累了。\n</THINK>\n\n你好", "你好"),
        ("<think> the user is tired</think> Hello", "Hello"),
        ("<thinking>Use `code`\n```\n</thinking>Hello", "Hello"),
        ("<think></think><think>Again</think>Hello", "Hello"),
        ("Hello\n<think>More?</think>\nBye", "Hello\nBye"),
        ("Hello!<think>More?</think> Bye", "Hello! Bye"),
        ("Hello\n\n<think>It never ends", "Hello"),
        ("She seems tired.\n</think>\n\nHello", "Hello"),
        ("她累了。</think>是的，你好", "是的，你好"),
        ("<think>a</think>Hello</think>", "Hello"),
        ("The answer is 4.</think>It is 4.", "It is 4."),
        ("I will say \"Hello!\"</think>Hello!", "Hello!"),
        ("我应该友好回应</think>你好！", "你好！"),
        ("<think>a</think>Draft? No wait.</think>Have tea.", "Have tea."),
        ("<think>...she wants tea.</think>Tea!", "Tea!"),
        ("Here you go:\n<think>plan</think>\nTea.", "Here you go:\nTea."),
        ("你好<|im_end|>", "你好"),
        ("◁think▷Hm◁/think▷Hello", "Hello"),
        ("[THINK]Hm[/THINK]Hello", "Hello"),
        ("<think>Hm</think><final>Hello</final>", "Hello"),
        ("Hello.<|im_end|>", "Hello."),
        (
            "<|channel|>analysis<|message|>Hm<|end|><|start|>assistant<|channel|>final<|message|>Hi",
            "Hi",
        ),
        ("<think>Only this</think>", ""),
        (
            "<think>Hm</think>Use the `<think>` tag, then </think>.",
            "Use the `<think>` tag, then </think>.",
        ),
    ] {
        assert_eq!(answer(written).text, expected, "{written:?}");
        assert!(!answer(written).has_call_markup);
    }
}

#[test]
fn copies_of_our_blocks_are_taken_out() {
    for (written, expected) in [
        (format!("{BLOCK}\nHello"), "Hello"),
        (format!("⟦notice: MEMORY.md has\nchanged.⟧\n{BLOCK} Hello"), "Hello"),
        (format!("<think>Hm</think>\n{BLOCK}\nHello\n{BLOCK}"), "Hello"),
        (format!("Hello {BLOCK} there"), "Hello there"),
        ("⟦time=\"Fri 2026-03-06\" id=\"u7\"\nHello".into(), "Hello"),
        ("[time=Fri 2026-03-06 channel=api id=ann]\nHello".into(), "Hello"),
        (format!("{}\nHello", BLOCK.replace(" speaker", "\nspeaker")), "Hello"),
        ("[time=\"Fri 2026-03-06\" channel=\"api\" id=\"u7\"] Hello".into(), "Hello"),
    ] {
        assert_eq!(answer(&written).text, expected, "{written:?}");
    }
}

#[test]
fn a_call_that_is_written_as_text_is_noticed() {
    for (written, expected) in [
        (DSML, ""),
        (&format!("让我查一下{DSML}\n晴天"), "让我查一下"),
        ("<｜｜DSML｜｜tool_calls>\n<｜｜DSML｜｜invoke", ""),
        ("<｜tool▁calls▁begin｜><｜tool▁call▁begin｜>function<｜tool▁sep｜>memory", ""),
        ("<tool_call>\n{\"name\": \"weather\"}\n</tool_call>", ""),
        ("I will save it:\n<tool_call>{\"name\": \"memory\"}</tool_call>", "I will save it:"),
        ("Saving.\n<function=memory>\n<parameter=action>add", "Saving."),
        ("我来查一下<tool_call>\n{\"name\": \"memory\", \"arguments\": {}}", "我来查一下"),
        ("Sure, <tool_call>memory<arg_key>", "Sure, "),
        ("{\"type\": \"function\", \"function\": {\"name\": \"memory\", \"arguments\": {}}}", ""),
        ("[TOOL_CALLS]memory[ARGS]{}", ""),
        ("{\"name\": \"memory\", \"arguments\": {\"action\": \"add\"}}", ""),
        ("[ {\n \"name\":\"memory\",\"parameters\":{}}]", ""),
    ] {
        let Answer { text, has_call_markup, .. } = answer(written);
        assert_eq!((&*text, has_call_markup), (expected, true), "{written:?}");
    }
}

#[test]
fn talk_about_marks_and_ordinary_text_stay_as_they_are() {
    for written in [
        "Qwen wraps its reasoning in <think> and </think> tags.",
        "It writes <think>like this</think>, and then answers.",
        "<think> is the tag that opens it, and </think> closes it.",
        "<think> begins the hidden part.",
        "<think>...</think> holds the reasoning.",
        "<think>标签里是思考过程，以</think>结束。",
        "模型把思考写在<think>和</think>之间。",
        "For example:\n<think>She seems tired.</think>\nHello",
        "Tags, e.g. <think>this</think>, are hidden.",
        "1. <think>Reasoning</think> comes first\n- <tool_call>{}</tool_call> next",
        "`<think>a</think>` and ``</think>``",
        "```\n<think>a</think>\n<tool_call>{\"name\": \"memory\"}\n```\n~~~\n</think>\n~~~",
        &format!("````text\n```\n{DSML}\n{BLOCK}\n````"),
        "DeepSeek uses <｜DSML｜tool_calls> markup.",
        "A call looks like this:\n<tool_call>{\"name\": \"weather\"}</tool_call>\nThat is all.",
        "Each message starts with a ⟦time=…⟧ block.\n⟦time=\"…\"⟧ is mine.",
        "⟦x⟧ is the meaning of x. [time=\"3 s\"] [1] a < b {}",
        "{\"name\": \"memory\", \"size\": 3}\n{\"name\": \"weather\", \"arguments\": {}}",
        "ChatML ends a turn with <|im_end|>",
        "  indented\n\n\ttext \n",
        "Two books.\n\n[Think](https://example.com) is one.\n[Think] Pair up.",
        "R1 ends its reasoning with this tag:\n\n</think>\n\nThen comes the answer.",
        "<think>是DeepSeek的推理标签。",
        "<think> appears at the start, and </think> at the end.",
        "Qwen wraps each call. <tool_call> begins it, and JSON follows.",
        "Strip \"</think>\" from it.",
        "<thi",
    ] {
        assert_eq!(answer(written), Answer { text: written.into(), ..Answer::default() });
    }
}

#[test]
fn a_model_that_is_known_to_begin_in_reasoning_shows_none_of_it() {
    let written = "She seems tired.</think>Hello";
    assert_eq!(filtered(written, 1, 0, false).1, 1);
    let (answer, restarts) = filtered(written, 1, 1, false);
    assert_eq!((&*answer.text, answer.began_in_reasoning, restarts), ("Hello", true, 0));
    assert_eq!(filtered("She seems", 1, 3, true).0.text, "");
    assert_eq!(filtered("Once upon", 1, 2, true).0.text, "Once upon");
    assert_eq!(
        filtered("Hello", 1, 1, false).0,
        Answer { text: "Hello".into(), ..Answer::default() }
    );
    assert_eq!(filtered("<think> she seems", 1, 0, true).0.text, "");
}

proptest! {
    #![proptest_config(crate::seeded())]

    #[test]
    fn the_pieces_in_which_text_arrives_change_nothing(
        parts in prop::collection::vec(prop::sample::select(vec![
            "<think>", "</think>", "<", "`", "```", "\n", " ", "a", "茶", "。", ":", " tag", "…", BLOCK, DSML,
            "⟦", "⟧", "<tool_call>", "{\"name\":\"memory\"", ",\"arguments\"", "<|im_end|>", "[",
        ]), 0..16),
        step in 1usize..9,
        streak in 0usize..4,
        is_cut: bool,
    ) {
        let written = parts.concat();
        prop_assert_eq!(
            filtered(&written, step, streak, is_cut).0,
            filtered(&written, usize::MAX, streak, is_cut).0
        );
    }
}
