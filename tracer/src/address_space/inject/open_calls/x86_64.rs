//! Finds return addresses on an x86-64 stack where no unwind table gives them.

use super::Unwinder;
use fntrace_drain::{FrameAddress, UnwindRegisters, Words};
use fntrace_libmcount::layout::THUNK_SIZE;

impl Unwinder<'_> {
    /// `None` unless a call ends at `address`. Otherwise the call's target, if that is direct.
    fn call_before(&self, address: u64) -> Option<Option<u64>> {
        let target = self.space.module_at(address)?.call_before(address)?;
        Some(target.direct())
    }

    /// Gets past code without unwind tables, such as musl, by scanning the stack for the return
    /// address of a call into it. A stale address is skipped: its function is not the one that its
    /// caller called.
    pub(super) fn search(
        &mut self,
        registers: UnwindRegisters,
        word: Words,
    ) -> Option<(FrameAddress, UnwindRegisters)> {
        const REACH: u64 = 16 << 10;
        let mut slots = (registers.sp()..registers.sp() + REACH).step_by(8);
        slots.find_map(|slot| {
            let candidate = self.through_thunk(word(slot)?).1;
            let callee = self.call_before(candidate)?;
            let function = self.tables.described(candidate - 1)?;
            if callee.is_some_and(|callee| {
                self.function_at(callee).is_some() && self.tables.described(callee).is_some()
            }) {
                return None;
            }
            let address = FrameAddress::from_return_address(candidate)?;
            let found = UnwindRegisters::new([candidate, slot + 8, registers.frame_pointer()]);
            let outer = self.tables.step(address, &mut found.clone(), word)?;
            let called = self.call_before(self.through_thunk(outer).1)?;
            let is_consistent = called.is_none_or(|target| target == function);
            is_consistent.then_some((address, found))
        })
    }

    /// The first frame of an interrupted thread, which may be in an earlier recording's code.
    pub(super) fn first_frame(
        &self,
        [pc, sp, frame_pointer]: [u64; 3],
        word: Words,
    ) -> Option<(FrameAddress, UnwindRegisters)> {
        let (caller, stack) = if let (1.., caller) = self.through_thunk(pc) {
            let is_at_ret = pc % THUNK_SIZE as u64 == THUNK_SIZE as u64 - 1;
            (caller, sp + 8 * u64::from(is_at_ret))
        } else if self.space.region.is_in_image(pc) {
            // The hooks' frames are small, and hold no other word that leads to a thunk or a stub.
            let is_thunk = |value| self.through_thunk(value).0 != 0;
            let is_stub = |value| self.space.is_in_any_stubs(value);
            let mut slots = (sp..sp + 512).step_by(8);
            let slot = slots.find(|&at| word(at).is_some_and(|to| is_thunk(to) || is_stub(to)))?;
            let slot = slot + 8 * u64::from(word(slot).is_some_and(is_stub));
            (self.through_thunk(word(slot)?).1, slot + 8)
        } else if self.space.is_in_any_stubs(pc) {
            // With the patches gone only imports' stubs are reached, and those push nothing.
            (self.through_thunk(word(sp)?).1, sp + 8)
        } else {
            let address = FrameAddress::from_instruction_pointer(pc);
            return Some((address, UnwindRegisters::new([pc, sp, frame_pointer])));
        };
        let address = FrameAddress::from_return_address(caller)?;
        let registers = UnwindRegisters::new([caller, stack, frame_pointer]);
        Some((address, registers))
    }
}
