//! A stopped thread, and every place where it may go on: its own, and those of its signal frames.

use super::{Maps, Memory, Registers, Tid, USER_CODE_SEGMENT};
use std::io;

/// How much of a stack is searched for signal frames. A fiber's may lie in a huge heap.
const MOST_OF_A_STACK: u64 = 1 << 20;
const MOST_OF_THE_MAIN_STACK: u64 = 64 << 20;
/// Handlers change stacks once, unless they take the alternate stack away.
const MOST_STACKS: usize = 4;

/// Offsets in the `ucontext_t` that the kernel saves for a handler.
pub(crate) mod context {
    const fn register(index: i32) -> u64 {
        40 + 8 * index as u64
    }
    pub(super) const FLAGS: u64 = 0;
    pub(super) const LINK: u64 = 8;
    pub(crate) const RBP: u64 = register(libc::REG_RBP);
    pub(crate) const RSP: u64 = register(libc::REG_RSP);
    pub(crate) const RIP: u64 = register(libc::REG_RIP);
    pub(super) const SEGMENTS: u64 = register(libc::REG_CSGSFS);
    pub(super) const FLOATS: u64 = register(23);
    pub(crate) const MASK: u64 = register(32);
}

pub(crate) struct Stopped {
    pub(crate) tid: Tid,
    pub(crate) registers: Registers,
    /// Copies of the stacks in use, each with its address.
    stacks: Vec<(u64, Vec<u8>)>,
    /// Where the signal contexts are. Some may be dead ones that were not overwritten.
    contexts: Vec<u64>,
}

impl Stopped {
    pub(crate) fn read(tid: Tid, memory: &Memory, maps: &Maps) -> io::Result<Self> {
        let mut this = Self {
            tid,
            registers: tid.registers()?,
            stacks: Vec::new(),
            contexts: Vec::new(),
        };
        let mut next = Some(this.registers.rsp);
        while let Some(top) = next.take().filter(|_| this.stacks.len() < MOST_STACKS) {
            let (start, Some(area)) = (top & !15, maps.at(top)) else {
                break;
            };
            let most = if area.is_main_stack() {
                MOST_OF_THE_MAIN_STACK
            } else {
                MOST_OF_A_STACK
            };
            let end = area.range.end.min(start + most);
            let Ok(bytes) = memory.read(start, (end - start) as usize) else {
                break;
            };
            this.stacks.push((start, bytes));
            // Searching finds them even below code that no unwinder gets through.
            for at in (start..end).step_by(16) {
                if this.looks_like_context(at) {
                    this.contexts.push(at);
                    let outer = this.word(at + context::RSP);
                    next = next.or(outer.filter(|&outer| this.word(outer).is_none()));
                }
            }
        }
        Ok(this)
    }

    /// A word of the stack, as it was.
    pub(crate) fn word(&self, address: u64) -> Option<u64> {
        self.stacks.iter().find_map(|(start, bytes)| {
            let bytes = bytes.get(address.checked_sub(*start)? as usize..)?;
            Some(u64::from_le_bytes(*bytes.first_chunk()?))
        })
    }

    /// Each word of the stacks, with its address.
    pub(crate) fn words(&self) -> impl Iterator<Item = (u64, u64)> {
        self.stacks.iter().flat_map(|(start, bytes)| {
            let words = bytes.as_chunks().0.iter().copied();
            (*start..).step_by(8).zip(words.map(u64::from_le_bytes))
        })
    }

    fn looks_like_context(&self, at: u64) -> bool {
        let has = |field, test: &dyn Fn(u64) -> bool| self.word(at + field).is_some_and(test);
        has(context::FLAGS, &|flags| matches!(flags, 6 | 7))
            && has(context::LINK, &|link| link == 0)
            && has(context::SEGMENTS, &|all| all & 0xffff == USER_CODE_SEGMENT)
            && has(context::FLOATS, &|floats| floats.wrapping_sub(at) < 1024)
    }

    pub(crate) fn has_context_at(&self, address: u64) -> bool {
        self.contexts.contains(&address)
    }

    /// The instructions at which the thread will or may go on, other than by a return.
    pub(crate) fn places(&self) -> impl Iterator<Item = u64> {
        let saved = self.contexts.iter();
        let saved = saved.filter_map(|at| self.word(at + context::RIP));
        saved.chain([self.registers.rip])
    }

    /// Changes each of those places to one that has the same effect, and sets the GS base.
    pub(crate) fn relocate(
        self,
        memory: &Memory,
        gs_base: u64,
        to: impl Fn(u64) -> u64,
    ) -> io::Result<()> {
        for at in self.contexts.iter().map(|at| at + context::RIP) {
            if let Some(place) = self.word(at).filter(|&place| to(place) != place) {
                memory.write_words(at, &[to(place)])?;
            }
        }
        let mut registers = self.registers;
        // The kernel restarts a system call by stepping back, and no patch holds one.
        if (registers.orig_rax as i64) < 0 {
            registers.rip = to(registers.rip);
        }
        self.tid.set_registers(&Registers {
            gs_base,
            ..registers
        })
    }
}
