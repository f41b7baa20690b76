//! Follows a thread into a new program: ends the old recording, and injects the runtime.

use crate::address_space::{Footprint, Space, main_stack};
use crate::os_text::os_text;
use crate::supervisor::Supervisor;
use crate::supervisor::blocking_calls::BlockingState;
use crate::supervisor::detach::DetachReason;
use fntrace_drain::{Beginning, monotonic};
use fntrace_format::{Ending, Record};
use fntrace_plan::Module;
use fntrace_process::privileges::{self, Exec};
use fntrace_process::{Change, Tid};
use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::sync::Arc;

impl Supervisor<'_> {
    pub(crate) fn on_exec(&mut self, tid: Tid) -> io::Result<()> {
        // Until this, ptrace refuses every request for a thread whose id has changed.
        tid.acknowledge(Change::Executed);
        // A thread that calls exec takes over the id of the leader, whose end is not reported.
        let former = tid.other_thread()?;
        if former != tid {
            self.end_thread(tid, None);
            tid.inherit_filters(former);
            former.forget_filters();
        }
        let Some(mut thread) = self.threads.remove(&former) else {
            return Ok(());
        };
        thread.stop_recording(Some(Ending::Replaced), self.drain);
        let limits = Rc::clone(&thread.limits);
        (thread.tid, thread.is_fork, thread.is_vforked) = (tid, false, false);
        (thread.syscall.is_inside, thread.syscall.is_announced) = (false, false);
        (thread.blocking, thread.signal.fault_handler) = (BlockingState::default(), None);
        thread.on_renamed(self.drain);
        self.threads.insert(tid, thread);
        if !tid.registers()?.is_64_bit() {
            // The trace still names the program.
            let _ = self.executable(tid);
            self.plan_detach(tid, DetachReason::ThirtyTwoBit, (tid, Change::Executed));
            return Ok(());
        }
        if self.detach_if_unreachable(tid, Change::Executed) {
            return Ok(());
        }
        // The exec passed no hook, so we could not detach before it.
        if privileges::are_withheld() && Exec::of("/proc/self/exe".as_ref()).gains_privileges(tid) {
            let name = &self.threads[&tid].name;
            self.drain.notice(format!(
                "{name} runs without its set-user-ID, set-group-ID or capabilities; use sudo"
            ));
        }
        let fresh = limits.borrow().lift(tid);
        let started = self.start_program(tid, Footprint::fitting(fresh.as_ref(), &self.installer));
        (fresh.iter()).for_each(|fresh| limits.borrow_mut().charge(tid, fresh));
        self.note_failure(tid, started);
        Ok(())
    }

    /// Analyses the program that a thread runs, and writes the exec to the trace.
    pub(crate) fn executable(&mut self, tid: Tid) -> io::Result<Arc<Module>> {
        let id = self.threads.get(&tid).ok_or(io::ErrorKind::NotFound)?.id;
        let (path, module) = self.installer.executable(&tid.proc_path("exe"))?;
        self.drain.describe(&Record::Exec {
            thread: id,
            time: monotonic(),
            module: module.as_ref().ok().map(|module| module.file.id),
            path: os_text(path),
        });
        module.map_err(io::Error::other)
    }

    fn start_program(&mut self, tid: Tid, footprint: Footprint) -> io::Result<()> {
        let module = self.executable(tid)?;
        if module.plan.left_alone {
            if let Some(notice) = &module.plan.notice {
                self.drain.explain_missing_calls(notice.clone());
            }
            return Ok(());
        }
        if self.is_detaching(tid) {
            return Ok(());
        }

        // Until exec has returned, the kernel would overwrite the registers that we set.
        tid.resume_until_syscall(0)?;
        if tid.next_change()? != Change::Syscall {
            return Err(io::Error::from_raw_os_error(libc::ESRCH));
        }
        let is_dynamic = module.file.elf.interpreter().is_some();
        let space = Space::inject(tid, module, footprint, &mut self.installer)?;
        let is_loading = is_dynamic && self.installer.catalog.selection.names_modules();
        self.update(tid, |thread| thread.syscall.is_loading = is_loading);
        if space.takes_reserved_register() {
            self.plan_detach(tid, DetachReason::ReservedRegister, (tid, Change::Paused));
        }
        let beginning = Beginning::Empty(main_stack(tid.registers()?.sp()));
        self.start_recording(tid, Rc::new(RefCell::new(space)), beginning)
    }
}
