//! Every relative link leads to a file and a heading, comments name pages that exist, and the
//! index lists every page.

use std::collections::{BTreeSet, HashMap};
use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{Event, Options, Parser, Tag, TagEnd};
use soulkeep_testkit::temp_dir;

use super::repository;

const READMES: [&str; 3] = ["README.md", "README.zh.md", "crates/soulkeep/tests/earlier/README.md"];

struct Page {
    path: PathBuf,
    anchors: BTreeSet<String>,
    /// Relative ones only.
    links: Vec<String>,
}

impl Page {
    fn read(path: &Path) -> Self {
        let markdown = fs::read_to_string(path).unwrap();
        let mut page = Self { path: path.into(), anchors: BTreeSet::new(), links: Vec::new() };
        let (mut words, mut seen) = (String::new(), HashMap::<String, usize>::new());
        for event in Parser::new_ext(&markdown, Options::ENABLE_TABLES) {
            match event {
                Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. })
                    if !dest_url.contains("://") =>
                {
                    page.links.push(dest_url.into_string());
                }
                Event::Start(Tag::Heading { .. }) => words.clear(),
                Event::Text(text) | Event::Code(text) => words += &text,
                Event::End(TagEnd::Heading(_)) => {
                    let anchor = anchor(&words);
                    let repeats = seen.entry(anchor.clone()).and_modify(|n| *n += 1).or_default();
                    page.anchors.insert(match *repeats {
                        0 => anchor,
                        n => format!("{anchor}-{n}"),
                    });
                }
                _ => {}
            }
        }
        page
    }

    /// The file that `link` leads to, if it exists and has the heading.
    fn follow(&self, link: &str) -> Option<PathBuf> {
        let (file, anchor) = link.split_once('#').map_or((link, None), |(a, b)| (a, Some(b)));
        let target = match file {
            "" => self.path.clone(),
            file => self.path.parent()?.join(file).canonicalize().ok()?,
        };
        anchor.is_none_or(|anchor| Self::read(&target).anchors.contains(anchor)).then_some(target)
    }

    fn broken_links(&self) -> Vec<&str> {
        self.links.iter().map(String::as_str).filter(|link| self.follow(link).is_none()).collect()
    }
}

/// As GitHub names a heading.
fn anchor(heading: &str) -> String {
    let kept = |c: &char| c.is_alphanumeric() || matches!(c, ' ' | '-' | '_');
    heading.to_lowercase().chars().filter(kept).collect::<String>().replace(' ', "-")
}

fn files_under(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let mut files = Vec::new();
    for path in fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()) {
        if path.is_dir() {
            files.extend(files_under(&path, extension));
        } else if path.extension().is_some_and(|found| found == extension) {
            files.push(path);
        }
    }
    files
}

/// The pages that a file's comments name, by their path from the repository's root.
fn pages_named_in(source: &str) -> impl Iterator<Item = &str> {
    source
        .lines()
        .filter(|line| ["//", "#"].iter().any(|mark| line.trim_start().starts_with(mark)))
        .flat_map(|line| line.split([' ', '`', '(', ')', '#']))
        .map(|word| word.trim_end_matches(['.', ',', ';', ':']))
        .filter(|word| word.starts_with("docs/") && word.ends_with(".md"))
}

#[test]
fn every_relative_link_resolves() {
    let (root, mut broken) = (repository(), Vec::new());
    let pages = files_under(&root.join("docs"), "md");
    for path in pages.into_iter().chain(READMES.map(|it| root.join(it))) {
        let page = Page::read(&path);
        broken.extend(page.broken_links().iter().map(|link| format!("{}: {link}", path.display())));
    }
    assert!(broken.is_empty(), "{broken:#?}");
}

#[test]
fn every_page_that_a_comment_names_exists() {
    let root = repository();
    let mut files = files_under(&root.join("crates"), "rs");
    files.extend(files_under(&root.join("config"), "toml"));
    files.extend(["docker-compose.yml", "docker-compose.replicas.yml"].map(|it| root.join(it)));
    let mut named = 0;
    for file in files {
        let source = fs::read_to_string(&file).unwrap();
        for page in pages_named_in(&source) {
            assert!(root.join(page).is_file(), "{} names {page}", file.display());
            named += 1;
        }
    }
    assert!(named > 0, "no comment was recognised");
}

#[test]
fn the_index_lists_every_page() {
    let docs = repository().join("docs");
    let index = Page::read(&docs.join("README.md"));
    let listed: BTreeSet<_> = index.links.iter().filter_map(|link| index.follow(link)).collect();
    let mut unlisted = files_under(&docs, "md");
    unlisted.retain(|page| *page != index.path && !listed.contains(page));
    assert!(unlisted.is_empty(), "{unlisted:#?}");
}

#[test]
fn a_missing_file_or_heading_is_found() {
    let folder = temp_dir();
    let other = "# `PERSONA.md`, 茶 and more\n## Notes\n## Notes\n```sh\n# comment\n```\n";
    fs::write(folder.path().join("other.md"), other).unwrap();
    let good = ["other.md", "other.md#personamd-茶-and-more", "other.md#notes-1", "#top"];
    let bad = ["gone.md", "other.md#comment", "other.md#notes-2", "other.md#Notes", "#notes"];
    let links: String = good.iter().chain(&bad).map(|link| format!("[text]({link})\n")).collect();
    let path = folder.path().join("page.md");
    fs::write(&path, format!("# Top\n{links}`[code](gone.md)` [far](https://a.example)")).unwrap();
    assert_eq!(Page::read(&path).broken_links(), bad);
}
