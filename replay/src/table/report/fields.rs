//! The columns that `report -f` can show, and the keys that `-s` sorts by.

use crate::text::{FieldError, in_words, parse_fields, parse_words};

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
    /// The file that holds the function's code.
    Module,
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

    /// Each field with its word and its title, in the order of the variants.
    const ALL: [(Self, &str, &str); 15] = [
        (Self::Total, "total", "Total time"),
        (Self::TotalAvg, "total-avg", "Total avg"),
        (Self::TotalMin, "total-min", "Total min"),
        (Self::TotalMax, "total-max", "Total max"),
        (Self::TotalMedian, "total-median", "Total med"),
        (Self::TotalP99, "total-p99", "Total p99"),
        (Self::SelfTime, "self", "Self time"),
        (Self::SelfAvg, "self-avg", "Self avg"),
        (Self::SelfMin, "self-min", "Self min"),
        (Self::SelfMax, "self-max", "Self max"),
        (Self::SelfMedian, "self-median", "Self med"),
        (Self::SelfP99, "self-p99", "Self p99"),
        (Self::Calls, "call", "Calls"),
        (Self::Size, "size", "Size"),
        (Self::Module, "module", "Module"),
    ];

    fn words() -> impl Iterator<Item = (&'static str, Self)> {
        let own = Self::ALL.into_iter().map(|(field, word, _)| (word, field));
        own.chain([("median", Self::TotalMedian), ("p99", Self::TotalP99)])
    }

    /// Reads `a,b`, `+a,b` (in addition to `default`), `all` or `none`.
    pub fn parse_list(list: &str, default: &[Self]) -> Result<Vec<Self>, FieldError> {
        let list = Self::in_words(list, "none");
        let words = Vec::from_iter(Self::words());
        let not_in_all = [&Self::PERCENTILES[..], &[Self::Module]].concat();
        parse_fields(&list, &words, default, &not_in_all)
    }

    /// The column of names is always shown, so what it stands for depends on the list.
    fn in_words(list: &str, function: &'static str) -> String {
        let keys = Self::words().map(|(word, field)| (field.key(), word));
        let name = ("function".to_owned(), function);
        in_words(list, &Vec::from_iter(keys.chain([name])))
    }

    pub(crate) fn is_time(self) -> bool {
        !matches!(self, Self::Calls | Self::Size | Self::Module)
    }

    /// Its name in CSV and JSON.
    pub(crate) fn key(self) -> String {
        let (_, word, _) = Self::ALL[self as usize];
        match self {
            Self::Calls => "calls".into(),
            Self::Module => word.into(),
            Self::Size => "size_bytes".into(),
            _ => format!("{}_ns", word.replace('-', "_")),
        }
    }

    pub(crate) fn title(self) -> &'static str {
        Self::ALL[self as usize].2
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
        let words = sort_keys(Self::WORDS.iter().copied(), "name");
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

/// The words of `fields` as sort keys, and `name` for [`SortKey::Name`].
fn sort_keys<'w, F>(
    fields: impl Iterator<Item = (&'w str, F)>,
    name: &'w str,
) -> Vec<(&'w str, SortKey<F>)> {
    let keys = fields.map(|(word, field)| (word, SortKey::Field(field)));
    keys.chain([(name, SortKey::Name)]).collect()
}

impl SortKey {
    /// Reads `a,b`. `averages` are what the keys `avg`, `min` and `max` stand for, if anything.
    pub fn parse_list(
        list: &str,
        averages: Option<&[ReportField; 3]>,
    ) -> Result<Vec<Self>, FieldError> {
        let averages = averages.into_iter().flatten().copied();
        let short = ["avg", "min", "max"].into_iter().zip(averages);
        let words = sort_keys(ReportField::words().chain(short), "func");
        parse_words(&ReportField::in_words(list, "func"), &words, "sort key")
    }
}
