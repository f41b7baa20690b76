//! What one instruction does to memory, and to the pointers in registers and in the frame.

use std::collections::BTreeMap;
use std::ops::Range;

use fntrace_libmcount::plan::spot;
use iced_x86::{Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register};

use super::pointer::{Pointer, Root};
use super::prologue::copied_bytes;
use super::{ARGUMENTS, RSP, number, reads, writes};

/// What an instruction does that bears on memory.
#[derive(Clone, Debug)]
pub(crate) enum Event {
    /// Of so many bytes.
    Read(Pointer, u64),
    Write(Pointer, u64),
    /// The write before this event is of zeros or of other memory, as when a whole struct is set.
    Fill(Pointer, u64),
    /// The pointer itself is put in memory.
    Store(Pointer),
    /// An address in the frame is worked out.
    Address(Pointer),
    /// Also a jump out of the function.
    Call(Box<Call>),
    /// A jump within the function, which may or may not be taken.
    Branch,
    /// Control never reaches the next instruction from this one.
    Jump,
    /// With what rax holds.
    Return(Pointer),
}

#[derive(Clone, Debug)]
pub(crate) struct Call {
    /// Only for a direct one.
    pub(crate) target: Option<u64>,
    /// Whether its target is in a register, or in memory other than the module's own.
    pub(crate) is_computed: bool,
    /// The address after the instruction.
    pub(crate) end: u64,
    /// The offset in the frame of the callee's arguments on the stack.
    stack: Option<i64>,
    state: State,
}

impl Call {
    /// The pointers in the argument registers, by their spots. The callee may take fewer.
    pub(crate) fn arguments(&self) -> impl Iterator<Item = (u32, Pointer)> {
        let pairs = spot::ARGUMENTS.into_iter().zip(ARGUMENTS);
        pairs.filter_map(|(spot, register)| Some((spot, self.state.registers[register]?)))
    }

    /// Whether the caller's stack pointer is known. It is not after `alloca`.
    pub(crate) fn is_frame_known(&self) -> bool {
        self.stack.is_some()
    }

    /// The pointer that the callee finds at this spot.
    pub(crate) fn argument(&self, spot: u32) -> Option<Pointer> {
        match spot.checked_sub(spot::STACK) {
            Some(offset) => self.load(
                Pointer::to(Root::Frame)
                    .plus(self.stack?)
                    .plus(offset.into()),
            ),
            None => Some(self.arguments().find(|&(own, _)| own == spot)?.1),
        }
    }

    /// The pointer that lies there at the time of the call.
    pub(crate) fn load(&self, from: Pointer) -> Option<Pointer> {
        self.state.load(from)
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct State {
    pub(super) registers: [Option<Pointer>; 16],
    /// The pointers that have been put in the frame, by their offsets there.
    slots: BTreeMap<i64, Pointer>,
    /// By DWARF's numbers, a bit for each register that was last cleared or loaded from a variable.
    fillers: u64,
}

impl State {
    pub(super) fn at_entry() -> Self {
        let mut state = State::default();
        for (spot, register) in spot::ARGUMENTS.into_iter().zip(ARGUMENTS) {
            state.registers[register] = Some(Pointer::to(Root::Argument(spot)));
        }
        state.registers[RSP] = Some(Pointer::to(Root::Frame).plus(-8));
        state
    }

    /// Takes in the state of another path, and gives whether that has changed anything.
    pub(super) fn merge(&mut self, other: &State) -> bool {
        let mut has_changed = other.fillers & !self.fillers != 0;
        self.fillers |= other.fillers;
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

    fn load(&self, from: Pointer) -> Option<Pointer> {
        if !from.is_in_frame() {
            return from.load();
        }
        let given = u32::try_from(from.offset)
            .ok()
            .filter(|&offset| offset < spot::STACK);
        let given = given.map(|offset| Pointer::to(Root::Argument(spot::STACK + offset)));
        self.slots.get(&from.offset).copied().or(given)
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
        let unscaled = || {
            self.register(index)
                .filter(|_| instruction.memory_index_scale() == 1)
        };
        let pointer = pointer.or_else(unscaled)?.plus(displacement);
        Some(if index == Register::None {
            pointer
        } else {
            pointer.varying()
        })
    }

    fn value(&self, instruction: &Instruction, operand: u32) -> Option<Pointer> {
        match instruction.op_kind(operand) {
            OpKind::Register => self.register(instruction.op_register(operand)),
            OpKind::Memory if instruction.memory_size().size() == 8 => {
                self.load(self.operand(instruction)?)
            }
            _ => None,
        }
    }

    /// The pointer that an instruction leaves in its first operand.
    fn result(&self, instruction: &Instruction) -> Option<Pointer> {
        /// Where an aligned stack lies is unknown, so it is put well clear of the rest.
        const REALIGNED: i64 = -(1 << 40);
        let amount = instruction
            .try_immediate(1)
            .ok()
            .map(|amount| i64::from(amount as i32));
        let own = || self.register(instruction.op0_register());
        match (instruction.mnemonic(), amount) {
            (Mnemonic::Mov, _) => self.value(instruction, 1),
            (Mnemonic::Lea, _) => self.operand(instruction),
            (Mnemonic::Inc, _) => Some(own()?.plus(1)),
            (Mnemonic::Dec, _) => Some(own()?.plus(-1)),
            (Mnemonic::Add, Some(amount)) => Some(own()?.plus(amount)),
            (Mnemonic::Sub, Some(amount)) => Some(own()?.plus(-amount)),
            (Mnemonic::Add, None) => Some(own().or(self.value(instruction, 1))?.varying()),
            (Mnemonic::And, _) if instruction.op0_register() == Register::RSP => {
                Some(Pointer::to(Root::Frame).plus(REALIGNED))
            }
            (mnemonic, _) if (Mnemonic::Cmova..=Mnemonic::Cmovs).contains(&mnemonic) => {
                own().or(self.value(instruction, 1))
            }
            _ => None,
        }
    }

    fn write(&mut self, to: Pointer, size: u64, value: Option<Pointer>) {
        if to.is_in_frame() && !to.varies {
            self.slots
                .retain(|offset, _| !to.bytes(size).contains(offset));
            self.slots.extend(value.map(|value| (to.offset, value)));
        }
    }

    /// Whether an instruction gives its first operand zeros, or a copy of a variable.
    fn is_filler(&self, instruction: &Instruction, constants: &[Range<u64>]) -> bool {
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
                number(register).is_some_and(|number| self.fillers >> number & 1 == 1)
            }
            (_, OpKind::Memory) => {
                !matches!(instruction.memory_base(), Register::RIP | Register::None)
                    || !constants.iter().any(|range| range.contains(&address))
            }
            _ => instruction.try_immediate(source).ok() == Some(0),
        }
    }

    /// For an instruction that is no call, jump or return.
    pub(super) fn step(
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
                if at.varies || self.is_filler(instruction, constants) {
                    note(Event::Fill(at, size));
                }
                self.write(at, size, result);
            }
        }
        let mnemonic = instruction.mnemonic();
        match (mnemonic, instruction.op0_kind()) {
            (Mnemonic::Mov, OpKind::Memory) => result.map(Event::Store),
            (Mnemonic::Mov | Mnemonic::Lea, _) => result
                .filter(|result| result.is_in_frame())
                .map(Event::Address),
            // On its way to memory, together with another word.
            (Mnemonic::Movq | Mnemonic::Vmovq, OpKind::Register) => {
                self.value(instruction, 1).map(Event::Store)
            }
            _ => None,
        }
        .into_iter()
        .for_each(&mut *note);
        if let (Mnemonic::Push, Some(top)) = (mnemonic, top) {
            let value = self.value(instruction, 0);
            value.map(Event::Store).into_iter().for_each(note);
            self.write(top.plus(-8), 8, value);
        }

        if let Some(target) =
            number(instruction.op0_register()).filter(|_| writes(info.op0_access()))
        {
            let is_filler = self.is_filler(instruction, constants);
            self.fillers = self.fillers & !(1 << target) | u64::from(is_filler) << target;
        }
        let after_leave = self.register(Register::RBP).map(|frame| frame.plus(8));
        for used in info
            .used_registers()
            .iter()
            .filter(|used| writes(used.access()))
        {
            if let Some(register) = number(used.register()).and_then(|n| self.registers.get_mut(n))
            {
                *register = None;
            }
        }
        let (target, pushed) = (
            instruction.op0_register(),
            instruction.stack_pointer_increment(),
        );
        if mnemonic == Mnemonic::Leave {
            self.registers[RSP] = after_leave;
        } else if pushed != 0 {
            self.registers[RSP] = top.map(|top| top.plus(pushed.into()));
        } else if let Some(target) =
            number(target).filter(|_| target.is_gpr64() && result.is_some())
        {
            self.registers[target] = result;
        }
    }

    pub(super) fn call(&self, instruction: &Instruction, pushed: i64) -> Event {
        let target = Some(instruction.near_branch_target()).filter(|&target| target != 0);
        Event::Call(Box::new(Call {
            target,
            is_computed: target.is_none() && !instruction.is_ip_rel_memory_operand(),
            end: instruction.next_ip(),
            stack: self.registers[RSP].map(|top| top.plus(8 - pushed).offset),
            state: self.clone(),
        }))
    }
}
