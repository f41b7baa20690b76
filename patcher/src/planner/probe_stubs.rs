//! Writes the code that calls the hook for a probe, or as a callback.

use super::relocate::{StubWriter, Target};
use crate::marks::Mark;
use crate::probe::{MAX_OPERANDS, Operand, PROBE_FRAME, Probe};

const RSP: u8 = 4;
const LEA: u8 = 0x8d;
const LOAD: u8 = 0x8b;
const STORE: u8 = 0x89;
const LEA_RAX_RELATIVE: [u8; 3] = [0x48, LEA, 0x05];

impl StubWriter {
    /// Writes what stands for a probe's NOP. No instruction of it changes the flags.
    pub(super) fn probe(&mut self, request: u32, probe: &Probe) {
        const SAVED_RAX: i32 = 8 * (MAX_OPERANDS as i32 + 1);
        let frame = i32::from(PROBE_FRAME);
        let inside = Mark::moved(probe.address, PROBE_FRAME);
        self.mark_moved(probe.address, 0);
        self.on_stack(LEA, RSP, -frame);
        self.mark(inside);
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
        self.mark(inside);
        self.on_stack(LEA, RSP, frame);
    }

    /// Writes a function that only calls the hook, and gives the offset of its table.
    pub(super) fn callback(&mut self, request: u32) -> u32 {
        let stub = self.align();
        self.hook_call(request, Mark::BeforeStub(stub));
        self.mark(Mark::InStub);
        self.bytes(&[0xc3]);
        let table = self.align();
        self.plan.own_words.push(table);
        self.bytes(&u64::from(stub).to_le_bytes());
        self.bytes(&[0; 24]);
        table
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
