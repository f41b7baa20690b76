//! The columns that `report -f` can show, and the keys that `-s` sorts by.

use crate::text::field_list::{FieldError, in_words, parse_fields, parse_words};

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
pub enum ThreadField {
    /// The time in the functions that are shown.
    Total,
    /// The sum of their self times.
    SelfTime,
    /// The thread's id.
    Tid,
    /// The number of calls.
    Calls,
}

impl ThreadField {
    const WORDS: &[(&str, Self)] = &[
        ("total", Self::Total),
        ("self", Self::SelfTime),
        ("tid", Self::Tid),
        ("func", Self::Calls),
    ];

    fn in_words(list: &str, thread: &'static str) -> String {
        let keys = [
            ("total_ns", "total"),
            ("self_ns", "self"),
            ("calls", "func"),
            ("task", thread),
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
