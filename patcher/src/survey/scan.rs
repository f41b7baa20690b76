//! The linear pass over a run of pieces.

use std::ops::Range;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use iced_x86::{Code, Instruction, Mnemonic, OpKind, Register};

use super::frame::{Frame, FrameTracker, Reach};
use super::padding::Filler;
use super::pieces::{Piece, Pieces};
use super::prologue;
use super::reference::{Access, Form, HEAD_LEN, Kind, Reference, SlotUse};
use super::tables::{Base, Table};
use crate::arch::{branch_target, decoder, ends_flow, is_call};
use crate::module::{BodyKind, Section};

/// What every scanner shares.
pub(crate) struct Context<'s, 'a> {
    pub(crate) pieces: &'s Pieces<'a>,
    pub(crate) plt: &'s [Section<'a>],
    /// Sorted.
    pub(crate) import_slots: &'s [u64],
    pub(crate) position_dependent: bool,
    pub(crate) has_type_ids: bool,
    /// Whether the pieces are all of the module's code.
    pub(crate) is_whole: bool,
    /// For each piece, whether anything calls its first byte.
    pub(crate) called: &'s [AtomicBool],
}

/// What the pass learns about one piece.
#[derive(Clone, Copy, Debug, Default)]
pub(crate) struct Facts {
    /// The bytes of filler after the body that the body itself never runs into.
    pub(crate) padding: u32,
    /// Whether control runs on into the next piece.
    pub(crate) falls_through: bool,
    /// Whether some of the body is no instruction, so that none of it may be rewritten.
    pub(crate) has_data: bool,
    /// Whether it computes jumps from its own labels, which may land where no table shows.
    pub(crate) computes_jumps: bool,
    /// Whether it is decoded only for its branches, and not all that leads into it is known.
    pub(crate) is_out_of_focus: bool,
    pub(crate) uses_gs: bool,
    pub(crate) touches_return_address: bool,
    pub(crate) reach: Reach,
    pub(crate) full_frame: Frame,
}

/// A 5- or 6-byte direct call to the start of a body or to the PLT.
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
        tracker: FrameTracker::new(),
        notes: Notes::default(),
    };
    for index in range {
        let piece = &context.pieces[index];
        let mut facts = scanner.body(index, piece);
        scanner.gap(piece, &mut facts);
        scanner.found.facts.push(facts);
    }
    scanner.found
}

/// What is kept only until the end of a body or gap.
#[derive(Default)]
struct Notes {
    /// Addresses computed by `lea`: any may be a jump table.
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
    fn body(&mut self, index: usize, piece: &Piece) -> Facts {
        let found = &self.found;
        let before = (
            found.references.len(),
            found.calls.len(),
            found.slot_uses.len(),
        );
        let mut facts = Facts::default();
        let mut decoder = piece.instructions();
        let mut instruction = Instruction::default();
        let mut after_end_of_flow = false;
        let mut last = Mnemonic::Nop;
        let mut last_ends_flow = false;
        self.notes.sure = true;
        self.tracker
            .begin(piece.code_start, piece.code().len(), Frame::AT_ENTRY);
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            self.tracker.step(&instruction, after_end_of_flow);
            self.instruction(index, piece, &instruction);
            after_end_of_flow = ends_flow(&instruction);
            facts.has_data |= instruction.is_invalid();
            facts.uses_gs |= uses_gs(&instruction);
            if instruction.mnemonic() != Mnemonic::Nop {
                (last, last_ends_flow) = (instruction.mnemonic(), after_end_of_flow);
            }
        }
        self.notes.ends_in_call = matches!(last, Mnemonic::Call | Mnemonic::Syscall);
        facts.falls_through =
            !(last_ends_flow || self.notes.ends_in_call || last == Mnemonic::Int3);
        facts.touches_return_address = self.tracker.touches_return_address;
        facts.reach = self.tracker.reach;
        facts.full_frame = self.tracker.full_frame();
        facts.computes_jumps = self.tables(piece);
        if facts.has_data {
            self.found.references.truncate(before.0);
            self.found.calls.truncate(before.1);
            self.found.slot_uses.truncate(before.2);
            self.every_offset(index, piece);
        }
        // Text among the instructions decodes to GS prefixes: the byte is an `e`.
        let own = &self.found.references[before.0..];
        let may_hold_text = || {
            own.iter()
                .any(|r| r.kind == Kind::Pointer && r.target > piece.start && piece.holds(r.target))
        };
        facts.uses_gs = facts.uses_gs && !facts.has_data && !may_hold_text();
        if piece.code_start > piece.start && !prologue::has_signature(piece.body()) {
            // It may be code after all, which only other bodies lead to.
            self.unsure(piece, piece.start..piece.code_start);
        }
        facts
    }

    /// After data a linear pass may be out of step, so every byte could start an instruction.
    fn every_offset(&mut self, index: usize, piece: &Piece) {
        self.notes.sure = false;
        for address in piece.code_start..piece.end {
            let instruction = decoder(piece.slice(address, piece.end), address).decode();
            self.instruction(index, piece, &instruction);
        }
        self.tables(piece);
    }

    /// A gap holds padding, then perhaps data or code that has neither symbol nor FDE.
    fn gap(&mut self, piece: &Piece, facts: &mut Facts) {
        let bytes = piece.slice(piece.end, piece.limit());
        let Some(&first) = bytes.first() else {
            return;
        };
        let filler = Filler::after(piece);
        let runs_on = facts.falls_through || self.notes.ends_in_call || facts.has_data;
        let traps = first == 0xcc;
        if traps || !runs_on {
            let is_last =
                self.context.is_whole && self.context.pieces.find(piece.limit()).is_none();
            let end = filler.padding_end(piece, is_last, self.context.has_type_ids);
            facts.padding = (end - piece.end).min(HEAD_LEN) as u32;
        }
        facts.falls_through &= !traps && filler.end == piece.limit() && piece.end > piece.start;
        self.unsure(piece, filler.end..piece.limit());
    }

    /// Notes where some of a piece's bytes would lead if they were instructions.
    fn unsure(&mut self, piece: &Piece, bytes: Range<u64>) {
        self.notes.sure = false;
        let rest = Piece {
            start: bytes.start,
            code_start: bytes.start,
            end: bytes.end,
            kind: BodyKind::Unknown,
            movable: HEAD_LEN,
            bytes: piece.slice(bytes.start, bytes.end),
        };
        let mut decoder = rest.instructions();
        let mut instruction = Instruction::default();
        while decoder.can_decode() {
            decoder.decode_out(&mut instruction);
            self.instruction(usize::MAX, &rest, &instruction);
        }
        self.tables(&rest);
    }

    #[inline(always)]
    fn instruction(&mut self, index: usize, piece: &Piece, instruction: &Instruction) {
        if let Some(target) = branch_target(instruction) {
            if !piece.holds(target) || target - piece.start < piece.movable {
                self.branch(index, instruction, target);
            }
            return;
        }
        if instruction.memory_base() == Register::RIP {
            self.relative_operand(instruction);
        } else if instruction.code() == Code::Jmp_rm64 {
            self.notes.has_indirect_jump = true;
        }
        if self.context.position_dependent {
            self.absolute_operands(piece, instruction);
        }
    }

    fn branch(&mut self, index: usize, instruction: &Instruction, target: u64) {
        let Context {
            pieces,
            plt,
            called,
            ..
        } = *self.context;
        let source = instruction.ip();
        let to = pieces.find(target);
        if is_call(instruction) {
            let entry = to.filter(|&to| pieces.starts_at(to, target));
            if let Some(to) = entry
                && !called[to].load(Relaxed)
            {
                called[to].store(true, Relaxed);
            }
            let in_plt = || plt.iter().any(|s| (s.address..s.end()).contains(&target));
            if self.notes.sure && (entry.is_some() || in_plt()) {
                self.found.calls.push(Call { source, target });
            } else if to.is_some() {
                self.found
                    .references
                    .push(Reference::fixed(Kind::Call, source, target));
            }
            return;
        }
        let Some(to) = to.filter(|&to| matters(&pieces[to], target)) else {
            return;
        };
        if to != index && pieces[to].kind != BodyKind::Function {
            self.notes.jumps_to_part = true;
            if self.notes.sure && pieces[index].kind != BodyKind::Part {
                let frame = self.tracker.frame();
                self.found.exits.push(Exit {
                    from: index as u32,
                    to: to as u32,
                    target,
                    frame,
                });
            }
        }
        let form = match instruction.mnemonic() {
            _ if !self.notes.sure => Form::Fixed,
            _ if to != index && pieces[index].kind == BodyKind::Label => Form::Fixed,
            Mnemonic::Xbegin => Form::Fixed,
            _ if instruction.is_jmp_near() || instruction.is_jcc_near() => Form::Near,
            _ => Form::Short,
        };
        let kind = match instruction.mnemonic() {
            Mnemonic::Jmp => Kind::Jump,
            _ => Kind::ConditionalJump,
        };
        let len = instruction.len() as u8;
        self.found.references.push(Reference {
            target,
            source,
            len,
            kind,
            form,
        });
    }

    fn relative_operand(&mut self, instruction: &Instruction) {
        let (address, target) = (instruction.ip(), instruction.memory_displacement64());
        let access = match instruction.code() {
            Code::Call_rm64 => Some(Access::Call),
            Code::Jmp_rm64 => Some(Access::Jump),
            Code::Mov_r64_rm64 => Some(Access::Load),
            _ => None,
        };
        if let Some(access) = access
            && self.notes.sure
            && !instruction.has_segment_prefix()
            && self.context.import_slots.binary_search(&target).is_ok()
        {
            let len = instruction.len() as u8;
            self.found.slot_uses.push(SlotUse {
                slot: target,
                address,
                len,
                access,
            });
        }
        let kind = match instruction.mnemonic() {
            Mnemonic::Nop | Mnemonic::Prefetchit0 | Mnemonic::Prefetchit1 => return,
            Mnemonic::Lea => {
                self.notes.addresses.push(target);
                Kind::Pointer
            }
            _ => Kind::Data,
        };
        self.names(kind, address, target);
    }

    fn absolute_operands(&mut self, piece: &Piece, instruction: &Instruction) {
        let source = instruction.ip();
        for operand in 0..instruction.op_count() {
            match instruction.op_kind(operand) {
                OpKind::Immediate32 | OpKind::Immediate32to64 | OpKind::Immediate64 => {
                    self.names(Kind::Pointer, source, instruction.immediate(operand));
                }
                OpKind::Memory if instruction.memory_base() != Register::RIP => {
                    let address = instruction.memory_displacement64();
                    self.names(Kind::Pointer, source, address);
                    if instruction.memory_index_scale() == 8
                        && instruction.memory_base() == Register::None
                    {
                        let table = Table::new(piece.start, address, Base::Absolute);
                        self.found.tables.push(table);
                    }
                }
                _ => {}
            }
        }
    }

    fn names(&mut self, kind: Kind, source: u64, target: u64) {
        if self.context.pieces.find(target).is_some() {
            self.found
                .references
                .push(Reference::fixed(kind, source, target));
        }
    }

    /// Notes what may be the body's jump tables, and says whether it jumps by its own labels.
    fn tables(&mut self, piece: &Piece) -> bool {
        /// More labels than this are the targets themselves, not the bases of tables.
        const MAX_LABELS: usize = 8;
        let notes = &mut self.notes;
        let jumps = std::mem::take(&mut notes.has_indirect_jump);
        // A table's address can be loaded in one part of a function and used in another.
        let is_split = std::mem::take(&mut notes.jumps_to_part) || piece.kind != BodyKind::Function;
        let mut has_labels = false;
        if jumps || is_split {
            notes.addresses.sort_unstable();
            notes.addresses.dedup();
            let is_label = |&&address: &&u64| jumps && piece.holds(address);
            let labels = notes.addresses.iter().filter(is_label).take(MAX_LABELS);
            has_labels = labels.clone().next().is_some();
            for &address in &notes.addresses {
                let own = Base::Own { jumps };
                // A gap can hold any number of functions, and the labels of all of them.
                let labels = labels.clone().filter(|_| notes.sure);
                let bases = labels.map(|&label| Base::Label(label)).chain([own]);
                let tables = bases.map(|base| Table::new(piece.start, address, base));
                self.found.tables.extend(tables);
            }
        }
        notes.addresses.clear();
        has_labels
    }
}

/// Whether a jump to `target` can affect a patch, or shows which function owns a part.
fn matters(piece: &Piece, target: u64) -> bool {
    match target.checked_sub(piece.end) {
        Some(into_gap) => into_gap < HEAD_LEN,
        None => piece.kind != BodyKind::Function || target - piece.start < piece.movable,
    }
}

#[inline(always)]
fn uses_gs(instruction: &Instruction) -> bool {
    let addresses_memory = || {
        instruction.op_kinds().any(|kind| kind == OpKind::Memory)
            && !matches!(instruction.mnemonic(), Mnemonic::Nop | Mnemonic::Lea)
    };
    instruction.mnemonic() == Mnemonic::Wrgsbase
        || (instruction.segment_prefix() == Register::GS && addresses_memory())
}
