//! Gives a thread a ring and has the drain read it, and takes the ring back.

use super::Thread;
use crate::address_space::Space;
use crate::features::samples::Sampler;
use crate::supervisor::Supervisor;
use fntrace_drain::{Beginning, Drain};
use fntrace_format::Ending;
use fntrace_plan::depth_left_for;
use fntrace_process::{Maps, Tid, is_gone};
use std::cell::RefCell;
use std::io;
use std::rc::Rc;

impl Supervisor<'_> {
    pub(crate) fn start_recording(
        &mut self,
        tid: Tid,
        space: Rc<RefCell<Space>>,
        beginning: Beginning,
    ) -> io::Result<()> {
        let thread = self.threads.get_mut(&tid).ok_or(io::ErrorKind::NotFound)?;
        let space = thread.space.insert(space).borrow();
        space.limit_share.open(thread.pid, &thread.limits);
        let (ring, block) = space.take_ring(tid)?;
        (thread.ring, thread.wait.has_given_up) = (Some(ring.clone()), false);
        let catalog = &self.installer.catalog;
        if let (Some(levels), Some(stack)) = (catalog.filters.levels(), beginning.own_stack()) {
            // The calls that are open at an attach may have opened the filter.
            let is_known = matches!(beginning, Beginning::Empty(_));
            ring.start_filter(stack, depth_left_for(levels.outermost.filter(|_| is_known)));
        }
        match beginning.own_stack() {
            // Unlike `clone3`, `clone` is not told how large the stack is.
            Some(stack) if stack.is_empty() && catalog.selection.estimate_returns => {
                let maps = Maps::read(tid)?;
                let area = maps.at(stack.end.wrapping_sub(1));
                ring.set_own_stack(&(area.map_or(stack.end, |area| area.range.start)..stack.end));
            }
            Some(stack) => ring.set_own_stack(stack),
            None => {}
        }
        // The memory of a `vfork` child stays, with its parent.
        ring.check_before_exec(!thread.is_vforked);
        let sampling = self.sampler.as_ref().map(|sampler| sampler.sampling);
        let waits = self
            .wait_recorder
            .watch(tid, thread.id, sampling, self.drain);
        thread.name_watch.is_needed = !waits.are_known();
        if thread.name_watch.is_needed {
            space.region.announce_names()?;
        }
        let watch = |sampler: &Sampler| sampler.watch(tid, &ring, &waits, self.drain);
        let (samples, polled) = self.sampler.as_ref().map(watch).unwrap_or_default();
        if polled.is_some() {
            self.sampling_timer.start();
        }
        thread.sampling.polled = polled;
        self.drain
            .start_reading(thread.id, space.id, ring, beginning, waits, samples);
        drop(space);
        self.set_spin_limits(tid);
        tid.set_reserved_register(block)
    }

    /// On an error, tells the user that a thread's calls are missing, unless the thread was killed.
    pub(crate) fn note_failure(&mut self, tid: Tid, outcome: io::Result<()>) {
        if let (Err(error), Some(thread)) = (outcome, self.threads.get_mut(&tid))
            && !is_gone(&error)
            && tid.registers().is_ok()
        {
            self.drain.lose(thread.id);
            self.drain
                .explain_missing_calls(format!("calls in {} are missing: {error}", thread.name));
            thread.failure = Some(error.to_string());
        }
    }
}

impl Thread {
    /// Returns the address space if no other thread uses it.
    pub(super) fn stop_recording(&mut self, end: Option<Ending>, drain: &Drain) -> Option<Space> {
        self.note_if_given_up(drain);
        self.sampling.polled = None;
        let shared = self.space.take()?;
        let space = shared.borrow();
        if let Some(ring) = self.ring.take() {
            let _paused = drain.stop_reading(self.id, space.id, end);
            if !self.detach.keeps_ring {
                space.give_back(ring);
            }
        }
        drop(space);
        let space = Rc::into_inner(shared)?.into_inner();
        drain.drop_space(space.id);
        Some(space)
    }
}
