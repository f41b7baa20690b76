//! Searches a module's bytes, which is many times faster than decoding them. It finds the system
//! instructions, which are `syscall` and those that replace the GS base, and what may lead to them.

use std::ops::Range;

use iced_x86::{Code, Instruction, Register};
use memchr::memmem;
use rayon::prelude::*;

use super::entry_data;
use super::instruction::{branch_target, decoder, is_syscall, sets_reserved_register};
use crate::module::Section;

/// The bytes in one search. They stay in the processor's cache for the next.
const BLOCK: usize = 128 << 10;

impl Section<'_> {
    /// The addresses, sorted, of the bytes that may be the opcode of `syscall`, of `wrgsbase` or of
    /// a load of the GS selector. Most are parts of other instructions.
    pub fn system_opcodes(&self) -> Vec<u64> {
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
        self.blocks().flat_map_iter(search).collect()
    }

    /// Whether a system instruction is met in decoding from the first byte on. A `syscall` does not
    /// count if it plainly has a number that is not wanted.
    pub fn has_system_instruction(&self, is_wanted: impl Fn(u32) -> bool) -> bool {
        let skipped = entry_data::data_len(self.bytes);
        let (mut dismissed, mut targets) = (Vec::new(), Vec::new());
        let mut last = Instruction::default();
        for instruction in decoder(&self.bytes[skipped..], skipped as u64) {
            if is_syscall(&instruction) {
                let has_number =
                    last.code() == Code::Mov_r32_imm32 && last.op0_register() == Register::EAX;
                if !has_number || is_wanted(last.immediate32()) {
                    return true;
                }
                dismissed.push(instruction.ip());
            } else if sets_reserved_register(&instruction) {
                return true;
            }
            targets.extend(branch_target(&instruction));
            last = instruction;
        }
        // A branch may bring another number.
        let is_dismissed = |target| dismissed.binary_search(target).is_ok();
        targets.iter().any(is_dismissed)
    }

    /// The addresses of the bytes that may be the 32-bit displacement of a branch, a call or a `lea`
    /// that leads into one of the sorted `ranges`, other than to its first byte.
    pub fn branches_into(&self, ranges: &[Range<u64>]) -> Vec<u64> {
        let is_inside = |target: u64| {
            let after = ranges.partition_point(|range| range.start < target);
            let last = ranges[..after].last();
            last.is_some_and(|range| target < range.end)
        };
        let leading_inside = |opcode: usize| {
            let at = match self.bytes[opcode..] {
                [0xe8 | 0xe9, ..] => opcode + 1,
                [0x0f, 0x80..=0x8f, ..] => opcode + 2,
                [0x8d, modrm, ..] if modrm & 0xc7 == 0x05 => opcode + 2,
                _ => return None,
            };
            let displacement = i32::from_le_bytes(*self.bytes[at..].first_chunk()?);
            let address = self.address + at as u64;
            is_inside((address + 4).wrapping_add_signed(displacement.into())).then_some(address)
        };
        let search = |from: usize| {
            let block = &self.bytes[from..self.bytes.len().min(from + BLOCK)];
            (memchr::memchr3_iter(0xe8, 0xe9, 0x8d, block).chain(memchr::memchr_iter(0x0f, block)))
                .filter_map(move |at| leading_inside(from + at))
        };
        self.blocks().flat_map_iter(search).collect()
    }

    /// The offset of each block. Only a large section is worth waking other threads for.
    fn blocks(&self) -> impl ParallelIterator<Item = usize> {
        let blocks = (0..self.bytes.len()).into_par_iter().step_by(BLOCK);
        blocks.with_min_len(8)
    }

    fn may_be_system_opcode(&self, at: usize) -> bool {
        /// The register field of a ModRM byte.
        const REGISTER: u8 = 0b111_000;
        match self.bytes[at..] {
            [0x0f, 0x05, ..] | [0x0f, 0xae, 0xd8..=0xdf, ..] => true,
            [0x0f, 0xa9 | 0xb5, ..] => self.loads_gs_at(at),
            [0x8e, modrm, ..] if modrm & REGISTER == 5 << 3 => self.loads_gs_at(at),
            _ => false,
        }
    }

    /// The opcodes of selector loads are so common in displacements that most large functions have
    /// one. A decoder that starts at any byte falls into step within a few instructions.
    fn loads_gs_at(&self, at: usize) -> bool {
        const RUN_UP: usize = 48;
        let from = at.saturating_sub(RUN_UP);
        let mut code = decoder(&self.bytes[from..], from as u64).into_iter();
        let around = code.find(|instruction| instruction.next_ip() > at as u64);
        around.is_some_and(|instruction| sets_reserved_register(&instruction))
    }
}
