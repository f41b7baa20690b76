//! The stub area's bytes, with the places in them that depend on where it is mapped.

use serde::{Deserialize, Serialize};

use crate::place::{PlaceTable, RelativePlace};

/// How many live addresses of hooks a stub area starts with. The first is the usual one.
pub const HOOK_WORDS: usize = FUNCTION_HOOK_WORDS + 2;
/// How many of the hooks serve functions, imports and probes. The two beside `syscall`s follow.
pub const FUNCTION_HOOK_WORDS: usize = 2;
pub(crate) const BEFORE_SYSCALL_WORD: u32 = FUNCTION_HOOK_WORDS as u32;
pub(crate) const AFTER_SYSCALL_WORD: u32 = BEFORE_SYSCALL_WORD + 1;

/// Displacements are stored as if the stub area lay at address 0.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct StubArea {
    #[serde(with = "serde_bytes")]
    pub(crate) bytes: Vec<u8>,
    /// Offsets of displacements that lead from a stub to the module.
    pub(crate) to_module: Vec<u32>,
    /// Offsets of 8-byte file addresses that must become live ones.
    pub(crate) words: Vec<u32>,
    /// Offsets of 8-byte offsets in the stub area that must become live addresses.
    pub(crate) own_words: Vec<u32>,
    /// The offset of each cookie, with its request.
    pub(crate) cookies: Vec<(u32, u32)>,
    /// The offset of each switch, with its request.
    pub(crate) switches: Vec<(u32, u32)>,
    /// The lowest and highest address that a stub refers to or is reached from.
    pub(crate) span: Option<(i64, i64)>,
    pub(crate) places: PlaceTable,
}

/// What a displacement in a stub leads to.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Target {
    /// An address in the module, whatever is patched there.
    Module(u64),
    /// Wherever the program's branch at `source` must now go to reach `target`.
    Branch { source: u64, target: u64 },
    /// An offset in the stub area.
    Stub(u32),
}

/// A displacement that is filled in once all stubs are laid out.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Link {
    pub(crate) at: u32,
    /// The end of its instruction.
    pub(crate) from: u32,
    pub(crate) target: Target,
}

/// Appends to a stub area. The methods that write instructions are the processor's.
pub(crate) struct StubWriter {
    pub(crate) area: StubArea,
    pub(crate) links: Vec<Link>,
    pub(crate) has_switches: bool,
}

impl StubWriter {
    pub(crate) fn new(has_switches: bool) -> Self {
        let area = StubArea {
            bytes: vec![0; 8 * HOOK_WORDS],
            ..StubArea::default()
        };
        Self {
            area,
            links: Vec::new(),
            has_switches,
        }
    }

    pub(crate) fn offset(&self) -> u32 {
        self.area.bytes.len() as u32
    }

    /// Says where a thread is that stands in what is written next.
    pub(crate) fn set_place(&mut self, place: RelativePlace) {
        self.area.places.push(self.offset(), place);
    }

    pub(crate) fn set_moved_place(&mut self, original: u64, stack_bytes: u8) {
        self.set_place(RelativePlace::moved(original, stack_bytes));
    }

    pub(crate) fn bytes(&mut self, bytes: &[u8]) {
        self.area.bytes.extend_from_slice(bytes);
    }

    /// Notes a displacement at `at`, in the instruction that has just been written.
    pub(crate) fn link(&mut self, at: u32, target: Target) {
        let from = self.offset();
        self.links.push(Link { at, from, target });
    }

    /// Notes that a link leaves the stub area, and gives what its displacement counts to.
    pub(crate) fn link_to_module(&mut self, link: Link, address: u64) -> u32 {
        self.area.to_module.push(link.at);
        self.must_reach(address);
        address as u32
    }

    pub(crate) fn must_reach(&mut self, address: u64) {
        let address = address as i64;
        let (low, high) = self.area.span.unwrap_or((address, address));
        self.area.span = Some((low.min(address), high.max(address)));
    }
}

pub(crate) fn update<const N: usize>(
    bytes: &mut [u8],
    at: u32,
    change: impl FnOnce([u8; N]) -> [u8; N],
) {
    if let Some(field) = bytes[at as usize..].first_chunk_mut() {
        *field = change(*field);
    }
}
