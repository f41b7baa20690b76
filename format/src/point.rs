//! Points: what happens on a task's timeline besides calls.

use crate::units::{Nanos, SiteId};
use crate::varint;

/// What a point's payload means. The numbers are the format's, and a reader skips unknown ones.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct PointKind(pub u32);

/// What a `read=` trigger reads. The numbers are those of the [`PointKind`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counters {
    /// The process's size, resident set and shared pages, in KiB.
    Memory = 0,
    /// The process's major and minor page faults.
    PageFaults = 1,
}

/// The values that a `read=` trigger found.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reading {
    /// What was read.
    pub counters: Counters,
    /// Whether the values are changes since the frame opened, and not absolute.
    pub is_difference: bool,
    /// How long after the point's time they were read.
    pub delay: Nanos,
    /// One for each counter.
    pub values: Vec<i64>,
}

impl Reading {
    /// The kind and the payload of its point.
    pub fn to_point(&self) -> (PointKind, Vec<u8>) {
        let mut payload = vec![self.is_difference.into()];
        varint::put(&mut payload, self.delay.0);
        for value in &self.values {
            varint::put(&mut payload, (value << 1 ^ value >> 63).cast_unsigned());
        }
        (PointKind(self.counters as u32), payload)
    }

    /// `None` if the point is of another kind, or malformed.
    pub fn from_point(kind: PointKind, mut payload: &[u8]) -> Option<Self> {
        let counters = *[Counters::Memory, Counters::PageFaults].get(kind.0 as usize)?;
        let is_difference = *payload.split_off_first()? != 0;
        let delay = Nanos(varint::take(&mut payload)?);
        let values = std::iter::from_fn(|| varint::take(&mut payload))
            .map(|zigzag| (zigzag >> 1).cast_signed() ^ -(zigzag & 1).cast_signed());
        Some(Self {
            counters,
            is_difference,
            delay,
            values: values.collect(),
        })
    }
}

/// The frames around the innermost one, outermost first, with those that a filter hid.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Backtrace(pub Vec<SiteId>);

impl Backtrace {
    /// The kind of its point.
    pub const KIND: PointKind = PointKind(2);

    /// The kind and the payload of its point.
    pub fn to_point(&self) -> (PointKind, Vec<u8>) {
        let mut payload = Vec::new();
        for site in &self.0 {
            varint::put(&mut payload, site.0.into());
        }
        (Self::KIND, payload)
    }

    /// `None` if the point is of another kind.
    pub fn from_point(kind: PointKind, mut payload: &[u8]) -> Option<Self> {
        let sites = std::iter::from_fn(|| varint::take(&mut payload)?.try_into().ok());
        (kind == Self::KIND).then(|| Self(sites.map(SiteId).collect()))
    }
}

/// The call, left out itself, by which the innermost frame led to the next event: a frame that
/// opens, or an allocation. It tells which line of that frame's function was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HiddenCall(pub SiteId);

impl HiddenCall {
    /// The kind of its point.
    pub const KIND: PointKind = PointKind(3);

    /// The payload of its point.
    pub fn to_payload(self) -> [u8; 4] {
        self.0.0.to_le_bytes()
    }

    /// `None` if the point is of another kind, or malformed.
    pub fn from_point(kind: PointKind, payload: &[u8]) -> Option<Self> {
        let bytes = payload.first_chunk().filter(|_| kind == Self::KIND)?;
        Some(Self(SiteId(u32::from_le_bytes(*bytes))))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_reading_comes_back_with_its_signs() {
        let reading = Reading {
            counters: Counters::PageFaults,
            is_difference: true,
            delay: Nanos(7),
            values: vec![0, -1, 1, i64::MIN, i64::MAX],
        };
        let (kind, payload) = reading.to_point();
        assert_eq!(payload[..5], [1, 7, 0, 1, 2]);
        assert_eq!(Reading::from_point(kind, &payload), Some(reading));
        assert_eq!(Reading::from_point(PointKind(77), &payload), None);
    }
}
