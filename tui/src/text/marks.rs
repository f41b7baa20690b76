//! The marks after a name, which stay however short the name gets.

use super::fit::width;
use super::shorten::Shortener;

/// A name is shortened to this many columns before its marks are.
const NAME_COLUMNS: usize = 20;

#[derive(Clone, Copy, Default)]
pub(crate) struct Marks {
    pub(crate) is_inlined: bool,
    pub(crate) is_sampled: bool,
}

impl Marks {
    /// In full, as the other views have them, and in short.
    fn texts(self) -> [&'static str; 2] {
        match (self.is_inlined, self.is_sampled) {
            (true, true) => [" (inlined) (sampled)", " (i,s)"],
            (true, false) => [" (inlined)", " (i)"],
            (false, true) => [" (sampled)", " (s)"],
            (false, false) => ["", ""],
        }
    }

    /// The name and its marks, for so many columns. The name is the first to go.
    pub(crate) fn fit(
        self,
        name: &str,
        shortener: &Shortener,
        columns: usize,
    ) -> (String, &'static str) {
        let [full, short] = self.texts();
        let has_room = width(name).min(NAME_COLUMNS) + width(full) <= columns;
        let marks = if has_room { full } else { short };
        match columns.saturating_sub(width(marks)) {
            0 => (String::new(), marks.trim_start()),
            rest => (shortener.shorten(name, rest), marks),
        }
    }
}
