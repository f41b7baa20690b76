//! Taking over the threads of a running process, and letting all threads go again.

use super::Supervisor;
use crate::process::{Change, STOP_LIMIT, Tid, is_gone, timeouts};
use crate::space::Space;
use fntrace_format::TaskId;
use std::cell::RefCell;
use std::collections::HashMap;
use std::rc::Rc;
use std::time::{Duration, Instant};
use std::{io, thread};

impl Supervisor<'_> {
    /// Patches a process whose threads have these stops, and lets them run. After an error, `detach`.
    pub(super) fn take_over(&mut self, pid: Tid, stops: &[(Tid, Change)]) -> io::Result<()> {
        let mut threads: Vec<Tid> = stops.iter().map(|stop| stop.0).collect();
        threads.sort_by_key(|&tid| tid != pid);
        for (index, &tid) in threads.iter().enumerate() {
            let parent = (index > 0).then_some(TaskId(0));
            self.add_task(tid, pid, parent, tid.name().unwrap_or_default());
            self.tasks
                .entry(tid)
                .and_modify(|task| task.is_frozen = true);
        }
        threads.iter().try_for_each(|tid| tid.follow_children())?;
        let module = self.executable(threads[0])?;
        let (space, beginnings) = Space::attach(pid, &threads, module, &mut self.session)?;
        let space = Rc::new(RefCell::new(space));
        for (&tid, beginning) in threads.iter().zip(beginnings) {
            let started = self.start_recording(tid, Rc::clone(&space), beginning);
            self.note_failure(tid, started);
        }
        space.borrow_mut().apply_edits(&mut self.session);
        for &(tid, change) in stops {
            self.tasks
                .entry(tid)
                .and_modify(|task| task.is_frozen = false);
            // These fail only for a thread that has been killed.
            if let Ok(mut registers) = tid.registers() {
                self.restart_wait(tid, &mut registers);
            }
            let _ = self.release(tid, change);
        }
        Ok(())
    }

    /// Restores the code of every process, and stops tracing them.
    pub(super) fn detach(&mut self) {
        self.freeze_all();
        let mut spaces = HashMap::<_, (_, Vec<Tid>)>::new();
        for (&tid, task) in self.tasks.iter().filter(|(_, task)| task.is_frozen) {
            if let Some(space) = &task.space {
                let entry = spaces.entry(space.borrow().id);
                entry.or_insert((Rc::clone(space), Vec::new())).1.push(tid);
            }
        }
        for (space, threads) in spaces.values() {
            let withdrawn = space.borrow().withdraw(threads);
            let pid = self.tasks[&threads[0]].pid;
            match withdrawn {
                Err(error) if !is_gone(&error) => self.session.notice(format!(
                    "process {pid} runs on with patches in its code: {error}"
                )),
                _ => self.session.guardian.iter().for_each(|it| it.forget(pid)),
            }
        }
        let mut threads: Vec<Tid> = self.tasks.keys().copied().collect();
        threads.sort_by_cached_key(|&tid| timeouts::is_in_fragile_call(tid));
        for tid in threads.iter().chain(self.unclaimed.keys()) {
            // One that has not stopped is let go when our thread ends.
            let _ = tid.detach();
        }
        for tid in threads {
            self.update_name(tid);
            self.end_task(tid, None);
        }
        for (space, _) in spaces.values() {
            space.borrow().empty_rings();
        }
    }

    fn freeze_all(&mut self) {
        // The parent of a `vfork` child can't stop, and the other threads should not wait for it.
        let deadline = Instant::now() + STOP_LIMIT;
        while self.tasks.values().any(|task| task.is_vforked) && Instant::now() < deadline {
            match Tid::any_change() {
                Ok(Some((tid, change))) => self.on_change(tid, change),
                _ => thread::sleep(Duration::from_micros(50)),
            }
            self.poll_requests();
        }
        self.is_leaving = true;
        let deadline = deadline.max(Instant::now() + STOP_LIMIT / 10);
        while Instant::now() < deadline {
            let mut is_still = true;
            for (tid, task) in &mut self.tasks {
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
            while let Ok(Some((tid, change))) = Tid::any_change() {
                self.on_change(tid, change);
                self.interrupt_again(tid);
            }
            self.poll_requests();
        }
    }

    /// Any stop uses up an interrupt, and under a stream of signals there is always another.
    fn interrupt_again(&mut self, tid: Tid) {
        let task = self.tasks.get_mut(&tid);
        if let Some(task) =
            task.filter(|it| !(it.is_frozen || it.exited.is_some() || it.is_vforked))
        {
            task.is_interrupted = tid.interrupt().is_ok();
        }
    }

    /// Gives true if the stopped thread is to stay so until the detach.
    pub(super) fn freeze_if_leaving(&mut self, tid: Tid, change: Change) -> bool {
        let task = self.tasks.get_mut(&tid);
        let Some(task) = task.filter(|task| self.is_leaving && !task.is_vforked) else {
            return false;
        };
        tid.acknowledge(change);
        task.is_frozen = true;
        // These fail only for a thread that has been killed.
        if let Ok(mut registers) = tid.registers() {
            self.abandon_transfer(tid, &mut registers);
            timeouts::restart(&mut registers);
            let _ = tid.set_registers(&registers);
        }
        true
    }
}
