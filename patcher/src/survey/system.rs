//! Finds the system instructions, which are `syscall` and those that replace the GS base, without
//! decoding all of a module.

use iced_x86::{Instruction, Mnemonic, Register};
use memchr::memmem;
use rayon::prelude::*;

use crate::module::Section;
use crate::x86::decoder;

pub(crate) fn is_syscall(instruction: &Instruction) -> bool {
    instruction.mnemonic() == Mnemonic::Syscall
}

pub(crate) fn sets_gs(instruction: &Instruction) -> bool {
    match instruction.mnemonic() {
        Mnemonic::Wrgsbase | Mnemonic::Lgs => true,
        Mnemonic::Mov | Mnemonic::Pop => instruction.op0_register() == Register::GS,
        _ => false,
    }
}

pub(crate) fn is_system(instruction: &Instruction) -> bool {
    is_syscall(instruction) || sets_gs(instruction)
}

impl Section<'_> {
    /// The addresses, sorted, of the bytes that may be the opcode of `syscall`, of `wrgsbase` or of
    /// a load of the GS selector. Most are parts of other instructions.
    pub fn system_opcodes(&self) -> Vec<u64> {
        /// It stays in the processor's cache from one search to the next.
        const BLOCK: usize = 128 << 10;
        let search = |from: usize| {
            let block = &self.bytes[from..self.bytes.len().min(from + BLOCK + 1)];
            let pairs = [b"\x0f\x05", b"\x0f\xae", b"\x0f\xa9", b"\x0f\xb5"].into_iter();
            let mut found: Vec<u64> = (pairs.flat_map(|pair| memmem::find_iter(block, pair)))
                .chain(memchr::memchr_iter(0x8e, block))
                .filter(|&at| at < BLOCK && self.may_be_system_opcode(from + at))
                .map(|at| self.address + (from + at) as u64)
                .collect();
            found.sort_unstable();
            found
        };
        let blocks = (0..self.bytes.len()).into_par_iter().step_by(BLOCK);
        blocks.with_min_len(16).flat_map_iter(search).collect()
    }

    /// Whether one of those instructions is met in decoding from the first byte on.
    pub fn has_system_instruction(&self) -> bool {
        let mut code = decoder(self.bytes, self.address).into_iter();
        code.any(|instruction| is_system(&instruction))
    }

    fn may_be_system_opcode(&self, at: usize) -> bool {
        /// The register field of a ModRM byte.
        const REGISTER: u8 = 0b111_000;
        match self.bytes[at..] {
            [0x0f, 0x05, ..] | [0x0f, 0xae, 0xd8..=0xdf, ..] => true,
            [0x0f, 0xa9 | 0xb5, ..] => self.sets_gs_at(at),
            [0x8e, modrm, ..] if modrm & REGISTER == 5 << 3 => self.sets_gs_at(at),
            _ => false,
        }
    }

    /// The opcodes of selector loads are so common in displacements that most large functions have
    /// one. A decoder that starts at any byte falls into step within a few instructions.
    fn sets_gs_at(&self, at: usize) -> bool {
        const RUN_UP: usize = 48;
        let from = at.saturating_sub(RUN_UP);
        let mut code = decoder(&self.bytes[from..], from as u64).into_iter();
        let around = code.find(|instruction| instruction.next_ip() > at as u64);
        around.is_some_and(|instruction| sets_gs(&instruction))
    }
}
