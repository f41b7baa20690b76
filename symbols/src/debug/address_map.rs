//! Finds what covers an address, among ranges that may overlap.

/// The spans, by start.
pub(super) struct AddressMap<T>(Vec<Span<T>>);

struct Span<T> {
    range: gimli::Range,
    /// The highest end of this span and all before it.
    reach: u64,
    value: T,
}

impl<T> AddressMap<T> {
    pub(super) fn new(mut ranges: Vec<(gimli::Range, T)>) -> Self {
        // Linkers leave the ranges of discarded code at 0 or 1.
        ranges.retain(|(range, _)| 1 < range.begin && range.begin < range.end);
        ranges.reverse();
        ranges.sort_by_key(|(range, _)| range.begin);
        let mut reach = 0;
        let spans = ranges.into_iter().map(|(range, value)| {
            reach = range.end.max(reach);
            Span {
                range,
                reach,
                value,
            }
        });
        Self(spans.collect())
    }

    /// With their starts: the nearest first, and equals in the order given.
    pub(super) fn covering(&self, address: u64) -> impl Iterator<Item = (u64, &T)> {
        let after = self.0.partition_point(|span| span.range.begin <= address);
        (self.0[..after].iter().rev())
            .take_while(move |span| address < span.reach)
            .filter(move |span| address < span.range.end)
            .map(|span| (span.range.begin, &span.value))
    }
}

/// The items of one of gimli's iterators up to its first error, after which some never end.
pub(super) fn until_error<T>(
    items: impl Iterator<Item = gimli::Result<T>>,
) -> impl Iterator<Item = T> {
    items.map_while(Result::ok)
}
