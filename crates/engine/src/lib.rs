//! Internal to Soulkeep: its use cases. Offers no Rust API.
