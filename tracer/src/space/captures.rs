//! The mapping that holds an address space's capture plans. `fntrace_libmcount::plan` describes it.

use super::Installer;
use super::Space;
use super::region::Region;
use super::vouching::{self, Look};
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::layout::{State, Thread};
use fntrace_libmcount::plan::{self, Access, Captures, Op};
use fntrace_plan::Module;
use fntrace_plan::Selection;
use fntrace_process::{Maps, Memory, Registers, Remote, Stopped, Tid, is_gone, page_size};
use std::cell::RefCell;
use std::collections::HashMap;
use std::hash::{DefaultHasher, Hasher};
use std::io;
use std::mem::offset_of;
use std::ops::Range;

#[derive(Clone)]
pub(super) struct Plans {
    pub(super) start: u64,
    /// Where each module's ops start, by its first function. They stay when it is unloaded.
    placed: HashMap<u32, u32>,
    /// Op 0 stands for no plan.
    ops_used: u32,
    pub(super) last_look: RefCell<Look>,
}

impl Plans {
    /// The address of a field of the `Captures`.
    pub(super) fn field(&self, offset: usize) -> u64 {
        self.start + offset as u64
    }
}

impl Space {
    /// Must come before the module is patched. While the executable is, no thread may be running.
    pub(super) fn install_plans(
        &mut self,
        index: usize,
        module: &Module,
        remote: &mut Remote,
        installer: &mut Installer,
    ) {
        let mapped = match index {
            0 => self.map_plans(installer.catalog.selection, remote),
            _ => Ok(()),
        };
        if let Err(error) = mapped.and_then(|()| self.write_plans(module))
            && !is_gone(&error)
        {
            installer.drain.notice(format!(
                "values in {} are missing: {error}",
                module.file.name()
            ));
        }
        for notice in &module.values.notices {
            installer.drain.notice(notice.clone());
        }
    }

    fn map_plans(&mut self, selection: &Selection, remote: &mut Remote) -> io::Result<()> {
        let mut start = 0;
        if selection.needs_plans() {
            start = remote.map(0, plan::SIZE as u64, libc::PROT_READ)?;
            let writable = (libc::PROT_READ | libc::PROT_WRITE) as u64;
            remote.syscall(libc::SYS_mprotect, &[start, plan::INDEX as u64, writable])?;
            let access = start + offset_of!(Captures, access) as u64;
            let wiped = [
                access,
                size_of::<Access>() as u64,
                libc::MADV_WIPEONFORK as u64,
            ];
            // Some sandboxes lack it. A child there starts with its parent's list.
            let _ = remote.syscall(libc::SYS_madvise, &wiped);
            // Without them a handler that a fault has reset stays so, and `record` says that.
            let _ = vouching::note_actions(start, remote, &self.memory);
            self.plans = Some(Plans {
                start,
                placed: HashMap::new(),
                ops_used: 1,
                last_look: RefCell::default(),
            });
        }
        (self.region).set_thread_order(&self.memory, selection.needs_total_order())?;
        self.region.set_captures(&self.memory, start)
    }

    fn write_plans(&mut self, module: &Module) -> io::Result<()> {
        let (values, first) = (&module.values, module.first_function as usize);
        let Some(plans) = self.plans.as_mut().filter(|_| !values.ops.is_empty()) else {
            return Ok(());
        };
        let base = *plans
            .placed
            .get(&module.first_function)
            .unwrap_or(&plans.ops_used);
        let end = base as usize + values.ops.len();
        if end > plan::MAX_OPS || first + values.planned.len() > plan::MAX_FUNCTIONS {
            return Err(io::Error::other(
                "there is no room for so many functions' plans",
            ));
        }
        plans.placed.insert(module.first_function, base);
        plans.ops_used = plans.ops_used.max(end as u32);

        let ops: Vec<u64> = values.ops.iter().flat_map(|op| op.to_words()).collect();
        let offset = plan::OPS + base as usize * size_of::<Op>();
        self.memory.write_words(plans.start + offset as u64, &ops)?;
        let entries = values.planned.iter().map(|planned| {
            let plans = planned
                .as_ref()
                .map(|it| [it.entry, it.exit])
                .unwrap_or_default();
            let [entry, exit] = plans.map(|plan| plan.map_or(0, |plan| plan.index_entry(base)));
            u64::from(entry) | u64::from(exit) << 32
        });
        let index = plans.start + (plan::INDEX + 8 * first) as u64;
        self.memory.write_words(index, &entries.collect::<Vec<_>>())
    }

    /// Which functions' results are recorded. Their thunks are of another kind than the rest.
    pub(super) fn mark_of_results(&self) -> u64 {
        let mut hasher = DefaultHasher::new();
        for module in self.modules.iter().flatten().map(|it| &it.loaded.module) {
            let planned = (module.first_function..).zip(&module.values.planned);
            let with_result =
                planned.filter(|(_, it)| it.as_ref().is_some_and(|it| it.exit.is_some()));
            with_result.for_each(|(function, _)| hasher.write_u32(function));
        }
        hasher.finish()
    }
}

impl Region {
    /// Readies a thread for a signal handler that follows plans and unmaps memory itself.
    pub(super) fn abandon_plan(self, memory: &Memory, registers: &mut Registers) -> io::Result<()> {
        self.mark_interrupted_unmapping(memory, registers)?;
        self.restart_plan(memory, registers)
    }

    /// Has a thread that is interrupted while it follows a plan start that again.
    fn restart_plan(self, memory: &Memory, registers: &mut Registers) -> io::Result<()> {
        if !self.is_in_image(registers.pc()) {
            return Ok(());
        }
        let attempt = registers.spare_thread_pointer() + offset_of!(Thread, attempt) as u64;
        let stack = memory.read_word(attempt)?;
        // Threads that were born with no tracer share a block.
        if stack.wrapping_sub(registers.sp()) >= page_size() {
            return Ok(());
        }
        if (self.nap().start..=self.nap().end).contains(&registers.pc()) {
            // The kernel must not restart the nap's system call.
            registers.set_syscall_number(None);
            let is_napping =
                registers.spare_thread_pointer() + offset_of!(Thread, is_napping) as u64;
            memory.write_words(is_napping, &[0])?;
        }
        if registers.pc() != self.at(DIRECTORY.plan_committed as usize) {
            registers.set_pc(self.at(DIRECTORY.abandon_plan as usize));
            registers.set_sp(stack);
            self.end_reading(memory, registers.spare_thread_pointer(), stack)?;
        }
        memory.write_words(attempt, &[0])
    }

    /// Reads a thread that is about to be given another ring.
    pub(super) fn stopped(self, tid: Tid, memory: &Memory, maps: &Maps) -> io::Result<Stopped> {
        let mut thread = Stopped::read(tid, memory, maps)?;
        self.restart_plan(memory, &mut thread.registers)?;
        tid.set_registers(&thread.registers)?;
        Ok(thread)
    }

    /// The mapping that holds the plans, if there is one.
    pub(super) fn plans(self, memory: &Memory) -> io::Result<Option<Range<u64>>> {
        let start = self.get(memory, offset_of!(State, captures))?;
        Ok((start != 0).then(|| start..start + plan::SIZE as u64))
    }
}
