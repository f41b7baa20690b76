//! A profile as each function's share of the time, and how well two agree.

use std::collections::{BTreeMap, BTreeSet};

/// Percentages of the running time, by name.
pub(crate) struct Shares(BTreeMap<String, f64>);

impl Shares {
    pub(crate) fn new(amounts: impl Iterator<Item = (impl Into<String>, f64)>) -> Self {
        let mut shares = BTreeMap::<String, f64>::new();
        for (name, amount) in amounts {
            *shares.entry(name.into()).or_default() += amount;
        }
        let whole: f64 = shares.values().sum();
        (shares.values_mut()).for_each(|share| *share *= 100.0 / whole);
        Self(shares)
    }

    pub(crate) fn of(&self, name: &str) -> f64 {
        self.0.get(name).copied().unwrap_or(0.0)
    }

    /// The names, the one with the most time first.
    pub(crate) fn ranked(&self) -> Vec<&str> {
        let mut names = Vec::from_iter(self.0.keys().map(String::as_str));
        names.sort_by(|a, b| self.of(b).total_cmp(&self.of(a)));
        names
    }

    /// The names of both, the one whose shares differ most first.
    pub(crate) fn differences<'a>(&'a self, other: &'a Self) -> Vec<&'a str> {
        let all = BTreeSet::from_iter(self.0.keys().chain(other.0.keys()));
        let mut names = Vec::from_iter(all.into_iter().map(String::as_str));
        let difference = |name: &str| (self.of(name) - other.of(name)).abs();
        names.sort_by(|a, b| difference(b).total_cmp(&difference(a)));
        names
    }

    /// The percentage of the time that both give to the same functions.
    pub(crate) fn overlap(&self, other: &Self) -> f64 {
        let common = |(name, share): (&String, &f64)| share.min(other.of(name));
        self.0.iter().map(common).sum()
    }
}
