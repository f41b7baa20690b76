//! Moves a thread that is in the runtime or a stub to a place where it can safely take a signal.
//!
//! The handler may run hooks itself, unwind the stack, or never return.

mod original_address;
mod syscall_hooks;

pub(crate) use original_address::MovedInstruction;
pub(crate) use syscall_hooks::write_finish_syscall;

use super::Space;
use super::modules::Installed;
use crate::arch;
use fntrace_libmcount::layout::{DETOURS, DISPATCH_DEPTH, State};
use fntrace_libmcount::{DETOUR_COUNT, DETOUR_ENTRY, DETOUR_SIZE, DIRECTORY, IMAGE, detour};
use fntrace_patcher::{JUMP_LEN, Place, jump_target};
use fntrace_process::Registers;
use std::io;
use std::mem::offset_of;

impl Space {
    /// Moves the thread to an equivalent, safe place. Returns the instruction that the handler must
    /// be shown instead, if the handler is likely to look.
    pub(crate) fn prepare_for_signal(
        &mut self,
        registers: &mut Registers,
        is_fault: bool,
    ) -> io::Result<Option<MovedInstruction>> {
        self.region.abandon_plan(registers)?;
        // The handler's records will take the place of a half-written one.
        registers.set_pc(self.region.rewound(registers.pc()));
        self.leave_syscall_hooks(registers)?;
        self.leave_entry_hook(registers)?;
        if let Some(Place::AtDispatch) = self.locate(registers.pc()) {
            registers.set_pc(self.memory.read_word(registers.sp() - DISPATCH_DEPTH)?);
        }
        let mut moved = None;
        let (resume, original, stack_bytes) = match self.locate(registers.pc()) {
            Some(Place::BeforeHook { entry }) => {
                registers.set_pc(entry);
                (entry, entry, 0)
            }
            Some(Place::Moved {
                original,
                mut stack_bytes,
            }) => {
                let mut resume = self.past_jump(registers.pc())?;
                // A handler that cancels a thread looks whether it stands in front of a system call.
                if is_fault || self.leads_to_syscall(resume) {
                    moved = self.moved_instruction(resume);
                }
                if let Some(moved) = &moved {
                    registers.set_sp(registers.sp() + u64::from(std::mem::take(&mut stack_bytes)));
                    resume = moved.copy;
                }
                (resume, original, stack_bytes)
            }
            _ => return Ok(None),
        };
        if self.is_in_stubs(original) {
            // No instruction of the module stands for this place. The first of any function does.
            registers.set_pc(self.detour(resume, self.region.at(DIRECTORY.on_exit as usize), 0)?);
        } else if resume != original {
            registers.set_pc(self.detour(resume, original, stack_bytes)?);
        }
        Ok(moved)
    }

    /// Moves a thread from the start of an entry hook back to its function's entry. A stack
    /// overflows there: where the hook saves its first registers, or probes the stack.
    fn leave_entry_hook(&self, registers: &mut Registers) -> io::Result<()> {
        let hooks = [self.region.hook(), self.region.hook_with_values()];
        let is_saving = |hook: &u64| registers.pc().wrapping_sub(*hook) < arch::HOOK_PROLOGUE_SIZE;
        let is_probing = registers.pc() == self.region.at(DIRECTORY.probe_stack as usize);
        if is_probing || hooks.iter().any(is_saving) {
            let call = arch::return_address(registers, &self.memory)?.wrapping_sub(1);
            if let Some(Place::BeforeHook { entry }) = self.locate(call) {
                registers.set_pc(entry);
                registers.set_sp(registers.sp() + arch::RETURN_ADDRESS_SIZE);
            }
        }
        Ok(())
    }

    /// Where a thread at `address` can go on once the module's code has been restored.
    pub(crate) fn place_without_patches(&self, address: u64) -> u64 {
        match self.locate(address) {
            Some(Place::BeforeHook { entry }) => entry,
            Some(Place::Moved {
                original,
                stack_bytes: 0,
            }) => original,
            _ => (self.region.return_address_behind(address)).unwrap_or(address),
        }
    }

    /// Whether the thread is about to read the clock for a hook.
    pub(crate) fn is_at_own_counter_read(&self, registers: &Registers) -> bool {
        let offset = registers.pc().wrapping_sub(self.region.base) as usize;
        (IMAGE.get(offset..)).is_some_and(|code| code.starts_with(&arch::READ_COUNTER))
    }

    /// Follows a jump of ours in the module's unused bytes, which may be gone after the handler.
    fn past_jump(&self, address: u64) -> io::Result<u64> {
        if self.is_in_stubs(address) {
            return Ok(address);
        }
        let code = self.memory.read(address, JUMP_LEN as usize)?;
        Ok(jump_target(address, &code).unwrap_or(address))
    }

    pub(super) fn is_in_stubs(&self, address: u64) -> bool {
        (self.installed()).any(|installed| installed.stubs.contains(&address))
    }

    /// What an address in a stub or a patch stands for. The addresses in it are live ones.
    pub(super) fn locate(&self, address: u64) -> Option<Place> {
        let has_stubs = |installed: &&Installed| !installed.stubs.is_empty();
        let mut patched = self.installed().filter(has_stubs);
        let Installed { loaded, stubs, .. } = patched.find(|installed| {
            installed.stubs.contains(&address) || installed.loaded.range().contains(&address)
        })?;
        let [stubs, address] = [stubs.start, address].map(|live| live.wrapping_sub(loaded.bias));
        let mut place = loaded
            .module
            .plan
            .patches
            .as_ref()?
            .locate(stubs, address)?;
        if let Place::BeforeHook { entry: at } | Place::Moved { original: at, .. } = &mut place {
            *at = at.wrapping_add(loaded.bias);
        }
        Some(place)
    }

    /// The address of a detour: code that leads to `resume`, and unwinds like `original`. If there
    /// is no room for another, the thread stays where it is, and a backtrace from there is short.
    fn detour(&mut self, resume: u64, original: u64, stack_bytes: u8) -> io::Result<u64> {
        let code = detour(resume, original, stack_bytes.into());
        let address = |number| self.region.at(DETOURS + number * DETOUR_SIZE);
        if let Some(&known) = self.detours.get(&code) {
            return Ok(address(known) + DETOUR_ENTRY);
        }
        let number = self.detours_used;
        if number == DETOUR_COUNT {
            return Ok(resume);
        }
        self.detours_used += 1;
        let count = offset_of!(State, detour_count);
        self.region.set(count, self.detours_used as u64)?;
        self.memory.write(address(number), &code)?;
        self.detours.insert(code, number);
        Ok(address(number) + DETOUR_ENTRY)
    }
}
