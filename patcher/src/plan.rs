//! A finished plan: position-independent stubs and edits, ready to be placed any number of times.

use std::fmt;
use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::marks::{Mark, Marks, Place};
use crate::request::Outcome;

/// How many live addresses of hooks a stub area starts with. The first is the usual one.
pub const HOOK_WORDS: usize = FUNCTION_HOOK_WORDS + 2;
/// How many of those serve functions, imports and probes. The two beside `syscall`s follow.
pub const FUNCTION_HOOK_WORDS: usize = 2;
pub(crate) const BEFORE_SYSCALL_WORD: u32 = FUNCTION_HOOK_WORDS as u32;
pub(crate) const AFTER_SYSCALL_WORD: u32 = BEFORE_SYSCALL_WORD + 1;

/// What a [switch](Plan::switches) holds while its stub calls the hook, as it does at first.
pub const SWITCH_ON: u8 = 0;
/// What it holds to have the stub go straight to its body.
pub const SWITCH_OFF: u8 = 18;

/// Where one copy of the module and its stub area lie.
#[derive(Clone, Copy, Debug)]
pub struct Placement {
    /// The stub area's live address minus `load_bias`, wrapping. Best a multiple of 16.
    pub stub_area: u64,
    /// What is added to a file address to get the live one.
    pub load_bias: u64,
    /// The live address of the hook.
    pub hook: u64,
}

/// The bytes to install. Write the stub area before the edits.
#[derive(Clone, Debug)]
pub struct Patches {
    /// The stub area. It must be readable and executable, and is never written.
    pub stubs: Vec<u8>,
    /// The changes to the module's code, sorted by address. None overlaps another.
    pub edits: Vec<Edit>,
}

impl Patches {
    /// Fills in the live addresses of the hooks that run before and after a `syscall`.
    pub fn set_syscall_hooks(&mut self, before: u64, after: u64) {
        for (word, hook) in [(BEFORE_SYSCALL_WORD, before), (AFTER_SYSCALL_WORD, after)] {
            update(&mut self.stubs, 8 * word, |_| hook.to_le_bytes());
        }
    }
}

/// A few bytes to write over the module's code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Edit {
    /// The file address of the first byte.
    pub address: u64,
    len: u8,
    bytes: [u8; 15],
}

impl Edit {
    /// `bytes` is at most one instruction long.
    pub(crate) fn new(address: u64, bytes: &[u8]) -> Self {
        let mut edit = Self {
            address,
            len: bytes.len() as u8,
            bytes: [0; 15],
        };
        edit.bytes[..bytes.len()].copy_from_slice(bytes);
        edit
    }

    /// The new bytes.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes[..usize::from(self.len)]
    }
}

/// The stub area is too far from the module for 32-bit displacements.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct OutOfReach;

impl fmt::Display for OutOfReach {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("the stub area is more than 2 GiB from the module's code or data")
    }
}

impl std::error::Error for OutOfReach {}

/// An edit, and where in it a displacement to the stub area starts.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub(crate) struct Draft {
    pub(crate) edit: Edit,
    pub(crate) to_stubs: Option<u8>,
}

/// The patches for one module. It borrows nothing, so it can outlive the survey.
///
/// Displacements are stored as if the stub area lay at address 0.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub(crate) outcomes: Vec<Outcome>,
    #[serde(with = "serde_bytes")]
    pub(crate) stubs: Vec<u8>,
    /// Offsets of displacements that lead from a stub to the module.
    pub(crate) to_module: Vec<u32>,
    /// Offsets of 8-byte file addresses that must become live ones.
    pub(crate) words: Vec<u32>,
    /// Offsets of 8-byte offsets in the stub area that must become live addresses.
    pub(crate) own_words: Vec<u32>,
    /// The offset of each cookie, with its request.
    pub(crate) cookies: Vec<(u32, u32)>,
    /// The same for switches.
    pub(crate) switches: Vec<(u32, u32)>,
    pub(crate) drafts: Vec<Draft>,
    /// The lowest and highest address that a stub refers to or is reached from.
    pub(crate) span: Option<(i64, i64)>,
    pub(crate) marks: Marks,
    /// The jumps placed in the module's dead bytes, sorted by address.
    pub(crate) hops: Vec<(u64, Mark)>,
    /// In a plan by page, each moved instruction's address and the offset of its copy, sorted.
    pub(crate) copies: Vec<(u64, u32)>,
    /// The offsets of the moved instructions that lead up to each hook before a `syscall`, sorted.
    pub(crate) lead_ins: Vec<Range<u32>>,
}

impl Plan {
    /// One outcome for each request, in the same order.
    pub fn outcomes(&self) -> &[Outcome] {
        &self.outcomes
    }

    /// The size of the stub area in bytes.
    pub fn stub_area_size(&self) -> usize {
        self.stubs.len()
    }

    /// The bytes for one placement. `cookie` is asked once for the index of each hooked request.
    pub fn emit(
        &self,
        placement: Placement,
        cookie: impl Fn(usize) -> u32,
    ) -> Result<Patches, OutOfReach> {
        if !self.reaches(placement.stub_area) {
            return Err(OutOfReach);
        }
        let area = placement.stub_area as u32;
        let mut stubs = self.stubs.clone();
        update(&mut stubs, 0, |_| placement.hook.to_le_bytes());
        for &at in &self.to_module {
            add(&mut stubs, at, area.wrapping_neg());
        }
        let own_bias = placement.load_bias.wrapping_add(placement.stub_area);
        let words = self.words.iter().map(|&at| (at, placement.load_bias));
        for (at, bias) in words.chain(self.own_words.iter().map(|&at| (at, own_bias))) {
            update(&mut stubs, at, |word| {
                let live = u64::from_le_bytes(word).wrapping_add(bias);
                live.to_le_bytes()
            });
        }
        for &(at, request) in &self.cookies {
            update(&mut stubs, at, |_| cookie(request as usize).to_le_bytes());
        }
        let place = |&Draft { mut edit, to_stubs }| {
            if let Some(at) = to_stubs {
                add(&mut edit.bytes, u32::from(at), area);
            }
            edit
        };
        let edits = self.drafts.iter().map(place).collect();
        Ok(Patches { stubs, edits })
    }

    /// Has the stubs of some requests call another hook, whose address becomes word number `word` of
    /// the stub area. That must be from 1 to less than [`FUNCTION_HOOK_WORDS`].
    pub fn divert(
        &self,
        patches: &mut Patches,
        (word, hook): (u32, u64),
        is_diverted: impl Fn(usize) -> bool,
    ) {
        /// From a cookie to the displacement in the `call` that follows it.
        const TO_CALL: u32 = 6;
        update(&mut patches.stubs, 8 * word, |_| hook.to_le_bytes());
        for &(at, request) in &self.cookies {
            if is_diverted(request as usize) {
                add(&mut patches.stubs, at + TO_CALL, 8 * word);
            }
        }
    }

    /// The index of each request that has a switch, with that byte's offset in the stub area.
    ///
    /// It is the distance of a short jump over the hook. No instruction changes its place or its
    /// length with it, so it may be written while threads run, wherever they stand.
    pub fn switches(&self) -> impl Iterator<Item = (usize, u32)> {
        (self.switches.iter()).map(|&(offset, request)| (request as usize, offset))
    }

    /// Where a thread at the file address `address` really is, or `None` if that is not code of
    /// ours. `stub_area` is as in [`Placement`].
    pub fn locate(&self, stub_area: u64, address: u64) -> Option<Place> {
        let offset = address.wrapping_sub(stub_area);
        let mark = if offset < self.stubs.len() as u64 {
            self.marks.at(offset as u32)?
        } else {
            self.hops[self.hops.binary_search_by_key(&address, |h| h.0).ok()?].1
        };
        Some(match mark {
            Mark::Known(place) => place,
            Mark::BeforeStub(stub) => Place::BeforeHook {
                entry: stub_area.wrapping_add(u64::from(stub)),
            },
            Mark::InStub => Place::Moved {
                original: address,
                stack_bytes: 0,
            },
        })
    }

    /// In a plan by page, the offset in the stub area where a thread must go on that stands at the
    /// file address `address` when the edits are made. `None` if it may stay.
    pub fn copy_of(&self, address: u64) -> Option<u32> {
        let found = self.copies.binary_search_by_key(&address, |copy| copy.0);
        Some(self.copies[found.ok()?].1)
    }

    /// Whether this offset in the stub area is among the moved instructions that lead up to a hook
    /// before a `syscall`. The hook's own first instruction is not.
    pub fn leads_to_syscall(&self, offset: u32) -> bool {
        let after = self.lead_ins.partition_point(|moved| moved.start <= offset);
        (self.lead_ins[..after].last()).is_some_and(|moved| offset < moved.end)
    }

    fn reaches(&self, stub_area: u64) -> bool {
        // A displacement counts from the end of its instruction.
        const REACH: i128 = i32::MAX as i128 - 16;
        let first = i128::from(stub_area as i64);
        let last = first + self.stubs.len() as i128;
        self.span.is_none_or(|(low, high)| {
            last - i128::from(low) <= REACH && i128::from(high) - first <= REACH
        })
    }
}

/// How many bytes of a stub [`cookie_of`] needs.
pub const COOKIE_END: usize = 10;

/// The cookie of the stub that `code` starts with, if that is the stub of a hook.
pub fn cookie_of(code: &[u8]) -> Option<u32> {
    let code = match code {
        [0xeb, SWITCH_ON | SWITCH_OFF, rest @ ..] => rest,
        _ => code,
    };
    // mov dword [rsp-16], cookie
    let cookie = code
        .strip_prefix(&[0xc7, 0x44, 0x24, 0xf0])?
        .first_chunk()?;
    Some(u32::from_le_bytes(*cookie))
}

fn update<const N: usize>(bytes: &mut [u8], at: u32, change: impl FnOnce([u8; N]) -> [u8; N]) {
    if let Some(field) = bytes[at as usize..].first_chunk_mut() {
        *field = change(*field);
    }
}

pub(crate) fn add(bytes: &mut [u8], at: u32, amount: u32) {
    update(bytes, at, |field| {
        u32::from_le_bytes(field).wrapping_add(amount).to_le_bytes()
    });
}
