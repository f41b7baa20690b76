//! Moves a thread out of the hooks before and after a system call.

use crate::address_space::Space;
use crate::arch;
use fntrace_libmcount::syscalls::{concerns_plans, is_announced};
use fntrace_libmcount::{DIRECTORY, IMAGE};
use fntrace_patcher::Place;
use fntrace_process::{Maps, Memory, Registers, SYSCALL_INSTRUCTION, Tid, vdso};
use std::io;

/// Puts the code for the rest of a call into a process that has no runtime, and gives its address.
pub(crate) fn write_finish_syscall(tid: Tid, memory: &Memory) -> io::Result<u64> {
    let span = DIRECTORY.finish_syscall;
    let code = &IMAGE[span.start as usize..span.end as usize];
    let end = vdso::end(&Maps::read(tid)?).ok_or(io::ErrorKind::Unsupported)?;
    let start = end - code.len() as u64;
    memory.write(start, code).map(|()| start)
}

impl Space {
    /// The module's instruction that a place in a stub stands for.
    fn original_of(&self, address: u64) -> Option<u64> {
        match self.locate(address)? {
            Place::Moved { original, .. } => Some(original),
            _ => None,
        }
    }

    /// If the thread is in the hook after a system call, the address after the call's instruction.
    pub(crate) fn end_of_hooked_syscall(&self, registers: &Registers) -> Option<u64> {
        let is_in_hook = self.region.is_in(DIRECTORY.after_syscall, registers.pc());
        is_in_hook.then(|| self.original_of(arch::syscall_hook_return(registers)))?
    }

    /// Moves the thread out of either hook, to the program's own instruction.
    pub(super) fn leave_syscall_hooks(&self, registers: &mut Registers) -> io::Result<()> {
        if let Some(end) = self.end_of_hooked_syscall(registers) {
            registers.set_pc(end);
            return Ok(());
        }
        let number = registers.next_syscall_number();
        if is_announced(number) || concerns_plans(number) {
            // For these calls the hook does more than write a note, so it must run.
            return Ok(());
        }
        let in_stub = match self.region.is_in(DIRECTORY.before_syscall, registers.pc()) {
            true => arch::syscall_hook_return(registers),
            false => registers.pc(),
        };
        // A system call instruction is never moved, so a place that stands for one is its hook.
        if let Some(original) = self.original_of(in_stub)
            && self.is_in_stubs(in_stub)
            && self.memory.read(original, SYSCALL_INSTRUCTION.len())? == SYSCALL_INSTRUCTION
        {
            registers.set_pc(original);
        }
        Ok(())
    }

    /// Whether an address is in the moved instructions in front of a `syscall`.
    pub(super) fn leads_to_syscall(&self, address: u64) -> bool {
        let mut modules = self.installed();
        let module = modules.find(|installed| installed.stubs.contains(&address));
        module.is_some_and(|installed| {
            let offset = (address - installed.stubs.start) as u32;
            let patches = installed.loaded.module.plan.patches.as_ref();
            patches.is_some_and(|patches| patches.leads_to_syscall(offset))
        })
    }
}
