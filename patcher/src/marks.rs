//! What each stretch of a stub area stands for.

use serde::{Deserialize, Serialize};

/// Where a thread that stands in code of ours is, in the program's terms.
///
/// Addresses are file addresses. Where the module has no instruction to stand for the place (an
/// import without a PLT entry, or a function hooked at its callers), they lie in the stub area.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Place {
    /// The hook has not been called yet. Registers and stack are as at the function's entry.
    BeforeHook {
        /// Going on from here has the same effect as going on from where the thread stands.
        entry: u64,
    },
    /// On the `jmp [rsp-56]` that follows the hook's return.
    AtDispatch,
    /// In moved code.
    Moved {
        /// The instruction that the thread is about to run. Its bytes may be overwritten, so this
        /// is an address to unwind from, not one to resume at.
        original: u64,
        /// What a half-done emulated call has pushed. Add it to rsp to get the program's rsp.
        stack_bytes: u8,
    },
}

/// A [`Place`] before the stub area has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Mark {
    Known(Place),
    /// Before the hook of the stub at this offset, to which no one instruction of the module leads.
    BeforeStub(u32),
    /// On an import's jump through its slot, when it has no PLT entry.
    InStub,
}

impl Mark {
    pub(crate) fn moved(original: u64, stack_bytes: u8) -> Self {
        Self::Known(Place::Moved {
            original,
            stack_bytes,
        })
    }
}

/// An offset in 4 bytes, an address in 8, a kind and the stack bytes.
type Row = [u8; 14];

/// Each mark holds from its offset to the next one's.
///
/// There is one for every moved instruction, and hardly any is ever looked at. As plain bytes they
/// take no time to read from the cache.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Marks(#[serde(with = "serde_bytes")] Vec<u8>);

impl Marks {
    /// Offsets must not decrease.
    pub(crate) fn push(&mut self, offset: u32, mark: Mark) {
        let (address, kind) = match mark {
            Mark::Known(Place::BeforeHook { entry }) => (entry, [0, 0]),
            Mark::Known(Place::AtDispatch) => (0, [1, 0]),
            Mark::Known(Place::Moved {
                original,
                stack_bytes,
            }) => (original, [2, stack_bytes]),
            Mark::BeforeStub(stub) => (stub.into(), [3, 0]),
            Mark::InStub => (0, [4, 0]),
        };
        self.0.extend(offset.to_le_bytes());
        self.0.extend(address.to_le_bytes());
        self.0.extend(kind);
    }

    pub(crate) fn at(&self, offset: u32) -> Option<Mark> {
        let (rows, _): (&[Row], _) = self.0.as_chunks();
        let after =
            rows.partition_point(|&[a, b, c, d, ..]| u32::from_le_bytes([a, b, c, d]) <= offset);
        let [_, _, _, _, address @ .., kind, stack_bytes] = *rows[..after].last()?;
        let address = u64::from_le_bytes(address);
        Some(match kind {
            0 => Mark::Known(Place::BeforeHook { entry: address }),
            1 => Mark::Known(Place::AtDispatch),
            2 => Mark::moved(address, stack_bytes),
            3 => Mark::BeforeStub(address as u32),
            _ => Mark::InStub,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_mark_holds_until_the_next() {
        let all = [
            Mark::Known(Place::BeforeHook { entry: u64::MAX }),
            Mark::Known(Place::AtDispatch),
            Mark::moved(1 << 40, 8),
            Mark::BeforeStub(77),
            Mark::InStub,
        ];
        let offsets = (1..).map(|index| 300 * index);
        let mut marks = Marks::default();
        for (offset, mark) in offsets.clone().zip(all) {
            marks.push(offset, mark);
        }
        assert_eq!(marks.at(299), None);
        for (offset, mark) in offsets.zip(all) {
            assert_eq!([marks.at(offset), marks.at(offset + 299)], [Some(mark); 2]);
        }
    }
}
