//! A sign of life during long work, on standard error and only if that is a terminal.

use std::time::Duration;

use indicatif::{HumanBytes, ProgressBar, ProgressStyle};

use super::output::{Output, harmless};

/// Clears itself when dropped, so drop it before printing.
pub struct Progress(ProgressBar);

impl Progress {
    pub fn start(out: Output, doing: &str) -> Self {
        let bar = if out.json { ProgressBar::hidden() } else { ProgressBar::new_spinner() };
        if let Ok(style) = ProgressStyle::with_template("{spinner} {prefix} {msg} {elapsed}") {
            bar.set_style(style);
        }
        let progress = Self(bar);
        progress.step(doing);
        progress.0.enable_steady_tick(Duration::from_millis(120));
        progress
    }

    pub fn during<T>(out: Output, doing: &str, work: impl FnOnce() -> T) -> T {
        let _progress = Self::start(out, doing);
        work()
    }

    pub fn step(&self, doing: &str) {
        self.0.set_prefix(harmless(doing));
        self.0.set_message("");
        self.0.set_position(0);
    }

    /// Adds to the bytes that this step has moved.
    pub fn moved(&self, bytes: usize) {
        self.0.inc(bytes as u64);
        self.0.set_message(HumanBytes(self.0.position()).to_string());
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        self.0.finish_and_clear();
    }
}
