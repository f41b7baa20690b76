//! Unwinds a sample's copy of the stack, as far as the innermost recorded call.

use super::Code;
use crate::arch::UnwindRegisters;
use crate::stack::OpenFrame;
use fntrace_libmcount::layout::{POOL, POOL_SIZE, SLOTS, THUNK_SIZE};
use fntrace_patcher::{Place, is_sigreturn, without_marker};
use fntrace_plan::Loaded;
use fntrace_process::signal_context as context;
use framehop::FrameAddress;
use std::ops::Range;

/// Stands for a word beyond the copy. With it, the unwinder still tells where a frame ends.
const MISSING_WORD: u64 = 1;
/// Signal contexts can lead in a circle.
const MOST_FRAMES: usize = 1024;

/// The code of an address space that is in no file.
#[derive(Clone, Default)]
pub struct UnfiledCode {
    /// The address of the runtime's region.
    pub runtime: u64,
    /// Each hooked module, with its stub area.
    pub stubs: Vec<(Loaded, Range<u64>)>,
    /// The kernel's library.
    pub vdso: Range<u64>,
}

/// Where a thread stood, and the top of its stack.
pub struct StackCopy {
    /// The program counter, the stack pointer and the frame pointer.
    pub registers: [u64; 3],
    /// From the stack pointer up.
    pub bytes: Vec<u8>,
}

impl StackCopy {
    pub(crate) fn word(&self, address: u64) -> Option<u64> {
        let offset = address.checked_sub(self.registers[1])?;
        let bytes = self.bytes.get(offset as usize..)?.first_chunk()?;
        Some(u64::from_le_bytes(*bytes))
    }
}

/// How far unwinding has got.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Unwound {
    /// To the innermost recorded call, or with none to the thread's start.
    Whole,
    /// It ended early, with the stack pointer at this address.
    Cut(u64),
    /// The thread was in our own code.
    InHooks,
    /// The thread was not inside the innermost recorded call: it had jumped out, or changed stacks.
    Elsewhere,
}

impl Code {
    /// The same place in the program's own code. `None` for a thread that runs our hooks.
    pub(crate) fn in_program(&self, registers @ [pc, sp, frame]: [u64; 3]) -> Option<[u64; 3]> {
        let mut hooked = self.unfiled.stubs.iter();
        let found =
            hooked.find(|(loaded, stubs)| stubs.contains(&pc) || loaded.range().contains(&pc));
        let Some((Loaded { module, bias }, stubs)) = found else {
            return (!self.is_runtime(pc)).then_some(registers);
        };
        let (address, patches) = (pc.wrapping_sub(*bias), module.plan.patches.as_ref()?);
        match patches.locate(stubs.start.wrapping_sub(*bias), address) {
            Some(Place::Moved {
                original,
                stack_bytes,
            }) => {
                let original = original.wrapping_add(*bias);
                let sp = sp.wrapping_add(stack_bytes.into());
                (!stubs.contains(&original)).then_some([original, sp, frame])
            }
            Some(Place::BeforeHook { .. } | Place::AtDispatch) => None,
            None => {
                let is_patch = module.plan.function_at(address).is_some_and(|entry| {
                    let before = address.wrapping_sub(entry) as usize;
                    let code = module.file.elf.bytes_at(entry, before);
                    code.is_some_and(|code| without_marker(code).is_empty())
                });
                (!is_patch && !stubs.contains(&pc)).then_some(registers)
            }
        }
    }

    fn is_runtime(&self, address: u64) -> bool {
        address.wrapping_sub(self.unfiled.runtime) < SLOTS as u64
    }

    pub(crate) fn is_vdso(&self, address: u64) -> bool {
        self.unfiled.vdso.contains(&address)
    }

    /// Whether the address is in the first instructions of a program or its loader, which may have no unwind table.
    fn is_entry_code(&self, address: u64) -> bool {
        const SIZE: u64 = 64;
        Loaded::holding(&self.loaded, address).is_some_and(|loaded| {
            let (elf, bias) = loaded.placed();
            address.wrapping_sub(bias).wrapping_sub(elf.entry()) < SIZE
        })
    }

    fn thunk_at(&self, address: u64) -> Option<u32> {
        let offset = address.wrapping_sub(self.unfiled.runtime + POOL as u64) as usize;
        (offset < POOL_SIZE).then_some((offset / THUNK_SIZE) as u32)
    }

    /// Adds a live address in each frame to `frames`, from the inside out. `start` is what
    /// [`in_program`](Self::in_program) gave. `behind_thunk` gives the return address of a thunk
    /// that has no recorded call.
    pub(crate) fn unwind_sample(
        &self,
        (start, copy): ([u64; 3], &StackCopy),
        innermost: Option<OpenFrame>,
        behind_thunk: impl Fn(u32) -> Option<u64>,
        frames: &mut Vec<u64>,
    ) -> Unwound {
        let mut tables = self.tables.lock();
        let tables = tables.get_or_insert_with(|| self.new_tables());
        let mut address = FrameAddress::from_instruction_pointer(start[0]);
        let mut registers = UnwindRegisters::new(start);
        // In an epilogue the tables may still point to a register's place below the stack pointer.
        let read = |at| copy.word(at).or((at > start[1]).then_some(MISSING_WORD));
        while frames.len() < MOST_FRAMES {
            let (running, sp) = (address.address_for_lookup(), registers.sp());
            frames.push(running);
            // Without a table, the unwinder tries the frame pointer or the top of the stack.
            let is_guess = tables.described(running).is_none();
            let stepped = tables.try_step(address, &mut registers, &read);
            let slot = registers.sp().wrapping_sub(8);
            if let Some(call) = innermost {
                let is_reached = matches!(stepped, Ok(Some(_))) && slot == call.stack;
                let is_own_code = || sp <= call.stack && self.entry_of(running) == Some(call.entry);
                // The frame pointer may be that of the call, with any number of frames in between.
                if is_reached && (!is_guess || slot == sp)
                    || (is_guess || stepped.is_err()) && is_own_code()
                {
                    return match self.is_written_over(call, copy) {
                        true => Unwound::Elsewhere,
                        false => Unwound::Whole,
                    };
                }
                if is_reached {
                    return Unwound::Cut(sp);
                }
            }
            if innermost.is_none() && is_guess && self.is_entry_code(running) {
                return Unwound::Whole;
            }
            let mut next = match stepped {
                Ok(None) if innermost.is_none() && !is_guess => return Unwound::Whole,
                Ok(Some(next)) if slot >= sp => next,
                _ => return Unwound::Cut(sp),
            };
            if let Some(thunk) = self.thunk_at(next) {
                match behind_thunk(thunk) {
                    Some(real) => next = real,
                    None if is_guess => return Unwound::Cut(sp),
                    None => return Unwound::Elsewhere,
                }
            }
            if self.is_runtime(next) {
                // The slow clock is the only code of the program's that hooks call on their own account.
                return match self.is_vdso(running) {
                    true => Unwound::InHooks,
                    false => Unwound::Cut(sp),
                };
            }
            let caller = Loaded::holding(&self.loaded, next);
            if caller.is_some_and(|caller| is_sigreturn(caller.bytes_from(next))) {
                let saved = [context::PC, context::SP, context::FRAME_POINTER]
                    .map(|field| copy.word(registers.sp().wrapping_add(field)));
                let [Some(pc), Some(sp), Some(frame)] = saved else {
                    return Unwound::Cut(sp);
                };
                let Some(interrupted) = self.in_program([pc, sp, frame]) else {
                    return Unwound::Cut(sp);
                };
                address = FrameAddress::from_instruction_pointer(interrupted[0]);
                registers = UnwindRegisters::new(interrupted);
                continue;
            }
            let is_credible = match caller {
                Some(caller) => !is_guess || caller.call_before(next).is_some(),
                None => {
                    next != MISSING_WORD
                        && (!is_guess || Loaded::holding(&self.loaded, running).is_none())
                }
            };
            match FrameAddress::from_return_address(next).filter(|_| is_credible) {
                Some(outer) => address = outer,
                None if is_guess => return Unwound::Cut(sp),
                None => return Unwound::Cut(slot),
            }
        }
        Unwound::Cut(registers.sp())
    }

    /// The runtime's numbers of the traced functions among a sample's `frames` that have no record.
    pub(crate) fn unrecorded_functions(
        &self,
        frames: &[u64],
        innermost: Option<OpenFrame>,
    ) -> impl Iterator<Item = u32> {
        // A library call's frame stands for whichever function the call has led to.
        let is_recorded = frames
            .last()
            .zip(innermost)
            .is_some_and(|(&outermost, call)| {
                call.entry == 0 || self.entry_of(outermost) == Some(call.entry)
            });
        let inner = &frames[..frames.len() - usize::from(is_recorded)];
        inner.iter().filter_map(|&address| {
            let Loaded { module, bias } = Loaded::holding(&self.loaded, address)?;
            let hook = module.plan.recorded_hook_at(address.wrapping_sub(*bias))?;
            Some(module.first_function + hook)
        })
    }

    /// Whether the copy shows that a call's return address is no longer in its place.
    pub(crate) fn is_written_over(&self, call: OpenFrame, copy: &StackCopy) -> bool {
        copy.word(call.stack).is_some_and(|word| {
            call.thunk != 0
                && self.thunk_at(word) != Some(call.thunk)
                && ![0, word].contains(&self.return_address(call.thunk))
        })
    }
}
