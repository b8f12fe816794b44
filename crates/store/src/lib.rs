//! Internal to Soulkeep: Postgres storage. Offers no Rust API.
