//! Unwinds the words of a stack that the runtime has sent, to see which untimed frames are on it.
//!
//! A return address can stay in its place long after the return, inside a later frame that has not
//! written there. The runtime sends an excerpt the first time that it sees a call at some distance
//! below an untimed frame, and the verdict holds for every later call at that distance.

use super::Code;
use crate::arch::UnwindRegisters;
use crate::stack::{Call, Untimed};
use fntrace_libmcount::layout::{EXCERPT_FRAMES, EXCERPT_SIZE};
use fntrace_patcher::is_sigreturn;
use fntrace_plan::Loaded;
use fntrace_process::signal_context as context;
use framehop::FrameAddress;

/// Stands for a word that was left out: it points neither to code nor into the stack.
const OTHER_WORD: u64 = 1;

/// Addresses with their words, ascending. The first is a call's return address, with the frame pointer as its word.
#[derive(Default)]
pub(crate) struct Excerpt(Vec<(u64, u64)>);

impl Excerpt {
    pub(crate) fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub(crate) fn clear(&mut self) {
        self.0.clear();
    }

    pub(crate) fn add(&mut self, is_first: bool, address: u64, word: u64) {
        if is_first {
            self.0.clear();
        }
        // A signal handler's records may have come between, or the program have written over them.
        let follows = self.0.last().is_some_and(|&(last, _)| last < address);
        if is_first || follows && self.0.len() < EXCERPT_SIZE as usize / 8 {
            self.0.push((address, word));
        }
    }

    fn word(&self, address: u64) -> u64 {
        let found = self.0.binary_search_by_key(&address, |word| word.0);
        found.map_or(OTHER_WORD, |index| self.0[index].1)
    }
}

impl Code {
    /// Where the outermost of the `untimed` frames is that had returned before a call at `stack`.
    pub(crate) fn returned_before(
        &mut self,
        call: &Call,
        stack: u64,
        untimed: impl Iterator<Item = Untimed>,
        excerpt: &Excerpt,
    ) -> Option<u64> {
        let has_excerpt = excerpt.0.first().is_some_and(|&(first, _)| first == stack);
        if !has_excerpt && self.returned.is_empty() {
            return None;
        }
        let is_outside = |frame: &Untimed| call.caller == 0 || frame.entry != call.caller;
        let above = untimed.skip_while(|frame| frame.stack <= stack);
        let above = above.take_while(is_outside);
        let (mut outermost, mut found) = (None, None);
        // Of a chain of tail calls only the last can be running.
        let mut last_seen = 0;
        let frames =
            above.filter(|frame| std::mem::replace(&mut last_seen, frame.stack) != frame.stack);
        for frame in frames.take(EXCERPT_FRAMES) {
            let key = (frame.thunk, call.thunk, frame.stack - stack);
            if has_excerpt {
                let found = found.get_or_insert_with(|| self.unwind(call, excerpt));
                match self.has_returned(frame, found) {
                    true => self.returned.insert(key),
                    false => self.returned.remove(&key),
                };
            }
            if self.returned.contains(&key) {
                outermost = Some(frame.stack);
            }
        }
        outermost
    }

    /// `found` is what [`unwind`](Self::unwind) gave.
    fn has_returned(&mut self, frame: Untimed, found: &[(u64, u64)]) -> bool {
        let Some(&(stack, running)) = found.iter().find(|&&(stack, _)| stack >= frame.stack) else {
            return false;
        };
        if stack > frame.stack {
            return true;
        }
        // The same place may have called another function since, as the loop over constructors does.
        self.entry_of(running) != Some(frame.entry)
            && (self.summary(frame.entry))
                .is_some_and(|summary| summary.jumps.is_empty() && !summary.jumps_anywhere)
    }

    /// For each frame around a call, from the inside out and as far as unwind tables lead: where
    /// its return address is, and an address in its function.
    fn unwind(&self, call: &Call, excerpt: &Excerpt) -> Vec<(u64, u64)> {
        let mut tables = self.tables.lock();
        let tables = tables.get_or_insert_with(|| self.new_tables());
        let ((mut stack, frame_pointer), mut next) =
            (excerpt.0[0], self.return_address(call.thunk));
        let mut registers = UnwindRegisters::new([next, stack + 8, frame_pointer]);
        let mut found = Vec::new();
        while let Some(mut address) = FrameAddress::from_return_address(next) {
            let module = Loaded::holding(&self.loaded, next);
            if module.is_some_and(|module| is_sigreturn(module.bytes_from(next))) {
                let saved = [context::PC, context::SP, context::FRAME_POINTER]
                    .map(|field| excerpt.word(stack + 8 + field));
                address = FrameAddress::from_instruction_pointer(saved[0]);
                registers = UnwindRegisters::new(saved);
            }
            let running = address.address_for_lookup();
            let caller = (tables.described(running))
                .and_then(|_| tables.step(address, &mut registers, &|at| Some(excerpt.word(at))));
            let above = registers.sp().wrapping_sub(8);
            match caller {
                Some(caller) if above > stack => (stack, next) = (above, caller),
                _ => break,
            }
            found.push((stack, running));
        }
        found
    }
}
