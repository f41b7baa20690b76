//! Shows a signal handler the original address of an instruction that has been moved into a stub.
//!
//! The bytes at that address are now our jump, so the thread can't resume there. The handler
//! therefore returns through the runtime, which leads back into the copy. That needs no tracer.

use crate::address_space::Space;
use crate::arch;
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::layout::{CONTEXT_RESUME_MAP, DISPATCH_SIZE};
use fntrace_patcher::Place;
use fntrace_process::{Registers, signal_context};
use std::io;

/// As in `layout::ResumeMap`.
const MOST_STEPS: usize = 20;

/// A moved instruction, and the offsets of those that follow it. See `layout::ResumeMap`.
pub(crate) struct MovedInstruction {
    /// Its address in the module.
    pub(crate) original: u64,
    /// Its address in the stub.
    pub(crate) copy: u64,
    steps: [[u8; 2]; MOST_STEPS],
}

impl Space {
    /// The original address of the moved instruction at `address`, and the bytes it has pushed.
    fn moved_at(&self, address: u64) -> Option<(u64, u8)> {
        match self.locate(address).filter(|_| self.is_in_stubs(address))? {
            Place::Moved {
                original,
                stack_bytes,
            } => Some((original, stack_bytes)),
            _ => None,
        }
    }

    /// The moved instruction that a thread at `address` is in, if the thread can start it again.
    pub(super) fn moved_instruction(&self, address: u64) -> Option<MovedInstruction> {
        // A moved call pushes its return address first, and changes nothing else.
        let (original, pushed) = self.moved_at(address)?;
        if ![0, arch::RETURN_ADDRESS_SIZE].contains(&pushed.into()) {
            return None;
        }
        let is_same = |at: &u64| self.moved_at(*at).is_some_and(|moved| moved.0 == original);
        let copy = (0..=address).rev().take_while(is_same).last()?;
        if self.is_in_stubs(original) || self.moved_at(copy) != Some((original, 0)) {
            return None;
        }
        let (mut steps, mut count) = ([[0; 2]; MOST_STEPS], 1);
        for in_copy in 1..=u8::MAX {
            let place = self.moved_at(copy + u64::from(in_copy));
            let distance =
                place.and_then(|moved| u8::try_from(moved.0.wrapping_sub(original)).ok());
            let Some(distance) = distance else {
                break;
            };
            if distance > steps[count - 1][0] && count < MOST_STEPS {
                steps[count] = [distance, in_copy];
                count += 1;
            }
        }
        Some(MovedInstruction {
            original,
            copy,
            steps,
        })
    }

    /// Whether a thread that went on from the address that is shown would run into a patch's middle.
    pub(crate) fn is_inside_patch(&self, moved: &MovedInstruction) -> bool {
        let (hook_call, entry) = (moved.copy - DISPATCH_SIZE - 1, moved.original);
        self.locate(hook_call) != Some(Place::BeforeHook { entry })
    }

    /// Whether `place` is in moved code, or in the hooked function that holds `address`.
    pub(crate) fn is_part_of_function_at(&self, place: u64, address: u64) -> bool {
        let function = |live: u64| {
            let loaded = self.module_at(live)?;
            let entry = (loaded.module.plan).function_at(live.wrapping_sub(loaded.bias))?;
            Some(entry.wrapping_add(loaded.bias))
        };
        self.is_in_stubs(place) || function(place).is_some() && function(place) == function(address)
    }

    /// Rewrites the frame of a handler that is about to begin, if the signal was taken at `place`.
    /// Returns the address of the signal's context if it did.
    pub(crate) fn show_original_address(
        &self,
        registers: &Registers,
        place: u64,
        moved: &MovedInstruction,
    ) -> io::Result<Option<u64>> {
        let memory = &self.memory;
        let Some(context) = signal_context::at_handler_entry(registers) else {
            return Ok(None);
        };
        if memory.read_word(context + signal_context::PC)? != place {
            return Ok(None);
        }
        let return_slot = context - signal_context::RETURN_ADDRESS_DEPTH;
        let words = [memory.read_word(return_slot)?, moved.original, moved.copy];
        let words = words.map(u64::to_le_bytes);
        let bytes = [words.as_flattened(), moved.steps.as_flattened()].concat();
        // In this order the frame is valid after each write, in case we die.
        memory.write(context + CONTEXT_RESUME_MAP as u64, &bytes)?;
        let after_handler = self.region.at(DIRECTORY.after_handler as usize);
        memory.write_words(return_slot, &[after_handler])?;
        memory.write_words(context + signal_context::PC, &[moved.original])?;
        Ok(Some(context))
    }
}
