//! Internal to Soulkeep: memory roots as git clones. Offers no Rust API.
