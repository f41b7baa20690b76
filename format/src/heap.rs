//! The points that tell of allocations.

use crate::point::PointKind;
use crate::varint;

/// The interface through which a program asked for memory. The numbers are the format's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeapApi {
    /// `malloc` and its relatives.
    Malloc = 0,
    /// C++'s `operator new` and `operator delete`.
    New = 1,
    /// Rust's global allocator.
    Rust = 2,
}

/// What happened to a block. The numbers are the format's.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HeapAction {
    /// An allocator returned it.
    Allocated = 0,
    /// The same, but `new` or Rust's allocator had it in store, and did not ask `malloc` for it.
    Carved = 1,
    /// The program gave it back.
    Freed = 2,
    /// An allocator gave it back during another call. It may be one that the program never saw.
    FreedWithin = 3,
    /// The program passed it to `realloc`. It is freed, unless `Kept` follows.
    Resizing = 4,
    /// That `realloc` failed, so the block stays as it was.
    Kept = 5,
    /// An allocator refused, or threw.
    Failed = 6,
    /// An allocator was called, but what it did is not known.
    Unknown = 7,
}

/// One change to a process's heap.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct HeapEvent {
    /// What happened.
    pub action: HeapAction,
    /// Through which interface.
    pub api: HeapApi,
    /// The recorder's clock. Times are rounded chunk by chunk, too coarsely to order threads by.
    pub order: u64,
    /// The block, or 0.
    pub address: u64,
    /// The bytes that were asked for, or 0.
    pub size: u64,
}

impl HeapEvent {
    /// The kind of its point.
    pub const KIND: PointKind = PointKind(32);

    /// How each notice begins that says why a trace lacks some allocations.
    pub const NOTICE: &str = "allocations are missing";

    /// Appends its payload.
    pub fn write(&self, payload: &mut Vec<u8>) {
        payload.push((self.api as u8) << 4 | self.action as u8);
        for number in [self.order, self.address, self.size] {
            varint::put(payload, number);
        }
    }

    /// `None` if the point is of another kind, or malformed.
    pub fn from_point(kind: PointKind, mut payload: &[u8]) -> Option<Self> {
        use HeapAction::{Allocated, Carved, Failed, Freed, FreedWithin, Kept, Resizing, Unknown};
        let head = usize::from(*payload.split_off_first().filter(|_| kind == Self::KIND)?);
        let actions = [
            Allocated,
            Carved,
            Freed,
            FreedWithin,
            Resizing,
            Kept,
            Failed,
        ];
        let apis = [HeapApi::Malloc, HeapApi::New, HeapApi::Rust];
        Some(Self {
            action: *actions.get(head & 15).unwrap_or(&Unknown),
            api: *apis.get(head >> 4).unwrap_or(&HeapApi::Malloc),
            order: varint::take(&mut payload)?,
            address: varint::take(&mut payload)?,
            size: varint::take(&mut payload)?,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_event_has_the_documented_bytes() {
        let event = HeapEvent {
            action: HeapAction::Carved,
            api: HeapApi::Rust,
            order: 5,
            address: 0x100,
            size: 24,
        };
        let mut payload = Vec::new();
        event.write(&mut payload);
        assert_eq!(payload, [0x21, 5, 0x80, 2, 24]);
        let read = |bytes| HeapEvent::from_point(HeapEvent::KIND, bytes);
        assert_eq!((read(&payload), read(&payload[..4])), (Some(event), None));
    }
}
