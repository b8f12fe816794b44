//! Whether Markdown that is read a character at a time stands inside code.

const FENCE: usize = 3;

#[derive(Default)]
pub struct CodeSpans {
    /// The backticks or tildes that were just read, and how many.
    run: Option<(char, usize)>,
    /// Those that opened the code.
    open: Option<(char, usize)>,
}

impl CodeSpans {
    /// For a next character that is neither a backtick nor a tilde.
    pub fn is_open(&self) -> bool {
        self.after_run().is_some()
    }

    pub fn read(&mut self, next: char) {
        if let Some((mark, count)) = &mut self.run
            && *mark == next
        {
            *count += 1;
            return;
        }
        // A stray backtick must not make code of all that follows.
        self.open = self.after_run().filter(|(_, count)| next != '\n' || *count >= FENCE);
        self.run = matches!(next, '`' | '~').then_some((next, 1));
    }

    fn after_run(&self) -> Option<(char, usize)> {
        match (self.open, self.run) {
            (open, None) => open,
            (None, run) => run.filter(|(mark, count)| *mark == '`' || *count == FENCE),
            (Some(open), Some(run)) => {
                let closes = run == open || (run.0 == open.0 && open.1 >= FENCE && run.1 > open.1);
                (!closes).then_some(open)
            }
        }
    }
}
