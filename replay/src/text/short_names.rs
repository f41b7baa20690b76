//! What to write where there is no room for a whole name.

use std::borrow::Cow;

/// Ever shorter forms of a name. The end of a path says more than its beginning.
pub(crate) fn short_forms(name: &str) -> Vec<String> {
    let mut parts = parts(name);
    let is_trait_method = parts.len() > 1 && parts[0].starts_with('<');
    if is_trait_method {
        parts[0] = type_name(parts[0]);
    }
    let most = (parts.len() - usize::from(!is_trait_method)).min(3);
    let tails = (1..=most).rev().map(|count| &parts[parts.len() - count..]);
    tails.map(|tail| tail.join("::")).collect()
}

/// The longest form that takes at most `room` characters, or else the beginning of the shortest.
pub(crate) fn label<'a>(name: &'a str, short: &'a [String], room: usize) -> Option<Cow<'a, str>> {
    let forms = || std::iter::once(name).chain(short.iter().map(String::as_str));
    let fitting = forms().find(|form| form.chars().nth(room).is_none());
    let form = fitting.or(forms().next_back()).filter(|_| room >= 3)?;
    Some(shortened(form, room))
}

/// Cuts a text that is longer than `most` characters, and marks the cut.
pub(crate) fn shortened(text: &str, most: usize) -> Cow<'_, str> {
    match text.char_indices().nth(most.saturating_sub(1)) {
        Some((at, _)) if text[at..].chars().nth(1).is_some() => format!("{}…", &text[..at]).into(),
        _ => text.into(),
    }
}

/// Splits at each `::` that is in no brackets.
fn parts(name: &str) -> Vec<&str> {
    let (mut parts, mut start, mut depth) = (Vec::new(), 0, 0usize);
    for (at, c) in name.char_indices() {
        match c {
            '<' | '(' => depth += 1,
            '>' | ')' if !name[..at].ends_with('-') => depth = depth.saturating_sub(1),
            ':' if depth == 0 && at >= start && name[at..].starts_with("::") => {
                parts.push(&name[start..at]);
                start = at + 2;
            }
            _ => {}
        }
    }
    parts.push(&name[start..]);
    parts
}

/// `Vec`, from `<alloc::vec::Vec<T> as Drop>`.
fn type_name(qualified: &str) -> &str {
    let rest = qualified.trim_start_matches(['<', '&']);
    let path = rest.split(" as ").next().unwrap_or(rest);
    let path = path.split(['<', '>']).next().unwrap_or(path);
    path.rsplit("::").next().unwrap_or(path)
}

#[cfg(test)]
mod tests {
    use super::{label, short_forms};

    #[test]
    fn a_label_keeps_the_end_of_a_path() {
        let name = "grep::Searcher<io::File>::search";
        let short = short_forms(name);
        let cut = |room| label(name, &short, room);
        assert_eq!(cut(32).unwrap(), name);
        assert_eq!(cut(31).unwrap(), "Searcher<io::File>::search");
        assert_eq!(cut(25).unwrap(), "search");
        assert_eq!(cut(4).unwrap(), "sea…");
        assert_eq!(cut(2), None);
    }

    #[test]
    fn a_trait_method_keeps_its_type() {
        assert_eq!(
            short_forms("<alloc::vec::Vec<fn() -> a::B> as Drop>::drop"),
            ["Vec::drop", "drop"]
        );
        assert_eq!(short_forms("main"), [""; 0]);
        assert_eq!(short_forms("a:::b"), [":b"]);
    }
}
