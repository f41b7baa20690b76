//! Patches libraries when the loader has mapped them, at a program's start and in `dlopen`.

use crate::supervisor::Supervisor;
use crate::supervisor::detach::DetachReason;
use fntrace_process::{Change, Tid};
use std::io;

impl Supervisor<'_> {
    /// Patches a new program's libraries when the loader sets the thread pointer, between mapping
    /// and relocating them. Its own notification comes later, after their ifunc resolvers have run.
    pub(crate) fn on_thread_pointer(&mut self, tid: Tid) -> io::Result<()> {
        let thread = self.threads.get_mut(&tid);
        let Some(thread) = thread.filter(|thread| thread.syscall.is_loading) else {
            return Ok(());
        };
        thread.syscall.is_loading = false;
        self.patching(|this| this.update_modules(tid))
    }

    pub(super) fn update_modules(&mut self, tid: Tid) -> io::Result<()> {
        let thread = self.threads.get(&tid).ok_or(io::ErrorKind::NotFound)?;
        let space = thread.space.as_ref().ok_or(io::ErrorKind::NotFound)?;
        let mut space = space.borrow_mut();
        space.check_before_unloading(tid, &mut self.overwritten);
        let updated = space.update_modules(tid, thread.pid, &mut self.installer);
        let takes_reserved_register = space.takes_reserved_register();
        drop(space);
        if takes_reserved_register {
            self.plan_detach(tid, DetachReason::ReservedRegister, (tid, Change::Paused));
        }
        updated
    }
}
