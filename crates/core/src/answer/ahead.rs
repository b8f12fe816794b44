//! Matching the start of a text of which more may still come.

/// The most that is looked through for a tool's name, or for the end of a tag.
const NEARBY_BYTES: usize = 160;

/// More text is needed to tell.
pub struct Undecided;

#[derive(Clone, Copy)]
pub struct Ahead<'a> {
    pub text: &'a str,
    /// Nothing more will come.
    pub is_all: bool,
}

impl<'a> Ahead<'a> {
    /// What follows the first of `words` that this starts with, in either case.
    pub fn after_any(self, words: &[&str]) -> Result<Option<Self>, Undecided> {
        words.iter().find_map(|word| self.after(word).transpose()).transpose()
    }

    pub fn after(self, word: &str) -> Result<Option<Self>, Undecided> {
        let shared = word.len().min(self.text.len());
        if !self.text.as_bytes()[..shared].eq_ignore_ascii_case(&word.as_bytes()[..shared]) {
            return Ok(None);
        }
        if shared == word.len() {
            return Ok(Some(self.skip(shared)));
        }
        if self.is_all { Ok(None) } else { Err(Undecided) }
    }

    /// What follows all of `words`, with any white space before each.
    pub fn after_all(mut self, words: &[&str]) -> Result<Option<Self>, Undecided> {
        for word in words {
            let Some(rest) = self.trimmed().after(word)? else { return Ok(None) };
            self = rest;
        }
        Ok(Some(self))
    }

    pub fn first(self) -> Result<Option<char>, Undecided> {
        let first = self.text.chars().next();
        if first.is_none() && !self.is_all { Err(Undecided) } else { Ok(first) }
    }

    /// Whether a space and a word follow, as in the middle of a sentence.
    pub fn goes_on_as_sentence(self) -> Result<bool, Undecided> {
        let word = self.after(" ")?.map(Self::first).transpose()?.flatten();
        Ok(word.is_some_and(|first| first.is_alphabetic() && !first.is_uppercase()))
    }

    pub fn nearby(self) -> Result<&'a str, Undecided> {
        if self.text.len() < NEARBY_BYTES && !self.is_all {
            return Err(Undecided);
        }
        Ok(&self.text[..self.text.floor_char_boundary(NEARBY_BYTES)])
    }

    pub fn trimmed(self) -> Self {
        self.skip(self.text.bytes().take(NEARBY_BYTES).take_while(u8::is_ascii_whitespace).count())
    }

    pub fn skip(self, bytes: usize) -> Self {
        Self { text: &self.text[bytes..], ..self }
    }
}
