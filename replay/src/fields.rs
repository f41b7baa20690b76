//! The lists that `-f` and `-s` take.

use crate::escape::escape;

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

/// A column of `replay`. A list of them is put in this order.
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
    /// The time since the trace's first event.
    Elapsed,
    /// The thread's name.
    Task,
    /// The function's executable or library.
    Module,
}

impl ReplayField {
    /// What is shown without `-f`.
    pub const DEFAULT: &[Self] = &[Self::Duration, Self::Tid];

    pub(crate) fn is_time(self) -> bool {
        matches!(
            self,
            Self::Duration | Self::Time | Self::Delta | Self::Elapsed
        )
    }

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

    /// Reads `a,b`, `+a,b` (in addition to `default`), `all` or `none`.
    pub fn parse_list(list: &str, default: &[Self]) -> Result<Vec<Self>, FieldError> {
        parse_fields(list, Self::WORDS, default, &[])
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
    /// The median duration.
    TotalMedian,
    /// The duration that 99% of calls do not exceed.
    TotalP99,
    /// The time in the function itself.
    SelfTime,
    /// The mean self time.
    SelfAvg,
    /// The least self time.
    SelfMin,
    /// The most self time.
    SelfMax,
    /// The median self time.
    SelfMedian,
    /// The self time that 99% of calls do not exceed.
    SelfP99,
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
    /// They cost more than the others, and `all` leaves them out.
    pub(crate) const PERCENTILES: [Self; 4] = [
        Self::TotalMedian,
        Self::TotalP99,
        Self::SelfMedian,
        Self::SelfP99,
    ];

    const WORDS: &[(&str, Self)] = &[
        ("total", Self::Total),
        ("total-avg", Self::TotalAvg),
        ("total-min", Self::TotalMin),
        ("total-max", Self::TotalMax),
        ("total-median", Self::TotalMedian),
        ("total-p99", Self::TotalP99),
        ("self", Self::SelfTime),
        ("self-avg", Self::SelfAvg),
        ("self-min", Self::SelfMin),
        ("self-max", Self::SelfMax),
        ("self-median", Self::SelfMedian),
        ("self-p99", Self::SelfP99),
        ("call", Self::Calls),
        ("size", Self::Size),
        ("median", Self::TotalMedian),
        ("p99", Self::TotalP99),
    ];

    /// Reads `a,b`, `+a,b` (in addition to `default`), `all` or `none`.
    pub fn parse_list(list: &str, default: &[Self]) -> Result<Vec<Self>, FieldError> {
        let list = Self::in_words(list, "none");
        parse_fields(&list, Self::WORDS, default, &Self::PERCENTILES)
    }

    /// The column of names is always shown, so what it stands for depends on the list.
    fn in_words(list: &str, function: &'static str) -> String {
        let keys = Self::WORDS.iter().map(|&(word, field)| (field.key(), word));
        let name = ("function".to_owned(), function);
        in_words(list, &Vec::from_iter(keys.chain([name])))
    }

    pub(crate) fn is_time(self) -> bool {
        !matches!(self, Self::Calls | Self::Size)
    }

    /// Its name in CSV and JSON.
    pub(crate) fn key(self) -> String {
        let word = Self::WORDS
            .iter()
            .find(|(_, field)| *field == self)
            .map_or("", |(word, _)| word);
        match self {
            Self::Calls => "calls".into(),
            Self::Size => "size_bytes".into(),
            _ => format!("{}_ns", word.replace('-', "_")),
        }
    }

    pub(crate) fn title(self) -> &'static str {
        match self {
            Self::Total => "Total time",
            Self::TotalAvg => "Total avg",
            Self::TotalMin => "Total min",
            Self::TotalMax => "Total max",
            Self::TotalMedian => "Total med",
            Self::TotalP99 => "Total p99",
            Self::SelfTime => "Self time",
            Self::SelfAvg => "Self avg",
            Self::SelfMin => "Self min",
            Self::SelfMax => "Self max",
            Self::SelfMedian => "Self med",
            Self::SelfP99 => "Self p99",
            Self::Calls => "Calls",
            Self::Size => "Size",
        }
    }
}

/// A column of `report --task`. Columns are always shown in this order.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TaskField {
    /// The time in the functions that are shown.
    Total,
    /// The sum of their self times.
    SelfTime,
    /// The thread's id.
    Tid,
    /// The number of calls.
    Calls,
}

impl TaskField {
    const WORDS: &[(&str, Self)] = &[
        ("total", Self::Total),
        ("self", Self::SelfTime),
        ("tid", Self::Tid),
        ("func", Self::Calls),
    ];

    fn in_words(list: &str, task: &'static str) -> String {
        let keys = [
            ("total_ns", "total"),
            ("self_ns", "self"),
            ("calls", "func"),
            ("task", task),
        ];
        in_words(list, &keys)
    }

    /// Reads `a,b`, `+a,b`, `all` or `none`. All are shown by default.
    pub fn parse_list(list: &str) -> Result<Vec<Self>, FieldError> {
        let default: Vec<_> = Self::WORDS.iter().map(|&(_, field)| field).collect();
        parse_fields(&Self::in_words(list, "none"), Self::WORDS, &default, &[])
    }

    /// Reads `a,b` as sort keys.
    pub fn parse_keys(list: &str) -> Result<Vec<SortKey<Self>>, FieldError> {
        let fields = Self::WORDS
            .iter()
            .map(|&(word, field)| (word, SortKey::Field(field)));
        let words: Vec<_> = fields.chain([("name", SortKey::Name)]).collect();
        parse_words(&Self::in_words(list, "name"), &words, "sort key")
    }
}

/// What `report` orders its rows by.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum SortKey<F = ReportField> {
    /// The largest first.
    Field(F),
    /// By name, ascending.
    Name,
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
        words.push(("func", Self::Name));
        parse_words(&ReportField::in_words(list, "func"), &words, "sort key")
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
