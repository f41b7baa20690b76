//! Points: what happens on a thread's timeline besides calls.

use crate::model::units::{Nanos, SiteId};
use crate::varint;

/// What a point's payload means.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum PointKind {
    /// A [`Reading`] of these counters.
    Reading(Counters),
    /// A [`Backtrace`].
    Backtrace,
    /// A [`HiddenCall`].
    HiddenCall,
    /// The thread wakes another. The payload is a [`KernelPlace`].
    Waking,
    /// Some of the context switches that follow are missing. There is no payload.
    WaitsLost,
    /// A [`Hit`] of a probe.
    Hit,
    /// A [`HeapEvent`](crate::HeapEvent).
    Heap,
    /// A [`Sample`](crate::Sample).
    Sample,
    /// Text about an async task, such as who woke it. No recorder writes this: readers add it.
    AsyncNote,
    /// A kind that a later release added, by its number in a chunk.
    Unknown(u32),
}

/// No trace on disk has this code, so it lies far from those that later releases will take.
const ASYNC_NOTE: u32 = u32::MAX - 16;

impl PointKind {
    pub(crate) fn from_code(code: u32) -> Self {
        match code {
            0 => Self::Reading(Counters::Memory),
            1 => Self::Reading(Counters::PageFaults),
            2 => Self::Backtrace,
            3 => Self::HiddenCall,
            8 => Self::Waking,
            9 => Self::WaitsLost,
            16 => Self::Hit,
            32 => Self::Heap,
            48 => Self::Sample,
            ASYNC_NOTE => Self::AsyncNote,
            _ => Self::Unknown(code),
        }
    }

    /// Its number in a chunk.
    pub(crate) fn code(self) -> u32 {
        match self {
            Self::Reading(Counters::Memory) => 0,
            Self::Reading(Counters::PageFaults) => 1,
            Self::Backtrace => 2,
            Self::HiddenCall => 3,
            Self::Waking => 8,
            Self::WaitsLost => 9,
            Self::Hit => 16,
            Self::Heap => 32,
            Self::Sample => 48,
            Self::AsyncNote => ASYNC_NOTE,
            Self::Unknown(code) => code,
        }
    }
}

/// What a `read=` trigger reads.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Counters {
    /// The process's size, resident set and shared pages, in KiB.
    Memory,
    /// The process's major and minor page faults.
    PageFaults,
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
        (PointKind::Reading(self.counters), payload)
    }

    /// `None` if the point is of another kind, or malformed.
    pub fn from_point(kind: PointKind, mut payload: &[u8]) -> Option<Self> {
        let PointKind::Reading(counters) = kind else {
            return None;
        };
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
    /// The kind and the payload of its point.
    pub fn to_point(&self) -> (PointKind, Vec<u8>) {
        let mut payload = Vec::new();
        for site in &self.0 {
            varint::put(&mut payload, site.0.into());
        }
        (PointKind::Backtrace, payload)
    }

    /// `None` if the point is of another kind.
    pub fn from_point(kind: PointKind, mut payload: &[u8]) -> Option<Self> {
        let sites = std::iter::from_fn(|| varint::take(&mut payload)?.try_into().ok());
        (kind == PointKind::Backtrace).then(|| Self(sites.map(SiteId).collect()))
    }
}

/// The call, left out itself, by which the innermost frame led to the next event: a frame that
/// opens, or an allocation. It tells which line of that frame's function was running.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct HiddenCall(pub SiteId);

impl HiddenCall {
    /// The payload of its point.
    pub fn to_payload(self) -> [u8; 4] {
        self.0.0.to_le_bytes()
    }

    /// `None` if the point is of another kind, or malformed.
    pub fn from_point(kind: PointKind, payload: &[u8]) -> Option<Self> {
        let site = SiteId(u32::from_le_bytes(*payload.first_chunk()?));
        (kind == PointKind::HiddenCall).then_some(Self(site))
    }
}

/// One hit of a probe.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Hit<'a> {
    /// Its function stands for the probe, and its caller is the probe's place in the code.
    pub site: SiteId,
    /// As those of a call of that function would be.
    pub arguments: &'a [u8],
}

impl<'a> Hit<'a> {
    /// The payload of its point.
    pub fn to_payload(self) -> Vec<u8> {
        let mut payload = Vec::with_capacity(5 + self.arguments.len());
        varint::put(&mut payload, self.site.0.into());
        payload.extend_from_slice(self.arguments);
        payload
    }

    /// `None` if the point is of another kind, or malformed.
    pub fn from_point(kind: PointKind, payload: &'a [u8]) -> Option<Self> {
        let mut arguments = (kind == PointKind::Hit).then_some(payload)?;
        let site = SiteId(varint::take(&mut arguments)?.try_into().ok()?);
        Some(Self { site, arguments })
    }
}

/// Where in the kernel a thread blocks or is woken. For a wait it takes the place of arguments.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct KernelPlace {
    /// The thread that blocks or is woken, as the outermost PID namespace numbers it.
    pub thread: u32,
    /// The id of a kernel stack.
    pub stack: u32,
}

impl KernelPlace {
    /// Its payload.
    pub fn to_bytes(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        varint::put(&mut bytes, self.thread.into());
        varint::put(&mut bytes, self.stack.into());
        bytes
    }

    /// `None` if the payload is empty or malformed.
    pub fn from_bytes(mut bytes: &[u8]) -> Option<Self> {
        let mut take = || varint::take(&mut bytes)?.try_into().ok();
        let (thread, stack) = (take()?, take()?);
        Some(Self { thread, stack })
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
        assert_eq!(Reading::from_point(PointKind::Unknown(77), &payload), None);
    }
}
