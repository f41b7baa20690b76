//! Follows a function's first instructions, to learn where each byte that it was given ends up.
//!
//! In a debug build DWARF places a parameter in a stack slot that is filled only later. Tracing the
//! slot back to the register that filled it shows where the parameter was at the entry.

use std::collections::HashMap;
use std::ops::Range;

use fntrace_libmcount::plan::spot;
use iced_x86::{
    Decoder, FlowControl, Instruction, InstructionInfoFactory, Mnemonic, OpKind, Register,
};

use super::registers::{
    CALLEE_SAVED, REALIGNED, REGISTERS, RSP, immediate, number, spot_of, writes, written,
};
use crate::dwarf::{Base, Convention, Storage};

const MAX_INSTRUCTIONS: usize = 256;

/// For each byte, the spot that it was in at the entry.
type Origins = [Option<u32>; 16];

/// DWARF's number for r12 to r15, if an origin is in one. Only conventions that we don't know pass
/// arguments there, so no plan can read such a spot.
pub(crate) fn unusual_register(origin: u32) -> Option<usize> {
    (spot::END..spot::STACK)
        .contains(&origin)
        .then(|| (origin - spot::END) as usize / 8)
}

#[derive(Clone)]
pub(crate) struct Prologue<'a> {
    code: &'a [u8],
    entry: u64,
    /// The next instruction.
    address: u64,
    steps: usize,
    /// Whether a first call may be gcc's of mcount, which keeps every argument.
    may_call_mcount: bool,
    has_ended: bool,
    registers: [Origins; REGISTERS],
    /// For registers that point into the stack, the offset from the frame address.
    pointers: [Option<i64>; 16],
    /// What each byte of the stack was first filled with, and what it holds now.
    stack: HashMap<i64, [Option<u32>; 2]>,
    /// The stack pointer once the frame has been made.
    frame: Option<i64>,
    /// Whether an argument has been stored or a call made, so that the frame must be whole.
    has_frame: bool,
    /// The offsets in the caller's frame that have been used.
    loads: Vec<i64>,
}

impl<'a> Prologue<'a> {
    pub(crate) fn new(code: &'a [u8], entry: u64, may_call_mcount: bool) -> Self {
        let mut registers = [[None; 16]; REGISTERS];
        for (number, bytes) in registers.iter_mut().enumerate().skip(1) {
            let size = if number < 16 { 8 } else { 16 };
            let unusual = matches!(number, 12..16).then_some(spot::END + 8 * number as u32);
            for (index, byte) in bytes.iter_mut().take(size).enumerate() {
                *byte = spot_of(number).or(unusual).map(|spot| spot + index as u32);
            }
        }
        let mut pointers = [None; 16];
        pointers[RSP] = Some(-8);
        Prologue {
            code,
            entry,
            address: entry,
            steps: 0,
            may_call_mcount,
            has_ended: false,
            registers,
            pointers,
            stack: HashMap::new(),
            frame: Some(-8),
            has_frame: false,
            loads: Vec::new(),
        }
    }

    pub(crate) fn in_convention(mut self, convention: Convention) -> Self {
        // In Microsoft's convention the caller leaves the first 32 bytes of its stack empty.
        if convention == Convention::Alternate {
            self.stack
                .extend((0..32).map(|address| (address, [None; 2])));
        }
        self
    }

    /// Runs up to an instruction, or as far as control surely goes. Gives whether it got there.
    pub(crate) fn run_to(&mut self, target: u64) -> bool {
        let rest = &self.code[(self.address - self.entry) as usize..];
        let mut decoder = Decoder::with_ip(64, rest, self.address, 0);
        let mut info = None;
        while self.address < target && !self.has_ended {
            let instruction = decoder.decode();
            let flow = instruction.flow_control();
            let is_call = matches!(flow, FlowControl::Call | FlowControl::IndirectCall);
            self.steps += 1;
            self.has_ended = self.steps > MAX_INSTRUCTIONS
                || matches!(instruction.mnemonic(), Mnemonic::Pop | Mnemonic::Leave)
                || !is_call && flow != FlowControl::Next;
            if self.has_ended {
                break;
            }
            if is_call {
                self.call();
            } else {
                let info = info.get_or_insert_with(InstructionInfoFactory::new);
                self.step(&instruction, info);
            }
            self.address = instruction.next_ip();
        }
        self.address == target
    }

    /// Where the byte at `offset` in some storage was at the entry.
    pub(crate) fn origin(
        &self,
        storage: Storage,
        offset: u64,
        frame_base: Option<Base>,
    ) -> Option<u32> {
        match storage {
            Storage::Register(number) => *self
                .registers
                .get(usize::from(number))?
                .get(offset as usize)?,
            Storage::Memory(base, start) => {
                let address = self.resolve(base, frame_base)?.checked_add(start)?;
                self.stack_byte(address.checked_add_unsigned(offset)?)[0]
            }
            Storage::Behind(..) => None,
        }
    }

    /// Where the pointer to some storage was at the entry, if it was given to the function.
    pub(crate) fn pointer_origin(&self, storage: Storage, frame_base: Option<Base>) -> Option<u32> {
        let pointer = match storage {
            Storage::Memory(Base::Register(number), 0) => Storage::Register(number),
            Storage::Behind(base, start) => Storage::Memory(base, start),
            _ => return None,
        };
        let first = self.origin(pointer, 0, frame_base)?;
        (self.origin(pointer, 7, frame_base)? == first + 7).then_some(first)
    }

    /// Whether any of these bytes of the stack, as the caller left it, has been used.
    pub(crate) fn has_loaded(&self, spots: Range<u32>) -> bool {
        let offset = |spot| i64::from(spot) - i64::from(spot::STACK);
        let offsets = offset(spots.start)..offset(spots.end);
        self.loads.iter().any(|load| offsets.contains(load))
    }

    fn resolve(&self, base: Base, frame_base: Option<Base>) -> Option<i64> {
        match (base, frame_base) {
            (Base::Cfa, _) | (Base::Frame, Some(Base::Cfa)) => Some(0),
            (Base::Frame, Some(Base::Register(number))) if usize::from(number) == RSP => self.frame,
            (Base::Register(number), _) | (Base::Frame, Some(Base::Register(number))) => {
                *self.pointers.get(usize::from(number))?
            }
            (Base::Frame, _) => None,
        }
    }

    fn stack_byte(&self, address: i64) -> [Option<u32>; 2] {
        let given = (0..1 << 29)
            .contains(&address)
            .then(|| spot::STACK + address as u32);
        self.stack.get(&address).copied().unwrap_or([given; 2])
    }

    fn fill(&mut self, address: i64, origins: &[Option<u32>]) {
        for (address, &origin) in (address..).zip(origins) {
            let first = self.stack_byte(address)[0].or(origin);
            self.stack.insert(address, [first, origin]);
        }
    }

    /// The offset from the frame address of an instruction's memory operand.
    fn operand_address(&self, instruction: &Instruction) -> Option<i64> {
        let base = (*self.pointers.get(number(instruction.memory_base())?)?)?;
        (instruction.memory_index() == Register::None)
            .then(|| base + i64::from(instruction.memory_displacement32() as i32))
    }

    fn read(&self, instruction: &Instruction, operand: u32) -> Origins {
        let mut origins = [None; 16];
        let register = instruction.op_register(operand);
        match (instruction.op_kind(operand), number(register)) {
            (OpKind::Register, Some(number)) if !is_high_byte(register) => {
                let size = register.size().min(16);
                origins[..size].copy_from_slice(&self.registers[number][..size]);
            }
            (OpKind::Memory, _) => {
                let size = instruction.memory_size().size().min(16);
                let start = self.operand_address(instruction);
                let addresses = start.into_iter().flat_map(|start| start..);
                for (origin, address) in origins[..size].iter_mut().zip(addresses) {
                    *origin = self.stack_byte(address)[1];
                }
            }
            _ => {}
        }
        origins
    }

    fn call(&mut self) {
        self.has_frame = true;
        if std::mem::take(&mut self.may_call_mcount) {
            return;
        }
        for number in (0..REGISTERS).filter(|number| !CALLEE_SAVED.contains(number)) {
            self.clear(number);
        }
    }

    fn clear(&mut self, number: usize) {
        self.registers[number] = [None; 16];
        if let Some(pointer) = self.pointers.get_mut(number) {
            *pointer = None;
        }
    }

    fn step(&mut self, instruction: &Instruction, info: &mut InstructionInfoFactory) {
        let copied = copied_bytes(instruction).map(|(operand, size)| {
            let mut origins = self.read(instruction, operand);
            origins[size..].fill(None);
            origins
        });
        let is_store = instruction.op0_kind() == OpKind::Memory && copied.is_some();
        let used = self.operand_address(instruction).filter(|_| !is_store);
        self.loads.extend(used.filter(|&offset| offset >= 0));
        let pointer = self.new_pointer(instruction);
        let before = self.pointers[RSP];
        if instruction.op0_kind() == OpKind::Memory
            && writes(info.info(instruction).op0_access())
            && let Some(address) = self.operand_address(instruction)
        {
            let origins = copied.unwrap_or_default();
            self.has_frame |= origins[0].is_some();
            let size = instruction.memory_size().size().min(16);
            self.fill(address, &origins[..size]);
        }
        written(info.info(instruction)).for_each(|number| self.clear(number));

        let target = instruction.op0_register();
        let pushed = i64::from(instruction.stack_pointer_increment());
        if pushed != 0 {
            self.pointers[RSP] = before.map(|before| before + pushed);
        } else if let Some(number) = number(target).filter(|_| !is_high_byte(target)) {
            if let Some(origins) = copied {
                self.registers[number] = origins;
            }
            if number < 16 && pointer.is_some() {
                self.pointers[number] = pointer;
            }
        }
        if !self.has_frame && self.pointers[RSP] < self.frame {
            self.frame = self.pointers[RSP];
        }
    }

    /// The place in the stack that an instruction makes its first operand point to.
    fn new_pointer(&self, instruction: &Instruction) -> Option<i64> {
        let pointer = |register: Register| {
            let number = number(register).filter(|_| register.is_gpr64())?;
            *self.pointers.get(number)?
        };

        let target = Some(instruction.op0_register()).filter(|register| register.is_gpr64())?;
        match instruction.mnemonic() {
            Mnemonic::Mov => pointer(instruction.op1_register()),
            Mnemonic::Lea => self.operand_address(instruction),
            Mnemonic::Add => Some(pointer(target)? + immediate(instruction)?),
            Mnemonic::Sub => Some(pointer(target)? - immediate(instruction)?),
            Mnemonic::And if target == Register::RSP => Some(REALIGNED),
            _ => None,
        }
    }
}

fn is_high_byte(register: Register) -> bool {
    use Register::{AH, BH, CH, DH};
    matches!(register, AH | BH | CH | DH)
}

/// If an instruction copies the low bytes of an operand to its first one, which and how many.
pub(super) fn copied_bytes(instruction: &Instruction) -> Option<(u32, usize)> {
    use Mnemonic::*;
    let size = match instruction.mnemonic() {
        // This is how a `bool` is stored.
        And if instruction.try_immediate(1).ok() == Some(1) => return Some((0, 1)),
        Mov | Movzx | Movsx | Movsxd | Movaps | Movups | Movapd | Movupd | Movdqa | Movdqu
        | Vmovaps | Vmovups | Vmovapd | Vmovupd | Vmovdqa | Vmovdqu => 16,
        Movq | Movsd | Movlps | Movlpd | Vmovq | Vmovsd | Vmovlps | Vmovlpd => 8,
        Movd | Movss | Vmovd | Vmovss => 4,
        _ => return None,
    };
    (instruction.op_count() == 2).then_some((1, size))
}
