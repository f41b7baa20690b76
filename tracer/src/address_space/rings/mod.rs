//! Gives threads their rings, and maps the windows of shared memory that hold them.

mod arena;

pub(super) use arena::Arena;

use super::Space;
use fntrace_drain::Ring;
use fntrace_process::{Tid, page_size};
use std::io;

impl Space {
    /// Finds a ring for a stopped thread. Returns it with the address for the reserved register.
    pub(crate) fn take_ring(&self, tid: Tid) -> io::Result<(Ring, u64)> {
        self.threads.set(self.threads.get() + 1);
        let (ring, window) = self.arena.borrow_mut().take_ring()?;
        match self.window(tid, window) {
            Ok(start) => Ok((ring.clone(), start + ring.offset())),
            Err(error) => {
                self.give_back(ring);
                Err(error)
            }
        }
    }

    /// The ring's thread must be done with it.
    pub(crate) fn give_back(&self, ring: Ring) {
        self.arena.borrow_mut().give_back(ring);
    }

    /// The address of a window, which the stopped thread maps if the process has yet to.
    fn window(&self, tid: Tid, number: usize) -> io::Result<u64> {
        if let Some(start) = self.region.window(number)? {
            return Ok(start);
        }
        let previous = self.window(tid, number.checked_sub(1).ok_or(io::ErrorKind::NotFound)?)?;
        let mut remote = self.region.remote(tid)?;
        let arena = self.arena.borrow();
        self.limit_share.charge(arena.window_size());
        let start = (arena.memory.map_window(&mut remote, number, previous))
            .inspect_err(|_| self.limit_share.refund(arena.window_size()))?;
        self.region.add_window(number, start)?;
        Ok(start)
    }

    /// Has a stopped thread unmap the windows, once no thread's reserved register points there.
    ///
    /// The first page stays. A thread or a fiber in the runtime may be about to read the lifeline
    /// there, and holds no other address in a window.
    pub(crate) fn unmap_windows(&self, tid: Tid) -> io::Result<()> {
        let windows = self.region.windows()?;
        let size = self.arena.borrow().window_size();
        let mut remote = self.region.remote(tid)?;
        for (number, &start) in windows.iter().enumerate().rev() {
            let kept = if number == 0 { page_size() } else { 0 };
            remote.syscall(libc::SYS_munmap, &[start + kept, size - kept])?;
            self.limit_share.refund(size - kept);
            if let Some(last) = number.checked_sub(1) {
                self.region.add_window(last, windows[last])?;
            }
        }
        Ok(())
    }
}
