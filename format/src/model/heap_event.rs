//! The payload of the points that record allocations and frees.

use crate::model::point::PointKind;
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
    /// How far `address` lies inside the block that its interface got from another, as behind a header.
    pub offset: u64,
}

impl HeapEvent {
    /// How each notice begins that says why a trace lacks some allocations.
    pub const NOTICE: &str = "allocations are missing";

    /// Appends its payload.
    pub fn write(&self, payload: &mut Vec<u8>) {
        payload.push((self.api as u8) << 4 | self.action as u8);
        for number in [self.order, self.address, self.size] {
            varint::put(payload, number);
        }
        if self.offset != 0 {
            varint::put(payload, self.offset);
        }
    }

    /// `None` if the point is of another kind, or malformed.
    pub fn from_point(kind: PointKind, mut payload: &[u8]) -> Option<Self> {
        use HeapAction::{Allocated, Carved, Failed, Freed, FreedWithin, Kept, Resizing, Unknown};
        let head = (payload.split_off_first()).filter(|_| kind == PointKind::Heap)?;
        let head = usize::from(*head);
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
        // Another interface has rules of its own, so its blocks must not pass for `malloc`'s.
        let known = actions.get(head & 15).zip(apis.get(head >> 4));
        let (&action, &api) = known.unwrap_or((&Unknown, &HeapApi::Malloc));
        Some(Self {
            action,
            api,
            order: varint::take(&mut payload)?,
            address: varint::take(&mut payload)?,
            size: varint::take(&mut payload)?,
            offset: varint::take(&mut payload).unwrap_or(0),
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
            offset: 16,
        };
        let mut payload = Vec::new();
        event.write(&mut payload);
        assert_eq!(payload, [0x21, 5, 0x80, 2, 24, 16]);
        let read = |bytes| HeapEvent::from_point(PointKind::Heap, bytes);
        assert_eq!((read(&payload), read(&payload[..4])), (Some(event), None));
        assert_eq!(read(&payload[..5]), Some(HeapEvent { offset: 0, ..event }));
    }

    #[test]
    fn a_later_action_or_interface_has_an_unknown_outcome() {
        for head in [0x08, 0x30] {
            let event = HeapEvent::from_point(PointKind::Heap, &[head, 5, 64, 24]);
            assert_eq!(event.unwrap().action, HeapAction::Unknown);
        }
    }
}
