//! What a process that is let go may need beyond its own code. Its threads are stopped.

use super::Space;
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::layout::CONTEXT_DISGUISE;
use fntrace_process::{Maps, Stopped, Tid, signal_context};
use std::collections::BTreeSet;
use std::io;

/// How the exception objects of libstdc++, libc++ and Rust begin, but for one byte of flags.
const EXCEPTION_CLASSES: [&[u8; 7]; 4] = [b"GNUCC++", b"CLNGC++", b"MOZ\0RUS", b"TSUR\0ZO"];

impl Space {
    /// Has some threads record nothing from now on. The patches stay, for the others.
    pub(crate) fn mute(&self, threads: &[Tid]) -> io::Result<()> {
        let (memory, region) = (&self.memory, self.region);
        threads.iter().try_for_each(|&tid| {
            let mut registers = tid.registers()?;
            region.abandon_plan(memory, &mut registers)?;
            if registers.syscall_number().is_none() {
                registers.set_pc(region.rewound(registers.pc()));
            }
            registers.set_spare_thread_pointer(region.ringless());
            tid.set_registers(&registers)
        })
    }

    /// After `withdraw`, leaves the GS segment to the program.
    pub(crate) fn free_segment(&self, threads: &[Tid]) -> io::Result<()> {
        const RET: u8 = 0xc3;
        // A fiber may yet return through a thunk.
        for hook in [DIRECTORY.on_exit, DIRECTORY.on_exit_with_values] {
            self.memory.write(self.region.at(hook as usize), &[RET])?;
        }
        for &tid in threads {
            let thread = Stopped::read(tid, &self.memory, &Maps::read(tid)?)?;
            let is_ours = |place| self.region.is_in_image(place) || self.is_in_any_stubs(place);
            if !thread.places().any(is_ours) {
                thread.relocate(&self.memory, 0, |place| place)?;
            }
        }
        Ok(())
    }

    /// After `withdraw`, puts the true return addresses back on the stacks where that is safe.
    ///
    /// An unwinder counts on finding the same frames all through an exception, thunks included.
    pub(crate) fn unhook_stacks(&self, threads: &[Tid]) -> io::Result<()> {
        let maps = Maps::read(*threads.first().ok_or(io::ErrorKind::NotFound)?)?;
        for &tid in threads {
            let thread = Stopped::read(tid, &self.memory, &maps)?;
            // The only call that an unwinder makes in the middle of a step is for a lock.
            let call = thread.registers.0.orig_rax as i64;
            let is_at_rest =
                call >= 0 && call != libc::SYS_futex || thread.registers.is_single_stepping();
            if !is_at_rest || self.may_be_throwing(&thread, &maps) {
                continue;
            }
            for (address, word) in thread.words() {
                let mut real =
                    (self.region.return_address_behind(&self.memory, word)).unwrap_or(word);
                // With the code restored, a fault handler can return to the address that it was shown.
                if real == self.region.at(DIRECTORY.after_handler as usize)
                    && thread.has_context_at(address + 8)
                {
                    let place = address + 8 + signal_context::PC;
                    let shown = self.place_without_patches(self.memory.read_word(place)?);
                    self.memory.write_words(place, &[shown])?;
                    real = self
                        .memory
                        .read_word(address + 8 + CONTEXT_DISGUISE as u64)?;
                }
                if real != word {
                    self.memory.write_words(address, &[real])?;
                }
            }
        }
        Ok(())
    }

    /// A landing pad keeps its exception's address in a saved register or on the stack.
    fn may_be_throwing(&self, thread: &Stopped, maps: &Maps) -> bool {
        let saved = thread.registers.callee_saved();
        let words = thread.words().map(|(_, word)| word).chain(saved);
        let is_in_heap =
            |word: &u64| word.is_multiple_of(16) && maps.at(*word).is_some_and(|it| it.inode == 0);
        let is_exception = |address: u64| {
            let class = self.memory.read_word(address).unwrap_or(0).to_be_bytes();
            (EXCEPTION_CLASSES.iter()).any(|known| class.starts_with(*known))
        };
        (BTreeSet::from_iter(words.filter(is_in_heap)).into_iter()).any(is_exception)
    }
}
