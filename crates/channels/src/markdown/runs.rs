//! Flattens Markdown into runs of text, each with the markup around it.

use percent_encoding::{AsciiSet, CONTROLS, utf8_percent_encode};
use pulldown_cmark::{CodeBlockKind, Event, LinkType, Options, Tag, TagEnd};

use super::{Source, Syntax};

/// Whatever could end a link early in some dialect.
const UNSAFE_IN_URL: &AsciiSet = &CONTROLS
    .add(b' ')
    .add(b'"')
    .add(b'<')
    .add(b'>')
    .add(b'|')
    .add(b'(')
    .add(b')')
    .add(b'`')
    .add(b'\\');
/// A longer address is shown as text, which can be split.
const LONGEST_URL: usize = 1000;
const DEEPEST_INDENT: usize = 8;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Kind {
    Bold,
    Italic,
    Struck,
    Link,
    Quote,
    Code,
    /// With its place in the source, so that neighbours stay apart.
    Block(usize),
}

#[derive(Clone, PartialEq, Eq)]
pub struct Span {
    pub kind: Kind,
    pub open: String,
    pub close: String,
}

pub struct Run {
    pub text: String,
    /// Outermost first, and no kind twice.
    pub spans: Vec<Span>,
}

impl Run {
    pub fn is_code(&self) -> bool {
        self.spans.last().is_some_and(|span| matches!(span.kind, Kind::Code | Kind::Block(_)))
    }
}

/// `None` if the runs would take more than `room` bytes.
pub fn parse(markdown: &str, syntax: Syntax, room: usize) -> Option<Vec<Run>> {
    let mut writer = Writer {
        syntax,
        runs: Vec::new(),
        spans: Vec::new(),
        endings: Vec::new(),
        lists: Vec::new(),
        newlines: 0,
        after_bullet: false,
        code: None,
        bytes: 0,
    };
    let options = Options::ENABLE_STRIKETHROUGH | Options::ENABLE_TABLES;
    for (event, before) in Source::new(markdown).events(options) {
        match event {
            Event::Start(tag) => writer.start(tag, before.len()),
            Event::End(tag) => writer.end(tag),
            Event::Text(text) | Event::Html(text) | Event::InlineHtml(text) => {
                writer.text(&text, before);
            }
            Event::Code(code) => writer.inline_code(&code),
            Event::SoftBreak | Event::HardBreak => writer.write("\n"),
            Event::Rule => {
                writer.separate(2);
                writer.write("———");
                writer.separate(2);
            }
            _ => {}
        }
        if writer.bytes > room {
            return None;
        }
    }
    Some(writer.runs)
}

/// What the end of a tag has to do.
struct Ending {
    spans_before: usize,
    suffix: String,
}

struct Writer {
    syntax: Syntax,
    runs: Vec<Run>,
    spans: Vec<Span>,
    endings: Vec<Ending>,
    /// The next number of each open list that has numbers.
    lists: Vec<Option<u64>>,
    /// Owed before the next text.
    newlines: usize,
    after_bullet: bool,
    /// The code block being read.
    code: Option<Run>,
    /// The size of `runs`, with their markup.
    bytes: usize,
}

impl Writer {
    fn start(&mut self, tag: Tag<'_>, place: usize) {
        let mut ending = Ending { spans_before: self.spans.len(), suffix: String::new() };
        match tag {
            Tag::Paragraph | Tag::HtmlBlock | Tag::Table(_) => self.separate(2),
            Tag::Heading { .. } | Tag::TableHead => {
                self.separate(2);
                self.style(Kind::Bold, "b", "*", "**");
            }
            Tag::Strong => self.style(Kind::Bold, "b", "*", "**"),
            Tag::Emphasis => self.style(Kind::Italic, "i", "_", "*"),
            Tag::Strikethrough => self.style(Kind::Struck, "s", "~", "~~"),
            Tag::BlockQuote(_) => {
                self.after_bullet = false;
                self.separate(2);
                match self.syntax {
                    Syntax::Html => self.open(Kind::Quote, "<blockquote>", "</blockquote>"),
                    _ => self.open(Kind::Quote, "> ", ""),
                }
            }
            Tag::CodeBlock(kind) => self.start_block(&kind, place),
            Tag::List(first) => {
                self.separate(if self.lists.is_empty() { 2 } else { 1 });
                self.lists.push(first);
            }
            Tag::Item => self.bullet(),
            Tag::TableCell if self.newlines == 0 => self.write(" | "),
            // Platforms link a bare address by themselves.
            Tag::Link { link_type: LinkType::Autolink | LinkType::Email, .. } => {}
            Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. } => {
                ending.suffix = self.link(&dest_url);
            }
            _ => {}
        }
        self.endings.push(ending);
    }

    fn end(&mut self, tag: TagEnd) {
        if let Some(ending) = self.endings.pop() {
            let closed = self.spans.split_off(ending.spans_before.min(self.spans.len()));
            // A link with no label would vanish.
            let is_shown = |link| self.runs.last().is_some_and(|run| run.spans.contains(link));
            if !closed.iter().any(|span| span.kind == Kind::Link && is_shown(span)) {
                self.write(&ending.suffix);
            }
        }
        match tag {
            TagEnd::CodeBlock => self.end_block(),
            TagEnd::List(_) => {
                self.lists.pop();
                self.separate(if self.lists.is_empty() { 2 } else { 1 });
            }
            TagEnd::TableHead | TagEnd::TableRow => self.separate(1),
            TagEnd::Heading(_) | TagEnd::BlockQuote(_) | TagEnd::Table => self.separate(2),
            _ => {}
        }
    }

    fn text(&mut self, text: &str, source_before: &str) {
        if let Some(code) = &mut self.code {
            return code.text.push_str(text);
        }
        if self.syntax != Syntax::Markdown {
            return self.write(text);
        }
        // What was literal in the source stays so with the source's own escapes. Escaping more
        // would break bare addresses.
        let backslashes = source_before.bytes().rev().take_while(|byte| *byte == b'\\').count();
        if backslashes % 2 == 1 && text.starts_with(|c: char| c.is_ascii_punctuation() && c != '`')
        {
            self.write("\\");
        }
        self.write(&text.replace('`', "\\`"));
    }

    fn inline_code(&mut self, code: &str) {
        let marks = match (self.syntax, code.contains('`')) {
            (Syntax::Html, _) => Some(("<code>", "</code>")),
            (_, false) => Some(("`", "`")),
            (Syntax::Markdown, true) if !code.contains("``") => Some(("`` ", " ``")),
            _ => None,
        };
        let Some((open, close)) = marks.filter(|_| !self.is_in(Kind::Link)) else {
            return self.text(&self.without_fences(code), "");
        };
        let outer = self.spans.clone();
        if self.syntax == Syntax::Html {
            // Telegram allows no code inside bold or italic text.
            self.spans.retain(|span| span.kind == Kind::Quote);
        }
        self.open(Kind::Code, open, close);
        self.write(code);
        self.spans = outer;
    }

    fn start_block(&mut self, kind: &CodeBlockKind<'_>, place: usize) {
        let info = if let CodeBlockKind::Fenced(info) = kind { info.as_ref() } else { "" };
        let in_name = |c: &char| c.is_ascii_alphanumeric() || "+#-_".contains(*c);
        let language: String = info.chars().take_while(in_name).take(30).collect();
        let (open, close) = match self.syntax {
            Syntax::Html if language.is_empty() => ("<pre>".into(), "</pre>"),
            Syntax::Html => (format!("<pre><code class=\"language-{language}\">"), "</code></pre>"),
            Syntax::Mrkdwn => ("```\n".into(), "\n```"),
            Syntax::Markdown => (format!("```{language}\n"), "\n```"),
        };
        let span = Span { kind: Kind::Block(place), open, close: close.into() };
        self.code = Some(Run { text: String::new(), spans: vec![span] });
    }

    fn end_block(&mut self) {
        let Some(code) = self.code.take() else { return };
        self.after_bullet = false;
        self.separate(2);
        let outer = std::mem::replace(&mut self.spans, code.spans);
        self.write(&self.without_fences(code.text.trim_end()));
        self.spans = outer;
        self.separate(2);
    }

    /// Slack and Discord end a block at any three backticks, however long its fence.
    fn without_fences(&self, code: &str) -> String {
        match self.syntax {
            Syntax::Html => code.to_owned(),
            _ => code.replace("```", "`\u{200b}`\u{200b}`\u{200b}"),
        }
    }

    /// Opens the link if it can be one, and gives the text that stands in for it otherwise.
    fn link(&mut self, address: &str) -> String {
        let encoded = utf8_percent_encode(address, UNSAFE_IN_URL).to_string();
        let url = self.syntax.escape(&encoded);
        // In mrkdwn, a link to `!channel` is a ping.
        let is_web = ["http://", "https://", "mailto:"].iter().any(|start| url.starts_with(start));
        if is_web && url.len() <= LONGEST_URL {
            match self.syntax {
                Syntax::Html => self.open(Kind::Link, &format!("<a href=\"{url}\">"), "</a>"),
                Syntax::Mrkdwn => self.open(Kind::Link, &format!("<{url}|"), ">"),
                Syntax::Markdown => self.open(Kind::Link, "[", &format!("]({url})")),
            }
        }
        if address.is_empty() {
            String::new()
        } else {
            format!(" ({})", address.replace('`', "%60"))
        }
    }

    fn bullet(&mut self) {
        self.after_bullet = false;
        self.separate(1);
        let indent = "  ".repeat(self.lists.len().saturating_sub(1).min(DEEPEST_INDENT));
        let bullet = match self.lists.last_mut() {
            Some(Some(next)) => format!("{}.", std::mem::replace(next, next.saturating_add(1))),
            _ if self.syntax == Syntax::Markdown => "-".into(),
            _ => "•".into(),
        };
        self.write(&format!("{indent}{bullet} "));
        self.after_bullet = true;
    }

    fn style(&mut self, kind: Kind, html: &str, mrkdwn: &str, markdown: &str) {
        match self.syntax {
            Syntax::Html => self.open(kind, &format!("<{html}>"), &format!("</{html}>")),
            Syntax::Mrkdwn => self.open(kind, mrkdwn, mrkdwn),
            Syntax::Markdown => self.open(kind, markdown, markdown),
        }
    }

    fn open(&mut self, kind: Kind, open: &str, close: &str) {
        if !self.is_in(kind) {
            self.spans.push(Span { kind, open: open.into(), close: close.into() });
        }
    }

    fn is_in(&self, kind: Kind) -> bool {
        self.spans.iter().any(|span| span.kind == kind)
    }

    fn separate(&mut self, newlines: usize) {
        if !self.after_bullet {
            self.newlines = self.newlines.max(newlines);
        }
    }

    fn write(&mut self, text: &str) {
        if text.is_empty() {
            return;
        }
        self.after_bullet = false;
        let text = "\n".repeat(std::mem::take(&mut self.newlines)) + &text.replace('\0', "");
        self.bytes += text.len();
        match self.runs.last_mut() {
            Some(run) if run.spans == self.spans => run.text.push_str(&text),
            _ => {
                self.bytes +=
                    self.spans.iter().map(|it| it.open.len() + it.close.len()).sum::<usize>();
                self.runs.push(Run { text, spans: self.spans.clone() });
            }
        }
    }
}
