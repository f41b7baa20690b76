//! Finds the memory that threads are about to unmap, which must not be listed as readable.

use crate::address_space::{Region, Space};
use fntrace_drain::Ring;
use fntrace_libmcount::layout::Thread;
use fntrace_libmcount::readable::{INTERRUPTED, pages_of};
use fntrace_libmcount::syscalls::concerns_plans;
use fntrace_process::{Memory, Registers, page_size};
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

impl Space {
    /// The ranges of the calls that have passed their hook, and may not be over.
    pub(super) fn pending_unmaps<'a>(
        &self,
        threads: impl Iterator<Item = Option<&'a Ring>>,
    ) -> io::Result<Vec<Range<u64>>> {
        let unmapping = threads.map(|ring| match ring {
            Some(ring) => Ok(LastUnmap::of(ring.thread()).pending()),
            None => LastUnmap::read(&self.memory, self.region.ringless()).map(LastUnmap::pending),
        });
        unmapping.filter_map(Result::transpose).collect()
    }
}

/// What a thread's block says of its latest call that unmaps.
///
/// The thread may be running, so the range is read first. A call that begins later raises the count
/// of unmaps, so the runtime will not trust our list.
struct LastUnmap {
    range: u64,
    hook: u64,
    /// Of its latest system call of any kind. `syscall.end` does not show that the call is over: a
    /// signal or a stop clears it even if the call has yet to begin.
    number: u64,
}

impl LastUnmap {
    fn of(thread: &Thread) -> Self {
        Self {
            range: thread.unmapped.load(SeqCst),
            hook: thread.unmapper.load(SeqCst),
            number: thread.syscall.number.load(SeqCst),
        }
    }

    fn read(memory: &Memory, block: u64) -> io::Result<Self> {
        let field = |offset: usize| memory.read_word(block + offset as u64);
        Ok(Self {
            range: field(offset_of!(Thread, unmapped))?,
            hook: field(offset_of!(Thread, unmapper))?,
            number: field(offset_of!(Thread, syscall.number))?,
        })
    }

    /// Its range, unless it is known to be over.
    fn pending(self) -> Option<Range<u64>> {
        let is_due = concerns_plans(self.number as u32) || self.hook & INTERRUPTED != 0;
        let pages = pages_of(self.range);
        (self.range != 0 && is_due).then_some(pages.start * page_size()..pages.end * page_size())
    }
}

impl Region {
    /// Keeps an unmap pending through a signal, since the handler's calls don't show it is over.
    pub(super) fn mark_interrupted_unmapping(&self, registers: &Registers) -> io::Result<()> {
        let is_in_hook = self.is_in_image(registers.pc());
        let is_at_call =
            registers.syscall_number().is_none() && concerns_plans(registers.next_syscall_number());
        if !(is_in_hook || is_at_call) || self.plans()?.is_none() {
            return Ok(());
        }
        let block = registers.reserved_register();
        let call = LastUnmap::read(&self.memory, block)?;
        let (marked, field) = (call.hook | INTERRUPTED, offset_of!(Thread, unmapper));
        match call.pending() {
            Some(_) => self.memory.write_words(block + field as u64, &[marked]),
            None => Ok(()),
        }
    }
}
