//! Follows the addresses that an ifunc's resolver moves between registers and local variables.

use std::collections::BTreeMap;

use iced_x86::{
    ConditionCode, Instruction, InstructionInfoFactory, Mnemonic, OpAccess, OpKind, Register,
};

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Place {
    Register(Register),
    /// A local variable, as a base register and a displacement.
    Stack(Register, u64),
}

const RESULT: Place = Place::Register(Register::RAX);

/// The places that hold addresses in the module, at one point on a path.
#[derive(Clone, Default, PartialEq, Eq, Hash)]
pub(crate) struct HeldAddresses(BTreeMap<Place, u64>);

impl HeldAddresses {
    pub(crate) fn result(&self) -> Option<u64> {
        self.0.get(&RESULT).copied()
    }

    pub(crate) fn after_call(&self, result: Option<u64>) -> Self {
        use Register::{R12, R13, R14, R15, RBP, RBX};
        let mut held = self.0.clone();
        held.retain(|place, _| match place {
            Place::Register(register) => matches!(register, RBX | RBP | R12 | R13 | R14 | R15),
            Place::Stack(..) => true,
        });
        held.extend(result.map(|address| (RESULT, address)));
        Self(held)
    }
}

/// Whether it is a conditional move, or the like.
pub(crate) fn may_do_nothing(instruction: &Instruction) -> bool {
    instruction.condition_code() != ConditionCode::None
}

pub(crate) struct Interpreter {
    /// The GOT slots that lead to the module's own functions, with their addresses.
    slots: BTreeMap<u64, u64>,
    factory: InstructionInfoFactory,
}

impl Interpreter {
    pub(crate) fn new(slots: BTreeMap<u64, u64>) -> Self {
        let factory = InstructionInfoFactory::new();
        Self { slots, factory }
    }

    /// `is_address` tells whether a constant in the code can be an address in the module.
    pub(crate) fn execute(
        &mut self,
        instruction: &Instruction,
        HeldAddresses(held): &mut HeldAddresses,
        is_address: impl Fn(u64) -> bool,
    ) {
        let relative =
            (instruction.is_ip_rel_memory_operand()).then(|| instruction.ip_rel_memory_address());
        let copied = match instruction.mnemonic() {
            Mnemonic::Lea => relative,
            _ if instruction.op_count() != 2 => None,
            Mnemonic::Mov if let Ok(number) = instruction.try_immediate(1) => {
                is_address(number).then_some(number)
            }
            mnemonic if mnemonic == Mnemonic::Mov || may_do_nothing(instruction) => {
                match place_of(instruction, 1) {
                    Some(source) => held.get(&source).copied(),
                    None => relative.and_then(|slot| self.slots.get(&slot).copied()),
                }
            }
            _ => None,
        };
        let is_write = |access| !matches!(access, OpAccess::Read | OpAccess::CondRead);
        let info = self.factory.info(instruction);
        for used in info.used_registers() {
            let register = used.register().full_register();
            if is_write(used.access()) {
                held.retain(|place, _| match *place {
                    Place::Register(holder) | Place::Stack(holder, _) => holder != register,
                });
            }
        }
        if let Some(place) = place_of(instruction, 0).filter(|_| is_write(info.op0_access())) {
            held.remove(&place);
            held.extend(copied.map(|address| (place, address)));
        }
    }
}

fn place_of(instruction: &Instruction, operand: u32) -> Option<Place> {
    if operand >= instruction.op_count() {
        return None;
    }
    let (register, base) = (instruction.op_register(operand), instruction.memory_base());
    let is_local = matches!(base, Register::RBP | Register::RSP)
        && instruction.memory_index() == Register::None;
    match instruction.op_kind(operand) {
        OpKind::Register => Some(Place::Register(register.full_register())),
        OpKind::Memory if is_local => Some(Place::Stack(base, instruction.memory_displacement64())),
        _ => None,
    }
}
