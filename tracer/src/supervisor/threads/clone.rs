//! Starts to trace the threads and processes that `clone`, `fork` and `vfork` make.

use crate::address_space::mute_orphan;
use crate::os_text::{os_text, thread_name};
use crate::supervisor::Supervisor;
use fntrace_drain::Beginning;
use fntrace_process::{Change, CloneRequest, Memory, Tid};
use std::cell::RefCell;
use std::io;
use std::rc::Rc;
use std::time::Duration;

impl Supervisor<'_> {
    /// Adopts the child of a thread that has stopped in `clone`, and lets the child run.
    pub(crate) fn on_clone(&mut self, tid: Tid) -> io::Result<()> {
        let child = tid.other_thread()?;
        let first = match self.unclaimed.remove(&child) {
            Some((change, _)) => change,
            None if self.threads.contains_key(&child) => return Ok(()),
            None => child.next_change()?,
        };
        if !matches!(first, Change::Paused | Change::Suspended) {
            return Ok(());
        }
        let adopted = self.adopt(tid, child);
        if !self.detach_if_unreachable(child, first) {
            self.release(child, first)?;
        }
        adopted
    }

    /// Resumes new processes whose parents were killed before their clone events reached us.
    pub(crate) fn adopt_orphans(&mut self) {
        const ORPHANED: Duration = Duration::from_millis(100);
        /// The limit for an orphan that does not look like one, as its new parent is traced too.
        const FORGOTTEN: Duration = Duration::from_secs(5);
        let threads = &self.threads;
        let has_parent = |tid: Tid| {
            let status = tid.status();
            let is_traced = |parent| threads.contains_key(&parent);
            status.pid() != Some(tid) || status.parent().is_some_and(is_traced)
        };
        let orphans = self.unclaimed.extract_if(|&tid, (_, since)| {
            since.elapsed() > ORPHANED && (!has_parent(tid) || since.elapsed() > FORGOTTEN)
        });
        for (tid, (change, _)) in orphans.collect::<Vec<_>>() {
            self.add_thread(tid, tid, None, thread_name(tid));
            let lost = mute_orphan(tid).and(Err(io::Error::other("its parent died while forking")));
            self.note_failure(tid, lost);
            // It fails only for a thread that has been killed.
            let _ = self.release(tid, change);
        }
    }

    fn adopt(&mut self, tid: Tid, child: Tid) -> io::Result<()> {
        let Some(parent) = self.threads.get(&tid) else {
            return Ok(());
        };
        let (parent_id, parent_pid, space) = (parent.id, parent.pid, parent.space.clone());
        // The parent may have changed its own name without our knowing.
        let name = child.name().map_or_else(|| parent.name.clone(), os_text);
        let limits = Rc::clone(&parent.limits);
        let mut registers = child.registers()?;
        let request = CloneRequest::read(&registers, |address| parent.memory()?.read_word(address));
        let is_thread = (request.as_ref()).is_ok_and(|request| request.has(libc::CLONE_THREAD));
        let pid = if is_thread { parent_pid } else { child };
        self.add_thread(child, pid, Some(parent_id), name);
        child.inherit_filters(tid);
        if !is_thread {
            child.confirm_filters();
        }
        if let (Some(thread), Ok(request)) = (self.threads.get_mut(&child), &request) {
            thread.is_vforked = request.has(libc::CLONE_VFORK);
            thread.limits = match is_thread {
                true => limits,
                false => Rc::new(RefCell::clone(&limits)),
            };
        }
        let Some(parent_space) = space else {
            return Ok(());
        };

        // Whatever fails below, the child must not write into its parent's ring.
        registers.set_reserved_register(parent_space.borrow().region.ringless());
        child.set_registers(&registers)?;
        let started = request.and_then(|request| {
            let beginning = if tid.registers()?.sp() == registers.sp() {
                Beginning::CopyOf(parent_space.borrow().id, parent_id)
            } else {
                Beginning::Empty(registers.sp().saturating_sub(request.stack_size)..registers.sp())
            };
            let space = if request.has(libc::CLONE_VM) {
                parent_space
            } else {
                let copy = parent_space.borrow().forked(child, &mut self.installer)?;
                Rc::new(RefCell::new(copy))
            };
            let is_copy = beginning.own_stack().is_none();
            self.start_recording(child, space, beginning)?;
            let rings = [child, tid].map(|tid| self.threads.get(&tid)?.ring.as_ref());
            if let (true, [Some(child), Some(parent)]) = (is_copy, rings) {
                child.copy_filter(parent);
                child.copy_untimed(parent);
            }
            Ok(())
        });
        // A child whose memory we can't open is detached, with a better message.
        if started.is_ok() || self.threads[&child].space.is_some() || Memory::open(child).is_ok() {
            self.note_failure(child, started);
        }
        Ok(())
    }
}
