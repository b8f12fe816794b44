//! Names and texts that callers choose, each validated once.

use std::fmt;

use serde::{Deserialize, Serialize};
use unicode_normalization::{UnicodeNormalization, is_nfkc};
use utoipa::ToSchema;
use uuid::Uuid;

use crate::path::fold;
use crate::{Invalid, quota, text};

macro_rules! checked_string {
    ($(#[$doc:meta])* $name:ident, $check:expr) => {
        $(#[$doc])*
        #[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, ToSchema)]
        #[serde(try_from = "String")]
        pub struct $name(String);

        impl $name {
            pub fn parse(raw: &str) -> Result<Self, Invalid> {
                Self::try_from(raw.to_owned())
            }

            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl TryFrom<String> for $name {
            type Error = Invalid;

            fn try_from(raw: String) -> Result<Self, Invalid> {
                $check(&raw).map(|()| Self(raw))
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(&self.0)
            }
        }
    };
}

checked_string!(
    /// Up to 64 lower-case letters of any script, digits, `-` and `_`.
    Slug,
    check_slug
);
checked_string!(
    /// A case-sensitive id of up to 200 characters, chosen by the caller.
    PersonId,
    check_line
);
checked_string!(
    /// One line of up to 200 characters.
    Label,
    check_line
);
checked_string!(
    /// Any text that is not blank and holds no NUL.
    Prose,
    check_prose
);

checked_string!(
    /// Up to 4 KiB of text.
    CommitMessage,
    check_commit_message
);

/// Whether `name` can stand as a folder's name and collide with no other such name.
fn is_plain(name: &str) -> bool {
    name.starts_with(char::is_alphanumeric)
        && name.chars().all(|c| c.is_alphanumeric() || c == '-' || c == '_')
        && name.chars().count() <= 64
        && name.len() <= 200
        && fold(name) == name
        && is_nfkc(name)
}

fn check_slug(raw: &str) -> Result<(), Invalid> {
    if !is_plain(raw) {
        return Err(Invalid(
            "a slug is 1 to 64 lower-case letters, digits, - and _, and starts with a letter or digit".into(),
        ));
    }
    if Uuid::parse_str(raw).is_ok() {
        return Err(Invalid("a slug must not look like an id".into()));
    }
    Ok(())
}

fn check_line(raw: &str) -> Result<(), Invalid> {
    check_prose(raw)?;
    if raw.chars().any(|c| c.is_control() || matches!(c, '\u{2028}' | '\u{2029}')) {
        return Err(Invalid("must be one line with no control characters".into()));
    }
    if raw.chars().count() > 200 {
        return Err(Invalid("must be at most 200 characters".into()));
    }
    Ok(())
}

fn check_commit_message(raw: &str) -> Result<(), Invalid> {
    if raw.len() > quota::COMMIT_MESSAGE_BYTES {
        return Err(Invalid(format!("must be at most {} bytes", quota::COMMIT_MESSAGE_BYTES)));
    }
    check_prose(raw)
}

fn check_prose(raw: &str) -> Result<(), Invalid> {
    if raw.trim().is_empty() {
        return Err(Invalid("must not be blank".into()));
    }
    if raw.contains('\0') {
        return Err(Invalid("must not hold a NUL character".into()));
    }
    Ok(())
}

impl From<&Slug> for Label {
    fn from(slug: &Slug) -> Self {
        Self(slug.0.clone())
    }
}

impl Slug {
    /// The nearest slug to a name that was chosen under other rules.
    pub fn near(name: &str) -> Option<Self> {
        let folded = fold(&name.nfkc().collect::<String>());
        let words = folded.split(|c: char| !c.is_alphanumeric() && c != '_');
        let words: Vec<_> = words.filter(|word| !word.is_empty()).collect();
        Self::parse(text::head(words.join("-").trim_start_matches('_'), 64)).ok()
    }
}

impl PersonId {
    pub fn owner() -> Self {
        Self("owner".into())
    }

    pub fn is_owner(&self) -> bool {
        self.0 == "owner"
    }

    /// This person's folder under `private/`. Stored memory depends on this mapping.
    pub fn folder(&self) -> String {
        if is_plain(&self.0) {
            return self.0.clone();
        }
        // A plain id has no dot, so the two forms cannot meet.
        let readable = self.0.chars().map(|c| if c.is_alphanumeric() { c } else { '-' });
        let readable = fold(&readable.take(32).collect::<String>());
        format!("{readable}.{}", &text::digest(&self.0)[..20])
    }
}

#[cfg(test)]
mod tests {
    use std::collections::HashSet;

    use super::*;
    use crate::path::MemoryPath;

    #[test]
    fn slugs_take_chinese_but_no_paths_capitals_or_ids() {
        assert!(Slug::parse("茶博士-2").is_ok());
        for raw in ["", "Tea", "a/b", "..", "-a", "a b", "0193a0c8-7b1e-7000-8000-000000000000"] {
            assert!(Slug::parse(raw).is_err(), "{raw:?}");
        }
    }

    #[test]
    fn every_id_has_a_safe_folder_of_its_own() {
        let long = "𠮷".repeat(200);
        let ids = [
            "alice",
            "Alice",
            "ALICE",
            "alice ",
            "ａlice",
            "小王",
            "../owner",
            ".git",
            "git~1",
            "a/b",
            "a-b",
            "caf\u{e9}",
            "cafe\u{301}",
            "Owner",
            "owner",
            "tg:42",
            "ß",
            "ss",
            &long,
        ];
        let mut taken = HashSet::new();
        for id in ids {
            let folder = PersonId::parse(id).unwrap().folder();
            let path = MemoryPath::parse(&format!("private/{folder}/USER.md")).unwrap();
            assert_eq!(path.as_str().split('/').count(), 3, "{id:?}");
            assert!(taken.insert(path.folded()), "{id:?} collides");
        }
        assert_eq!(PersonId::parse("小王").unwrap().folder(), "小王");
        assert_eq!(PersonId::parse("Alice").unwrap().folder(), "alice.3bc51062973c458d5a6f");
    }
}
