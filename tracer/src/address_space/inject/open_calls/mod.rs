//! Unwinds a thread's stack at an attach, to find the traced calls that it is in already.

#[cfg(target_arch = "x86_64")]
mod x86_64;

use crate::address_space::Space;
use crate::arch;
use fntrace_drain::{FrameAddress, OpenCall, UnwindTables};
use fntrace_libmcount::layout::{POOL, POOL_SIZE, SLOTS, THUNK_SIZE};
use fntrace_plan::Loaded;
use fntrace_process::Stopped;
use fntrace_process::signal_context::{FRAME_POINTER, PC, SP};

/// Bounds the pause on a stack that loops.
const MOST_FRAMES: usize = 1 << 20;

pub(super) struct Unwinder<'a> {
    space: &'a Space,
    tables: UnwindTables,
}

impl<'a> Unwinder<'a> {
    pub(crate) fn new(space: &'a Space) -> Self {
        let tables = UnwindTables::new(space.loaded());
        Self { space, tables }
    }

    /// Innermost first.
    pub(super) fn open_calls(&mut self, thread: &Stopped) -> Vec<OpenCall> {
        let memory = &self.space.memory;
        let word = |address| (thread.word(address)).or_else(|| memory.read_word(address).ok());
        let at = &thread.registers;
        let mut state = self.first_frame([at.pc(), at.sp(), at.frame_pointer()], &word);
        let mut calls = Vec::new();
        for _ in 0..MOST_FRAMES {
            let Some((address, mut registers)) = state else {
                break;
            };
            let code = address.address_for_lookup();
            if self.tables.described(code).is_none() {
                state = self.search(registers, &word);
                continue;
            }
            let Some(next) = self.tables.step(address, &mut registers, &word) else {
                break;
            };
            let (thunk, return_address) = self.through_thunk(next);
            let (stack, function) = (registers.sp(), self.function_at(code));
            calls.extend(function.map(|function| OpenCall {
                function,
                thunk,
                return_address,
                stack: stack.wrapping_sub(arch::RETURN_ADDRESS_SIZE),
            }));
            state = if thread.has_context_at(stack) {
                let saved = [PC, SP, FRAME_POINTER].map(|field| word(stack + field));
                self.first_frame(saved.map(Option::unwrap_or_default), &word)
            } else {
                FrameAddress::from_return_address(return_address).map(|next| (next, registers))
            };
        }
        calls
    }

    /// The number of the thunk at `address`, or 0 if there is none, and the real return address.
    fn through_thunk(&self, address: u64) -> (u32, u64) {
        let region = &self.space.region;
        let offset = address.wrapping_sub(region.at(POOL)) as usize;
        if offset >= POOL_SIZE {
            return (0, address);
        }
        let thunk = offset / THUNK_SIZE;
        let slot = region.at(SLOTS + thunk * THUNK_SIZE);
        let real = self.space.memory.read_word(slot);
        (thunk as u32, real.unwrap_or(0))
    }

    /// The runtime's number for the traced function at a live address.
    fn function_at(&self, address: u64) -> Option<u32> {
        let Loaded { module, bias } = self.space.module_at(address)?;
        let hook = module.plan.recorded_hook_at(address.wrapping_sub(*bias))?;
        Some(module.first_function + hook)
    }
}
