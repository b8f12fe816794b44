//! Fakes and drivers for Soulkeep's tests.
