//! The lists that `-f` and `-s` take.

use crate::escape::escape;

/// A word in a list of fields or sort keys is not known.
#[derive(Debug, thiserror::Error)]
#[error("unknown {what} '{word}'\n  choose from {choices}")]
pub struct FieldError {
    what: &'static str,
    word: String,
    choices: String,
}

/// A column of `replay`. Columns are always shown in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReplayField {
    /// How long the call took.
    Duration,
    /// The thread's id.
    Tid,
    /// The function's address in the process.
    Address,
    /// The clock's reading.
    Time,
    /// The time since the thread's previous line.
    Delta,
    /// The time since the first line.
    Elapsed,
    /// The thread's name.
    Task,
    /// The function's executable or library.
    Module,
}

impl ReplayField {
    /// What is shown without `-f`.
    pub const DEFAULT: &[Self] = &[Self::Duration, Self::Tid];

    const WORDS: &[(&str, Self)] = &[
        ("duration", Self::Duration),
        ("tid", Self::Tid),
        ("addr", Self::Address),
        ("time", Self::Time),
        ("delta", Self::Delta),
        ("elapsed", Self::Elapsed),
        ("task", Self::Task),
        ("module", Self::Module),
    ];

    /// Reads `a,b`, `+a,b` (in addition to the default), `all` or `none`.
    pub fn parse_list(list: &str) -> Result<Vec<Self>, FieldError> {
        parse_fields(list, Self::WORDS, Self::DEFAULT)
    }
}

/// A column of `report`. Columns are always shown in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ReportField {
    /// The time in the function and its callees. Recursion is not counted twice.
    Total,
    /// The mean duration.
    TotalAvg,
    /// The shortest duration.
    TotalMin,
    /// The longest duration.
    TotalMax,
    /// The time in the function itself.
    SelfTime,
    /// The mean self time.
    SelfAvg,
    /// The least self time.
    SelfMin,
    /// The most self time.
    SelfMax,
    /// The number of calls.
    Calls,
    /// The function's size in bytes.
    Size,
}

impl ReportField {
    /// What is shown without `-f`.
    pub const DEFAULT: &[Self] = &[Self::Total, Self::SelfTime, Self::Calls];
    /// What `--avg-total` shows.
    pub const AVG_TOTAL: &[Self; 3] = &[Self::TotalAvg, Self::TotalMin, Self::TotalMax];
    /// What `--avg-self` shows.
    pub const AVG_SELF: &[Self; 3] = &[Self::SelfAvg, Self::SelfMin, Self::SelfMax];

    const WORDS: &[(&str, Self)] = &[
        ("total", Self::Total),
        ("total-avg", Self::TotalAvg),
        ("total-min", Self::TotalMin),
        ("total-max", Self::TotalMax),
        ("self", Self::SelfTime),
        ("self-avg", Self::SelfAvg),
        ("self-min", Self::SelfMin),
        ("self-max", Self::SelfMax),
        ("call", Self::Calls),
        ("size", Self::Size),
    ];

    /// Reads `a,b`, `+a,b` (in addition to `default`), `all` or `none`.
    pub fn parse_list(list: &str, default: &[Self]) -> Result<Vec<Self>, FieldError> {
        parse_fields(list, Self::WORDS, default)
    }
}

/// What `report` orders its rows by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey {
    /// The largest first.
    Field(ReportField),
    /// By name, ascending.
    Function,
}

impl SortKey {
    /// Reads `a,b`. `averages` are what the keys `avg`, `min` and `max` stand for, if anything.
    pub fn parse_list(
        list: &str,
        averages: Option<&[ReportField; 3]>,
    ) -> Result<Vec<Self>, FieldError> {
        let short = ["avg", "min", "max"]
            .into_iter()
            .zip(averages.into_iter().flatten().copied());
        let fields = ReportField::WORDS.iter().copied().chain(short);
        let mut words: Vec<_> = fields
            .map(|(word, field)| (word, Self::Field(field)))
            .collect();
        words.push(("func", Self::Function));
        parse_words(list, &words, "sort key")
    }
}

pub(crate) fn parse_fields<F: Copy + PartialEq>(
    list: &str,
    words: &[(&str, F)],
    default: &[F],
) -> Result<Vec<F>, FieldError> {
    let all = words.iter().map(|&(_, field)| field);
    let chosen = match list.trim() {
        "all" => return Ok(all.collect()),
        "none" => return Ok(Vec::new()),
        list => match list.strip_prefix('+') {
            Some(more) => [default, &parse_words(more, words, "field")?].concat(),
            None => parse_words(list, words, "field")?,
        },
    };
    Ok(all.filter(|field| chosen.contains(field)).collect())
}

fn parse_words<T: Copy>(
    list: &str,
    words: &[(&str, T)],
    what: &'static str,
) -> Result<Vec<T>, FieldError> {
    let parse = |word: &str| {
        let spelling = word.trim().replace('_', "-");
        let known = words.iter().find(|(known, _)| *known == spelling);
        known.map(|&(_, value)| value).ok_or_else(|| FieldError {
            what,
            word: escape(word).into_owned(),
            choices: words
                .iter()
                .map(|&(known, _)| known)
                .collect::<Vec<_>>()
                .join(", "),
        })
    };
    list.split(',').map(parse).collect()
}
