//! Makes it safe for a thread to take a signal while it stands in code of ours.
//!
//! The handler may run hooks itself, unwind the stack, or never return.

use super::{Disguise, Space};

use fntrace_libmcount::layout::{DETOURS, DISPATCH_DEPTH, State};
use fntrace_libmcount::{DETOUR_COUNT, DETOUR_ENTRY, DETOUR_SIZE, DIRECTORY, IMAGE, detour};
use fntrace_patcher::{JUMP_LEN, Place, jump_target};
use fntrace_process::Registers;
use std::io;
use std::mem::offset_of;

const RDTSC: [u8; 2] = [0x0f, 0x31];

impl Space {
    /// Moves the thread to a place from which it goes on just the same. Gives the place that the
    /// handler must be shown instead, if it is likely to care.
    pub(crate) fn prepare_for_signal(
        &mut self,
        registers: &mut Registers,
        is_fault: bool,
    ) -> io::Result<Option<Disguise>> {
        self.region.abandon_plan(&self.memory, registers)?;
        // The handler's records will take the place of a half-written one.
        registers.set_pc(self.region.rewound(registers.pc()));
        self.leave_syscall_hooks(registers)?;
        self.leave_entry_hook(registers)?;
        if let Some((Place::AtDispatch, _)) = self.locate(registers.pc()) {
            registers.set_pc(self.memory.read_word(registers.sp() - DISPATCH_DEPTH)?);
        }
        let mut disguise = None;
        let (resume, original, stack_bytes) = match self.locate(registers.pc()) {
            Some((Place::BeforeHook { entry }, bias)) => {
                registers.set_pc(bias.wrapping_add(entry));
                (registers.pc(), registers.pc(), 0)
            }
            Some((
                Place::Moved {
                    original,
                    mut stack_bytes,
                },
                bias,
            )) => {
                let mut resume = self.past_hop(registers.pc())?;
                // A handler that cancels a thread looks whether it stands in front of a system call.
                if is_fault || self.leads_to_syscall(resume) {
                    disguise = self.disguise(resume);
                }
                if let Some(disguise) = &disguise {
                    registers.set_sp(registers.sp() + u64::from(std::mem::take(&mut stack_bytes)));
                    resume = disguise.copy();
                }
                (resume, bias.wrapping_add(original), stack_bytes)
            }
            _ => return Ok(None),
        };
        if !self.is_in_stubs(original) {
            if resume != original {
                registers.set_pc(self.detour(resume, original, stack_bytes)?);
            }
        } else {
            // No instruction of the module stands for this place. The first of any function does.
            registers.set_pc(self.detour(resume, self.region.at(DIRECTORY.on_exit as usize), 0)?);
        }
        Ok(disguise)
    }

    /// A stack that overflows does so where an entry hook saves the first registers, or probes it.
    fn leave_entry_hook(&self, registers: &mut Registers) -> io::Result<()> {
        /// The four stores that change nothing else.
        const SAVING: u64 = 20;
        let hooks = [self.region.hook(), self.region.hook_with_values()];
        let is_saving = |hook: &u64| registers.pc().wrapping_sub(*hook) < SAVING;
        let is_probing = registers.pc() == self.region.at(DIRECTORY.probe_stack as usize);
        if is_probing || hooks.iter().any(is_saving) {
            let call = self.memory.read_word(registers.sp())?.wrapping_sub(1);
            if let Some((Place::BeforeHook { entry }, bias)) = self.locate(call) {
                registers.set_pc(bias.wrapping_add(entry));
                registers.set_sp(registers.sp() + 8);
            }
        }
        Ok(())
    }

    /// Where a thread at `address` can go on once the module's code has been restored.
    pub(crate) fn place_without_patches(&self, address: u64) -> u64 {
        match self.locate(address) {
            Some((
                Place::BeforeHook { entry: original }
                | Place::Moved {
                    original,
                    stack_bytes: 0,
                },
                bias,
            )) => bias.wrapping_add(original),
            _ => (self.region.return_address_behind(&self.memory, address)).unwrap_or(address),
        }
    }

    /// Whether the thread is about to read the clock for a hook.
    pub(crate) fn is_at_own_rdtsc(&self, registers: &Registers) -> bool {
        let offset = registers.pc().wrapping_sub(self.region.base) as usize;
        IMAGE
            .get(offset..)
            .is_some_and(|code| code.starts_with(&RDTSC))
    }

    /// A jump that we put in the module's dead bytes may be gone when a handler returns.
    fn past_hop(&self, address: u64) -> io::Result<u64> {
        if self.is_in_stubs(address) {
            return Ok(address);
        }
        let code = self.memory.read(address, JUMP_LEN as usize)?;
        Ok(jump_target(address, &code).unwrap_or(address))
    }

    pub(super) fn is_in_stubs(&self, address: u64) -> bool {
        self.modules
            .iter()
            .flatten()
            .any(|installed| installed.stubs.contains(&address))
    }

    /// Gives the place with its module's load bias.
    pub(super) fn locate(&self, address: u64) -> Option<(Place, u64)> {
        let mut patched = self
            .modules
            .iter()
            .flatten()
            .filter(|it| !it.stubs.is_empty());
        let it = patched
            .find(|it| it.stubs.contains(&address) || it.loaded.range().contains(&address))?;
        let bias = it.loaded.bias;
        let place = it.loaded.module.plan.locate(
            it.stubs.start.wrapping_sub(bias),
            address.wrapping_sub(bias),
        )?;
        Some((place, bias))
    }

    /// With no room for another, the thread stays where it is, and a backtrace from there is short.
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
        self.region
            .set(&self.memory, count, &[self.detours_used as u64])?;
        self.memory.write(address(number), &code)?;
        self.detours.insert(code, number);
        Ok(address(number) + DETOUR_ENTRY)
    }
}
