//! What one instruction does to memory, and to the pointers in registers and in the frame.

use std::ops::Range;

use fntrace_libmcount::plan::spot;
pub(crate) use iced_x86::InstructionInfoFactory;
use iced_x86::{Instruction, Mnemonic, OpKind, Register};

use super::calls::RegisterSet;
use super::prologue::copied_bytes;
use super::registers::{
    ARGUMENTS, CALLEE_SAVED, RAX, REALIGNED, RSP, immediate, number, reads, writes, written,
};
use crate::dataflow::event::{Call, Event, FrameSlots};
use crate::dataflow::pointer::{Pointer, Root};

/// The pointers that a function holds before one of its instructions.
#[derive(Clone, Debug, Default)]
pub(crate) struct State {
    registers: [Option<Pointer>; 16],
    slots: FrameSlots,
    /// By DWARF's numbers, a bit for each register that was last cleared or loaded from a variable.
    zeroed_or_copied: u64,
}

impl State {
    pub(crate) fn at_entry() -> Self {
        let mut state = State::default();
        for (spot, register) in spot::ARGUMENTS.into_iter().zip(ARGUMENTS) {
            state.registers[register] = Some(Pointer::to(Root::Argument(spot)));
        }
        state.registers[RSP] = Some(Pointer::in_frame(-8));
        state
    }

    /// Takes in the state of another path, and gives whether that has changed anything.
    pub(crate) fn merge(&mut self, other: &State) -> bool {
        let mut has_changed = other.zeroed_or_copied & !self.zeroed_or_copied != 0;
        self.zeroed_or_copied |= other.zeroed_or_copied;
        for (own, &other) in self.registers.iter_mut().zip(&other.registers) {
            let merged = match (*own, other) {
                (Some(own), Some(other)) if own.object == other.object && own != other => {
                    Some(own.varying())
                }
                (own, other) => own.or(other),
            };
            has_changed |= std::mem::replace(own, merged) != merged;
        }
        has_changed
    }

    fn register(&self, register: Register) -> Option<Pointer> {
        self.registers[number(register).filter(|_| register.is_gpr64())?]
    }

    /// Where an instruction's memory operand is.
    fn operand(&self, instruction: &Instruction) -> Option<Pointer> {
        let displacement = instruction.memory_displacement64() as i64;
        let (base, index) = (instruction.memory_base(), instruction.memory_index());
        let pointer = match base {
            _ if matches!(instruction.segment_prefix(), Register::FS | Register::GS) => None,
            Register::RIP | Register::None => Some(Pointer::to(Root::Image)),
            _ => self.register(base),
        };
        let is_unscaled = instruction.memory_index_scale() == 1;
        let pointer = pointer.or_else(|| self.register(index).filter(|_| is_unscaled));
        let mut pointer = pointer?.plus(displacement);
        pointer.varies |= index != Register::None;
        Some(pointer)
    }

    fn value(&self, instruction: &Instruction, operand: u32) -> Option<Pointer> {
        match instruction.op_kind(operand) {
            OpKind::Register => self.register(instruction.op_register(operand)),
            OpKind::Memory if instruction.memory_size().size() == 8 => {
                self.slots.load(self.operand(instruction)?)
            }
            _ => None,
        }
    }

    /// The pointer that an instruction leaves in its first operand.
    fn result(&self, instruction: &Instruction) -> Option<Pointer> {
        let own = || self.register(instruction.op0_register());
        match (instruction.mnemonic(), immediate(instruction)) {
            (Mnemonic::Mov, _) => self.value(instruction, 1),
            (Mnemonic::Lea, _) => self.operand(instruction),
            (Mnemonic::Inc, _) => Some(own()?.plus(1)),
            (Mnemonic::Dec, _) => Some(own()?.plus(-1)),
            (Mnemonic::Add, Some(amount)) => Some(own()?.plus(amount)),
            (Mnemonic::Sub, Some(amount)) => Some(own()?.plus(-amount)),
            (Mnemonic::Add, None) => Some(own().or(self.value(instruction, 1))?.varying()),
            (Mnemonic::And, _) if instruction.op0_register() == Register::RSP => {
                Some(Pointer::in_frame(REALIGNED))
            }
            (mnemonic, _) if (Mnemonic::Cmova..=Mnemonic::Cmovs).contains(&mnemonic) => {
                own().or(self.value(instruction, 1))
            }
            _ => None,
        }
    }

    /// Whether an instruction gives its first operand zeros, or a copy of a variable.
    fn zeroes_or_copies(&self, instruction: &Instruction, constants: &[Range<u64>]) -> bool {
        use Mnemonic::*;
        let source = instruction.op_count().saturating_sub(1);
        let register = instruction.op_register(source);
        let address = instruction.memory_displacement64();
        match (instruction.mnemonic(), instruction.op_kind(source)) {
            (Xor | Pxor | Xorps | Vpxor | Vxorps, _) => {
                register == instruction.op_register(source.saturating_sub(1))
            }
            _ if copied_bytes(instruction).is_none() => false,
            (_, OpKind::Register) => {
                number(register).is_some_and(|number| self.zeroed_or_copied >> number & 1 == 1)
            }
            (_, OpKind::Memory) => {
                !matches!(instruction.memory_base(), Register::RIP | Register::None)
                    || !constants.iter().any(|range| range.contains(&address))
            }
            _ => instruction.try_immediate(source).ok() == Some(0),
        }
    }

    /// Runs an instruction that is no call, jump or return.
    pub(crate) fn step(
        &mut self,
        instruction: &Instruction,
        info: &mut InstructionInfoFactory,
        constants: &[Range<u64>],
        note: &mut impl FnMut(Event),
    ) {
        let info = info.info(instruction);
        let (result, top) = (self.result(instruction), self.registers[RSP]);
        let size = instruction.memory_size().size() as u64;
        for operand in 0..instruction.op_count() {
            let at = match instruction.op_kind(operand) {
                OpKind::Memory => self.operand(instruction),
                OpKind::MemorySegRSI => self.register(Register::RSI).map(Pointer::varying),
                OpKind::MemoryESRDI => self.register(Register::RDI).map(Pointer::varying),
                _ => None,
            };
            let Some(at) = at else { continue };
            if reads(info.op_access(operand)) {
                note(Event::Read(at, size));
            }
            if writes(info.op_access(operand)) {
                note(Event::Write(at, size));
                if at.varies || self.zeroes_or_copies(instruction, constants) {
                    note(Event::Fill(at, size));
                }
                self.slots.write(at, size, result);
            }
        }
        let mnemonic = instruction.mnemonic();
        let event = match (mnemonic, instruction.op0_kind()) {
            (Mnemonic::Mov, OpKind::Memory) => result.map(Event::Store),
            (Mnemonic::Mov | Mnemonic::Lea, _) if result.is_some_and(Pointer::is_in_frame) => {
                result.map(Event::Address)
            }
            // On its way to memory, together with another word.
            (Mnemonic::Movq | Mnemonic::Vmovq, OpKind::Register) => {
                self.value(instruction, 1).map(Event::Store)
            }
            _ => None,
        };
        event.into_iter().for_each(&mut *note);
        if let (Mnemonic::Push, Some(top)) = (mnemonic, top) {
            let value = self.value(instruction, 0);
            value.map(Event::Store).into_iter().for_each(note);
            self.slots.write(top.plus(-8), 8, value);
        }

        let first = instruction.op0_register();
        if let Some(target) = number(first).filter(|_| writes(info.op0_access())) {
            let zeroes_or_copies = self.zeroes_or_copies(instruction, constants);
            self.zeroed_or_copied =
                self.zeroed_or_copied & !(1 << target) | u64::from(zeroes_or_copies) << target;
        }
        let after_leave = self.register(Register::RBP).map(|frame| frame.plus(8));
        for number in written(info) {
            if let Some(register) = self.registers.get_mut(number) {
                *register = None;
            }
        }
        let pushed = instruction.stack_pointer_increment();
        if mnemonic == Mnemonic::Leave {
            self.registers[RSP] = after_leave;
        } else if pushed != 0 {
            self.registers[RSP] = top.map(|top| top.plus(pushed.into()));
        } else if let Some(target) = number(first).filter(|_| first.is_gpr64() && result.is_some())
        {
            self.registers[target] = result;
        }
    }

    /// Whether the stack pointer has moved since the entry, so that a jump can't be a tail call.
    pub(crate) fn has_frame(&self) -> bool {
        self.registers[RSP].is_none_or(|top| top.offset != -8)
    }

    pub(crate) fn returned(&self) -> Option<Pointer> {
        self.registers[RAX]
    }

    /// Runs a call that leaves the `kept` registers alone, besides those that the convention saves.
    pub(crate) fn call(&mut self, instruction: &Instruction, kept: RegisterSet) -> Event {
        let event = self.call_event(instruction, 8);
        for (number, register) in self.registers.iter_mut().enumerate() {
            register.take_if(|_| kept >> number & 1 == 0 && !CALLEE_SAVED.contains(&number));
        }
        self.registers[RAX] = Some(Pointer::to(Root::Result(instruction.ip())));
        event
    }

    pub(crate) fn tail_call(&self, instruction: &Instruction) -> Event {
        self.call_event(instruction, 0)
    }

    fn call_event(&self, instruction: &Instruction, pushed: i64) -> Event {
        let target = Some(instruction.near_branch_target()).filter(|&target| target != 0);
        Event::Call(Box::new(Call {
            target,
            is_computed: target.is_none() && !instruction.is_ip_rel_memory_operand(),
            end: instruction.next_ip(),
            stack: self.registers[RSP].map(|top| top.plus(8 - pushed).offset),
            registers: ARGUMENTS.map(|number| self.registers[number]),
            slots: self.slots.clone(),
        }))
    }
}

pub(crate) fn is_nop(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Nop
}
