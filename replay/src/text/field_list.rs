//! Parses the lists of words that `-f` and `-s` take.

use crate::analysis::escape;

/// A word in a list of fields or sort keys is not known.
#[derive(Debug, thiserror::Error)]
#[error("unknown {what} '{word}'\n  choose from {}", choices.join(", "))]
pub struct FieldError {
    what: &'static str,
    word: String,
    choices: Vec<&'static str>,
}

impl FieldError {
    /// The words that are known in that place.
    pub fn choices(&self) -> &[&'static str] {
        &self.choices
    }
}

/// Replaces each name that CSV and JSON give a column with the word for that column.
pub(crate) fn in_words(list: &str, keys: &[(impl AsRef<str>, &str)]) -> String {
    let list = list.trim();
    let (plus, list) = list.split_at(list.starts_with('+').into());
    let words = list.split(',').map(|typed| {
        let found = keys.iter().find(|(key, _)| key.as_ref() == typed.trim());
        found.map_or(typed, |(_, word)| word)
    });
    format!("{plus}{}", Vec::from_iter(words).join(","))
}

pub(crate) fn parse_fields<F: Copy + PartialEq>(
    list: &str,
    words: &[(&'static str, F)],
    default: &[F],
    not_in_all: &[F],
) -> Result<Vec<F>, FieldError> {
    let (mut chosen, list) = match list.trim().strip_prefix('+') {
        Some(more) => (default.to_vec(), more),
        None => (Vec::new(), list),
    };
    let all = words.iter().map(|&(_, field)| field);
    for word in list.split(',') {
        match word.trim() {
            "all" => chosen.extend(all.clone().filter(|field| !not_in_all.contains(field))),
            "none" => {}
            word => chosen.extend(parse_words(word, words, "field")?),
        }
    }
    let mut ordered = Vec::new();
    for field in all.filter(|field| chosen.contains(field)) {
        if !ordered.contains(&field) {
            ordered.push(field);
        }
    }
    Ok(ordered)
}

pub(crate) fn parse_words<T: Copy>(
    list: &str,
    words: &[(&'static str, T)],
    what: &'static str,
) -> Result<Vec<T>, FieldError> {
    let parse = |word: &str| {
        let spelling = word.trim().replace('_', "-");
        let known = words.iter().find(|(known, _)| *known == spelling);
        known.map(|&(_, value)| value).ok_or_else(|| FieldError {
            what,
            word: escape(word).into_owned(),
            choices: words.iter().map(|&(known, _)| known).collect(),
        })
    };
    list.split(',').map(parse).collect()
}
