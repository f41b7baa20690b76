//! Indirect functions (ifuncs), and the implementations among which their resolvers choose.
//!
//! A library is patched before its resolvers run. So every path through a resolver is followed, to
//! learn which addresses it can return.

use std::collections::{BTreeSet, HashSet};

use goblin::elf::sym::STT_GNU_IFUNC;

use super::names::{self, SymbolGroup};
use crate::Elf;
use crate::arch::instruction::decode;
use crate::arch::resolver::{HeldAddresses, Interpreter, may_do_nothing};
use crate::instruction::{Control, ControlFlow};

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
            interpreter: Interpreter::new(own_imports.collect()),
            unwind_index: self.unwind_index(),
            steps_left: 0,
        };
        let mut functions = Vec::from_iter(named.into_iter().map(|named| paths.explore(named)));
        functions.sort_by_key(|function| (function.names[0].len(), function.names[0]));
        functions
    }
}

/// Follows the paths through resolvers.
struct Paths<'a> {
    elf: &'a Elf,
    interpreter: Interpreter,
    /// The start of each FDE's code with the FDE's address, sorted.
    unwind_index: Vec<(u64, u64)>,
    steps_left: usize,
}

impl Paths<'_> {
    fn explore<'n>(&mut self, resolver: SymbolGroup<'n>) -> IndirectFunction<'n> {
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
        let mut pending = vec![(entry, HeldAddresses::default())];
        while let Some((address, mut held)) = pending.pop() {
            if !seen.insert((address, held.clone())) {
                continue;
            }
            let code = self.elf.bytes_from(address).filter(|_| self.steps_left > 0);
            let Some(code) = code else {
                results.insert(None);
                continue;
            };
            self.steps_left -= 1;
            let Some(instruction) = decode(code, address).next() else {
                continue;
            };
            let (next, target) = (instruction.end(), instruction.target());
            match instruction.control() {
                Control::Next => {
                    if may_do_nothing(&instruction) {
                        pending.push((next, held.clone()));
                    }
                    let is_address = |number| {
                        !self.elf.is_position_independent() && self.elf.bytes_from(number).is_some()
                    };
                    self.interpreter
                        .execute(&instruction, &mut held, is_address);
                    pending.push((next, held));
                }
                Control::ConditionalJump => pending.extend([(next, held.clone()), (target, held)]),
                Control::Jump => pending.push((target, held)),
                Control::Return => _ = results.insert(held.result()),
                // What follows a call that never returns is another function.
                Control::Call | Control::IndirectCall if self.ends_function(next) => {}
                Control::Call | Control::IndirectCall => {
                    let returned = match target != 0 && depth < DEEPEST_CALL {
                        true => self.results_of(target, depth + 1),
                        false => BTreeSet::from([None]),
                    };
                    for result in returned {
                        pending.push((next, held.after_call(result)));
                    }
                }
                Control::Trap => {}
                Control::IndirectJump | Control::Other => _ = results.insert(None),
            }
        }
        results
    }

    fn ends_function(&self, address: u64) -> bool {
        let last = (self.elf).fde_around(&self.unwind_index, address.wrapping_sub(1));
        last.is_some_and(|(start, size)| size == address.wrapping_sub(start))
    }
}
