//! Threads that stand in the hooks on either side of a `syscall` instruction.

use super::Space;
use fntrace_libmcount::syscalls::{concerns_plans, is_announced};
use fntrace_libmcount::{DIRECTORY, IMAGE};
use fntrace_patcher::Place;
use fntrace_process::{Maps, Memory, Registers, SYSCALL_INSTRUCTION, Tid};
use std::io;

/// Puts the code for the rest of a call into a process that has no runtime, and gives its address.
pub(crate) fn lend_finish_syscall(tid: Tid, memory: &Memory) -> io::Result<u64> {
    let span = DIRECTORY.finish_syscall;
    let code = &IMAGE[span.start as usize..span.end as usize];
    // The vDSO ends in padding or section headers, which nothing runs.
    let maps = Maps::read(tid)?;
    let vdso = maps.named("[vdso]").ok_or(io::ErrorKind::Unsupported)?;
    let start = vdso.range.end - code.len() as u64;
    memory.write(start, code).map(|()| start)
}

impl Space {
    /// The runtime's code for the rest of a call.
    pub(crate) fn finish_syscall(&self) -> u64 {
        self.region.at(DIRECTORY.finish_syscall.start as usize)
    }

    /// The module's instruction that a place in a stub stands for.
    fn original_of(&self, address: u64) -> Option<u64> {
        match self.locate(address)? {
            (Place::Moved { original, .. }, bias) => Some(bias.wrapping_add(original)),
            _ => None,
        }
    }

    /// For a thread in the hook behind a `syscall` instruction, the address after that.
    pub(crate) fn end_of_hooked_syscall(&self, registers: &Registers) -> Option<u64> {
        let is_in_hook = self.region.is_in(DIRECTORY.after_syscall, registers.pc());
        is_in_hook.then(|| self.original_of(registers.0.r11))?
    }

    /// Moves the thread out of either hook, to the program's own instruction.
    pub(super) fn leave_syscall_hooks(&self, registers: &mut Registers) -> io::Result<()> {
        if let Some(end) = self.end_of_hooked_syscall(registers) {
            registers.set_pc(end);
            return Ok(());
        }
        let number = registers.next_syscall_number();
        if is_announced(number) || concerns_plans(number) {
            // The hook has more to do than to take a note.
            return Ok(());
        }
        let in_stub = match self.region.is_in(DIRECTORY.before_syscall, registers.pc()) {
            true => registers.0.r11,
            false => registers.pc(),
        };
        // A `syscall` instruction is never moved, so only its hook stands for it.
        if let Some(original) = self
            .original_of(in_stub)
            .filter(|_| self.is_in_stubs(in_stub))
            && self.memory.read(original, SYSCALL_INSTRUCTION.len())? == SYSCALL_INSTRUCTION
        {
            registers.set_pc(original);
        }
        Ok(())
    }

    /// Whether an address is in the moved instructions in front of a `syscall`.
    pub(super) fn leads_to_syscall(&self, address: u64) -> bool {
        let mut modules = self.modules.iter().flatten();
        let module = modules.find(|it| it.stubs.contains(&address));
        module.is_some_and(|it| {
            let offset = (address - it.stubs.start) as u32;
            it.loaded.module.plan.leads_to_syscall(offset)
        })
    }
}
