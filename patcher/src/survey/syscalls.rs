//! Lists a module's `syscall` instructions, and follows the registers back from each to its number.

use std::collections::{BTreeSet, HashSet};

use super::extents::{Extent, Extents};
use super::{Survey, unnamed_code};
use crate::arch::registers::{Effect, Register, RegisterFlow, SYSCALL_NUMBER};
use crate::arch::{
    Instruction, branch_target, ends_flow, is_filler, is_syscall, is_system, sets_reserved_register,
};
use crate::module::{Body, BodyKind, Section};
use crate::reference::{Kind, Reference};

/// One `syscall` instruction.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Syscall {
    /// Its file address.
    pub address: u64,
    /// All the numbers that the call can have, sorted, unless the code does not tell.
    pub numbers: Option<Vec<u32>>,
}

/// Tiles `code` with `bodies`, and with more for the system instructions that lie between them.
/// Gives the indices of the extents that hold one, of which all landing places are kept.
pub(super) fn tile<'a>(code: &[Section<'a>], mut bodies: Vec<Body>) -> (Extents<'a>, Vec<usize>) {
    let opcodes: Vec<u64> = code.iter().flat_map(Section::system_opcodes).collect();
    let indices = |find: &dyn Fn(u64) -> Option<usize>| {
        BTreeSet::from_iter(opcodes.iter().filter_map(|&address| find(address)))
    };
    let mut extents = Extents::new(code, &mut bodies);
    let known = bodies.len();
    for index in indices(&|at| extents.find(at).filter(|&index| !extents[index].holds(at))) {
        bodies.extend(unnamed_code::bodies(&extents[index]));
    }
    if bodies.len() > known {
        extents = Extents::new(code, &mut bodies);
    }
    let mut found = Vec::from_iter(indices(&|at| extents.body_around(at)));
    found.retain(|&index| {
        let mut code = extents[index].instructions().into_iter();
        code.any(|instruction| is_system(&instruction))
    });
    for &index in &found {
        extents.make_movable(extents[index].start);
    }
    (extents, found)
}

impl Survey<'_> {
    /// The `syscall` instructions, sorted by address. Data that only looks like one is left out.
    pub fn syscalls(&self) -> Vec<Syscall> {
        let mut found = Vec::new();
        for listing in self.listings() {
            for at in listing.positions(is_syscall) {
                let numbers = listing.numbers(at);
                if listing.is_reached(at, numbers.is_some()) {
                    let address = listing.code[at].ip();
                    found.push(Syscall { address, numbers });
                }
            }
        }
        found
    }

    /// Whether the module has an instruction that sets the reserved register.
    pub fn sets_reserved_register(&self) -> bool {
        self.listings().any(|listing| {
            (listing.positions(sets_reserved_register)).any(|at| listing.is_reached(at, false))
        })
    }

    fn listings(&self) -> impl Iterator<Item = Listing<'_>> {
        let indices = self.with_system_instruction.iter();
        indices.filter_map(|&index| {
            let (extent, facts) = (self.extents[index], &self.facts[index]);
            let listing = Listing {
                survey: self,
                extent,
                code: extent.instructions().into_iter().collect(),
            };
            (!facts.has_data && !facts.is_out_of_focus && listing.runs_here()).then_some(listing)
        })
    }
}

/// The instructions of a body that holds a system instruction. A position is an index into `code`.
struct Listing<'s> {
    survey: &'s Survey<'s>,
    extent: Extent<'s>,
    code: Vec<Instruction>,
}

impl Listing<'_> {
    fn positions(&self, test: fn(&Instruction) -> bool) -> impl Iterator<Item = usize> {
        (0..self.code.len()).filter(move |&at| test(&self.code[at]))
    }

    fn references_to(&self, at: usize) -> &[Reference] {
        let address = self.code[at].ip();
        self.survey.references_to(address..address + 1)
    }

    /// Whether the body is code that runs where it is. What is only pointed to, and names nothing
    /// outside itself, may be a table, or a template that the program copies elsewhere.
    fn runs_here(&self) -> bool {
        let (survey, extent) = (self.survey, &self.extent);
        let comes_from_outside = |reference: &Reference| {
            !matches!(reference.kind, Kind::Pointer | Kind::Data) && !extent.holds(reference.source)
        };
        let leaves = |instruction: &Instruction| {
            branch_target(instruction).is_some_and(|target| {
                !extent.holds(target) && !survey.bytes_from(target).is_empty()
            })
        };
        let entered = survey.entered(extent.start);
        extent.kind != BodyKind::Label
            || entered.by_call
            || entered.by_falling_through
            || (survey.references_to(extent.start..extent.end).iter()).any(comes_from_outside)
            || self.code.iter().any(leaves)
    }

    /// Whether control can get to position `at`. Data may follow a `ret`, and is pointed to as code
    /// is, so a pointer is not enough unless there is another sign of code.
    fn is_reached(&self, at: usize, has_number: bool) -> bool {
        let Some(run_start) = (1..=at).rfind(|&at| ends_flow(&self.code[at - 1])) else {
            return true;
        };
        let leads_here = |reference: &Reference| match reference.kind {
            Kind::Data => false,
            Kind::Pointer => has_number && self.survey.is_landing(reference.target),
            _ => true,
        };
        (run_start..=at)
            .flat_map(|at| self.references_to(at))
            .any(leads_here)
    }

    fn numbers(&self, at: usize) -> Option<Vec<u32>> {
        let mut flow = RegisterFlow::new();
        let mut numbers = BTreeSet::new();
        // A register before a position, and what has replaced its low byte since.
        let mut open: Vec<(usize, Register, Option<u8>)> = vec![(at, SYSCALL_NUMBER, None)];
        let mut seen = HashSet::new();
        while let Some((at, register, low)) = open.pop() {
            for before in self.predecessors(at)? {
                let next = match flow.effect(&self.code[before], register) {
                    Effect::Keeps => (before, register, low),
                    Effect::Copies(source) => (before, source, low),
                    Effect::SetsLowByte(byte) => (before, register, low.or(Some(byte))),
                    Effect::Sets(value) => {
                        numbers.insert(low.map_or(value, |low| value & !0xff | u32::from(low)));
                        continue;
                    }
                    Effect::Unknown => return None,
                };
                open.extend(seen.insert(next).then_some(next));
            }
        }
        (!numbers.is_empty()).then(|| numbers.into_iter().collect())
    }

    /// The positions from which control comes to `at`, unless it can come from elsewhere.
    fn predecessors(&self, at: usize) -> Option<Vec<usize>> {
        let previous = at.checked_sub(1)?;
        let mut sources = Vec::from_iter((!ends_flow(&self.code[previous])).then_some(previous));
        for reference in self.references_to(at) {
            let is_branch = matches!(reference.kind, Kind::Jump | Kind::ConditionalJump);
            if !is_branch || !self.extent.holds(reference.source) {
                return None;
            }
            let source = (self.code).binary_search_by_key(&reference.source, Instruction::ip);
            sources.push(source.ok()?);
        }
        (!sources.is_empty() || is_filler(&self.code[at])).then_some(sources)
    }
}
