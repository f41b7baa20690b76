//! What one pass over a module's code finds.

mod extents;
mod import_loads;
mod jump_tables;
mod padding;
mod scan;
mod syscalls;
mod unnamed_code;

use std::ops::Range;
use std::sync::atomic::AtomicBool;

use rayon::prelude::*;

pub(crate) use extents::Extent;
pub use syscalls::Syscall;

use crate::arch::{Frame, FrameTracker, Instruction, decoder, plt};
use crate::module::{Module, Section, bytes_from};
use crate::probe::Probe;
use crate::reference::{Access, Kind, Reference, SlotUse};
use extents::Extents;
use jump_tables::Table;
use scan::{Call, Context, Exit, Facts};

/// Something that code calls.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Callee {
    /// Code in the module, called directly.
    Address(u64),
    /// An import by its GOT slot: through the PLT, the slot, or a register loaded from it.
    Import(u64),
}

/// One call instruction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct CallSite {
    /// The start of the body that holds the call.
    pub body: u64,
    /// The address of the call.
    pub address: u64,
}

/// The ways in which other code reaches a body's first byte.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Entered {
    /// By a direct call.
    pub by_call: bool,
    /// By an unconditional jump or a jump table.
    pub by_jump: bool,
    /// By a conditional jump.
    pub by_conditional_jump: bool,
    /// By running off the end of the body before it. A final call is taken not to return.
    pub by_falling_through: bool,
    /// Its address is computed by code, stored in data, or among the module's `landings`.
    pub address_taken: bool,
}

/// What one pass over a module's code finds.
pub struct Survey<'a> {
    pub(crate) extents: Extents<'a>,
    /// One for each extent.
    pub(crate) facts: Vec<Facts>,
    pub(crate) probes: Vec<Probe>,
    /// The extents that hold a `syscall`, or an instruction that sets the reserved register.
    with_system_instruction: Vec<usize>,
    called: Vec<bool>,
    /// Sorted by target. The plain calls to entries are in `calls` instead.
    references: Vec<Reference>,
    /// In the runs in which they were found: there are millions, and few are ever asked for.
    calls: Vec<Vec<Call>>,
    /// Sorted by slot, then address.
    slot_uses: Vec<SlotUse>,
    /// Sorted by user.
    tables: Vec<Table>,
    /// The caller's landing places, sorted.
    landings: Vec<u64>,
    /// Code, PLT and data, sorted.
    memory: Vec<Section<'a>>,
}

impl<'a> Survey<'a> {
    /// Decodes the whole module, in parallel.
    pub fn new(module: Module<'a>) -> Self {
        /// The extents in one parallel job.
        const RUN: usize = 256;
        let (mut landings, mut import_slots) = (module.landings, module.import_slots);
        import_slots.sort_unstable();
        let plt = normalize(module.plt);
        let mut code = normalize(module.code);
        let overlap = |a: &Section, b: &Section| a.address < b.end() && b.address < a.end();
        code.retain(|code| !plt.iter().any(|plt| overlap(code, plt)));
        let memory = normalize([&code[..], &plt, &module.data].concat());
        let (mut extents, with_system_instruction) = syscalls::tile(&code, module.bodies);
        for probe in &module.probes {
            extents.make_movable(probe.address);
        }

        let called: Vec<_> = extents.iter().map(|_| AtomicBool::new(false)).collect();
        let context = Context {
            extents: &extents,
            plt: &plt,
            import_slots: &import_slots,
            position_dependent: module.position_dependent,
            has_type_ids: module.has_type_ids,
            is_whole: module.focus.is_none(),
            called: &called,
        };
        let firsts = (0..extents.len()).into_par_iter().step_by(RUN);
        let scan_run = |first| scan::scan(&context, first..extents.len().min(first + RUN));
        let found: Vec<_> = firsts.with_max_len(1).map(scan_run).collect();

        let mut facts = gather(&found, |run| &run.facts);
        let exits = found.iter().flat_map(|run| &run.exits);
        follow_exits(exits, &extents, &mut facts);
        if let Some(focus) = &module.focus {
            for (extent, facts) in extents.iter().zip(&mut facts) {
                let after = focus.partition_point(|range| range.start < extent.end);
                facts.is_out_of_focus =
                    (focus[..after].last()).is_none_or(|range| range.end <= extent.start);
            }
        }

        let mut slot_uses = gather(&found, |run| &run.slot_uses);
        slot_uses.extend(plt.iter().flat_map(|plt| plt::entries(plt, &import_slots)));
        slot_uses.par_sort_unstable_by_key(|used| (used.slot, used.address));

        let tables = jump_tables::measure(gather(&found, |run| &run.tables), &extents, &memory);
        let mut references = gather(&found, |run| &run.references);
        let table_landings = |table| jump_tables::landings(table, &extents, &memory);
        references.par_extend(tables.par_iter().flat_map_iter(table_landings));
        let pointer = |target| Reference::fixed(Kind::Pointer, target, target);
        landings.par_sort_unstable();
        landings.dedup();
        references.extend(landings.iter().copied().map(pointer));
        let rewritten = |sled| Reference::fixed(Kind::Data, sled, sled);
        references.extend(module.sleds.into_iter().map(rewritten));
        if module.position_dependent {
            let pointers = |data| jump_tables::code_pointers(data, &extents);
            references.extend(module.data.iter().flat_map(pointers).map(pointer));
        }
        references.par_sort_unstable_by_key(|reference| (reference.target, reference.source));

        Self {
            extents,
            facts,
            probes: module.probes,
            with_system_instruction,
            called: called.into_iter().map(AtomicBool::into_inner).collect(),
            references,
            calls: found.into_iter().map(|run| run.calls).collect(),
            slot_uses,
            tables,
            landings,
            memory,
        }
    }

    /// Whether a function uses or sets the register that the runtime reserves for each thread.
    pub fn uses_reserved_register(&self) -> bool {
        self.facts.iter().any(|facts| facts.uses_reserved_register)
    }

    /// The calls to `callee`, sorted by address.
    ///
    /// A call through a register is listed if no branch or other call lies between it and the load.
    pub fn callers(&self, callee: Callee) -> Vec<CallSite> {
        let (mut targets, mut addresses) = (Vec::new(), Vec::new());
        match callee {
            Callee::Address(address) => targets.push(address),
            Callee::Import(slot) => {
                for used in self.uses_of(slot) {
                    match used.access {
                        Access::Plt(lead) => targets.push(used.address - u64::from(lead)),
                        Access::Call => addresses.push(used.address),
                        Access::Load => addresses.extend(self.calls_after_load(used.address)),
                        Access::Jump => {}
                    }
                }
            }
        }
        addresses.extend(self.calls_to(&targets).iter().map(|call| call.source));
        for &target in &targets {
            let others = self.references_to(target..target.saturating_add(1)).iter();
            let others =
                others.filter(|other| other.kind == Kind::Call && self.is_sure(other.source));
            addresses.extend(others.map(|other| other.source));
        }
        addresses.sort_unstable();
        addresses.dedup();
        let site = |address| {
            let body = self.extents[self.extents.body_around(address)?].start;
            Some(CallSite { body, address })
        };
        addresses.into_iter().filter_map(site).collect()
    }

    /// How the body that starts at `start` is reached.
    pub fn entered(&self, start: u64) -> Entered {
        let Some(index) = self.extents.body_at(start) else {
            return Entered::default();
        };
        let runs_into_it = |before: usize| {
            self.facts[before].falls_through && self.extents[before].limit() == start
        };
        let mut entered = Entered {
            by_call: self.called[index],
            by_falling_through: index.checked_sub(1).is_some_and(runs_into_it),
            ..Entered::default()
        };
        for reference in self.references_to(start..start + 1) {
            match reference.kind {
                Kind::Pointer | Kind::Data => entered.address_taken = true,
                Kind::Call => entered.by_call = true,
                _ if self.extents[index].holds(reference.source) => {}
                Kind::Jump | Kind::Table => entered.by_jump = true,
                Kind::ConditionalJump => entered.by_conditional_jump = true,
            }
        }
        entered
    }

    /// Whether the function at `entry`, or a cold part of it, touches its return address.
    pub fn reads_return_address(&self, entry: u64) -> bool {
        let index = self.extents.body_at(entry);
        index.is_some_and(|index| self.facts[index].touches_return_address)
    }

    pub(crate) fn references_to(&self, range: Range<u64>) -> &[Reference] {
        let first = (self.references).partition_point(|reference| reference.target < range.start);
        let is_inside = |reference: &&Reference| reference.target < range.end;
        let rest = &self.references[first..];
        &rest[..rest.iter().take_while(is_inside).count()]
    }

    /// The plain calls to any of `targets`, which is sorted.
    pub(crate) fn calls_to(&self, targets: &[u64]) -> Vec<Call> {
        if targets.is_empty() {
            return Vec::new();
        }
        let wanted = |call: &&Call| targets.binary_search(&call.target).is_ok();
        Vec::from_iter(self.calls.iter().flatten().filter(wanted).copied())
    }

    pub(crate) fn uses_of(&self, slot: u64) -> &[SlotUse] {
        let from = &self.slot_uses[self.slot_uses.partition_point(|used| used.slot < slot)..];
        &from[..from.partition_point(|used| used.slot == slot)]
    }

    pub(crate) fn instruction_at(&self, address: u64) -> Option<Instruction> {
        let instruction = decoder(self.bytes_from(address), address).decode();
        (!instruction.is_invalid()).then_some(instruction)
    }

    pub(crate) fn bytes_from(&self, address: u64) -> &'a [u8] {
        bytes_from(&self.memory, address)
    }

    /// Whether `address` lies in a body that is all instructions.
    pub(crate) fn is_sure(&self, address: u64) -> bool {
        let index = self.extents.body_around(address);
        index.is_some_and(|index| !self.facts[index].has_data)
    }

    fn tables_of(&self, user: u64) -> &[Table] {
        let from = &self.tables[self.tables.partition_point(|table| table.user < user)..];
        &from[..from.partition_point(|table| table.user == user)]
    }

    /// Compilers put a landing pad, or nothing, after a call that does not return.
    fn may_return(&self, extent: &Extent, call: &Instruction) -> bool {
        call.next_ip() < extent.end && !self.is_landing(call.next_ip())
    }

    /// Whether `address` is among the caller's landing places.
    fn is_landing(&self, address: u64) -> bool {
        self.landings.binary_search(&address).is_ok()
    }
}

/// Sorts sections, and drops those that are empty, overlap an earlier one or lie outside the user
/// half of the address space. No later sum of an address and a length can overflow.
fn normalize(mut sections: Vec<Section>) -> Vec<Section> {
    sections.retain(|section| !section.bytes.is_empty() && section.end() < 1 << 62);
    sections.sort_by_key(|section| section.address);
    sections.dedup_by(|next, kept| next.address < kept.end());
    sections
}

fn gather<R, T: Copy>(runs: &[R], list: impl Fn(&R) -> &Vec<T>) -> Vec<T> {
    Vec::from_iter(runs.iter().map(|run| &list(run)[..])).concat()
}

/// Looks at cold parts again, now with the frames that their functions enter them with.
fn follow_exits<'e>(exits: impl Iterator<Item = &'e Exit>, extents: &Extents, facts: &mut [Facts]) {
    let mut doubtful: Vec<&Exit> = exits
        .filter(|exit| {
            let to = &facts[exit.to as usize];
            if exit.frame == Frame::AT_ENTRY && extents.starts_at(exit.to as usize, exit.target) {
                to.touches_return_address
            } else {
                to.reach.may_touch_return_address(exit.frame)
            }
        })
        .collect();
    doubtful.sort_by_key(|exit| (exit.from, exit.to, exit.target));
    let mut tracker = FrameTracker::default();
    for exits in doubtful.chunk_by(|a, b| (a.from, a.to) == (b.from, b.to)) {
        let (first, part) = (exits[0], extents[exits[0].to as usize]);
        if !part.holds(first.target) {
            continue;
        }
        let start = first.target.max(part.code_start);
        let code = part.slice(start, part.end);
        tracker.begin(start, code.len(), facts[first.from as usize].full_frame);
        for exit in exits {
            tracker.arrive(exit.target.max(start), exit.frame);
        }
        facts[first.from as usize].touches_return_address |= tracker.run(code);
    }
}
