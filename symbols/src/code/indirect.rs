//! Indirect functions (ifuncs), and the implementations among which their resolvers choose.
//!
//! A library is patched before its resolvers run. So every path through a resolver is followed, to
//! learn which addresses it can return.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use goblin::elf::sym::STT_GNU_IFUNC;
use iced_x86::{
    ConditionCode, Decoder, DecoderOptions, FlowControl, Instruction, InstructionInfoFactory,
    Mnemonic, OpAccess, OpKind, Register,
};

use super::names::{self, Named};
use crate::Elf;

/// A resolver is a few dozen instructions.
const MOST_STEPS: usize = 20_000;
/// Without optimisation a resolver calls a helper that makes the choice.
const DEEPEST_CALL: u32 = 2;

/// A function whose code is chosen when its module is loaded.
#[derive(Clone, Debug)]
pub struct IndirectFunction<'a> {
    /// Its symbols, the best first.
    pub names: Vec<&'a [u8]>,
    /// The addresses that its resolver can return, sorted.
    pub implementations: Vec<u64>,
    /// Whether it can return no others. It may take one from a table, or from the vDSO.
    pub is_complete: bool,
}

impl Elf {
    /// The indirect functions that have symbols, those with the best names first.
    pub fn indirect_functions(&self) -> Vec<IndirectFunction<'_>> {
        let symbols = self.defined_symbols();
        let named = names::by_address(symbols.filter(|symbol| symbol.kind == STT_GNU_IFUNC));
        if named.is_empty() {
            return Vec::new();
        }
        let own_imports = self.imports().into_iter();
        let own_imports = own_imports.filter_map(|import| Some((import.slot, import.definition?)));
        let mut paths = Paths {
            elf: self,
            slots: own_imports.collect(),
            frames: self.unwind_index(),
            factory: InstructionInfoFactory::new(),
            steps_left: 0,
        };
        let mut functions = Vec::from_iter(named.into_iter().map(|named| paths.explore(named)));
        functions.sort_by_key(|function| (function.names[0].len(), function.names[0]));
        functions
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
enum Place {
    Register(Register),
    /// A local variable, as a base register and a displacement.
    Stack(Register, u64),
}

/// The places that are known to hold addresses in the module.
type Known = BTreeMap<Place, u64>;

const RESULT: Place = Place::Register(Register::RAX);

struct Paths<'a> {
    elf: &'a Elf,
    /// The GOT slots that lead to the module's own functions.
    slots: BTreeMap<u64, u64>,
    /// The start of each FDE's code with the FDE's address, sorted.
    frames: Vec<(u64, u64)>,
    factory: InstructionInfoFactory,
    steps_left: usize,
}

impl Paths<'_> {
    fn explore<'n>(&mut self, resolver: Named<'n>) -> IndirectFunction<'n> {
        self.steps_left = MOST_STEPS;
        let results = self.results_of(resolver.address, 0);
        IndirectFunction {
            names: [vec![resolver.name], resolver.aliases].concat(),
            is_complete: !results.contains(&None),
            implementations: results.into_iter().flatten().collect(),
        }
    }

    /// What the function at `entry` can return, with `None` for all that is not known.
    fn results_of(&mut self, entry: u64, depth: u32) -> BTreeSet<Option<u64>> {
        let (mut results, mut seen) = (BTreeSet::new(), HashSet::new());
        let mut pending = vec![(entry, Known::new())];
        while let Some((address, mut known)) = pending.pop() {
            if !seen.insert((address, known.clone())) {
                continue;
            }
            let code = self.elf.bytes_from(address).filter(|_| self.steps_left > 0);
            let Some(code) = code else {
                results.insert(None);
                continue;
            };
            self.steps_left -= 1;
            let instruction = Decoder::with_ip(64, code, address, DecoderOptions::NONE).decode();
            let (next, target) = (instruction.next_ip(), instruction.near_branch_target());
            match instruction.flow_control() {
                FlowControl::Next => {
                    // A conditional move may as well do nothing.
                    if instruction.condition_code() != ConditionCode::None {
                        pending.push((next, known.clone()));
                    }
                    self.execute(&instruction, &mut known);
                    pending.push((next, known));
                }
                FlowControl::ConditionalBranch => {
                    pending.extend([(next, known.clone()), (target, known)]);
                }
                FlowControl::UnconditionalBranch => pending.push((target, known)),
                FlowControl::Return => _ = results.insert(known.get(&RESULT).copied()),
                // What follows a call that never returns is another function.
                FlowControl::Call | FlowControl::IndirectCall if self.ends_function(next) => {}
                FlowControl::Call | FlowControl::IndirectCall => {
                    known.retain(|place, _| outlasts_call(*place));
                    let returned = match target != 0 && depth < DEEPEST_CALL {
                        true => self.results_of(target, depth + 1),
                        false => BTreeSet::from([None]),
                    };
                    for value in returned {
                        let mut after = known.clone();
                        after.extend(value.map(|value| (RESULT, value)));
                        pending.push((next, after));
                    }
                }
                FlowControl::Exception | FlowControl::Interrupt => {}
                _ => _ = results.insert(None),
            }
        }
        results
    }

    fn ends_function(&self, address: u64) -> bool {
        let after = self.frames.partition_point(|&(start, _)| start < address);
        self.frames[..after].last().is_some_and(|&(start, fde)| {
            let size = self.elf.frame_at(fde).map(|frame| frame.size());
            size == Some(address - start)
        })
    }

    fn execute(&mut self, instruction: &Instruction, known: &mut Known) {
        let value = self.copied_value(instruction, known);
        let is_write = |access| !matches!(access, OpAccess::Read | OpAccess::CondRead);
        let info = self.factory.info(instruction);
        for used in info.used_registers() {
            let register = used.register().full_register();
            if is_write(used.access()) {
                known.retain(|place, _| match *place {
                    Place::Register(holder) | Place::Stack(holder, _) => holder != register,
                });
            }
        }
        if let Some(place) = place_of(instruction, 0).filter(|_| is_write(info.op0_access())) {
            known.remove(&place);
            known.extend(value.map(|value| (place, value)));
        }
    }

    /// The address that the instruction puts into its first operand, if it is a copy of one.
    fn copied_value(&self, instruction: &Instruction, known: &Known) -> Option<u64> {
        let relative =
            (instruction.is_ip_rel_memory_operand()).then(|| instruction.ip_rel_memory_address());
        let is_conditional = instruction.condition_code() != ConditionCode::None;
        match instruction.mnemonic() {
            Mnemonic::Lea => relative,
            _ if instruction.op_count() != 2 => None,
            Mnemonic::Mov if instruction.try_immediate(1).is_ok() => Some(instruction.immediate(1))
                .filter(|_| !self.elf.is_position_independent())
                .filter(|&address| self.elf.bytes_from(address).is_some()),
            mnemonic if mnemonic == Mnemonic::Mov || is_conditional => {
                match place_of(instruction, 1) {
                    Some(source) => known.get(&source).copied(),
                    None => self.slots.get(&relative?).copied(),
                }
            }
            _ => None,
        }
    }
}

fn place_of(instruction: &Instruction, operand: u32) -> Option<Place> {
    if operand >= instruction.op_count() {
        return None;
    }
    let base = instruction.memory_base();
    let is_local = matches!(base, Register::RBP | Register::RSP)
        && instruction.memory_index() == Register::None;
    match instruction.op_kind(operand) {
        OpKind::Register => Some(Place::Register(
            instruction.op_register(operand).full_register(),
        )),
        OpKind::Memory if is_local => Some(Place::Stack(base, instruction.memory_displacement64())),
        _ => None,
    }
}

fn outlasts_call(place: Place) -> bool {
    use Register::{R12, R13, R14, R15, RBP, RBX};
    matches!(
        place,
        Place::Stack(..) | Place::Register(RBX | RBP | R12 | R13 | R14 | R15)
    )
}
