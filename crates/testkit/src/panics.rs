//! Finds a panic in what a program wrote to standard error.

/// Rust's runtime writes these itself, whatever the log's format and level, and whoever catches
/// the panic afterwards.
const SIGNS: [&str; 4] =
    ["panicked", "has overflowed its stack", "fatal runtime error", "memory allocation of"];

/// Fails if `stderr` tells of a panic, or of an abort by the runtime.
#[track_caller]
pub fn assert_no_panic(stderr: &str) {
    if let Some(line) = stderr.lines().find(|line| SIGNS.iter().any(|sign| line.contains(sign))) {
        panic!("the binary reported a panic: {line}\n--- its standard error ---\n{stderr}");
    }
}
