//! Unwinds a thread's stack at an attach, to find the traced calls that it is in already.

use super::Space;
use fntrace_drain::{FrameAddress, OpenCall, UnwindRegisters, UnwindTables, Words};
use fntrace_libmcount::layout::{POOL, POOL_SIZE, SLOTS, THUNK_SIZE};
use fntrace_patcher::CallTarget;
use fntrace_plan::Loaded;
use fntrace_process::{Stopped, signal_context};

/// Bounds the pause on a stack that loops.
const MOST_FRAMES: usize = 1 << 20;

pub(super) struct Unwinder<'a> {
    space: &'a Space,
    tables: UnwindTables,
}

impl<'a> Unwinder<'a> {
    pub(super) fn new(space: &'a Space) -> Self {
        let modules = space.modules.iter().flatten();
        let tables = UnwindTables::new(modules.map(|installed| &installed.loaded));
        Self { space, tables }
    }

    /// Innermost first.
    pub(super) fn open_calls(&mut self, thread: &Stopped) -> Vec<OpenCall> {
        let memory = &self.space.memory;
        let word = |address| {
            thread
                .word(address)
                .or_else(|| memory.read_word(address).ok())
        };
        let at = &thread.registers;
        let mut state = self.first_frame([at.pc(), at.sp(), at.frame_pointer()], &word);
        let mut calls = Vec::new();
        for _ in 0..MOST_FRAMES {
            let Some((address, mut registers)) = state else {
                break;
            };
            if self
                .tables
                .described(address.address_for_lookup())
                .is_none()
            {
                state = self.search(registers, &word);
                continue;
            }
            let Some(next) = self.tables.step(address, &mut registers, &word) else {
                break;
            };
            let (thunk, return_address) = self.through_thunk(next);
            let (stack, function) = (
                registers.sp(),
                self.function_at(address.address_for_lookup()),
            );
            calls.extend(function.map(|function| OpenCall {
                function,
                thunk,
                return_address,
                stack: stack.wrapping_sub(8),
            }));
            state = if thread.has_context_at(stack) {
                let saved = [
                    signal_context::PC,
                    signal_context::SP,
                    signal_context::FRAME_POINTER,
                ]
                .map(|field| word(stack + field));
                self.first_frame(saved.map(Option::unwrap_or_default), &word)
            } else {
                FrameAddress::from_return_address(return_address).map(|next| (next, registers))
            };
        }
        calls
    }

    fn module_at(&self, address: u64) -> Option<&'a Loaded> {
        let mut modules = self.space.modules.iter().flatten().map(|it| &it.loaded);
        modules.find(|it| it.range().contains(&address))
    }

    /// For a word that follows a call: where that leads, if it is a direct call.
    fn call_before(&self, address: u64) -> Option<Option<u64>> {
        self.module_at(address)?
            .call_before(address)
            .map(CallTarget::direct)
    }

    /// Gets past code without unwind tables, such as musl, by looking for the return address of a
    /// call into it. A dead one is told by its function's not being the one that its caller called.
    fn search(
        &mut self,
        registers: UnwindRegisters,
        word: Words,
    ) -> Option<(FrameAddress, UnwindRegisters)> {
        const REACH: u64 = 16 << 10;
        (registers.sp()..registers.sp() + REACH)
            .step_by(8)
            .find_map(|slot| {
                let candidate = self.through_thunk(word(slot)?).1;
                let callee = self.call_before(candidate)?;
                let function = self.tables.described(candidate - 1)?;
                if callee.is_some_and(|it| {
                    self.function_at(it).is_some() && self.tables.described(it).is_some()
                }) {
                    return None;
                }
                let address = FrameAddress::from_return_address(candidate)?;
                let found = UnwindRegisters::new([candidate, slot + 8, registers.frame_pointer()]);
                let outer = self.tables.step(address, &mut found.clone(), word)?;
                let called = self.call_before(self.through_thunk(outer).1)?;
                called
                    .is_none_or(|it| it == function)
                    .then_some((address, found))
            })
    }

    /// Where to begin for a thread that was interrupted, perhaps in what an earlier recording left.
    fn first_frame(
        &self,
        [pc, sp, frame_pointer]: [u64; 3],
        word: Words,
    ) -> Option<(FrameAddress, UnwindRegisters)> {
        let (caller, stack) = if let (1.., caller) = self.through_thunk(pc) {
            let is_at_ret = pc % THUNK_SIZE as u64 == THUNK_SIZE as u64 - 1;
            (caller, sp + 8 * u64::from(is_at_ret))
        } else if self.space.region.is_in_image(pc) {
            // The hooks' frames are small, and hold no other word that leads to a thunk or a stub.
            let is_thunk = |at: &u64| word(*at).is_some_and(|it| self.through_thunk(it).0 != 0);
            let is_stub = |at: &u64| word(*at).is_some_and(|it| self.space.is_in_any_stubs(it));
            let mut words = (sp..sp + 512).step_by(8);
            let slot = words.find(|at| is_thunk(at) || is_stub(at))?;
            let slot = slot + 8 * u64::from(is_stub(&slot));
            (self.through_thunk(word(slot)?).1, slot + 8)
        } else if self.space.is_in_any_stubs(pc) {
            // With the patches gone only imports' stubs are reached, and those push nothing.
            (self.through_thunk(word(sp)?).1, sp + 8)
        } else {
            let address = FrameAddress::from_instruction_pointer(pc);
            return Some((address, UnwindRegisters::new([pc, sp, frame_pointer])));
        };
        let address = FrameAddress::from_return_address(caller)?;
        Some((
            address,
            UnwindRegisters::new([caller, stack, frame_pointer]),
        ))
    }

    /// The thunk's number, or 0 if the address is in none, and where it leads.
    fn through_thunk(&self, address: u64) -> (u32, u64) {
        let region = self.space.region;
        let offset = address.wrapping_sub(region.at(POOL)) as usize;
        if offset >= POOL_SIZE {
            return (0, address);
        }
        let thunk = offset / THUNK_SIZE;
        let real = self
            .space
            .memory
            .read_word(region.at(SLOTS + thunk * THUNK_SIZE));
        (thunk as u32, real.unwrap_or(0))
    }

    /// The runtime's number for the traced function at a live address.
    fn function_at(&self, address: u64) -> Option<u32> {
        let Loaded { module, bias } = self.module_at(address)?;
        let hook = module.plan.recorded_hook_at(address.wrapping_sub(*bias))?;
        Some(module.first_function + hook)
    }
}
