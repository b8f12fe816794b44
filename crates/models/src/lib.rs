//! Internal to Soulkeep: model providers. Offers no Rust API.
