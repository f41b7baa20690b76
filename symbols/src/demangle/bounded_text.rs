//! Collects text up to a limit. Back references let a short symbol stand for gigabytes.

use std::fmt;

#[derive(Default)]
pub(super) struct BoundedText {
    pub(super) text: String,
    written: usize,
}

impl BoundedText {
    const LIMIT: usize = 1 << 19;

    /// Counts text against the limit without keeping it.
    pub(super) fn skip(&mut self, text: &str) -> fmt::Result {
        self.written += text.len();
        if self.written > Self::LIMIT {
            return Err(fmt::Error);
        }
        Ok(())
    }
}

impl fmt::Write for BoundedText {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.skip(text)?;
        self.text.push_str(text);
        Ok(())
    }
}
