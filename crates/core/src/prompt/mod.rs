//! Prompt assembly: from files, limits and settings to a [`Snapshot`].

mod guidance;
mod snapshot;
#[cfg(test)]
mod tests;

pub use snapshot::{Layer, Snapshot, Sources, Tier};

use crate::access::Rights;
use crate::history::ObjectId;
use crate::layout::{self, Pinned};
use crate::limits::Limits;
use crate::metadata::notice;
use crate::path::MemoryPath;
use crate::pinned::PinnedText;
use crate::settings::Settings;
use crate::tools::{self, Reads};
use crate::tree::Tree;
use crate::warning::Warning;
use crate::{defaults, findings};

pub struct Ingredients<'a> {
    pub bot_name: &'a str,
    pub limits: &'a Limits,
    pub settings: &'a Settings,
    pub rights: &'a Rights,
    pub commit: ObjectId,
    /// With the contents of the files that [`needs`] names.
    pub tree: &'a Tree,
    pub instructions: Option<&'a str>,
}

/// The files that [`assemble`] reads.
pub fn needs(rights: &Rights) -> Vec<MemoryPath> {
    [layout::soul(), layout::core_memory()].into_iter().chain(rights.profile()).collect()
}

pub fn assemble(from: &Ingredients<'_>) -> Snapshot {
    let mut draft = Draft::new(from);
    draft.soul();
    draft.guidance();
    draft.snapshot.stable_bytes = draft.snapshot.system.len();
    draft.pinned_layer("memory", "Core Memory", Pinned::Memory, &layout::core_memory());
    if let Some(profile) = from.rights.profile() {
        draft.pinned_layer(
            "profile",
            "Profile of the person you are talking to",
            Pinned::Profile,
            &profile,
        );
    }
    draft.titled(
        "instructions",
        Tier::Volatile,
        "Instructions for this conversation",
        from.instructions.unwrap_or_default(),
    );
    let findings =
        findings::of_names(from.tree).into_iter().filter(|(path, _)| from.rights.may_read(path));
    draft.snapshot.warnings.extend(findings.map(|(_, warning)| warning));
    draft.snapshot
}

/// One line for each of the `changed` files that this audience's snapshots pin.
pub fn notices(rights: &Rights, changed: &[MemoryPath]) -> Vec<String> {
    let pinned: Vec<String> = needs(rights).iter().map(MemoryPath::folded).collect();
    let shown =
        changed.iter().filter(|path| rights.may_read(path) && pinned.contains(&path.folded()));
    shown
        .map(|path| {
            notice(&format!(
                "{path} has changed since this prompt was frozen. Read it if it matters here."
            ))
        })
        .collect()
}

struct Draft<'a> {
    from: &'a Ingredients<'a>,
    snapshot: Snapshot,
}

impl<'a> Draft<'a> {
    fn new(from: &'a Ingredients<'a>) -> Self {
        let mut sources = Sources::default();
        let Limits { soul, memory, user } = from.limits;
        let profile_limit = from.rights.profile().map_or(0, |_| user.get());
        sources.record("limits", format!("{} {} {profile_limit}", soul.get(), memory.get()));
        let snapshot = Snapshot {
            system: String::new(),
            stable_bytes: 0,
            tools: tools::definitions(),
            commit: from.commit,
            layers: Vec::new(),
            warnings: Vec::new(),
            sources,
            shown: Reads::default(),
        };
        Self { from, snapshot }
    }

    fn soul(&mut self) {
        let path = layout::soul();
        match self.pinned(Pinned::Soul, &path) {
            Some(soul) => self.push("soul", Tier::Stable, &soul.shown()),
            None => {
                let detail = format!(
                    "{path} is empty, so the built-in identity is used. Write who the bot is."
                );
                self.snapshot.warnings.push(Warning::about("empty_soul", &path, detail));
                self.push(
                    "soul",
                    Tier::Stable,
                    defaults::soul(self.from.settings.language).trim_end(),
                );
            }
        }
    }

    fn guidance(&mut self) {
        let guidance = guidance::render(self.from.bot_name, self.from.settings);
        let tools = serde_json::to_string(&self.snapshot.tools).unwrap_or_default();
        self.snapshot.sources.record("guidance", format!("{guidance}{tools}"));
        self.push("guidance", Tier::Stable, &guidance);
    }

    fn pinned_layer(&mut self, name: &str, title: &str, kind: Pinned, path: &MemoryPath) {
        if let Some(pinned) = self.pinned(kind, path) {
            let title = format!("{title} ({}) {}", pinned.path, pinned.limit.usage(pinned.chars));
            self.titled(name, Tier::Volatile, &title, &pinned.shown());
        }
    }

    /// The pinned file at `path`, unless it has nothing to say.
    fn pinned(&mut self, kind: Pinned, path: &MemoryPath) -> Option<PinnedText> {
        let (path, bytes) = self.file(path)?;
        let pinned = PinnedText::read(&path, bytes, self.from.limits.of(kind));
        self.snapshot.warnings.extend(pinned.warnings.iter().cloned());
        if !pinned.is_over() && pinned.warnings.iter().all(|warning| warning.code != "not_text") {
            self.snapshot.shown.saw_whole(&path, bytes);
        }
        if pinned.text.is_empty()
            || (kind == Pinned::Memory && defaults::is_memory_template(&pinned.text))
        {
            return None;
        }
        self.snapshot.sources.record(&path, &pinned.text);
        Some(pinned)
    }

    /// The only way from the tree into the prompt.
    fn file(&self, path: &MemoryPath) -> Option<(MemoryPath, &'a [u8])> {
        let path = self.from.tree.resolve(path);
        let bytes = self.from.tree.content(&path).filter(|_| self.from.rights.may_read(&path))?;
        Some((path, bytes))
    }

    fn titled(&mut self, name: &str, tier: Tier, title: &str, body: &str) {
        if !body.trim().is_empty() {
            self.push(name, tier, &format!("## {title}\n{}", body.trim_end()));
        }
    }

    fn push(&mut self, name: &str, tier: Tier, text: &str) {
        let Snapshot { system, layers, .. } = &mut self.snapshot;
        if !system.is_empty() {
            system.push_str("\n\n");
        }
        system.push_str(text);
        layers.push(Layer {
            name: name.to_owned(),
            tier,
            chars: text.chars().count(),
            bytes: text.len(),
        });
    }
}
