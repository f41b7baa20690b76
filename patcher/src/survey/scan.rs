//! The linear pass over a run of extents.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use super::extents::{Extent, Extents};
use super::jump_tables::{Base, Table};
use super::padding::Filler;
use crate::arch::{
    self, Frame, FrameTracker, Instruction, Reach, branch_target, ends_flow, entry_data, is_call,
};
use crate::module::{BodyKind, Section};
use crate::reference::{Form, HEAD_LEN, Kind, Mention, Reference, SlotUse};

/// What every scanner shares.
pub(crate) struct Context<'s, 'a> {
    pub(crate) extents: &'s Extents<'a>,
    pub(crate) plt: &'s [Section<'a>],
    /// Sorted.
    pub(crate) import_slots: &'s [u64],
    pub(crate) position_dependent: bool,
    pub(crate) has_type_ids: bool,
    /// Whether the extents are all of the module's code.
    pub(crate) is_whole: bool,
    /// For each extent, whether anything calls its first byte.
    pub(crate) called: &'s [AtomicBool],
}

/// What the pass learns about one extent.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Facts {
    /// The bytes of filler after the body that the body itself never runs into.
    pub(crate) padding: u32,
    /// Whether control runs on into the next extent.
    pub(crate) falls_through: bool,
    /// Whether some of the body is no instruction, so that none of it may be rewritten.
    pub(crate) has_data: bool,
    /// Whether it computes jumps from its own labels, which may land where no table shows.
    pub(crate) computes_jumps: bool,
    /// Whether it is decoded only for its branches, and not all that leads into it is known.
    pub(crate) is_out_of_focus: bool,
    pub(crate) uses_reserved_register: bool,
    pub(crate) touches_return_address: bool,
    pub(crate) reach: Reach,
    pub(crate) full_frame: Frame,
}

/// A direct call to the start of a body or to the PLT.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Call {
    pub(crate) source: u64,
    pub(crate) target: u64,
}

/// A jump from a function to what may be its cold part.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Exit {
    pub(crate) from: u32,
    pub(crate) to: u32,
    pub(crate) target: u64,
    pub(crate) frame: Frame,
}

#[derive(Default)]
pub(crate) struct Findings {
    pub(crate) facts: Vec<Facts>,
    pub(crate) references: Vec<Reference>,
    pub(crate) calls: Vec<Call>,
    pub(crate) slot_uses: Vec<SlotUse>,
    pub(crate) tables: Vec<Table>,
    pub(crate) exits: Vec<Exit>,
}

pub(crate) fn scan(context: &Context, range: Range<usize>) -> Findings {
    let mut scanner = Scanner {
        context,
        found: Findings::default(),
        tracker: FrameTracker::default(),
        notes: Notes::default(),
    };
    for index in range {
        let extent = &context.extents[index];
        let mut facts = scanner.body(index, extent);
        scanner.gap(extent, &mut facts);
        scanner.found.facts.push(facts);
    }
    scanner.found
}

/// What is kept only until the end of a body or gap.
#[derive(Default)]
struct Notes {
    /// Addresses that the code computes: any may be a jump table.
    addresses: Vec<u64>,
    has_indirect_jump: bool,
    jumps_to_part: bool,
    /// Whether the bytes are known to be a body's instructions.
    sure: bool,
    /// Whether the body runs on into the gap, unless its last call never returns.
    ends_in_call: bool,
}

struct Scanner<'c, 's, 'a> {
    context: &'c Context<'s, 'a>,
    found: Findings,
    tracker: FrameTracker,
    notes: Notes,
}

impl Scanner<'_, '_, '_> {
    fn body(&mut self, index: usize, extent: &Extent) -> Facts {
        let first_reference = self.found.references.len();
        let (first_call, first_slot_use) = (self.found.calls.len(), self.found.slot_uses.len());
        let mut facts = Facts::default();
        let mut decoder = extent.instructions();
        let mut instruction = Instruction::default();
        let mut after_end_of_flow = false;
        let (mut ends_in_call, mut stops, mut uses_reserved) = (false, false, false);
        self.notes.sure = true;
        self.tracker
            .begin(extent.code_start, extent.code().len(), Frame::AT_ENTRY);
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            self.tracker.step(&instruction, after_end_of_flow);
            self.instruction(index, extent, &instruction);
            after_end_of_flow = ends_flow(&instruction);
            facts.has_data |= instruction.is_invalid();
            uses_reserved |= arch::uses_reserved_register(&instruction);
            if !arch::is_nop(&instruction) {
                ends_in_call = is_call(&instruction) || arch::is_syscall(&instruction);
                stops = after_end_of_flow || arch::is_trap(&instruction);
            }
        }
        self.notes.ends_in_call = ends_in_call;
        facts.falls_through = !(stops || ends_in_call);
        facts.touches_return_address = self.tracker.touches_return_address;
        facts.reach = self.tracker.reach;
        facts.full_frame = self.tracker.full_frame();
        facts.computes_jumps = self.tables(extent);
        if facts.has_data {
            self.found.references.truncate(first_reference);
            self.found.calls.truncate(first_call);
            self.found.slot_uses.truncate(first_slot_use);
            self.every_offset(index, extent);
        }
        // Text among the instructions can decode to uses of the reserved register.
        let own = &self.found.references[first_reference..];
        let may_hold_text = || {
            let mut pointers = own.iter().filter(|own| own.kind == Kind::Pointer);
            pointers.any(|pointer| pointer.target > extent.start && extent.holds(pointer.target))
        };
        facts.uses_reserved_register = uses_reserved && !facts.has_data && !may_hold_text();
        if extent.code_start > extent.start && !entry_data::has_signature(extent.body()) {
            // It may be code after all, which only other bodies lead to.
            self.unsure(extent, extent.start..extent.code_start);
        }
        facts
    }

    /// After data a linear pass may be out of step, so every byte could start an instruction.
    fn every_offset(&mut self, index: usize, extent: &Extent) {
        self.notes.sure = false;
        for address in extent.code_start..extent.end {
            let instruction = extent.instructions_from(address).decode();
            self.instruction(index, extent, &instruction);
        }
        self.tables(extent);
    }

    /// A gap holds padding, then perhaps data or code that has neither symbol nor FDE.
    fn gap(&mut self, extent: &Extent, facts: &mut Facts) {
        let bytes = extent.slice(extent.end, extent.limit());
        if bytes.is_empty() {
            return;
        }
        let filler = Filler::after(extent);
        let runs_on = facts.falls_through || self.notes.ends_in_call || facts.has_data;
        let traps = arch::starts_with_trap(bytes);
        if traps || !runs_on {
            let is_last =
                self.context.is_whole && self.context.extents.find(extent.limit()).is_none();
            let end = filler.padding_end(extent, is_last, self.context.has_type_ids);
            facts.padding = (end - extent.end).min(HEAD_LEN) as u32;
        }
        facts.falls_through &= !traps && filler.end == extent.limit() && extent.end > extent.start;
        self.unsure(extent, filler.end..extent.limit());
    }

    /// Notes where some of an extent's bytes would lead if they were instructions.
    fn unsure(&mut self, extent: &Extent, range: Range<u64>) {
        self.notes.sure = false;
        let bytes = extent.slice(range.start, range.end);
        let rest = Extent::new(range.start, range.end, BodyKind::Unknown, bytes);
        let mut decoder = rest.instructions();
        let mut instruction = Instruction::default();
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            self.instruction(usize::MAX, &rest, &instruction);
        }
        self.tables(&rest);
    }

    #[inline(always)]
    fn instruction(&mut self, index: usize, extent: &Extent, instruction: &Instruction) {
        if let Some(target) = branch_target(instruction) {
            if !extent.holds(target) || target - extent.start < extent.movable {
                self.branch(index, instruction, target);
            }
            return;
        }
        self.notes.has_indirect_jump |= arch::is_computed_jump(instruction);
        let position_dependent = self.context.position_dependent;
        let note = |how, target| self.mention(extent, instruction, how, target);
        arch::mentions(instruction, position_dependent, note);
    }

    fn branch(&mut self, index: usize, instruction: &Instruction, target: u64) {
        let (extents, called) = (self.context.extents, self.context.called);
        let source = instruction.ip();
        let to = extents.find(target);
        if is_call(instruction) {
            let entry = to.filter(|&to| extents.starts_at(to, target));
            if let Some(to) = entry
                && !called[to].load(Relaxed)
            {
                called[to].store(true, Relaxed);
            }
            let holds_target = |plt: &Section| (plt.address..plt.end()).contains(&target);
            if self.notes.sure && (entry.is_some() || self.context.plt.iter().any(holds_target)) {
                self.found.calls.push(Call { source, target });
            } else if to.is_some() {
                let call = Reference::fixed(Kind::Call, source, target);
                self.found.references.push(call);
            }
            return;
        }
        let Some(to) = to.filter(|&to| matters(&extents[to], target)) else {
            return;
        };
        if to != index && extents[to].kind != BodyKind::Function {
            self.notes.jumps_to_part = true;
            if self.notes.sure && extents[index].kind != BodyKind::Part {
                self.found.exits.push(Exit {
                    from: index as u32,
                    to: to as u32,
                    target,
                    frame: self.tracker.frame(),
                });
            }
        }
        let is_doubtful = !self.notes.sure || to != index && extents[index].kind == BodyKind::Label;
        let form = match is_doubtful {
            true => Form::Fixed,
            false => arch::branch_form(instruction),
        };
        let kind = match arch::is_jump(instruction) {
            true => Kind::Jump,
            false => Kind::ConditionalJump,
        };
        self.found.references.push(Reference {
            target,
            source,
            len: instruction.len() as u8,
            kind,
            form,
        });
    }

    fn mention(&mut self, extent: &Extent, instruction: &Instruction, how: Mention, target: u64) {
        let source = instruction.ip();
        let kind = match how {
            Mention::Slot(access) => {
                if self.notes.sure && self.context.import_slots.binary_search(&target).is_ok() {
                    self.found.slot_uses.push(SlotUse {
                        slot: target,
                        address: source,
                        len: instruction.len() as u8,
                        access,
                    });
                }
                return;
            }
            Mention::Computed => {
                self.notes.addresses.push(target);
                Kind::Pointer
            }
            Mention::AbsoluteTable => {
                let table = Table::new(extent.start, target, Base::Absolute);
                self.found.tables.push(table);
                Kind::Pointer
            }
            Mention::Absolute => Kind::Pointer,
            Mention::Data => Kind::Data,
        };
        if self.context.extents.find(target).is_some() {
            (self.found.references).push(Reference::fixed(kind, source, target));
        }
    }

    /// Notes what may be the body's jump tables, and says whether it jumps by its own labels.
    fn tables(&mut self, extent: &Extent) -> bool {
        /// More labels than this are the targets themselves, not the bases of tables.
        const MAX_LABELS: usize = 8;
        let notes = &mut self.notes;
        let jumps = std::mem::take(&mut notes.has_indirect_jump);
        // A table's address can be loaded in one part of a function and used in another.
        let is_split =
            std::mem::take(&mut notes.jumps_to_part) || extent.kind != BodyKind::Function;
        let mut has_labels = false;
        if jumps || is_split {
            notes.addresses.sort_unstable();
            notes.addresses.dedup();
            let is_label = |&&address: &&u64| jumps && extent.holds(address);
            let labels = notes.addresses.iter().filter(is_label).take(MAX_LABELS);
            has_labels = labels.clone().next().is_some();
            for &address in &notes.addresses {
                let own = Base::Own { jumps };
                // A gap can hold any number of functions, and the labels of all of them.
                let labels = labels.clone().filter(|_| notes.sure);
                let bases = labels.map(|&label| Base::Label(label)).chain([own]);
                let tables = bases.map(|base| Table::new(extent.start, address, base));
                self.found.tables.extend(tables);
            }
        }
        notes.addresses.clear();
        has_labels
    }
}

/// Whether a jump to `target` can affect a patch, or shows which function owns a part.
fn matters(extent: &Extent, target: u64) -> bool {
    match target.checked_sub(extent.end) {
        Some(into_gap) => into_gap < HEAD_LEN,
        None => extent.kind != BodyKind::Function || target - extent.start < extent.movable,
    }
}
