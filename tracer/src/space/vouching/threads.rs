//! What each thread is reading or about to unmap.

use crate::space::Space;
use crate::space::region::Region;
use fntrace_drain::Ring;
use fntrace_libmcount::layout::Thread;
use fntrace_libmcount::plan::{
    Captures, INTERRUPTED, Reader, idle_reader, pages_of, reader_word, readers_in_use, wanted_read,
};
use fntrace_libmcount::syscalls::concerns_plans;
use fntrace_process::{Memory, Registers, page_size};
use std::io;
use std::mem::offset_of;
use std::ops::Range;
use std::sync::atomic::Ordering::SeqCst;

impl Space {
    /// The ranges of the calls that have passed their hook, and may not be over.
    pub(super) fn doomed_memory<'a>(
        &self,
        threads: impl Iterator<Item = Option<&'a Ring>>,
    ) -> io::Result<Vec<Range<u64>>> {
        let doomed = threads.map(|ring| match ring {
            Some(ring) => Ok(LastCall::of(ring.thread()).doomed()),
            None => LastCall::read(&self.memory, self.region.ringless()).map(LastCall::doomed),
        });
        doomed.filter_map(Result::transpose).collect()
    }
}

/// What a thread's block says of its latest call that unmaps.
///
/// The thread may be running, so the range is read first. A call that begins later has a note that
/// is not heeded.
struct LastCall {
    range: u64,
    hook: u64,
    /// Of its latest system call of any kind. `syscall.end` does not show that the call is over: a
    /// signal or a stop clears it even if the call has yet to begin.
    number: u64,
}

impl LastCall {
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
    fn doomed(self) -> Option<Range<u64>> {
        let is_due = concerns_plans(self.number as u32) || self.hook & INTERRUPTED != 0;
        let pages = pages_of(self.range);
        (self.range != 0 && is_due).then_some(pages.start * page_size()..pages.end * page_size())
    }
}

impl Region {
    /// For a thread that takes a signal. What the handler does is no sign that the call is over.
    pub(in crate::space) fn mark_interrupted_unmapping(
        self,
        memory: &Memory,
        registers: &Registers,
    ) -> io::Result<()> {
        let is_in_hook = self.is_in_image(registers.pc());
        let is_at_call =
            registers.0.orig_rax == u64::MAX && concerns_plans(registers.next_syscall_number());
        if !(is_in_hook || is_at_call) || self.plans(memory)?.is_none() {
            return Ok(());
        }
        let call = LastCall::read(memory, registers.spare_thread_pointer())?;
        let (marked, field) = (call.hook | INTERRUPTED, offset_of!(Thread, unmapper));
        match call.doomed() {
            Some(_) => {
                memory.write_words(registers.spare_thread_pointer() + field as u64, &[marked])
            }
            None => Ok(()),
        }
    }

    /// Frees the reader's place of a plan that is being abandoned, and takes back its request.
    pub(in crate::space) fn end_reading(
        self,
        memory: &Memory,
        block: u64,
        attempt: u64,
    ) -> io::Result<()> {
        let Some(plans) = self.plans(memory)? else {
            return Ok(());
        };
        let request = block + offset_of!(Thread, request) as u64;
        if wanted_read(memory.read_word(request)?).is_some() {
            memory.write_words(request, &[0])?;
        }
        let field = |offset: usize| plans.start + offset as u64;
        let more = memory.read_word(field(offset_of!(Captures, access.more_readers)))?;
        let first = offset_of!(Captures, access.readers);
        let table = memory.read(field(first), readers_in_use(more) * size_of::<Reader>())?;
        let mut words = table.as_chunks().0.iter().step_by(size_of::<Reader>() / 8);
        let is_its =
            |word: &[u8; 8]| idle_reader(u64::from_le_bytes(*word)) == reader_word(0, attempt);
        match words.position(is_its) {
            Some(index) => memory.write_words(field(first + index * size_of::<Reader>()), &[0]),
            None => Ok(()),
        }
    }
}
