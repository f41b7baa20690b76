//! What a thread was called when.

use crate::model::units::Nanos;

/// A name, and the earliest and the latest time at which the thread may have taken it.
#[derive(Clone, Debug)]
struct Change {
    name: String,
    earliest: Nanos,
    latest: Nanos,
}

/// The names of one thread. The default knows none but the last.
#[derive(Clone, Debug, Default)]
pub struct ThreadNames {
    /// In the order of `latest`.
    changes: Vec<Change>,
}

impl ThreadNames {
    /// Changes may come in any order, and one may be told twice. Gives the last name.
    pub(crate) fn add(&mut self, name: &str, (earliest, latest): (Nanos, Nanos)) -> &str {
        let place = (self.changes).partition_point(|change| change.latest <= latest);
        let change = Change {
            name: name.to_owned(),
            earliest,
            latest,
        };
        self.changes.insert(place, change);
        self.changes.last().map_or("", |last| &last.name)
    }

    pub(crate) fn is_empty(&self) -> bool {
        self.changes.is_empty()
    }

    /// The name at this time: `?` while a change may or may not have happened, and `None` if the
    /// trace does not say when the names changed.
    pub fn at(&self, time: Nanos) -> Option<&str> {
        let next = (self.changes).partition_point(|change| change.latest <= time);
        let name = &self.changes.get(next.saturating_sub(1))?.name;
        let next = self.changes.get(next);
        let is_unsure = next.is_some_and(|next| next.earliest < time && next.name != *name);
        Some(if is_unsure { "?" } else { name })
    }
}
