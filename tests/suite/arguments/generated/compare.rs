//! Holds the values in a replay against those that the program printed.

use std::collections::HashMap;
use std::fmt;

use crate::arguments::calls;

#[derive(Default)]
pub(crate) struct Tally {
    values: usize,
    /// One line for each value that is `?` in whole or in part.
    pub(super) unknown: Vec<String>,
    pub(crate) wrong: Vec<String>,
}

impl Tally {
    /// Both have a line `fN(ARGUMENTS)` or `fN(ARGUMENTS) = RESULT` for each call.
    pub(crate) fn add(&mut self, printed: &str, replay: &str) {
        let calls = calls(replay);
        let mut shown = HashMap::<_, Vec<_>>::new();
        for (name, values) in calls.iter().filter_map(|call| parse(call)) {
            shown.entry(name).or_default().push(values);
        }
        for line in printed.lines() {
            let (name, expected) = parse(line).expect("a call");
            let shown = match shown.get(name).map(Vec::as_slice) {
                Some([only]) if only.len() == expected.len() => only,
                calls => {
                    self.wrong.push(format!("{line}\n  is shown as {calls:?}"));
                    continue;
                }
            };
            self.values += expected.len();
            for (index, (shown, expected)) in shown.iter().zip(expected).enumerate() {
                let note = format!("{name} value {index}: {expected}\n  is shown as {shown}");
                match shown {
                    _ if *shown == expected => {}
                    _ if fits(shown, expected) => self.unknown.push(note),
                    _ => self.wrong.push(note),
                }
            }
        }
    }

    pub(super) fn share(&self) -> f64 {
        1.0 - self.unknown.len() as f64 / self.values as f64
    }
}

impl fmt::Display for Tally {
    fn fmt(&self, out: &mut fmt::Formatter) -> fmt::Result {
        let (values, wrong, percent) = (self.values, self.wrong.len(), 100.0 * self.share());
        write!(
            out,
            "{values} values, {wrong} wrong, {percent:.1}% shown in full"
        )
    }
}

/// The function's name without path and suffix, and its arguments followed by its result.
fn parse(call: &str) -> Option<(&str, Vec<&str>)> {
    let (path, mut rest) = call.split_once('(')?;
    let mut values = Vec::new();
    while !rest.starts_with(')') {
        let (value, after) = rest.split_at(value_length(rest));
        values.push(value);
        rest = after
            .strip_prefix(", ")
            .or(after.starts_with(')').then_some(after))?;
    }
    values.extend(rest.strip_prefix(") = "));
    Some((path.rsplit("::").next()?.split('.').next()?, values))
}

/// Up to the first comma or closing bracket that is not the value's own.
fn value_length(text: &str) -> usize {
    let (mut depth, mut quote, mut is_escaped) = (0, None, false);
    for (index, c) in text.char_indices() {
        match (quote, c) {
            _ if std::mem::take(&mut is_escaped) => {}
            (Some(_), '\\') => is_escaped = true,
            (Some(open), _) => quote = quote.filter(|_| c != open),
            (None, '"' | '\'') => quote = Some(c),
            (None, '(' | '[' | '{') => depth += 1,
            (None, ',' | ')' | ']' | '}') if depth == 0 => return text[..index].trim_end().len(),
            (None, ')' | ']' | '}') => depth -= 1,
            _ => {}
        }
    }
    text.len()
}

/// Whether `shown` is `expected` with some of its parts replaced by `?`. No generated text has one.
fn fits(shown: &str, expected: &str) -> bool {
    let mut parts = shown.split('?');
    let first = expected.strip_prefix(parts.next().unwrap_or_default());
    let rest = parts.fold(first, |rest, part| {
        rest?[value_length(rest?)..].strip_prefix(part)
    });
    rest == Some("")
}

#[test]
fn only_one_call_with_the_true_values_or_marks_is_right() {
    for (replay, wrong, unknown) in [
        ("f1(1, 2) = 3;", 0, 0),
        ("f1(?, 2) = 3;", 0, 1),
        ("f1(1, 2) = 4;", 1, 0),
        ("f1(1, 2);", 1, 0),
        ("f2(1, 2) = 3;", 1, 0),
        ("f1(9, 9) = 9;\nf1(1, 2) = 3;", 1, 0),
    ] {
        let mut tally = Tally::default();
        tally.add("f1(1, 2) = 3", replay);
        assert_eq!(
            (tally.wrong.len(), tally.unknown.len()),
            (wrong, unknown),
            "{replay}"
        );
    }
}

#[test]
fn a_mark_stands_for_one_whole_value() {
    assert!(fits(
        "A { b: ?, c: [?, 2] }",
        r#"A { b: ("),", 1), c: [1, 2] }"#
    ));
    assert!(!fits("A { b: ?, c: [?, 2] }", "A { b: 1, c: [1, 3] }"));
    assert!(!fits("(?)", "(1, 2)"));
    assert!(!fits("...", "1"));
}
