//! Files of options, as editors and people write them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use crate::message::{Failure, note_option_file};

/// Far more than any list of options, and little enough that a wrong file does no harm.
const MAX_SIZE: u64 = 16 << 20;

/// The words in a file.
pub(super) fn read(path: &Path) -> Result<Vec<String>, Failure> {
    let failure = |cause: &str, remedy: &str| {
        let path = path.display();
        Failure::usage(format!(
            "cannot read options from {path}: {cause}\n  {remedy}"
        ))
    };
    let wrong_file = |cause: &str| failure(cause, "give --opt-file a text file of options");
    let mut bytes = Vec::new();
    File::open(path)
        .and_then(|file| file.take(MAX_SIZE + 1).read_to_end(&mut bytes))
        .map_err(|error| wrong_file(&error.to_string()))?;
    let text = decode(&bytes);
    if bytes.len() as u64 > MAX_SIZE || text.contains('\0') {
        return Err(wrong_file("it is not a list of options"));
    }
    let words = split(&text).map_err(|line| {
        let cause = format!("a quote on line {line} is not closed");
        failure(&cause, "close it on the same line")
    })?;
    note_option_file(path);
    Ok(words)
}

/// UTF-8, UTF-16 with a byte order mark, or else Latin-1, which has the µ of Windows' code page.
fn decode(bytes: &[u8]) -> String {
    let wide = |rest: &[u8], unit: fn([u8; 2]) -> u16| {
        let units: Vec<_> = rest.as_chunks().0.iter().copied().map(unit).collect();
        String::from_utf16_lossy(&units)
    };
    match bytes {
        [0xff, 0xfe, rest @ ..] => wide(rest, u16::from_le_bytes),
        [0xfe, 0xff, rest @ ..] => wide(rest, u16::from_be_bytes),
        _ => match str::from_utf8(bytes) {
            Ok(text) => text.to_owned(),
            Err(_) => bytes.iter().copied().map(char::from).collect(),
        },
    }
}

/// Splits as a shell does, but a backslash stays for the regex that it is in. The error is the
/// number of a line with an open quote.
fn split(text: &str) -> Result<Vec<String>, usize> {
    // Files that were joined have a byte order mark in the middle, and DOS files end in Ctrl-Z.
    let text = text
        .replace("\r\n", "\n")
        .replace(['\u{feff}', '\u{200b}', '\u{1a}'], "");
    let mut words = Vec::new();
    for (number, line) in (1usize..).zip(text.split(['\n', '\r'])) {
        let mut rest = line.trim().trim_end_matches('\\');
        while !rest.is_empty() && !rest.starts_with('#') {
            let mut word = String::new();
            let mut chars = rest.chars();
            while let Some(next) = chars.next().filter(|next| !next.is_whitespace()) {
                let closing: &[char] = match next {
                    '"' | '“' | '”' => &['"', '”'],
                    '\'' | '‘' => &['\'', '’'],
                    // A word processor turns the dashes of an option into a longer one.
                    '–' | '—' if word.is_empty() => {
                        let name = chars.as_str().split(char::is_whitespace).next();
                        let is_long = name.is_some_and(|name| name.len() > 1);
                        word += if is_long { "--" } else { "-" };
                        continue;
                    }
                    _ => {
                        word.push(next);
                        continue;
                    }
                };
                let (quoted, after) = chars.as_str().split_once(closing).ok_or(number)?;
                word += quoted;
                chars = after.chars();
            }
            words.push(word);
            rest = chars.as_str().trim_start();
        }
    }
    Ok(words)
}

#[cfg(test)]
mod tests {
    use super::{decode, split};

    #[test]
    fn every_spelling_gives_the_same_words() {
        let plain = "-F 'operator new'\n--time-filter=100µs\n-N a\\.b#1\n";
        let wide = |unit: fn(u16) -> [u8; 2]| {
            let text = format!("\u{feff}{plain}");
            text.encode_utf16().flat_map(unit).collect::<Vec<_>>()
        };
        for bytes in [
            plain.as_bytes(),
            &wide(u16::to_le_bytes),
            &wide(u16::to_be_bytes),
            b"-F operator\" new\" \\\r\n\t--time-filter=100\xb5s # it's slow\r-N a\\.b#1",
            "\u{feff}# title\r\n\r\n–F\u{a0}“operator new” —time-filter=100µs -N ‘a\\.b#1’"
                .as_bytes(),
        ] {
            let expected = ["-F", "operator new", "--time-filter=100µs", "-N", "a\\.b#1"];
            assert_eq!(split(&decode(bytes)).unwrap(), expected);
        }
    }

    #[test]
    fn an_open_quote_is_found() {
        assert_eq!(split("-D 2\r\n-F 'main\n-N f'"), Err(2));
    }
}
