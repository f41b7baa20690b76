//! Replaces thunks on the stacks with the real return addresses, for a debugger that takes over.

use crate::address_space::Space;
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::layout::CONTEXT_RESUME_MAP;
use fntrace_process::{Maps, Stopped, Tid, signal_context};
use std::collections::BTreeSet;
use std::io;

/// How the exception objects of libstdc++, libc++ and Rust begin, but for one byte of flags.
const EXCEPTION_CLASSES: [&[u8; 7]; 4] = [b"GNUCC++", b"CLNGC++", b"MOZ\0RUS", b"TSUR\0ZO"];

impl Space {
    /// Runs after `restore_code`. It skips a thread that may be throwing, since an unwinder must
    /// find the same frames all through an exception, thunks included.
    pub(crate) fn restore_return_addresses(&self, threads: &[Tid]) -> io::Result<()> {
        let maps = Maps::read(*threads.first().ok_or(io::ErrorKind::NotFound)?)?;
        for &tid in threads {
            let thread = Stopped::read(tid, &self.memory, &maps)?;
            // The only call that an unwinder makes in the middle of a step is for a lock.
            let call = thread.registers.syscall_number();
            let is_at_rest = !matches!(call, None | Some(libc::SYS_futex))
                || thread.registers.is_single_stepping();
            if !is_at_rest || self.may_be_throwing(&thread, &maps) {
                continue;
            }
            for (address, word) in thread.words() {
                let mut real = self.region.return_address_behind(word).unwrap_or(word);
                let context = address + signal_context::RETURN_ADDRESS_DEPTH;
                // With the code restored, a fault handler can return to the address that it was shown.
                if real == self.region.at(DIRECTORY.after_handler as usize)
                    && thread.has_context_at(context)
                {
                    let place = context + signal_context::PC;
                    let shown = self.place_without_patches(self.memory.read_word(place)?);
                    self.memory.write_words(place, &[shown])?;
                    real = self.memory.read_word(context + CONTEXT_RESUME_MAP as u64)?;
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
        let is_in_heap = |word: &u64| {
            word.is_multiple_of(16) && maps.at(*word).is_some_and(|area| area.inode == 0)
        };
        let is_exception = |address: u64| {
            let class = self.memory.read_word(address).unwrap_or(0).to_be_bytes();
            (EXCEPTION_CLASSES.iter()).any(|known| class.starts_with(*known))
        };
        (BTreeSet::from_iter(words.filter(is_in_heap)).into_iter()).any(is_exception)
    }
}
