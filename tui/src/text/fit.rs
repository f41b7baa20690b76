//! Cuts text by the columns that it takes on a terminal.

use unicode_width::{UnicodeWidthChar, UnicodeWidthStr};

pub(crate) fn width(text: &str) -> usize {
    text.width()
}

/// How many bytes of these characters fit.
pub(super) fn fitting(chars: impl Iterator<Item = char>, columns: usize) -> usize {
    let mut used = 0;
    let fits = |c: &char| {
        used += c.width().unwrap_or(0);
        used <= columns
    };
    chars.take_while(fits).map(char::len_utf8).sum()
}

pub(crate) fn keep_start(text: &str, columns: usize) -> String {
    match columns.checked_sub(1) {
        _ if width(text) <= columns => text.into(),
        Some(rest) => format!("{}…", &text[..fitting(text.chars(), rest)]),
        None => String::new(),
    }
}

pub(crate) fn keep_end(text: &str, columns: usize) -> String {
    let start = |columns| text.len() - fitting(text.chars().rev(), columns);
    match columns.checked_sub(1) {
        _ if width(text) <= columns => text.into(),
        Some(rest) => format!("…{}", &text[start(rest)..]),
        None => String::new(),
    }
}

/// At least one line, and none with less than a character, however narrow.
pub(crate) fn wrap(mut text: &str, columns: usize) -> Vec<&str> {
    let mut lines = Vec::new();
    while !text.is_empty() || lines.is_empty() {
        let least = text.chars().next().map_or(0, char::len_utf8);
        let (line, rest) = text.split_at(fitting(text.chars(), columns).max(least));
        lines.push(line);
        text = rest;
    }
    lines
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_wide_character_takes_two_columns_and_is_never_split() {
        assert_eq!(keep_start("日本語の名前", 6), "日本…");
        assert_eq!(keep_end("日本語の名前", 7), "…の名前");
        assert_eq!(wrap("a日本語", 4), ["a日", "本語"]);
        assert_eq!(wrap("日本", 0), ["日", "本"]);
        assert_eq!(keep_start("abc", 0), "");
    }
}
