//! How many characters of each pinned file reach the prompt.

use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Invalid;
use crate::layout::Pinned;
use crate::text::grouped;

/// A whole number of characters from 500 to 50,000.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
#[serde(try_from = "i64")]
pub struct CharLimit(u16);

impl CharLimit {
    pub const MIN: u16 = 500;
    pub const MAX: u16 = 50_000;

    pub fn get(self) -> usize {
        self.0.into()
    }

    /// The limit in range that is nearest to `chars`.
    pub fn nearest(chars: usize) -> Self {
        Self(u16::try_from(chars).unwrap_or(u16::MAX).clamp(Self::MIN, Self::MAX))
    }

    /// As in `[67% — 2,010/3,000 chars]`.
    pub fn usage(self, chars: usize) -> String {
        format!(
            "[{}% — {}/{} chars]",
            chars * 100 / self.get(),
            grouped(chars),
            grouped(self.get())
        )
    }
}

impl TryFrom<i64> for CharLimit {
    type Error = Invalid;

    fn try_from(chars: i64) -> Result<Self, Invalid> {
        let valid = u16::try_from(chars).ok().filter(|n| (Self::MIN..=Self::MAX).contains(n));
        valid.map(Self).ok_or_else(|| {
            Invalid(format!("a limit is a whole number from 500 to 50000, not {chars}"))
        })
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Limits {
    pub soul: CharLimit,
    pub memory: CharLimit,
    pub user: CharLimit,
}

impl Default for Limits {
    fn default() -> Self {
        Self { soul: CharLimit(5_000), memory: CharLimit(3_000), user: CharLimit(1_375) }
    }
}

impl Limits {
    pub fn of(&self, pinned: Pinned) -> CharLimit {
        match pinned {
            Pinned::Soul => self.soul,
            Pinned::Memory => self.memory,
            Pinned::Profile => self.user,
        }
    }

    pub fn patched(self, patch: LimitsPatch) -> Self {
        Self {
            soul: patch.soul.unwrap_or(self.soul),
            memory: patch.memory.unwrap_or(self.memory),
            user: patch.user.unwrap_or(self.user),
        }
    }
}

#[derive(Debug, Clone, Copy, Default, Deserialize, ToSchema)]
#[serde(deny_unknown_fields)]
pub struct LimitsPatch {
    #[serde(default, deserialize_with = "not_null")]
    #[schema(nullable = false)]
    pub soul: Option<CharLimit>,
    #[serde(default, deserialize_with = "not_null")]
    #[schema(nullable = false)]
    pub memory: Option<CharLimit>,
    #[serde(default, deserialize_with = "not_null")]
    #[schema(nullable = false)]
    pub user: Option<CharLimit>,
}

/// `null` could mean "keep", "default" or "no limit", so it is refused.
fn not_null<'de, D: serde::Deserializer<'de>>(input: D) -> Result<Option<CharLimit>, D::Error> {
    CharLimit::deserialize(input).map(Some)
}
