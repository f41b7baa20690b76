//! The life of a traced thread: its birth, each program that it runs, and its end.

use super::Supervisor;
use super::delivery::Delivering;
use super::departures::Reason;
use super::fault_handlers::FaultHandler;
use super::memory_limits::Amended;
use super::requests::Hunger;
use super::thread_names::NameWatch;
use super::woken::Resumed;
use crate::launch::shown;
use crate::space::{Footprint, Space, main_stack, mute};
use fntrace_drain::Beginning;
use fntrace_drain::Ring;
use fntrace_drain::monotonic;
use fntrace_format::{self as format, Ending, Nanos, Record, Status, TaskId, text};
use fntrace_plan::Module;
use fntrace_plan::room_for;
use fntrace_process::blocking::Observed;
use fntrace_process::blocking::SocketError;
use fntrace_process::privileges::{self, Exec};
use fntrace_process::{Change, CloneRequest, Limits, Maps, Memory, Tid, is_gone};
use std::cell::RefCell;
use std::io;
use std::os::unix::ffi::OsStrExt;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

pub(super) struct Task {
    pub(super) id: TaskId,
    pub(super) pid: Tid,
    pub(super) name: String,
    pub(super) name_watch: NameWatch,
    /// Nothing for a program that is not traced. It is followed for its children's sake.
    pub(super) space: Option<Rc<RefCell<Space>>>,
    pub(super) ring: Option<Ring>,
    /// Why it could not be given those two.
    pub(super) failure: Option<String>,
    /// Whether it is let go with a GS base that still leads to its ring.
    pub(super) keeps_ring: bool,
    /// Its process's.
    pub(super) limits: Rc<RefCell<Limits>>,
    /// Whether it has been asked to stop, and has yet to.
    pub(super) is_interrupted: bool,
    /// Whether it is stopped, and to stay so while we attach or detach.
    pub(super) is_frozen: bool,
    /// When it came to its last stop.
    pub(super) exited: Option<Nanos>,
    /// Whether its parent waits in the kernel for it to call exec.
    pub(super) is_vforked: bool,
    /// Whether it is a process that still runs its parent's program.
    pub(super) is_fork: bool,
    pub(super) hunger: Hunger,
    /// Whether we know that it waits for us no more, and records nothing.
    pub(super) has_given_up: bool,
    /// The signal that it is to take when it is let go, or 0.
    pub(super) parting_signal: libc::c_int,
    pub(super) delivering: Option<Delivering>,
    pub(super) amended: Option<Amended>,
    pub(super) observed: Option<Observed>,
    /// While one of the rest is set, the thread stops at each system call.
    pub(super) is_loading: bool,
    pub(super) has_announced: bool,
    pub(super) is_in_syscall: bool,
    pub(super) resumed: Option<Resumed>,
    pub(super) owed: Option<SocketError>,
    pub(super) fault_handler: Option<FaultHandler>,
}

impl Supervisor<'_> {
    pub(super) fn add_task(&mut self, tid: Tid, pid: Tid, parent: Option<TaskId>, name: String) {
        if let Some(guardian) = self.guardian.filter(|_| tid == pid || parent.is_none()) {
            guardian.watch(pid);
        }
        let id = TaskId(self.tasks_seen);
        self.tasks_seen += 1;
        self.drain.describe(&Record::Task(format::Task {
            id,
            pid: pid.0 as u32,
            tid: tid.0 as u32,
            parent,
            name: name.clone(),
            started: monotonic(),
        }));
        self.tasks.insert(
            tid,
            Task {
                id,
                pid,
                name,
                name_watch: NameWatch::new(monotonic()),
                space: None,
                ring: None,
                failure: None,
                keeps_ring: false,
                limits: Rc::default(),
                is_interrupted: false,
                is_frozen: false,
                exited: None,
                is_vforked: false,
                is_fork: parent.is_some() && tid == pid,
                hunger: Hunger::Fed,
                has_given_up: false,
                parting_signal: 0,
                delivering: None,
                amended: None,
                observed: None,
                is_loading: false,
                has_announced: false,
                is_in_syscall: false,
                resumed: None,
                owed: None,
                fault_handler: None,
            },
        );
    }

    /// Takes up the child of a thread that has stopped in `clone`, and lets it run.
    pub(super) fn on_clone(&mut self, tid: Tid) -> io::Result<()> {
        let child = tid.other_thread()?;
        let first = match self.unclaimed.remove(&child) {
            Some((change, _)) => change,
            None if self.tasks.contains_key(&child) => return Ok(()),
            None => child.next_change()?,
        };
        if !matches!(first, Change::Paused | Change::Suspended) {
            return Ok(());
        }
        let adopted = self.adopt(tid, child);
        if !self.departs_if_unreachable(child, first) {
            self.release(child, first)?;
        }
        adopted
    }

    /// Lets new processes run whose parents were killed before they could tell of them.
    pub(super) fn adopt_orphans(&mut self) {
        const ORPHANED: Duration = Duration::from_millis(100);
        /// For one that has passed to a parent that we trace too.
        const FORGOTTEN: Duration = Duration::from_secs(5);
        let tasks = &self.tasks;
        let has_parent = |tid: Tid| {
            let status = tid.status();
            status.pid() != Some(tid) || status.parent().is_some_and(|it| tasks.contains_key(&it))
        };
        let orphans = self.unclaimed.extract_if(|&tid, (_, since)| {
            since.elapsed() > ORPHANED && (!has_parent(tid) || since.elapsed() > FORGOTTEN)
        });
        for (tid, (change, _)) in orphans.collect::<Vec<_>>() {
            self.add_task(tid, tid, None, tid.name().map(shown).unwrap_or_default());
            let lost = mute(tid).and(Err(io::Error::other("its parent died while forking")));
            self.note_failure(tid, lost);
            // It fails only for a thread that has been killed.
            let _ = self.release(tid, change);
        }
    }

    fn adopt(&mut self, tid: Tid, child: Tid) -> io::Result<()> {
        let Some(parent) = self.tasks.get(&tid) else {
            return Ok(());
        };
        let (parent_id, parent_pid, name, space) = (
            parent.id,
            parent.pid,
            // The parent may have changed its own unseen.
            child
                .name()
                .map(shown)
                .unwrap_or_else(|| parent.name.clone()),
            parent.space.clone(),
        );
        let limits = Rc::clone(&parent.limits);
        let mut registers = child.registers()?;
        let request =
            CloneRequest::read(&registers, |address| parent.memory(tid)?.read_word(address));
        let is_thread = request
            .as_ref()
            .is_ok_and(|request| request.has(libc::CLONE_THREAD));
        self.add_task(
            child,
            if is_thread { parent_pid } else { child },
            Some(parent_id),
            name,
        );
        child.inherit_filters(tid);
        if !is_thread {
            child.settle_filters();
        }
        if let (Some(task), Ok(request)) = (self.tasks.get_mut(&child), &request) {
            task.is_vforked = request.has(libc::CLONE_VFORK);
            task.limits = match is_thread {
                true => limits,
                false => Rc::new(RefCell::clone(&limits)),
            };
        }
        let Some(parent_space) = space else {
            return Ok(());
        };

        // Whatever fails below, the child must not write into its parent's ring.
        registers.set_spare_thread_pointer(parent_space.borrow().region.ringless());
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
            let rings = [child, tid].map(|tid| self.tasks.get(&tid)?.ring.as_ref());
            if let (true, [Some(child), Some(parent)]) = (is_copy, rings) {
                child.copy_gate(parent);
                child.copy_untimed(parent);
            }
            Ok(())
        });
        // One whose memory is closed to us is let go, with a better message.
        if started.is_ok() || self.tasks[&child].space.is_some() || Memory::open(child).is_ok() {
            self.note_failure(child, started);
        }
        Ok(())
    }

    pub(super) fn start_recording(
        &mut self,
        tid: Tid,
        space: Rc<RefCell<Space>>,
        beginning: Beginning,
    ) -> io::Result<()> {
        let task = self.tasks.get_mut(&tid).ok_or(io::ErrorKind::NotFound)?;
        let space = task.space.insert(space).borrow();
        space.account.open(task.pid, &task.limits);
        let (ring, gs_base) = space.take_ring(tid)?;
        (task.ring, task.has_given_up) = (Some(ring.clone()), false);
        if let (Some(levels), Some(stack)) = (
            self.installer.catalog.filters.levels(),
            beginning.own_stack(),
        ) {
            // The calls that are open at an attach may have opened the gate.
            let is_known = matches!(beginning, Beginning::Empty(_));
            ring.start_gate(stack, room_for(levels.outermost.filter(|_| is_known)));
        }
        match beginning.own_stack() {
            // Unlike `clone3`, `clone` is not told how large the stack is.
            Some(stack)
                if stack.is_empty() && self.installer.catalog.selection.estimate_returns =>
            {
                let maps = Maps::read(tid)?;
                let area = maps.at(stack.end.wrapping_sub(1));
                ring.set_own_stack(&(area.map_or(stack.end, |area| area.range.start)..stack.end));
            }
            Some(stack) => ring.set_own_stack(stack),
            None => {}
        }
        // The memory of a `vfork` child stays, with its parent.
        ring.check_before_exec(!task.is_vforked);
        let waits = self.scheduler.watch(tid, task.id, self.drain);
        task.name_watch.is_needed = !waits.are_known();
        if task.name_watch.is_needed {
            space.announce_names()?;
        }
        self.drain
            .start_reading(task.id, space.id, ring, beginning, waits);
        drop(space);
        self.set_patience(tid);
        tid.set_spare_thread_pointer(gs_base)
    }

    /// Gives the address space if no other thread uses it.
    fn stop_recording(&mut self, task: &mut Task, ending: Option<Ending>) -> Option<Space> {
        self.note_if_given_up(task);
        let shared = task.space.take()?;
        let space = shared.borrow();
        if let Some(ring) = task.ring.take() {
            let _paused = self.drain.stop_reading(task.id, space.id, ending);
            if !task.keeps_ring {
                space.give_back(ring);
            }
        }
        drop(space);
        let space = Rc::into_inner(shared)?.into_inner();
        self.drain.drop_space(space.id);
        Some(space)
    }

    /// Says that a thread's calls are missing, unless it was only killed.
    pub(super) fn note_failure(&mut self, tid: Tid, outcome: io::Result<()>) {
        if let (Err(error), Some(task)) = (outcome, self.tasks.get_mut(&tid))
            && !is_gone(&error)
            && tid.registers().is_ok()
        {
            self.drain.lose(task.id);
            self.drain
                .notice(format!("calls in {} are missing: {error}", task.name));
            task.failure = Some(error.to_string());
        }
    }

    pub(super) fn on_exec(&mut self, tid: Tid) -> io::Result<()> {
        // Until then the kernel refuses every request about a thread whose id has changed.
        tid.acknowledge(Change::Executed);
        // A thread that calls exec takes over the id of the leader, which ends without a word.
        let former = tid.other_thread()?;
        if former != tid {
            self.end_task(tid, None);
            tid.inherit_filters(former);
            former.forget_filters();
        }
        let Some(mut task) = self.tasks.remove(&former) else {
            return Ok(());
        };
        self.stop_recording(&mut task, Some(Ending::Replaced));
        let limits = Rc::clone(&task.limits);
        task.is_fork = false;
        (task.is_vforked, task.is_in_syscall, task.has_announced) = (false, false, false);
        (task.observed, task.resumed, task.owed, task.fault_handler) = (None, None, None, None);
        self.tasks.insert(tid, task);
        self.on_renamed(tid);
        if !tid.registers()?.is_64_bit() {
            // The trace is to say which program it was.
            let _ = self.executable(tid);
            self.plan_departure(tid, Reason::ThirtyTwoBit, (tid, Change::Executed));
            return Ok(());
        }
        if self.departs_if_unreachable(tid, Change::Executed) {
            return Ok(());
        }
        // An exec that passes no hook is not announced.
        if privileges::are_withheld() && Exec::of("/proc/self/exe".as_ref()).gains_privileges(tid) {
            let name = &self.tasks[&tid].name;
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

    /// Analyses the program that a thread runs, and tells the trace of it.
    pub(super) fn executable(&mut self, tid: Tid) -> io::Result<Arc<Module>> {
        let (task, link) = (
            self.tasks.get(&tid).ok_or(io::ErrorKind::NotFound)?.id,
            tid.proc_path("exe"),
        );
        let (path, module) = self.installer.executable(&link)?;
        self.drain.describe(&Record::Exec {
            task,
            time: monotonic(),
            module: module.as_ref().ok().map(|module| module.file.id),
            path: text(path.as_os_str().as_bytes()),
        });
        module.map_err(io::Error::other)
    }

    fn start_program(&mut self, tid: Tid, footprint: Footprint) -> io::Result<()> {
        let module = self.executable(tid)?;

        if module.plan.left_alone {
            module
                .plan
                .notice
                .iter()
                .for_each(|notice| self.drain.notice(notice.clone()));
            return Ok(());
        }
        if self.is_leaving(tid) {
            return Ok(());
        }

        // Until exec has returned, the kernel would overwrite the registers that we set.
        tid.resume_until_syscall(0)?;
        if tid.next_change()? != Change::Syscall {
            return Err(io::Error::from_raw_os_error(libc::ESRCH));
        }
        let is_dynamic = module.file.elf.interpreter().is_some();
        let space = Space::inject(tid, module, footprint, &mut self.installer)?;
        if let Some(task) = self.tasks.get_mut(&tid) {
            task.is_loading = is_dynamic && self.installer.catalog.selection.names_modules();
        }
        if space.takes_reserved_register() {
            self.plan_departure(tid, Reason::Segment, (tid, Change::Paused));
        }
        let stack = tid.registers()?.sp();
        let beginning = Beginning::Empty(main_stack(stack));
        self.start_recording(tid, Rc::new(RefCell::new(space)), beginning)
    }

    /// The thread is at its last stop. Freeing its memory and being reaped may take long, and are no
    /// part of its calls.
    pub(super) fn on_exit(&mut self, tid: Tid) {
        self.update_name(tid);
        if let Some(mut task) = self.tasks.remove(&tid) {
            let unused = self.stop_recording(&mut task, None);
            self.drain.end_thread(task.id);
            task.exited = Some(monotonic());
            if let Some(space) = unused {
                space.check_patches_last(tid, &mut self.overwritten);
            }
            self.tasks.insert(tid, task);
        }
    }

    /// Ends a task whose thread runs on, and marks that its calls are missing from here on.
    pub(super) fn lose_task(&mut self, tid: Tid) {
        if let Some(mut task) = self.tasks.remove(&tid) {
            self.stop_recording(&mut task, None);
            if task.exited.is_none() {
                self.drain.lose(task.id);
            }
            self.tasks.insert(tid, task);
        }
        self.end_task(tid, None);
    }

    pub(super) fn end_task(&mut self, tid: Tid, status: Option<Status>) {
        tid.forget_filters();
        if let Some(mut task) = self.tasks.remove(&tid) {
            self.stop_recording(&mut task, None);
            self.drain.end_thread(task.id);
            self.drain.describe(&Record::TaskEnd {
                task: task.id,
                time: task.exited.unwrap_or_else(monotonic),
                status,
            });
        }
    }
}
