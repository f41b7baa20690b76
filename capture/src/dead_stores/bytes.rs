//! The bytes that a store may be missing from.

use std::ops::Range;

use crate::dataflow::pointer::{Object, Pointer};

/// The bytes of one number, or of a text, in some function's terms.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Bytes {
    pub(super) at: Pointer,
    pub(super) size: u64,
    /// The offset of the outermost value that holds them.
    pub(super) start: i64,
    /// The offsets at which a loop over the array that holds them may start.
    pub(super) sequence: Option<Range<i64>>,
    /// Whether they stand for a text or a slice, whose length is not known yet.
    pub(super) is_open_ended: bool,
}

impl Bytes {
    pub(super) fn range(&self) -> Range<i64> {
        self.at.bytes(self.size)
    }

    pub(super) fn overlap(&self, other: &Range<i64>) -> bool {
        let own = self.range();
        other.start < own.end && own.start < other.end
    }

    /// Whether a pointer is to the value that holds them, or to a part of it before them.
    pub(super) fn are_reached_by(&self, pointer: Pointer) -> bool {
        pointer.object == self.at.object && (self.start..=self.at.offset).contains(&pointer.offset)
    }

    /// The same bytes in an object in which every offset is larger by `distance`.
    pub(super) fn moved(&self, object: Object, distance: i64) -> Bytes {
        let at = self.at.plus(distance);
        let moved = |offset: i64| offset.saturating_add(distance);
        Bytes {
            at: Pointer { object, ..at },
            start: moved(self.start),
            sequence: (self.sequence.as_ref()).map(|range| moved(range.start)..moved(range.end)),
            ..*self
        }
    }
}
