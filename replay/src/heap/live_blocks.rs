//! Matches the frees of one program's run with its allocations. It takes memory only for live blocks.

use std::collections::BTreeMap;

use fntrace_format::{HeapAction, HeapApi, HeapEvent, ThreadId};
use rustc_hash::{FxHashMap, FxHashSet};

use super::ordered_events::{EventId, TimedEvent};

/// A number of blocks, and their total size.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct Amount {
    pub(super) bytes: u64,
    pub(super) blocks: u64,
}

impl Amount {
    pub(super) fn add(&mut self, other: Self) {
        self.bytes = self.bytes.saturating_add(other.bytes);
        self.blocks += other.blocks;
    }

    fn one(bytes: u64) -> Self {
        Self { bytes, blocks: 1 }
    }
}

#[derive(Clone, Copy)]
struct Block {
    id: EventId,
    /// How many blocks were allocated before it.
    age: u64,
    address: u64,
    size: u64,
    api: HeapApi,
    /// Where the block from `malloc` that holds it begins.
    base: u64,
}

/// The figures of one program's run.
#[derive(Default)]
pub(super) struct Totals {
    pub(super) allocated: Amount,
    pub(super) peak: Amount,
    pub(super) live: Amount,
    pub(super) failures: u64,
    /// Calls whose outcome was not seen.
    pub(super) unknown: u64,
    /// Frees of blocks whose allocation was not seen.
    pub(super) unmatched_frees: u64,
    /// Blocks whose place was given out again, though no free was seen.
    pub(super) unseen_frees: u64,
}

#[derive(Default)]
pub(super) struct LiveBlocks {
    pub(super) totals: Totals,
    /// The blocks from `malloc` out of which other allocators carve theirs. Only the pieces count.
    pub(super) arenas: FxHashSet<EventId>,
    live_arenas: FxHashSet<u64>,
    live: BTreeMap<u64, Block>,
    /// The address of each live block that is behind a header, by its base. A `delete` that was
    /// inlined is seen only as a `free` of that.
    by_base: FxHashMap<u64, u64>,
    /// What each thread's last `realloc` was given.
    resizing: FxHashMap<ThreadId, (u64, Block)>,
    /// Each thread's unmatched frees since its last allocation. They count only if another follows,
    /// because glibc passes a thread's cache to `free` when the thread ends.
    last_unmatched: FxHashMap<ThreadId, u64>,
    /// How many blocks had been allocated at the peak.
    peak_age: u64,
    /// The blocks that were live at the peak and have been freed since.
    freed_since_peak: Vec<EventId>,
}

impl LiveBlocks {
    pub(super) fn with_arenas(arenas: FxHashSet<EventId>) -> Self {
        Self {
            arenas,
            ..Self::default()
        }
    }

    /// Unless it `is_followed`, an allocation is only counted: its free may be among the dropped events.
    pub(super) fn take(&mut self, TimedEvent { id, event, .. }: TimedEvent, is_followed: bool) {
        match event.action {
            HeapAction::Allocated | HeapAction::Carved => self.allocate(id, event, is_followed),
            HeapAction::Freed | HeapAction::FreedWithin | HeapAction::Resizing => {
                if event.api == HeapApi::Malloc && self.live_arenas.remove(&event.address) {
                    return;
                }
                let freed = self.remove(event.address).or_else(|| {
                    let address = *self.by_base.get(&event.address)?;
                    self.remove(address)
                });
                match (freed, event.action) {
                    (Some(block), HeapAction::Resizing) => {
                        self.resizing.insert(id.0, (event.address, block));
                    }
                    (Some(_), _) | (None, HeapAction::FreedWithin) => {}
                    (None, _) => {
                        self.resizing.remove(&id.0);
                        if event.api == HeapApi::Malloc {
                            *self.last_unmatched.entry(id.0).or_default() += 1;
                        } else {
                            self.totals.unmatched_frees += 1;
                        }
                    }
                }
            }
            HeapAction::Kept => {
                let kept = self.resizing.remove(&id.0);
                if let Some((_, block)) = kept.filter(|resized| resized.0 == event.address) {
                    self.insert(block);
                }
            }
            HeapAction::Failed => self.totals.failures += 1,
            HeapAction::Unknown => self.totals.unknown += 1,
        }
    }

    fn allocate(&mut self, id: EventId, event: HeapEvent, is_followed: bool) {
        let HeapEvent { address, size, .. } = event;
        self.totals.unmatched_frees += self.last_unmatched.remove(&id.0).unwrap_or(0);
        if self.arenas.contains(&id) {
            self.live_arenas.insert(address);
            return;
        }
        // No two live blocks overlap.
        let last = address.saturating_add(size.saturating_sub(1));
        while let Some((&start, &block)) = self.live.range(..=last).next_back()
            && start.saturating_add(block.size.max(1)) > address
        {
            self.remove(start);
            if event.action == HeapAction::Carved && block.api != event.api {
                self.arenas.insert(block.id);
            } else {
                self.totals.unseen_frees += 1;
            }
        }
        let (age, api) = (self.totals.allocated.blocks, event.api);
        self.totals.allocated.add(Amount::one(size));
        if is_followed {
            let base = address.wrapping_sub(event.offset);
            self.insert(Block {
                id,
                age,
                address,
                size,
                api,
                base,
            });
        }
    }

    fn insert(&mut self, block: Block) {
        self.remove(block.address);
        self.live.insert(block.address, block);
        if block.base != block.address {
            self.by_base.insert(block.base, block.address);
        }
        let totals = &mut self.totals;
        totals.live.add(Amount::one(block.size));
        if totals.live.bytes > totals.peak.bytes {
            (totals.peak, self.peak_age) = (totals.live, totals.allocated.blocks);
            self.freed_since_peak.clear();
        }
    }

    fn remove(&mut self, address: u64) -> Option<Block> {
        let block = self.live.remove(&address)?;
        if block.base != address {
            self.by_base.remove(&block.base);
        }
        let live = &mut self.totals.live;
        (live.bytes, live.blocks) = (live.bytes.saturating_sub(block.size), live.blocks - 1);
        if block.age < self.peak_age {
            self.freed_since_peak.push(block.id);
        }
        Some(block)
    }

    pub(super) fn live(&self) -> impl Iterator<Item = EventId> {
        self.live.values().map(|block| block.id)
    }

    /// A block that outlived a failed `realloc` may come twice.
    pub(super) fn at_peak(&self) -> impl Iterator<Item = EventId> {
        let lasting = self.live.values().filter(|block| block.age < self.peak_age);
        (lasting.map(|block| block.id)).chain(self.freed_since_peak.iter().copied())
    }
}
