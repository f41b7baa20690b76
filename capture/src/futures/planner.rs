//! What the planning of every role shares: a function's description, and the way to its future.

use fntrace_libmcount::plan::{Op, spot};
use fntrace_symbols::{Entry, LocatedElf};
use fntrace_values::{Language, Mark, Role};

use super::routines::{Reach, Routines};
use super::scopes::{self, Callee};
use super::unseen::{Hooks, UnseenPolls};
use crate::arch::state_load::pointer_to_state;
use crate::body::Body;
use crate::dwarf::{Subprogram, Units};
use crate::function::Function;
use crate::plans::{FunctionPlan, Plan};
use crate::{ops, placement};

/// The most bytes in one event.
const BUDGET: u32 = 16 * (1 + Mark::MOST as u32);
/// The `result_layout` of a return that records marks. No function's own result has this one.
const MARKS_LAYOUT: u8 = u8::MAX;

/// A function that does something with futures.
#[derive(Clone, Debug)]
pub struct FutureHook {
    /// What it does.
    pub role: Role,
    /// The ids of the futures that it finds first.
    pub futures: Vec<u32>,
    /// What to record. Its signature is empty.
    pub planned: FunctionPlan,
}

pub(super) struct Planner<'a> {
    pub(super) elf: &'a LocatedElf,
    pub(super) units: Units<'a>,
    pub(super) routines: Routines<'a>,
    pub(super) hooks: Hooks<'a>,
    pub(super) unseen: UnseenPolls,
}

/// A function that may have a role, with its DWARF and its code.
pub(super) struct Candidate<'a> {
    pub(super) entry: Entry<'a>,
    pub(super) subprogram: Subprogram<'a>,
    pub(super) body: Body<'a>,
    pub(super) returns_poll: bool,
    /// Whether functions from other places in the source share its code.
    pub(super) is_merged: bool,
}

impl<'a> Planner<'a> {
    pub(super) fn candidate(&mut self, function: &Function<'_>) -> Option<Candidate<'a>> {
        let info = self.elf.debug_info().ok()?;
        let mut entries = info.functions_at(function.address);
        let entry = entries.next()?;
        let subprogram = self.units.subprogram(entry, function.address);
        let subprogram = subprogram.filter(|found| found.language == Language::Rust)?;
        let result = subprogram.result.map(|of| self.routines.nodes.get(of).name);
        Some(Candidate {
            entry,
            subprogram,
            body: Body {
                code: (self.elf).bytes_at(function.address, function.size as usize)?,
                entry: function.address,
                is_clone: function.name.contains(".specialized"),
            },
            returns_poll: result.is_some_and(|name| name.starts_with("Poll<")),
            is_merged: entries.any(|other| other.declared_at() != entry.declared_at()),
        })
    }

    /// The type that the first parameter points to.
    pub(super) fn first_pointee(&mut self, candidate: &Candidate<'a>) -> Option<Entry<'a>> {
        let first = candidate.subprogram.parameters.first()?;
        self.routines.pointee(first.of)
    }

    /// The register that holds the first parameter, and what that points to.
    pub(super) fn pointer(&mut self, candidate: &Candidate<'a>) -> Option<(u32, Entry<'a>)> {
        let target = self.first_pointee(candidate)?;
        let nodes = &mut self.routines.nodes;
        let placement = placement::place(&candidate.subprogram, candidate.body, nodes);
        let passing = placement.arguments.first()?;
        match passing.parts[..] {
            _ if passing.is_indirect => None,
            [part] if (part.at, part.size) == (0, 8) && spot::ARGUMENTS.contains(&part.spot) => {
                Some((part.spot, target))
            }
            _ => None,
        }
    }

    /// The register that points to the future which a function polls or drops.
    pub(super) fn pointer_to_future(
        &mut self,
        candidate: &Candidate<'a>,
        future: Entry<'a>,
    ) -> Option<u32> {
        let listed = self.pointer(candidate);
        let listed = listed.filter(|&(_, target)| target == future);
        let loaded = || pointer_to_state(candidate.body, self.routines.state(future)?);
        listed.map(|(register, _)| register).or_else(loaded)
    }

    /// The type of the task that begins with `header`. An executor erases that type by pointing to its
    /// first field, but the functions that it has inlined still take the whole task.
    pub(super) fn task_with_header(
        &mut self,
        callees: &[Callee<'a>],
        header: Entry<'a>,
    ) -> Option<Entry<'a>> {
        callees.iter().find_map(|callee| {
            let task = self.routines.pointee(scopes::receiver(callee.entry)?)?;
            self.routines.starts_with(task, header).then_some(task)
        })
    }

    /// The future that a function is generic over.
    pub(super) fn generic_future(&mut self, candidate: &Candidate<'a>) -> Option<u32> {
        scopes::type_arguments(candidate.entry).find_map(|of| {
            match self.routines.futures_in(of, Reach::Owned)[..] {
                [only] => Some(only),
                _ => None,
            }
        })
    }

    /// A hook that runs these ops at the entry and at the return. An event without ops gets no plan.
    pub(super) fn hook(
        &mut self,
        role: Role,
        futures: Vec<u32>,
        entry: &[Op],
        exit: &[Op],
    ) -> FutureHook {
        let [entry, exit] = [entry, exit].map(|ops| (!ops.is_empty()).then(|| self.plan(ops)));
        let planned = FunctionPlan {
            entry,
            exit,
            result_layout: exit.map_or(0, |_| MARKS_LAYOUT),
            ..FunctionPlan::default()
        };
        FutureHook {
            role,
            futures,
            planned,
        }
    }

    fn plan(&mut self, ops: &[Op]) -> Plan {
        let ops = [&[ops::begin(BUDGET, false)], ops].concat();
        Plan {
            first_op: self.routines.write(ops),
            short_words: 0,
        }
    }
}
