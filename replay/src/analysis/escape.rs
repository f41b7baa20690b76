//! Keeps text from a trace from acting on the terminal.

use std::borrow::Cow;

/// Spells out control characters, and those that break lines or reorder the text around them.
pub fn escape(text: &str) -> Cow<'_, str> {
    if !text.contains(is_active) {
        return Cow::Borrowed(text);
    }
    let mut escaped = String::with_capacity(text.len() + 8);
    for c in text.chars() {
        match c {
            _ if !is_active(c) => escaped.push(c),
            '\n' | '\r' | '\t' => escaped.extend(c.escape_default()),
            '\0'..='\x7f' => escaped += &format!("\\x{:02x}", u32::from(c)),
            _ => escaped.extend(c.escape_unicode()),
        }
    }
    Cow::Owned(escaped)
}

fn is_active(c: char) -> bool {
    c.is_control() || matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
}

#[cfg(test)]
mod tests {
    use super::escape;

    #[test]
    fn only_active_characters_change() {
        assert_eq!(escape("naïve<'a> \"日本\""), "naïve<'a> \"日本\"");
        assert_eq!(
            escape("\x1b[2J\n\x7f\u{9b}\u{202e}"),
            r"\x1b[2J\n\x7f\u{9b}\u{202e}"
        );
    }
}
