//! The HTTP headers in `DEBUGINFOD_HEADERS_FILE`. They hold credentials, so no message quotes them.

use std::fs::File;
use std::io::Read;

use super::environment::path_in;

/// Servers take far less, and the variable may name a device that has no end.
const MOST_BYTES: u64 = 1 << 16;

/// `refuse` gets what is left out, and why.
pub(super) fn read(refuse: impl Fn(&str, &str)) -> Vec<String> {
    let Some(path) = path_in("DEBUGINFOD_HEADERS_FILE") else {
        return Vec::new();
    };
    let (name, mut bytes) = (path.display(), Vec::new());
    let outcome = File::open(&path).and_then(|file| file.take(MOST_BYTES).read_to_end(&mut bytes));
    if let Err(error) = outcome {
        let fault = format!("{error}\n  check DEBUGINFOD_HEADERS_FILE");
        refuse(&name.to_string(), &fault);
    }
    let text = String::from_utf8_lossy(&bytes);
    let lines = text.trim_start_matches('\u{feff}').lines().map(str::trim);
    let (headers, others): (Vec<_>, Vec<_>) = (lines.zip(1..))
        .filter(|(line, _)| !line.is_empty())
        .partition(|(line, _)| is_header(line));
    if let Some((_, number)) = others.first() {
        refuse(
            &format!("line {number} of {name}"),
            "it is no HTTP header\n  write each line of DEBUGINFOD_HEADERS_FILE as `Name: value`, in UTF-8",
        );
    }
    headers.iter().map(|(line, _)| (*line).into()).collect()
}

fn is_header(line: &str) -> bool {
    let is_name_part = |c: char| c.is_ascii_alphanumeric() || "-_.".contains(c);
    line.split_once(':').is_some_and(|(name, value)| {
        !name.is_empty()
            && name.chars().all(is_name_part)
            && value.chars().all(|c| c == '\t' || !c.is_control())
    })
}
