//! Takes a thread out of a capture plan when a signal, an attach or a detach interrupts it.

use crate::address_space::Region;
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::layout::Thread;
use fntrace_libmcount::plan::Captures;
use fntrace_libmcount::readable::{Reader, idle_reader, reader_word, readers_in_use, wanted_read};
use fntrace_process::{Maps, Registers, Stopped, Tid, page_size, words_of};
use std::io;
use std::mem::offset_of;

impl Region {
    /// Prepares a thread for a signal handler, which may itself run plans and unmap memory.
    pub(crate) fn abandon_plan(&self, registers: &mut Registers) -> io::Result<()> {
        self.mark_interrupted_unmapping(registers)?;
        self.restart_plan(registers)
    }

    /// If the thread is in the middle of a plan, has it start that plan again.
    fn restart_plan(&self, registers: &mut Registers) -> io::Result<()> {
        if !self.is_in_image(registers.pc()) {
            return Ok(());
        }
        let block = registers.reserved_register();
        let attempt = block + offset_of!(Thread, attempt) as u64;
        let stack = self.memory.read_word(attempt)?;
        // Threads that started with no tracer share a block, so the attempt may be another's.
        if stack.wrapping_sub(registers.sp()) >= page_size() {
            return Ok(());
        }
        if (self.nap().start..=self.nap().end).contains(&registers.pc()) {
            // The kernel must not restart the nap's system call.
            registers.set_syscall_number(None);
            let is_napping = block + offset_of!(Thread, is_napping) as u64;
            self.memory.write_words(is_napping, &[0])?;
        }
        if registers.pc() != self.at(DIRECTORY.plan_committed as usize) {
            registers.set_pc(self.at(DIRECTORY.abandon_plan as usize));
            registers.set_sp(stack);
            self.end_reading(block, stack)?;
        }
        self.memory.write_words(attempt, &[0])
    }

    /// Reads a thread that is about to be given another ring, and takes it out of any plan.
    pub(crate) fn stopped(&self, tid: Tid, maps: &Maps) -> io::Result<Stopped> {
        let mut thread = Stopped::read(tid, &self.memory, maps)?;
        self.restart_plan(&mut thread.registers)?;
        tid.set_registers(&thread.registers)?;
        Ok(thread)
    }

    /// Frees the reader slot of an abandoned plan, and cancels its request.
    fn end_reading(&self, block: u64, attempt: u64) -> io::Result<()> {
        let Some(plans) = self.plans()? else {
            return Ok(());
        };
        let request = block + offset_of!(Thread, request) as u64;
        if wanted_read(self.memory.read_word(request)?).is_some() {
            self.memory.write_words(request, &[0])?;
        }
        let memory = &self.memory;
        let field = |offset: usize| plans.start + offset as u64;
        let more = memory.read_word(field(offset_of!(Captures, access.more_readers)))?;
        let first = offset_of!(Captures, access.readers);
        let table = memory.read(field(first), readers_in_use(more) * size_of::<Reader>())?;
        let mut words = words_of(&table).step_by(size_of::<Reader>() / 8);
        match words.position(|word| idle_reader(word) == reader_word(0, attempt)) {
            Some(index) => memory.write_words(field(first + index * size_of::<Reader>()), &[0]),
            None => Ok(()),
        }
    }
}
