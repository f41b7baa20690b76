//! Turns one thread's calls of allocators into points, before any filter can drop them.
//!
//! A block is taken back when a call begins and given out when one returns, so that threads which
//! reuse an address at once stay in order. Where allocators call each other, the outermost counts.

use super::allocators::Allocator;
use super::sites::{SitePolicies, SitePolicy};
use fntrace_format::{Ending, HeapAction, HeapApi, HeapEvent, SiteId, Ticks};
use fntrace_values::Block;

/// A call of an allocator that is under way.
struct Request {
    allocator: Allocator,
    /// The block that it was given, or 0.
    old: u64,
    /// `None` if its arguments were not seen.
    size: Option<u64>,
    /// The index in `within` at which this call's inner blocks begin.
    first_within: usize,
}

#[derive(Default)]
pub(crate) struct HeapCalls {
    policies: SitePolicies,
    frames: Vec<(SiteId, SitePolicy)>,
    /// Outermost first.
    requests: Vec<Request>,
    /// The blocks that inner allocators have returned during those calls. One counts only if it
    /// does not hold the block that the program gets.
    within: Vec<HeapEvent>,
}

fn word(bytes: &[u8], index: usize) -> Option<u64> {
    Some(u64::from_le_bytes(*bytes.as_chunks().0.get(index)?))
}

impl HeapCalls {
    pub(crate) fn new(policies: SitePolicies) -> Self {
        Self {
            policies,
            ..Self::default()
        }
    }

    /// Handles a frame that opens. Returns its policy, and the event for any block that it frees.
    pub(crate) fn open(
        &mut self,
        site: SiteId,
        time: Ticks,
        arguments: &[u8],
    ) -> (SitePolicy, Option<HeapEvent>) {
        let policy = self.policies.get(site.0 as usize).copied();
        let policy = policy.unwrap_or_default();
        self.frames.push((site, policy));
        let Some(allocator) = policy.allocator else {
            return (policy, None);
        };
        let old = word(arguments, 0).filter(|_| allocator.takes_block);
        let old = old.unwrap_or(0);
        let action = if old == 0 || self.requests.iter().any(|request| request.old == old) {
            None
        } else if !self.requests.is_empty() {
            // The entry is cleared and not removed, since requests hold indices into the list.
            let pending = self.within.iter_mut().find(|block| block.address == old);
            let was_pending = pending.map(|block| block.address = 0).is_some();
            (!was_pending).then_some(HeapAction::FreedWithin)
        } else if allocator.size.is_empty() {
            Some(HeapAction::Freed)
        } else {
            Some(HeapAction::Resizing)
        };
        let multiply = |size: u64, &index| Some(size.saturating_mul(word(arguments, index)?));
        self.requests.push(Request {
            allocator,
            old,
            size: allocator.size.iter().try_fold(1, multiply),
            first_within: self.within.len(),
        });
        let event = action.map(|action| HeapEvent {
            action,
            api: allocator.api,
            order: time.0,
            address: old,
            size: 0,
            offset: 0,
        });
        (policy, event)
    }

    /// The site of the innermost frame, if that is hooked only for what it allocates.
    pub(crate) fn hidden_allocator(&self) -> Option<SiteId> {
        let &(site, policy) = self.frames.last()?;
        policy.is_hidden.then_some(site)
    }

    /// Handles the end of the innermost frame, and tells `note` what that call did to the heap.
    pub(crate) fn close(
        &mut self,
        ending: Ending,
        time: Ticks,
        result: &[u8],
        mut note: impl FnMut(HeapEvent),
    ) -> SitePolicy {
        let (_, policy) = self.frames.pop().unwrap_or_default();
        let Some(request) = policy.allocator.and_then(|_| self.requests.pop()) else {
            return policy;
        };
        let address = match ending {
            Ending::Unwound => Some(0),
            _ if request.allocator.stores_block => stored_block(result, policy.result_size),
            _ => word(result, 0),
        };
        let event = self.outcome(&request, address, time);
        if !self.requests.is_empty() {
            self.within.extend(event.filter(is_new_block));
            return policy;
        }
        for mut event in self.within.drain(..).filter(is_new_block) {
            event.order = time.0;
            note(event);
        }
        if let Some(event) = event {
            if event.action == HeapAction::Failed && request.old != 0 {
                note(HeapEvent {
                    action: HeapAction::Kept,
                    address: request.old,
                    size: 0,
                    ..event
                });
            }
            note(event);
        }
        policy
    }

    /// What came of a request. Forgets the inner blocks that only served it.
    fn outcome(
        &mut self,
        request: &Request,
        address: Option<u64>,
        time: Ticks,
    ) -> Option<HeapEvent> {
        let (api, first) = (request.allocator.api, request.first_within);
        if request.allocator.size.is_empty() {
            return None;
        }
        let event = |action, address, size| HeapEvent {
            action,
            api,
            order: time.0,
            address,
            size,
            offset: 0,
        };
        let (Some(address), Some(size)) = (address, request.size) else {
            // Without this call's values, an inner allocator's block is the best that is known.
            let has_inner = self.within[first..].iter().any(is_new_block);
            return (!has_inner).then_some(event(HeapAction::Unknown, 0, 0));
        };
        if address == 0 {
            // `realloc` to no bytes frees.
            return (size != 0).then_some(event(HeapAction::Failed, 0, size));
        }
        let holds_it = |block: &HeapEvent| address.wrapping_sub(block.address) < block.size.max(1);
        let backing = self.within[first..].iter().position(holds_it);
        let backing = backing.map(|index| self.within.remove(first + index));
        if api == HeapApi::Malloc {
            self.within.truncate(first);
        }
        let (action, offset) = match backing {
            Some(inner) if api == HeapApi::Malloc => (inner.action, 0),
            Some(inner) => {
                let beyond = address.wrapping_sub(inner.address);
                (inner.action, beyond.wrapping_add(inner.offset))
            }
            None if api == HeapApi::Malloc => (HeapAction::Allocated, 0),
            None => (HeapAction::Carved, 0),
        };
        let block = event(action, address, size);
        Some(HeapEvent { offset, ..block })
    }
}

fn is_new_block(event: &HeapEvent) -> bool {
    matches!(event.action, HeapAction::Allocated | HeapAction::Carved) && event.address != 0
}

/// What `posix_memalign` gave, or 0 if it failed.
fn stored_block(result: &[u8], size: usize) -> Option<u64> {
    if word(result, 0)? as u32 != 0 {
        return Some(0);
    }
    word(Block::all(result.get(size..)?).last()?.bytes, 0)
}
