//! Schedules the checks for patches that something else has written over.
//!
//! Code is checked before `mprotect` makes it executable, and before it is unmapped or restored. It
//! is also checked periodically, for changes that need no such call, as through `/proc/self/mem`.

use super::{Supervisor, each_space};
use crate::address_space::EVERYWHERE;
use fntrace_process::{Syscall, Tid, page_size};
use std::time::{Duration, Instant};

/// A check is followed by a pause this many times as long.
const PAUSE_FACTOR: u32 = 200;
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);

/// When the next checks are due.
pub(super) struct PatchChecks {
    everywhere: Instant,
    /// `None` while no code is writable.
    writable: Option<Instant>,
}

impl PatchChecks {
    pub(super) fn new() -> Self {
        Self {
            everywhere: Instant::now() + SHORTEST_PAUSE,
            writable: None,
        }
    }
}

impl Supervisor<'_> {
    pub(super) fn check_patches_if_due(&mut self) {
        let began = Instant::now();
        let is_thorough = began >= self.patch_checks.everywhere;
        if !is_thorough && self.patch_checks.writable.is_none_or(|due| began < due) {
            return;
        }
        let mut has_writable = false;
        for (tid, space) in each_space(&self.threads) {
            has_writable |= space.check_writable_patches(tid, &mut self.overwritten);
            if is_thorough {
                space.check_patches(&EVERYWHERE, tid, &mut self.overwritten);
            }
        }
        let pause = began.elapsed() * PAUSE_FACTOR;
        if is_thorough {
            self.patch_checks.everywhere = began + pause.max(SHORTEST_PAUSE);
        }
        self.patch_checks.writable =
            has_writable.then_some(if is_thorough { began } else { began + pause });
    }

    /// Checks the code that a system call is about to change or replace.
    pub(super) fn check_patches_before(&mut self, tid: Tid, call: Syscall) {
        let Some(thread) = self.threads.get(&tid) else {
            return;
        };
        let Some(space) = thread.space.as_ref().map(|space| space.borrow()) else {
            return;
        };
        let [start, size, protection, ..] = call.arguments;
        match call.number {
            libc::SYS_mprotect => {
                let end = start.saturating_add(size).saturating_add(page_size() - 1) / page_size()
                    * page_size();
                let is_writable = protection & libc::PROT_WRITE as u64 != 0;
                space.before_mprotect(start..end, is_writable, tid, &mut self.overwritten);
                self.patch_checks.writable.get_or_insert_with(Instant::now);
            }
            // The memory of a `vfork` child stays, with its parent.
            _ if call.is_exec() && !thread.is_vforked => {
                space.check_patches_last(tid, &mut self.overwritten);
                // A search of the PATH makes many exec calls, and one check is enough.
                if let Some(ring) = &thread.ring {
                    ring.check_before_exec(false);
                }
            }
            _ => {}
        }
    }
}
