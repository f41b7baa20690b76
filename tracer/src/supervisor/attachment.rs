//! Taking over the threads of a running process, and letting threads go again.

use super::Supervisor;
use super::tasks::Task;
use crate::launch::shown;
use crate::space::{Footprint, Space};
use fntrace_drain::SpaceId;
use fntrace_format::TaskId;
use fntrace_libmcount::syscalls::may_wait;
use fntrace_process::{Change, Limits, STOP_LIMIT, Tid, is_gone};
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{io, thread};

/// Whom to let go of.
#[derive(Clone, Copy)]
pub(super) enum Leaving {
    All,
    Process {
        pid: Tid,
        /// The address space whose code is restored. All that run in it go too.
        space: Option<SpaceId>,
        wants: Want,
    },
}

/// What a process needs beyond its own code.
#[derive(Clone, Copy)]
pub(super) enum Want {
    Nothing,
    Segment,
    /// Stacks without thunks.
    TrueStacks,
}

impl Leaving {
    fn covers(self, task: &Task) -> bool {
        let Self::Process { pid, space, .. } = self else {
            return true;
        };
        task.pid == pid || (task.space.as_ref()).is_some_and(|it| Some(it.borrow().id) == space)
    }
}

impl Supervisor<'_> {
    /// Patches a process whose threads have these stops, and lets them run. After an error, `detach`.
    pub(super) fn take_over(&mut self, pid: Tid, stops: &[(Tid, Change)]) -> io::Result<()> {
        let mut threads: Vec<Tid> = stops.iter().map(|stop| stop.0).collect();
        threads.sort_by_key(|&tid| tid != pid);
        let limits = Rc::new(RefCell::new(Limits::default()));
        for (index, &tid) in threads.iter().enumerate() {
            let parent = (index > 0).then_some(TaskId(0));
            self.add_task(tid, pid, parent, tid.name().map(shown).unwrap_or_default());
            self.tasks
                .entry(tid)
                .and_modify(|task| (task.is_frozen, task.limits) = (true, Rc::clone(&limits)));
        }
        threads.iter().try_for_each(|tid| tid.follow_children())?;
        let module = self.executable(threads[0])?;
        let fresh = limits.borrow().lift(threads[0]);
        let footprint = Footprint::fitting(fresh.as_ref(), &self.installer);
        let attached = Space::attach(pid, &threads, module, footprint, &mut self.installer);
        (fresh.iter()).for_each(|fresh| limits.borrow_mut().charge(threads[0], fresh));
        let (space, beginnings) = attached?;
        let space = Rc::new(RefCell::new(space));
        for (&tid, beginning) in threads.iter().zip(beginnings) {
            let started = self.start_recording(tid, Rc::clone(&space), beginning);
            self.note_failure(tid, started);
        }
        space.borrow_mut().apply_edits(self.drain);
        for &(tid, change) in stops {
            self.tasks
                .entry(tid)
                .and_modify(|task| task.is_frozen = false);
            // These fail only for a thread that has been killed.
            if change == Change::Paused {
                let _ = self.after_pause(tid);
            }
            let _ = self.release(tid, change);
        }
        Ok(())
    }

    /// Restores the code of every process, and stops tracing them.
    pub(super) fn detach(&mut self) {
        self.leave(Leaving::All);
        for tid in self.unclaimed.keys() {
            // It fails only for a thread that has been killed.
            let _ = tid.detach(0);
        }
    }

    pub(super) fn leave(&mut self, leaving: Leaving) {
        self.freeze(leaving);
        let leavers = self.tasks.iter().filter(|(_, task)| leaving.covers(task));
        let mut threads = Vec::from_iter(leavers.map(|(&tid, _)| tid));
        let mut spaces = HashMap::<_, (_, Vec<Tid>)>::new();
        for (tid, task) in threads.iter().map(|tid| (*tid, &self.tasks[tid])) {
            if let Some(space) = task.space.as_ref().filter(|_| task.is_frozen) {
                let entry = spaces.entry(space.borrow().id);
                entry.or_insert((Rc::clone(space), Vec::new())).1.push(tid);
            }
        }
        let spaces = Vec::from_iter(spaces.into_values());
        let bound_for_exec = self.bound_for_exec(leaving, &threads);
        for &tid in &threads {
            (self.tasks.entry(tid)).and_modify(|task| task.keeps_ring = true);
        }
        for (space, threads) in &spaces {
            let space = space.borrow();
            space.check_patches_last(threads[0], &mut self.overwritten);
            let withdrawn = match leaving {
                Leaving::Process { space: None, .. } => space.mute(threads),
                Leaving::Process { wants, .. } => {
                    space.withdraw(threads).and_then(|()| match wants {
                        Want::Nothing => Ok(()),
                        Want::Segment => space.free_segment(threads),
                        Want::TrueStacks => space.unhook_stacks(threads),
                    })
                }
                Leaving::All => space.withdraw(threads),
            };
            if withdrawn.is_ok() {
                self.release_rings(&space, threads);
            }
            let pid = self.tasks[&threads[0]].pid;
            match withdrawn {
                Err(error) if !is_gone(&error) => self.drain.notice(format!(
                    "process {pid} runs on with patches in its code: {error}"
                )),
                _ => self.guardian.iter().for_each(|it| it.forget(pid)),
            }
        }
        for tid in bound_for_exec {
            self.tasks[&tid].limits.borrow_mut().restore(tid);
        }
        threads.sort_by_cached_key(|&tid| tid.current_syscall().is_some_and(may_wait));
        for &tid in &threads {
            self.update_name(tid);
        }
        for &tid in &threads {
            if tid.detach(self.tasks[&tid].parting_signal).is_err() {
                self.overdue.insert(tid);
            }
        }
        if let Leaving::All = leaving {
            threads.into_iter().for_each(|tid| self.end_task(tid, None));
        } else {
            // The last task of an address space must find itself the only holder.
            drop(spaces);
            threads.into_iter().for_each(|tid| self.lose_task(tid));
        }
        self.leaving = None;
    }

    pub(super) fn is_leaving(&self, tid: Tid) -> bool {
        let task = self.tasks.get(&tid);
        (self.leaving.zip(task)).is_some_and(|(leaving, task)| leaving.covers(task))
    }

    fn freeze(&mut self, leaving: Leaving) {
        // The parent of a `vfork` child can't stop, and the other threads should not wait for it.
        let deadline = Instant::now() + STOP_LIMIT;
        let is_in_the_way =
            |task: &Task| task.is_vforked && !task.is_frozen && leaving.covers(task);
        while self.tasks.values().any(is_in_the_way) && Instant::now() < deadline {
            match Tid::any_change() {
                Ok(Some((tid, change))) => self.on_change(tid, change),
                _ => thread::sleep(Duration::from_micros(50)),
            }
            self.poll_requests();
        }
        // A child that waits to be let go for a reason of its own would keep its parent from stopping.
        let is_parting = |task: &Task| task.is_vforked && task.is_frozen && leaving.covers(task);
        while let Some(task) = self.tasks.values_mut().find(|task| is_parting(task)) {
            task.is_vforked = false;
            let pid = task.pid;
            self.leave(Leaving::Process {
                pid,
                space: None,
                wants: Want::Nothing,
            });
        }
        self.leaving = Some(leaving);
        let deadline = deadline.max(Instant::now() + STOP_LIMIT / 10);
        while Instant::now() < deadline {
            let mut is_still = true;
            for (tid, task) in self.tasks.iter_mut().filter(|it| leaving.covers(it.1)) {
                task.is_frozen |= task.hunger.take_held();
                if task.is_frozen || task.exited.is_some() {
                    continue;
                }
                is_still = false;
                // Its parent can't stop before it has called exec.
                if !task.is_vforked {
                    task.is_interrupted = task.is_interrupted || tid.interrupt().is_ok();
                }
            }
            if is_still {
                return;
            }
            thread::sleep(Duration::from_micros(20));
            let turn = Instant::now() + Duration::from_millis(1);
            while let Ok(Some((tid, change))) = Tid::any_change() {
                self.on_change(tid, change);
                self.interrupt_again(tid);
                // Processes that stay may have no end of stops.
                if Instant::now() > turn {
                    break;
                }
            }
            self.poll_requests();
        }
    }

    /// Any stop uses up an interrupt, and under a stream of signals there is always another.
    fn interrupt_again(&mut self, tid: Tid) {
        let is_leaving = self.is_leaving(tid);
        let task = self.tasks.get_mut(&tid).filter(|_| is_leaving);
        if let Some(task) =
            task.filter(|it| !(it.is_frozen || it.exited.is_some() || it.is_vforked))
        {
            task.is_interrupted = tid.interrupt().is_ok();
        }
    }

    /// Gives true if the stopped thread is to stay so until the detach.
    pub(super) fn freeze_if_leaving(&mut self, tid: Tid, change: Change) -> bool {
        if !self.is_leaving(tid) || self.tasks[&tid].is_vforked {
            return false;
        }
        let is_debugged = matches!(
            self.leaving,
            Some(Leaving::Process {
                wants: Want::TrueStacks,
                ..
            })
        );
        let may_stay_in_runtime = !self.job.is_foreign && !is_debugged;
        // These fail only for a thread that has been killed.
        let _ = match change {
            Change::Suspended => self.after_suspension(tid),
            _ => (self.after_pause(tid))
                .and_then(|()| self.leave_call_to_thread(tid, may_stay_in_runtime)),
        };
        tid.acknowledge(change);
        self.tasks.entry(tid).and_modify(|it| it.is_frozen = true);
        true
    }
}
