//! What a bot says when Soulkeep, not the model, is speaking.

use crate::settings::Language;

/// One text in English, Simplified Chinese and Traditional Chinese.
#[derive(Debug, Clone, Copy)]
pub struct Phrase([&'static str; 3]);

impl Phrase {
    pub fn say(self, language: Language) -> &'static str {
        self.0[language as usize]
    }
}

pub const OUT_OF_STEPS: Phrase = Phrase([
    "I ran out of steps before I could finish this. Ask me to go on, or tell me what to do differently.",
    "我还没做完，步数就用完了。你可以让我继续，或者告诉我换个做法。",
    "我還沒做完，步數就用完了。你可以讓我繼續，或者告訴我換個做法。",
]);

pub const NOTHING_TO_ADD: Phrase =
    Phrase(["I have nothing to add.", "我没有要补充的了。", "我沒有要補充的了。"]);
