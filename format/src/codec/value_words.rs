//! Short values, stored as their differences from earlier ones.
//!
//! A function's arguments are mostly near those of its last call, as counters and pointers are. Taken
//! whole, they would cost more to compress and write than the call did.

use std::fmt;

use crate::model::SiteId;

/// How many earlier values a chunk remembers.
const SLOTS: usize = 128;
/// The most words that such a value has.
const MAX_WORDS: usize = 8;

/// Which earlier value an event's words differ from, and how many they are.
#[derive(Clone, Copy, Default)]
pub(crate) struct Shape {
    slot: u8,
    count: u8,
}

impl Shape {
    /// Values that are alike should share a `kind`. Gives nothing unless they are a few whole words.
    #[inline(always)]
    pub(crate) fn of(bytes: &[u8], kind: u32) -> Option<Self> {
        (bytes.len().is_multiple_of(8) && bytes.len() <= 8 * MAX_WORDS)
            .then_some(Self::new((bytes.len() / 8) as u8, kind))
    }

    /// For `count` words, which must be few.
    #[inline(always)]
    pub(crate) fn new(count: u8, kind: u32) -> Self {
        let slot = (kind as usize % SLOTS) as u8;
        Self { slot, count }
    }

    /// The kind of a site's arguments.
    #[inline(always)]
    pub(crate) fn arguments(site: SiteId) -> u32 {
        site.0 << 1
    }

    /// The kind of its results.
    #[inline(always)]
    pub(crate) fn results(site: SiteId) -> u32 {
        site.0 << 1 | 1
    }

    /// The operands of its op.
    #[inline(always)]
    pub(crate) fn to_bytes(self) -> [u8; 2] {
        [self.slot, self.count]
    }

    #[inline(always)]
    pub(crate) fn take(operands: &mut &[u8]) -> Option<Self> {
        let (&[slot, count], rest) = operands.split_first_chunk()?;
        *operands = rest;
        (usize::from(slot) < SLOTS && usize::from(count) <= MAX_WORDS)
            .then_some(Self { slot, count })
    }
}

/// The last value of each slot. It takes no memory until there is one.
#[derive(Debug, Default)]
struct History(Vec<[[u8; 8]; MAX_WORDS]>);

impl History {
    #[inline(always)]
    fn slots(&mut self) -> &mut [[[u8; 8]; MAX_WORDS]] {
        if self.0.is_empty() {
            self.0.resize(SLOTS, Default::default());
        }
        &mut self.0
    }

    #[inline(always)]
    fn of(&mut self, shape: Shape) -> &mut [[u8; 8]] {
        &mut self.slots()[usize::from(shape.slot)][..shape.count.into()]
    }
}

/// Puts `word` in the place of `earlier`, and gives the width of the difference that it writes to `out`.
#[inline(always)]
fn put_difference(earlier: &mut [u8; 8], word: &[u8; 8], out: &mut [u8]) -> u8 {
    let difference = i64::from_le_bytes(*word).wrapping_sub(i64::from_le_bytes(*earlier));
    *earlier = *word;
    let zigzag = (difference << 1 ^ difference >> 63) as u64;
    // Writing the whole word needs no branch on the width, which would be mispredicted.
    out[..8].copy_from_slice(&zigzag.to_le_bytes());
    8 - zigzag.leading_zeros() as u8 / 8
}

/// Bytes with spare room after them, so that one bounds check covers all the words of an event.
#[derive(Default)]
struct Column {
    bytes: Vec<u8>,
    used: usize,
}

impl fmt::Debug for Column {
    fn fmt(&self, f: &mut fmt::Formatter) -> fmt::Result {
        self.bytes[..self.used].fmt(f)
    }
}

impl Column {
    #[inline(always)]
    fn room(&mut self, size: usize) -> &mut [u8] {
        if self.bytes.len() < self.used + size {
            std::hint::cold_path();
            self.bytes.resize(2 * self.used + size, 0);
        }
        &mut self.bytes[self.used..][..size]
    }
}

/// The two columns of a chunk that is being gathered.
#[derive(Debug, Default)]
pub(crate) struct WordWriter {
    widths: Column,
    differences: Column,
    history: History,
}

impl WordWriter {
    #[inline(always)]
    pub(crate) fn put(&mut self, shape: Shape, bytes: &[u8]) {
        let widths = self.widths.room(MAX_WORDS);
        let differences = self.differences.room(8 * MAX_WORDS);
        let words = self.history.of(shape).iter_mut().zip(bytes.as_chunks().0);
        let mut end = 0;
        for ((earlier, word), width) in words.zip(widths) {
            *width = put_difference(earlier, word, &mut differences[end..]);
            end += usize::from(*width);
        }
        self.widths.used += usize::from(shape.count);
        self.differences.used += end;
    }

    /// Like [`put`](Self::put), for values of one or two words.
    pub(crate) fn put_pairs(&mut self, pairs: &[(Shape, [[u8; 8]; 2])]) {
        let widths = self.widths.room(2 * pairs.len());
        let differences = self.differences.room(16 * pairs.len());
        let (slots, mut count, mut end) = (self.history.slots(), 0, 0);
        for (shape, pair) in pairs {
            let earlier = &mut slots[usize::from(shape.slot)];
            let mut put = |index: usize| {
                let width =
                    put_difference(&mut earlier[index], &pair[index], &mut differences[end..]);
                widths[count] = width;
                (count, end) = (count + 1, end + usize::from(width));
            };
            put(0);
            if shape.count == 2 {
                put(1);
            }
        }
        self.widths.used += count;
        self.differences.used += end;
    }

    pub(crate) fn widths(&self) -> &[u8] {
        &self.widths.bytes[..self.widths.used]
    }

    pub(crate) fn differences(&self) -> &[u8] {
        &self.differences.bytes[..self.differences.used]
    }

    pub(crate) fn clear(&mut self) {
        (self.widths.used, self.differences.used) = (0, 0);
        self.history.0.clear();
    }
}

/// The two columns of a chunk that is being read.
#[derive(Debug)]
pub(crate) struct WordReader {
    widths: std::vec::IntoIter<u8>,
    differences: Vec<u8>,
    used: usize,
    history: History,
}

impl WordReader {
    pub(crate) fn new(widths: Vec<u8>, differences: Vec<u8>) -> Self {
        Self {
            widths: widths.into_iter(),
            differences,
            used: 0,
            history: History::default(),
        }
    }

    /// `None` if the columns are malformed.
    pub(crate) fn take(&mut self, shape: Shape) -> Option<&[u8]> {
        let words = self.history.of(shape);
        for word in &mut *words {
            let width = usize::from(self.widths.next().filter(|&width| width <= 8)?);
            let bytes = self.differences.get(self.used..self.used + width)?;
            self.used += width;
            let zigzag = (bytes.iter().rev()).fold(0, |high, &byte| high << 8 | u64::from(byte));
            let difference = (zigzag >> 1) as i64 ^ -(zigzag as i64 & 1);
            *word = i64::from_le_bytes(*word)
                .wrapping_add(difference)
                .to_le_bytes();
        }
        Some(words.as_flattened())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn words_of_every_magnitude_come_back() {
        let mut rng = fastrand::Rng::with_seed(1);
        let mut value = || {
            let mut word = || (rng.i64(..) >> rng.u32(..64)).to_le_bytes();
            let words: Vec<_> = (0..MAX_WORDS).map(|_| word()).collect();
            let bytes = words[..rng.usize(..=MAX_WORDS)].concat();
            (Shape::of(&bytes, rng.u32(126..131)).unwrap(), bytes)
        };
        let values: Vec<_> = (0..2000).map(|_| value()).collect();
        let mut writer = WordWriter::default();
        (values.iter()).for_each(|(shape, bytes)| writer.put(*shape, bytes));
        let mut reader = WordReader::new(writer.widths().into(), writer.differences().into());
        for (shape, bytes) in &values {
            assert_eq!(reader.take(*shape), Some(&bytes[..]));
        }
        assert_eq!(reader.take(Shape::of(&[0; 8], 0).unwrap()), None);
    }

    #[test]
    fn a_counter_takes_a_byte_and_a_constant_none() {
        let mut writer = WordWriter::default();
        for counter in [0x1234_u64, 0x1235, 0x1233] {
            let bytes = [counter.to_le_bytes(), 7_u64.to_le_bytes()].concat();
            writer.put(Shape::of(&bytes, 3).unwrap(), &bytes);
        }
        assert_eq!(writer.widths(), [2, 1, 1, 0, 1, 0]);
        assert_eq!(writer.differences(), [0x68, 0x24, 14, 2, 3]);
    }
}
