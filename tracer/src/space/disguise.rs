//! Shows a signal handler the program's own address for an instruction that has been moved.
//!
//! The bytes there are a jump of ours, so the thread can't go on from there. The handler therefore
//! returns through the runtime, which leads back into the copy. That needs no tracer.

use super::Space;
use fntrace_libmcount::DIRECTORY;
use fntrace_libmcount::layout::{CONTEXT_DISGUISE, DISPATCH_SIZE};
use fntrace_patcher::Place;
use fntrace_process::{Registers, signal_context};
use std::io;

/// As in `layout::Disguise`.
const MOST_STEPS: usize = 20;

/// The moved instructions from one on. See `layout::Disguise`.
pub(crate) struct Disguise {
    original: u64,
    copy: u64,
    steps: [[u8; 2]; MOST_STEPS],
}

impl Disguise {
    pub(crate) fn original(&self) -> u64 {
        self.original
    }

    pub(crate) fn copy(&self) -> u64 {
        self.copy
    }
}

impl Space {
    /// The module's instruction that an address in a stub is part of the copy of, and what that has
    /// pushed so far.
    fn moved_at(&self, address: u64) -> Option<(u64, u8)> {
        match self.locate(address).filter(|_| self.is_in_stubs(address))? {
            (
                Place::Moved {
                    original,
                    stack_bytes,
                },
                bias,
            ) => Some((bias.wrapping_add(original), stack_bytes)),
            _ => None,
        }
    }

    /// For a thread at `address`, which is to start its instruction again.
    pub(super) fn disguise(&self, address: u64) -> Option<Disguise> {
        // A moved call pushes its return address first, and changes nothing else.
        let (original, 0 | 8) = self.moved_at(address)? else {
            return None;
        };
        let is_same = |at: &u64| self.moved_at(*at).is_some_and(|it| it.0 == original);
        let copy = (0..=address).rev().take_while(is_same).last()?;
        if self.is_in_stubs(original) || self.moved_at(copy) != Some((original, 0)) {
            return None;
        }
        let (mut steps, mut count) = ([[0; 2]; MOST_STEPS], 1);
        for in_copy in 1..=u8::MAX {
            let moved = self.moved_at(copy + u64::from(in_copy));
            let Some(Ok(distance)) = moved.map(|it| u8::try_from(it.0.wrapping_sub(original)))
            else {
                break;
            };
            if distance > steps[count - 1][0] && count < MOST_STEPS {
                steps[count] = [distance, in_copy];
                count += 1;
            }
        }
        Some(Disguise {
            original,
            copy,
            steps,
        })
    }

    /// Whether a thread that went on from the address that is shown would run into a patch's middle.
    pub(crate) fn is_inside_patch(&self, disguise: &Disguise) -> bool {
        let hook_call = disguise.copy - DISPATCH_SIZE - 1;
        let is_entry = |(place, bias): (Place, u64)| {
            place
                == Place::BeforeHook {
                    entry: disguise.original.wrapping_sub(bias),
                }
        };
        !self.locate(hook_call).is_some_and(is_entry)
    }

    /// Whether `place` is in moved code, or in the hooked function that holds `address`.
    pub(crate) fn is_part_of_function_at(&self, place: u64, address: u64) -> bool {
        let function = |live: u64| {
            let mut modules = self
                .modules
                .iter()
                .flatten()
                .map(|installed| &installed.loaded);
            let loaded = modules.find(|loaded| loaded.range().contains(&live))?;
            let entry = (loaded.module.plan).function_at(live.wrapping_sub(loaded.bias))?;
            Some(entry.wrapping_add(loaded.bias))
        };
        self.is_in_stubs(place) || function(place).is_some() && function(place) == function(address)
    }

    /// Changes the frame of a handler that is about to begin, if it is for a signal taken at `place`.
    pub(crate) fn disguise_frame(
        &self,
        registers: &Registers,
        place: u64,
        disguise: &Disguise,
    ) -> io::Result<bool> {
        let (memory, context) = (&self.memory, registers.sp() + 8);
        if registers.0.rdx != context || memory.read_word(context + signal_context::PC)? != place {
            return Ok(false);
        }
        let words = [
            memory.read_word(registers.sp())?,
            disguise.original,
            disguise.copy,
        ];
        let words = words.map(u64::to_le_bytes);
        let bytes = [words.as_flattened(), disguise.steps.as_flattened()].concat();
        // In this order the frame is sound after each write, should we die.
        memory.write(context + CONTEXT_DISGUISE as u64, &bytes)?;
        let after_handler = self.region.at(DIRECTORY.after_handler as usize);
        memory.write_words(registers.sp(), &[after_handler])?;
        memory.write_words(context + signal_context::PC, &[disguise.original])?;
        Ok(true)
    }
}
