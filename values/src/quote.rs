//! Quotes and escapes the program's text, so that it can't act on a terminal or pass for fntrace's.

use crate::signature::Language;

/// Appends a name from debug information.
pub(crate) fn name(name: &str, out: &mut String) {
    for c in name.chars() {
        match c {
            ' '..='~' => out.push(c),
            _ => out.extend(c.escape_debug()),
        }
    }
}

/// Appends a string literal. If the bytes were `cut`, their last character may be incomplete.
pub(crate) fn string(bytes: &[u8], cut: bool, language: Language, out: &mut String) {
    out.push('"');
    let mut chunks = bytes.utf8_chunks().peekable();
    while let Some(chunk) = chunks.next() {
        for c in chunk.valid().chars() {
            escaped(c, '"', language, out);
        }
        let is_incomplete = str::from_utf8(chunk.invalid()).is_err_and(|e| e.error_len().is_none());
        if !(cut && is_incomplete && chunks.peek().is_none()) {
            chunk.invalid().iter().for_each(|&byte| hex(byte, out));
        }
    }
    out.push('"');
}

pub(crate) fn character(c: char, language: Language, out: &mut String) {
    out.push('\'');
    escaped(c, '\'', language, out);
    out.push('\'');
}

pub(crate) fn byte(byte: u8, out: &mut String) {
    if byte.is_ascii() {
        return character(byte.into(), Language::C, out);
    }
    out.push('\'');
    hex(byte, out);
    out.push('\'');
}

fn escaped(c: char, quote: char, language: Language, out: &mut String) {
    match c {
        '"' | '\'' if c != quote => out.push(c),
        '\0' | '\t' | '\n' | '\r' => out.extend(c.escape_debug()),
        _ if language == Language::C && c.is_ascii_control() => hex(c as u8, out),
        _ => out.extend(c.escape_debug()),
    }
}

fn hex(byte: u8, out: &mut String) {
    out.push_str(&format!("\\x{byte:02x}"));
}

#[cfg(test)]
mod tests {
    use super::*;

    fn quoted(bytes: &[u8], cut: bool, language: Language) -> String {
        let mut out = String::new();
        string(bytes, cut, language, &mut out);
        out
    }

    #[test]
    fn rust_strings_read_as_debug_prints_them() {
        let text = "a'\"\\\0\x1b\n\x7f\u{9b}é\u{301}\u{202e}\u{2028}日🦀";
        assert_eq!(
            quoted(text.as_bytes(), false, Language::Rust),
            format!("{text:?}")
        );
    }

    #[test]
    fn only_a_cut_hides_half_a_character() {
        assert_eq!(
            quoted(b"\x1b\xff\xc3", false, Language::C),
            r#""\x1b\xff\xc3""#
        );
        assert_eq!(quoted(b"\x1b\xff\xc3", true, Language::C), r#""\x1b\xff""#);
    }
}
