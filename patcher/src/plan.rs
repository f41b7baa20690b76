//! A finished plan: position-independent stubs and edits, ready to be placed any number of times.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::arch::{COOKIE_TO_HOOK, STUB_REACH, add_to_displacement};
use crate::edit::{Draft, Edit};
use crate::place::{Place, RelativePlace};
use crate::request::Outcome;
use crate::stub_area::{AFTER_SYSCALL_WORD, BEFORE_SYSCALL_WORD, StubArea, update};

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
#[derive(Clone, Debug, Default)]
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

/// The stub area is too far from the module for its jumps.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("the stub area is more than 2 GiB from the module's code or data")]
pub struct OutOfReach;

/// The patches for one module. It borrows nothing, so it can outlive the survey.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Plan {
    pub(crate) outcomes: Vec<Outcome>,
    pub(crate) stubs: StubArea,
    pub(crate) drafts: Vec<Draft>,
    /// The jumps placed in the module's dead bytes, sorted by address.
    pub(crate) hops: Vec<(u64, RelativePlace)>,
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
        self.stubs.bytes.len()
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
        let mut stubs = self.stubs.bytes.clone();
        update(&mut stubs, 0, |_| placement.hook.to_le_bytes());
        for &at in &self.stubs.to_module {
            add_to_displacement(&mut stubs, at, area.wrapping_neg());
        }
        let own_bias = placement.load_bias.wrapping_add(placement.stub_area);
        let words = (self.stubs.words.iter()).map(|&at| (at, placement.load_bias));
        let own_words = self.stubs.own_words.iter().map(|&at| (at, own_bias));
        for (at, bias) in words.chain(own_words) {
            update(&mut stubs, at, |word| {
                let live = u64::from_le_bytes(word).wrapping_add(bias);
                live.to_le_bytes()
            });
        }
        for &(at, request) in &self.stubs.cookies {
            update(&mut stubs, at, |_| cookie(request as usize).to_le_bytes());
        }
        let place = |&Draft { mut edit, to_stubs }| {
            if let Some(at) = to_stubs {
                add_to_displacement(&mut edit.bytes, u32::from(at), area);
            }
            edit
        };
        let edits = self.drafts.iter().map(place).collect();
        Ok(Patches { stubs, edits })
    }

    /// Has the stubs of some requests call another hook, whose address becomes word number `word`
    /// of the stub area. `word` must be at least 1, and less than
    /// [`FUNCTION_HOOK_WORDS`](crate::FUNCTION_HOOK_WORDS).
    pub fn divert(
        &self,
        patches: &mut Patches,
        (word, hook): (u32, u64),
        is_diverted: impl Fn(usize) -> bool,
    ) {
        update(&mut patches.stubs, 8 * word, |_| hook.to_le_bytes());
        for &(at, request) in &self.stubs.cookies {
            if is_diverted(request as usize) {
                add_to_displacement(&mut patches.stubs, at + COOKIE_TO_HOOK, 8 * word);
            }
        }
    }

    /// The index of each request that has a switch, with that byte's offset in the stub area.
    ///
    /// It is the distance of a short jump over the hook. No instruction changes its place or its
    /// length with it, so it may be written while threads run, wherever they stand.
    pub fn switches(&self) -> impl Iterator<Item = (usize, u32)> {
        (self.stubs.switches.iter()).map(|&(offset, request)| (request as usize, offset))
    }

    /// Where a thread at the file address `address` really is, or `None` if that is not code of
    /// ours. `stub_area` is as in [`Placement`].
    pub fn locate(&self, stub_area: u64, address: u64) -> Option<Place> {
        let offset = address.wrapping_sub(stub_area);
        let place = if offset < self.stubs.bytes.len() as u64 {
            self.stubs.places.at(offset as u32)?
        } else {
            let found = self.hops.binary_search_by_key(&address, |hop| hop.0);
            self.hops[found.ok()?].1
        };
        Some(match place {
            RelativePlace::Known(place) => place,
            RelativePlace::BeforeStub(stub) => Place::BeforeHook {
                entry: stub_area.wrapping_add(u64::from(stub)),
            },
            RelativePlace::InStub => Place::Moved {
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
        let first = i128::from(stub_area as i64);
        let last = first + self.stubs.bytes.len() as i128;
        self.stubs.span.is_none_or(|(low, high)| {
            last - i128::from(low) <= STUB_REACH && i128::from(high) - first <= STUB_REACH
        })
    }
}
