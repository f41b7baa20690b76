//! Writes the code that calls the hook for a probe.

use crate::place::RelativePlace;
use crate::probe::{MAX_OPERANDS, Operand, Probe};
use crate::stub_area::{StubWriter, Target};

/// How far below the program's stack pointer a probe's stub has its own when it calls the hook.
///
/// ```text
/// rsp + 112   the program's red zone
/// rsp + 104   rax, while the stub uses it
/// rsp + 8     a word for each operand
/// rsp         an address in the stub, which the hook takes for a return address
/// ```
pub const PROBE_FRAME: u8 = 128 + 8 * (MAX_OPERANDS as u8 + 2);

const RSP: u8 = 4;
const LEA: u8 = 0x8d;
const LOAD: u8 = 0x8b;
const STORE: u8 = 0x89;
const LEA_RAX_RELATIVE: [u8; 3] = [0x48, LEA, 0x05];

impl StubWriter {
    /// Writes what stands for a probe's NOP. No instruction of it changes the flags.
    pub(crate) fn probe(&mut self, request: u32, probe: &Probe) {
        const SAVED_RAX: i32 = 8 * (MAX_OPERANDS as i32 + 1);
        let frame = i32::from(PROBE_FRAME);
        let inside = RelativePlace::moved(probe.address, PROBE_FRAME);
        self.set_moved_place(probe.address, 0);
        self.on_stack(LEA, RSP, -frame);
        self.set_place(inside);
        self.on_stack(STORE, 0, SAVED_RAX);
        for (&operand, slot) in probe.operands.iter().zip((8..SAVED_RAX).step_by(8)) {
            if self.compute(operand) {
                self.on_stack(STORE, 0, slot);
                self.on_stack(LOAD, 0, SAVED_RAX);
            }
        }
        let here = Target::Stub(self.offset());
        self.linked(&LEA_RAX_RELATIVE, here);
        self.on_stack(STORE, 0, 0);
        self.on_stack(LOAD, 0, SAVED_RAX);
        self.hook_call(request, inside);
        self.set_place(inside);
        self.on_stack(LEA, RSP, frame);
    }

    /// Puts the operand in rax, unless it is nothing.
    fn compute(&mut self, operand: Operand) -> bool {
        match operand {
            Operand::Nothing => return false,
            Operand::Address(address) => self.linked(&LEA_RAX_RELATIVE, Target::Module(address)),
            Operand::Vector(number) => {
                let (high, low) = (number >> 3 & 1, number & 7);
                self.bytes(&[0x66, 0x48 | high << 2, 0x0f, 0x7e, 0xc0 | low << 3]); // movq
            }
            Operand::Sum {
                base,
                index,
                displacement,
            } => {
                let moved_by = if base == Some(RSP) { PROBE_FRAME } else { 0 };
                // In a SIB byte, 4 stands for no index, and with mode 0, 5 for no base.
                let (mode, base) = base.map_or((0x04, 5), |base| (0x84, base));
                let (index, shift) = index.unwrap_or((RSP, 0));
                let rex = 0x48 | (index >> 3 & 1) << 1 | base >> 3 & 1;
                self.bytes(&[rex, LEA, mode, shift << 6 | (index & 7) << 3 | base & 7]);
                self.bytes(&displacement.wrapping_add(moved_by.into()).to_le_bytes());
            }
        }
        true
    }

    /// Writes an instruction on one of the first eight registers and `[rsp+offset]`.
    fn on_stack(&mut self, opcode: u8, register: u8, offset: i32) {
        self.bytes(&[0x48, opcode, 0x84 | register << 3, 0x24]);
        self.bytes(&offset.to_le_bytes());
    }
}
