//! Chooses the instructions to move out of the way of a jump.

use std::ops::Range;

use iced_x86::{Code, Instruction, Mnemonic, Register};

use super::Goals;
use crate::arch::{JUMP_LEN, branch_target, decoder, ends_flow, is_call, is_filler};
use crate::request::Refusal;
use crate::survey::{Form, HEAD_LEN, Kind, Piece, Reference};

/// Instructions that run from a stub, so that their own bytes are free.
#[derive(Clone, Debug)]
pub(super) struct Window {
    /// Where the jump to the stub goes.
    pub(super) start: u64,
    /// The end of the moved instructions, and of any dead filler among and after them.
    pub(super) end: u64,
    /// The branches from elsewhere that must be pointed at the stub.
    pub(super) incoming: Vec<Reference>,
    /// The moved branches that stay within the stub.
    pub(super) internal: Vec<Reference>,
}

impl Window {
    pub(super) fn range(&self) -> Range<u64> {
        self.start..self.end
    }

    pub(super) fn short_branches(&self) -> impl Iterator<Item = &Reference> {
        self.incoming
            .iter()
            .filter(|branch| branch.form == Form::Short)
    }
}

impl Goals<'_, '_> {
    /// The smallest window of piece `index` that frees `len` bytes from `start`.
    pub(super) fn window(&self, index: usize, start: u64, len: u64) -> Result<Window, Refusal> {
        self.window_from(index, start, len, false)
    }

    /// The same anywhere in a piece that holds a probe or a `syscall`. Branches to `start` stay as they are.
    pub(super) fn inner_window(
        &self,
        index: usize,
        start: u64,
        len: u64,
    ) -> Result<Window, Refusal> {
        self.window_from(index, start, len, true)
    }

    fn window_from(
        &self,
        index: usize,
        start: u64,
        len: u64,
        is_inner: bool,
    ) -> Result<Window, Refusal> {
        let piece = &self.survey.pieces[index];
        let (first, head) = match is_inner {
            true => (start, start),
            false => (piece.start, piece.code_start),
        };
        let room = piece.end + u64::from(self.survey.facts[index].padding);
        let wanted = start + len;
        if wanted > room {
            return Err(Refusal::TooSmall);
        }
        let references = self.survey.references_to(first..room.min(head + HEAD_LEN));
        let is_target = |address| references.iter().any(|r| r.target == address);
        // One bit for each byte of the head: whether a moved instruction starts there.
        let mut moved = 0u128;
        let mut live = true;
        let mut end = start;
        let mut branches_end = start;
        for instruction in decoder(piece.slice(start, piece.end), start) {
            if end >= wanted {
                break;
            }
            end = instruction.next_ip();
            if end > head + HEAD_LEN {
                return Err(Refusal::LandingInside);
            }
            live |= is_target(instruction.ip());
            if !live {
                if is_filler(&instruction) {
                    continue;
                }
                // Something reaches this code, in a way that the survey did not see.
                return Err(Refusal::LandingInside);
            }
            moved |= 1 << (instruction.ip() - head);
            if self.is_silenced(instruction.ip()) {
                continue;
            }
            check_movable(&instruction)?;
            if is_call(&instruction) && end < wanted {
                return Err(Refusal::LandingInside);
            }
            live = !ends_flow(&instruction);
            if branch_target(&instruction).is_some() {
                branches_end = end;
            }
        }
        if end < wanted {
            if live {
                return Err(Refusal::TooSmall);
            }
            if wanted > head + HEAD_LEN {
                return Err(Refusal::LandingInside);
            }
            end = wanted;
        }
        let mut window = Window {
            start,
            end,
            incoming: Vec::new(),
            internal: Vec::new(),
        };
        for reference in references.iter().take_while(|r| r.target < end) {
            let leads_to_jump =
                is_inner && reference.target == start && reference.kind != Kind::Data;
            if !leads_to_jump && self.must_retarget(index, piece, &window, reference)? {
                if reference.target >= start && moved & 1 << (reference.target - head) == 0 {
                    return Err(Refusal::LandingInside);
                }
                if window.range().contains(&reference.source) {
                    window.internal.push(*reference);
                } else {
                    window.incoming.push(*reference);
                }
            }
        }
        let is_apart = |branch: &Reference| {
            // A loop to the entry that is not yet led past the hook only counts as a call.
            let with = if branch.target > start {
                start
            } else {
                branch.source
            };
            !self.is_in_one_page(with.min(branch.source)..branch.source_end().max(with + 1))
        };
        // An inner window may run on into the next page with bytes that no other patch depends on.
        let together = match is_inner && window.incoming.is_empty() {
            true => start..branches_end.max(end.min(start + JUMP_LEN)),
            false => window.range(),
        };
        if !self.is_in_one_page(together) || window.incoming.iter().any(is_apart) {
            return Err(Refusal::AcrossPages);
        }
        Ok(window)
    }

    /// Whether the reference reads the data at an entry, which stays, or is what that decodes to.
    fn is_only_about_data(&self, piece: &Piece, reference: &Reference) -> bool {
        let data = piece.start..piece.code_start;
        let is_read = |other: &Reference| matches!(other.kind, Kind::Data | Kind::Pointer);
        let is_own = |other: &Reference| other.kind != Kind::Table && data.contains(&other.source);
        let is_never_entered = || {
            let inside = self.survey.references_to(data.start + 1..data.end);
            inside.iter().all(|other| is_read(other) || is_own(other))
        };
        is_read(reference) && data.contains(&reference.target)
            || is_own(reference) && is_never_entered()
    }

    fn must_retarget(
        &self,
        index: usize,
        piece: &Piece,
        window: &Window,
        reference: &Reference,
    ) -> Result<bool, Refusal> {
        if self.is_only_about_data(piece, reference) {
            return Ok(false);
        }
        let refusal = if reference.kind == Kind::Data {
            return Err(Refusal::NotInstructions);
        } else if reference.target > window.start {
            Refusal::LandingInside
        } else if !self.is_hooked(index) {
            return Ok(false);
        } else if reference.target > piece.start {
            // Whatever skips a leading `endbr64` is no call.
            Refusal::LandingInside
        } else if reference.is_jump() && self.is_loop(index, reference.source) {
            // Left as it is, every iteration would count as a call.
            Refusal::LoopToEntry
        } else {
            return Ok(false);
        };
        // What stays in place can be skipped only as a whole.
        let is_whole = [piece.start, piece.code_start].contains(&reference.target);
        if reference.form == Form::Fixed || reference.target < window.start && !is_whole {
            Err(refusal)
        } else {
            Ok(true)
        }
    }
}

fn check_movable(instruction: &Instruction) -> Result<(), Refusal> {
    let movable = match instruction.mnemonic() {
        Mnemonic::INVALID => return Err(Refusal::NotInstructions),
        // Threads block in these and are interrupted there, and the kernel shows their address.
        Mnemonic::Syscall
        | Mnemonic::Sysenter
        | Mnemonic::Int
        | Mnemonic::Int1
        | Mnemonic::Int3 => false,
        Mnemonic::Xbegin => false,
        _ if instruction.memory_base() == Register::EIP => false,
        Mnemonic::Call => match instruction.code() {
            Code::Call_rel32_64 => true,
            Code::Call_rm64 => survives_push(instruction),
            _ => false,
        },
        _ => true,
    };
    if movable {
        Ok(())
    } else {
        Err(Refusal::Unmovable)
    }
}

/// A moved call pushes its return address before it reads its operand.
fn survives_push(call: &Instruction) -> bool {
    match call.memory_base() {
        Register::RSP => {
            let offset = call.memory_displacement64();
            call.memory_index() == Register::None && offset < i32::MAX as u64 - 8
        }
        Register::ESP => false,
        _ => call.op0_register() != Register::RSP,
    }
}
