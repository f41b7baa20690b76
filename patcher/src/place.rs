//! Maps each offset in a stub area to the place in the program that it stands for.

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
    /// On the indirect jump that follows the hook's return.
    AtDispatch,
    /// In moved code.
    Moved {
        /// The instruction that the thread is about to run. Its bytes may be overwritten, so this
        /// is an address to unwind from, not one to resume at.
        original: u64,
        /// What a half-done emulated call has pushed. The program's stack pointer is that much
        /// higher.
        stack_bytes: u8,
    },
}

/// A [`Place`] before the stub area has an address.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum RelativePlace {
    Known(Place),
    /// Before the hook of the stub at this offset, to which no one instruction of the module leads.
    BeforeStub(u32),
    /// On an import's jump through its slot, when it has no PLT entry.
    InStub,
}

impl RelativePlace {
    pub(crate) fn before_hook(entry: u64) -> Self {
        Self::Known(Place::BeforeHook { entry })
    }

    pub(crate) fn moved(original: u64, stack_bytes: u8) -> Self {
        Self::Known(Place::Moved {
            original,
            stack_bytes,
        })
    }
}

/// An offset in 4 bytes, an address in 8, a kind and the stack bytes.
type Row = [u8; 14];

/// Each place holds from its offset to the next one's.
///
/// There is one for every moved instruction, and hardly any is ever looked at. As plain bytes they
/// take no time to read from the cache.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct PlaceTable(#[serde(with = "serde_bytes")] Vec<u8>);

impl PlaceTable {
    /// Offsets must not decrease.
    pub(crate) fn push(&mut self, offset: u32, place: RelativePlace) {
        let (address, kind) = match place {
            RelativePlace::Known(Place::BeforeHook { entry }) => (entry, [0, 0]),
            RelativePlace::Known(Place::AtDispatch) => (0, [1, 0]),
            RelativePlace::Known(Place::Moved {
                original,
                stack_bytes,
            }) => (original, [2, stack_bytes]),
            RelativePlace::BeforeStub(stub) => (stub.into(), [3, 0]),
            RelativePlace::InStub => (0, [4, 0]),
        };
        self.0.extend(offset.to_le_bytes());
        self.0.extend(address.to_le_bytes());
        self.0.extend(kind);
    }

    pub(crate) fn at(&self, offset: u32) -> Option<RelativePlace> {
        let (rows, _): (&[Row], _) = self.0.as_chunks();
        let after =
            rows.partition_point(|&[a, b, c, d, ..]| u32::from_le_bytes([a, b, c, d]) <= offset);
        let [_, _, _, _, address @ .., kind, stack_bytes] = *rows[..after].last()?;
        let address = u64::from_le_bytes(address);
        Some(match kind {
            0 => RelativePlace::before_hook(address),
            1 => RelativePlace::Known(Place::AtDispatch),
            2 => RelativePlace::moved(address, stack_bytes),
            3 => RelativePlace::BeforeStub(address as u32),
            _ => RelativePlace::InStub,
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_place_holds_until_the_next() {
        let all = [
            RelativePlace::Known(Place::BeforeHook { entry: u64::MAX }),
            RelativePlace::Known(Place::AtDispatch),
            RelativePlace::moved(1 << 40, 8),
            RelativePlace::BeforeStub(77),
            RelativePlace::InStub,
        ];
        let offsets = (1..).map(|index| 300 * index);
        let mut places = PlaceTable::default();
        for (offset, place) in offsets.clone().zip(all) {
            places.push(offset, place);
        }
        assert_eq!(places.at(299), None);
        for (offset, place) in offsets.zip(all) {
            assert_eq!(
                [places.at(offset), places.at(offset + 299)],
                [Some(place); 2]
            );
        }
    }
}
