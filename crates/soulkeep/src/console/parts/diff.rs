//! Unified diffs as tables, with the changes marked inside each line.

use std::time::{Duration, Instant};

use maud::{Markup, html};
use similar::{Algorithm, DiffTag, TextDiff, capture_diff_slices_deadline};
use unicode_segmentation::UnicodeSegmentation;

use super::{Tone, badge, notice, number};
use crate::console::lang::Lang;

const MOST_LINES: usize = 5_000;
/// Past it, changes are still shown, with coarser marks.
const PATIENCE: Duration = Duration::from_secs(2);

/// One file's part of a diff.
#[derive(Default)]
struct File<'a> {
    header: Vec<&'a str>,
    lines: Vec<&'a str>,
}

/// A stretch of a line, and whether it is marked.
type Piece = (String, bool);

/// `beside` gives what stands at the end of a file's heading.
pub fn unified(lang: Lang, diff: &str, truncated: bool, beside: impl Fn(&str) -> Markup) -> Markup {
    let mut lines = diff.split_terminator('\n');
    let mut files: Vec<File> = Vec::new();
    for line in lines.by_ref().take(MOST_LINES) {
        if line.starts_with("diff --git ") || files.is_empty() {
            files.push(File::default());
        }
        match files.last_mut() {
            Some(file) if file.lines.is_empty() && !line.starts_with("@@") => {
                file.header.push(line)
            }
            Some(file) => file.lines.push(line),
            None => {}
        }
    }
    let deadline = Instant::now() + PATIENCE;
    html! {
        @for file in &files {
            section.diff {
                @if let Some(path) = file.path() {
                    header.row {
                        code.grow { @if let Some(old) = file.after("rename from ") { (old) " → " } (path) }
                        @for (start, tone, word) in [
                            ("new file", Tone::Accent, lang.t("new", "新建")),
                            ("deleted file", Tone::Bad, lang.t("deleted", "已删除")),
                            ("Binary files", Tone::Plain, lang.t("binary", "二进制文件")),
                            ("Only the encoding", Tone::Plain, lang.t("only the encoding differs", "仅编码不同")),
                        ] {
                            @if file.after(start).is_some() { (badge(tone, word)) }
                        }
                        @if file.after("deleted file").is_none() { (beside(path)) }
                    }
                }
                table.lines { (rows(&file.lines, deadline)) }
            }
        }
        @if truncated || lines.next().is_some() {
            @let most = number(MOST_LINES);
            (notice(Tone::Warn, tr!(lang,
                "This diff is cut: a page shows {most} lines. The API and git show the rest.",
                "差异未显示完整：每页最多 {most} 行。其余部分可通过 API 或 git 查看。",
            )))
        }
    }
}

pub fn between(lang: Lang, old: &str, new: &str) -> Markup {
    let (old, new) = (format!("{old}\n"), format!("{new}\n"));
    let diff = TextDiff::configure().timeout(PATIENCE).diff_lines(&old, &new);
    unified(lang, &diff.unified_diff().to_string(), false, |_| html! {})
}

impl<'a> File<'a> {
    fn after(&self, start: &str) -> Option<&'a str> {
        self.header.iter().find_map(|line| line.strip_prefix(start))
    }

    fn path(&self) -> Option<&'a str> {
        // Names are not quoted and may hold " b/", but without a rename the two are the same.
        let both = self.after("diff --git a/")?;
        self.after("rename to ").or_else(|| both.get(..both.len().saturating_sub(" b/".len()) / 2))
    }
}

fn rows(lines: &[&str], deadline: Instant) -> Markup {
    let is_change = |line: &str| line.starts_with(['-', '+', '\\']);
    let (mut old, mut new) = (0, 0);
    let next = |counter: &mut usize| std::mem::replace(counter, *counter + 1);
    let mut rows = Vec::new();
    for (index, run) in lines.chunk_by(|a, b| is_change(a) && is_change(b)).enumerate() {
        rows.push(if let Some(ranges) = run[0].strip_prefix("@@ ") {
            let mut starts = ranges.split(' ').map(|range| range.get(1..)?.split(',').next()?.parse().ok());
            (old, new) = (starts.next().flatten().unwrap_or(1), starts.next().flatten().unwrap_or(1));
            html! { @if index > 0 { tr.gap { td colspan="3" { "⋯" } } } }
        } else if let Some(text) = run[0].strip_prefix(' ') {
            html! { tr { th { (next(&mut old)) } th { (next(&mut new)) } td { (text) } } }
        } else {
            let side = |sign: char| run.iter().filter_map(|line| line.strip_prefix(sign)).collect::<Vec<_>>();
            let [removed, added] = marked(&side('-'), &side('+'), deadline);
            html! {
                @for line in removed {
                    tr.removed { th { (next(&mut old)) } th {} td {
                        @for (text, is_marked) in line { @if is_marked { del { (text) } } @else { (text) } }
                    } }
                }
                @for line in added {
                    tr.added { th {} th { (next(&mut new)) } td {
                        @for (text, is_marked) in line { @if is_marked { ins { (text) } } @else { (text) } }
                    } }
                }
            }
        });
    }
    html! { @for row in rows { (row) } }
}

/// Both sides' lines in pieces. Unicode's word bounds part Chinese into single characters.
fn marked(old: &[&str], new: &[&str], deadline: Instant) -> [Vec<Vec<Piece>>; 2] {
    let [old, new] = [old, new].map(|lines| {
        lines.iter().flat_map(|line| line.split_word_bounds().chain(["\n"])).collect::<Vec<_>>()
    });
    let (mut old_marks, mut new_marks) = (vec![true; old.len()], vec![true; new.len()]);
    for step in capture_diff_slices_deadline(Algorithm::Myers, &old, &new, Some(deadline)) {
        if step.tag() == DiffTag::Equal {
            old_marks[step.old_range()].fill(false);
            new_marks[step.new_range()].fill(false);
        }
    }
    [(old, old_marks), (new, new_marks)].map(|(words, marks)| {
        let words: Vec<_> = words.into_iter().zip(marks).collect();
        words
            .split_inclusive(|(word, _)| *word == "\n")
            .map(|line| pieces(&line[..line.len() - 1]))
            .collect()
    })
}

fn pieces(words: &[(&str, bool)]) -> Vec<Piece> {
    // A line that shares little but punctuation with the other side reads better without marks.
    let telling = || words.iter().filter(|(word, _)| word.contains(char::is_alphanumeric));
    let is_related = telling().filter(|(_, is_marked)| !is_marked).count() * 4 >= telling().count();
    let is_marked = |at: usize| words.get(at).is_some_and(|(_, is_marked)| *is_marked);
    let mut pieces: Vec<Piece> = Vec::new();
    for (at, (word, _)) in words.iter().enumerate() {
        let bridges = word.trim().is_empty() && at > 0 && is_marked(at - 1) && is_marked(at + 1);
        let mark = is_related && (is_marked(at) || bridges);
        match pieces.last_mut().filter(|(_, last)| *last == mark) {
            Some((text, _)) => text.push_str(word),
            None => pieces.push(((*word).to_owned(), mark)),
        }
    }
    pieces
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(old: &str, new: &str) -> String {
        between(Lang::English, old, new).into_string()
    }

    #[test]
    fn marks_are_characters_in_chinese_and_words_in_english() {
        let html = shown("- 小王喜欢乌龙茶", "- 小王喜欢普洱茶");
        assert!(
            html.contains("喜欢<del>乌龙</del>茶") && html.contains("喜欢<ins>普洱</ins>茶"),
            "{html}"
        );
        let html = shown("Ann likes strong black tea", "Ann likes mild green tea");
        assert!(html.contains("likes <ins>mild green</ins> tea"), "{html}");
        assert!(!shown("- one thing", "- quite another").contains("<ins>"));
    }

    #[test]
    fn content_that_looks_like_a_header_stays_content() {
        let diff = "diff --git a/a b/c.md b/a b/c.md\n--- a/a b/c.md\n+++ b/a b/c.md\n@@ -7 +7 @@\n--- x\n\\ No newline at end of file\n+++ <y>\n";
        let html = unified(Lang::English, diff, false, |path| html! { i { (path) } }).into_string();
        for part in ["<i>a b/c.md</i>", "<th>7</th><th></th><td>-- x</td>", "<td>++ &lt;y&gt;</td>"]
        {
            assert!(html.contains(part), "{html}");
        }
    }

    #[test]
    fn a_long_diff_says_that_it_is_cut() {
        assert!(shown("", &"line\n".repeat(MOST_LINES)).contains("This diff is cut"));
    }
}
